import socket
from contextlib import ExitStack, closing, suppress
from http.client import HTTPConnection
from urllib.request import ProxyHandler, build_opener

import pytest
from starlette.responses import PlainTextResponse
from starlette.routing import Route

from railsight.pipeline import InputError
from railsight.service.live.health import http
from railsight.service.live.health.http import HttpServer

HELLO = [Route("/", lambda _: PlainTextResponse("hello"))]


def connect(server):
    return socket.create_connection(("127.0.0.1", int(server.url.rpartition(":")[2])), timeout=20)


def status(server, host="localhost"):
    with closing(HTTPConnection(server.url.removeprefix("http://"), timeout=20)) as connection:
        connection.request("GET", "/", headers={"Host": host})
        return connection.getresponse().status


def await_close(connection):
    """Raises `TimeoutError` if it stays open."""
    with suppress(ConnectionResetError):
        while connection.recv(999):
            pass


def test_serves_and_holds_its_port():
    with HttpServer("127.0.0.1:0", HELLO) as server:
        address = server.url.removeprefix("http://")
        with build_opener(ProxyHandler({})).open(server.url, timeout=20) as response:
            assert response.read() == b"hello"
        with pytest.raises(InputError, match="already in use"):
            HttpServer(address, [])


@pytest.mark.parametrize("address", ["8080", "127.0.0.1", "127.0.0.1:http", "127.0.0.1:70000", ""])
def test_a_bad_address_shows_the_form(address):
    with pytest.raises(InputError, match="HOST:PORT"):
        HttpServer(address, [])


def test_on_loopback_only_its_own_names_and_the_given_ones_are_answered():
    answered = [
        "localhost:8080",
        "LOCALHOST",
        "127.0.0.1",
        "127.8.0.1:80",
        "[::1]:8080",
        "cab.example:443",
        "Cab.Example.",
    ]
    refused = ["other.example", "localhost.example", "127.0.0.1.example:8080", "x.cab.example", "[::1", ""]
    with HttpServer("127.0.0.1:0", HELLO, ["cab.example"]) as server:
        assert [status(server, host) for host in answered + refused] == [200] * len(answered) + [403] * len(refused)
    with HttpServer("127.0.0.1:0", HELLO) as server:
        assert status(server, "cab.example") == 403


@pytest.mark.parametrize("host", ["https://cab.example/", "*", "a.example,b.example", ""])
def test_a_host_that_is_no_name_is_refused(host):
    with pytest.raises(InputError, match="--http-host"):
        HttpServer("127.0.0.1:0", [], [host])


@pytest.mark.parametrize("sent", [b"", b"GET / HT", b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\nGET"])
def test_a_connection_that_brings_no_whole_request_is_closed(monkeypatch, sent):
    monkeypatch.setattr(http, "IDLE_LIMIT_S", 0.2)
    with HttpServer("127.0.0.1:0", HELLO) as server, connect(server) as idle:
        idle.sendall(sent)
        await_close(idle)
        assert idle.recv(1) == b""


def test_idle_connections_give_way_to_a_new_one(monkeypatch):
    monkeypatch.setattr(http, "IDLE_LIMIT_S", 600)
    with HttpServer("127.0.0.1:0", HELLO) as server, ExitStack() as stack:
        idle = [stack.enter_context(connect(server)) for _ in range(http.MOST_CONNECTIONS + 20)]
        assert status(server) == 200
        for connection in idle[:20]:
            await_close(connection)
