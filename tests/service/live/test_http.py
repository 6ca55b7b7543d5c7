from urllib.request import ProxyHandler, build_opener

import pytest
from starlette.responses import PlainTextResponse
from starlette.routing import Route

from railsight.pipeline import InputError
from railsight.service.live.health.http import HttpServer


def test_serves_and_holds_its_port():
    with HttpServer("127.0.0.1:0", [Route("/", lambda _: PlainTextResponse("hello"))]) as server:
        address = server.url.removeprefix("http://")
        with build_opener(ProxyHandler({})).open(server.url, timeout=20) as response:
            assert response.read() == b"hello"
        with pytest.raises(InputError, match="already in use"):
            HttpServer(address, [])


@pytest.mark.parametrize("address", ["8080", "127.0.0.1", "127.0.0.1:http", "127.0.0.1:70000", ""])
def test_a_bad_address_shows_the_form(address):
    with pytest.raises(InputError, match="HOST:PORT"):
        HttpServer(address, [])
