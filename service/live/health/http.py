"""An HTTP server on a thread of its own."""

import asyncio
import ipaddress
import socket
import threading
from collections.abc import Sequence
from typing import Any, Self, cast
from urllib.parse import urlsplit

import uvicorn
from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.routing import BaseRoute
from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn.protocols.http.h11_impl import H11Protocol

from ....stages.core.errors import InputError

STOP_LIMIT_S = 0.5  # a client that hangs on must not hold up the process's exit
IDLE_LIMIT_S = 5.0  # for a whole request to arrive, after the connection was made or last answered
MOST_CONNECTIONS = 128  # well under the usual limit of 1,024 open files


class HttpServer:
    """Binds `HOST:PORT` when made (port 0 takes a free one), and serves `routes` inside a `with` block.

    On loopback, or if `hosts` are given, it answers only to loopback's names and to those `hosts`.
    """

    def __init__(self, address: str, routes: Sequence[BaseRoute], hosts: Sequence[str] = ()) -> None:
        names = {_given_host(host) for host in hosts}
        self._listener = _listen(address)
        host, port = self._listener.getsockname()[:2]
        self.url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        app: ASGIApp = Starlette(routes=routes)
        if names or _is_loopback(host):
            app = _HostCheck(app, names | {_host_of(address)})
        config = uvicorn.Config(
            app,
            http=_Connection,
            backlog=MOST_CONNECTIONS,
            log_config=None,
            log_level="error",
            access_log=False,
            lifespan="off",
            ws="none",
        )
        config.load()
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=([self._listener],), name="http", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.should_exit = self._server.force_exit = True
        self._thread.join(STOP_LIMIT_S)
        if not self._thread.is_alive():
            self._listener.close()


class _Connection(H11Protocol):
    """Closes idle connections, and limits their number.

    Uvicorn's own class waits for ever for a first request, and accepts any number of connections.
    """

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._idle_timer = self._start_idle_timer()
        if len(self.connections) > MOST_CONNECTIONS:
            others = cast(set[_Connection], self.connections) - {self}
            longest_idle = min(others, key=lambda other: (other._is_answering(), other._idle_timer.when()))
            self.connections.discard(longest_idle)
            longest_idle.transport.abort()

    def on_response_complete(self) -> None:
        self._idle_timer.cancel()
        self._idle_timer = self._start_idle_timer()
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self._idle_timer.cancel()
        super().connection_lost(exc)

    def _start_idle_timer(self) -> asyncio.TimerHandle:
        return self.loop.call_later(IDLE_LIMIT_S, self._close_if_idle)

    def _close_if_idle(self) -> None:
        if not self._is_answering():
            self.transport.close()

    def _is_answering(self) -> bool:
        return bool(self.cycle and not self.cycle.response_complete)


class _HostCheck:
    """Refuses unknown host names.

    Otherwise a web page could point a name of its own at 127.0.0.1, and read all that is served there.
    """

    def __init__(self, app: ASGIApp, names: set[str]) -> None:
        self._app = app
        self._names = names - {""}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        host = _host_of(Headers(scope=scope).get("host", "localhost"))  # only old probes send none, and no browser
        refusal = PlainTextResponse("railsight does not answer to this host name; allow it with --http-host\n", 403)
        await (self._app if host in self._names or _is_loopback(host) else refusal)(scope, receive, send)


def _host_of(address: str) -> str:
    """The address's host name, in lower case and without its port. Empty if it is malformed."""
    try:
        return (urlsplit(f"//{address}").hostname or "").removesuffix(".")
    except ValueError:
        return ""


def _given_host(text: str) -> str:
    if not (host := _host_of(text)) or any(character in text for character in "/*,@ "):
        raise InputError(f"--http-host is {text!r}; give one name each time, as in --http-host cab.example.org")
    return host


def _is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _listen(address: str) -> socket.socket:
    host, colon, port = address.rpartition(":")
    if not (colon and port.isdecimal() and int(port) < 2**16):
        raise InputError(f"{address!r} is not an address to serve HTTP on; write HOST:PORT, as in 127.0.0.1:8080")
    host = host.strip("[]") or "127.0.0.1"
    try:
        listener = socket.create_server((host, int(port)), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:  # TypeError: a host name that cannot be encoded
        cause = str(getattr(error, "strerror", None) or error).partition(" (while")[0].lower()
        raise InputError(f"cannot serve HTTP on {address}: {cause}; choose another address or port") from error
    # Accepted connections inherit both: answers leave at once, and peers that vanished are let go.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    return listener
