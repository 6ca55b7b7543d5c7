"""An HTTP server on a thread of its own."""

import socket
import threading
from collections.abc import Sequence
from typing import Self

import uvicorn
from starlette.applications import Starlette
from starlette.routing import BaseRoute

from ....stages.core.errors import InputError

STOP_LIMIT_S = 0.5  # a client that hangs on must not hold up the process's exit


class HttpServer:
    """Binds `HOST:PORT` when made (port 0 takes a free one), and serves `routes` inside a `with` block."""

    def __init__(self, address: str, routes: Sequence[BaseRoute]) -> None:
        self._listener = _listen(address)
        host, port = self._listener.getsockname()[:2]
        self.url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        config = uvicorn.Config(
            Starlette(routes=routes), log_config=None, log_level="error", access_log=False, lifespan="off", ws="none"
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
