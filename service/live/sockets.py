"""ZeroMQ sockets that notice a vanished peer, speak CURVE when given keys, and fail with a clear message."""

import ipaddress
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import zmq
from zmq.auth.thread import ThreadAuthenticator

from ...stages.core.errors import InputError
from .health.log import EventLog
from .keys import ClientKeys, ServerKeys

SUBSCRIPTION_BYTES = 4096  # subscribers send nothing longer than a CURVE handshake
CONNECT_TIMEOUT_MS = 1000  # or the kernel would wait ever longer between its attempts, while a link is down


@dataclass(frozen=True, slots=True)
class Outlet:
    """How a socket publishes. Beyond its backlog and buffer, messages are lost to the slow subscriber alone."""

    kind: int
    backlog: int
    buffer_bytes: int  # in the kernel; −1 lets it grow to megabytes
    linger_ms: int  # for the last messages, within the two seconds that a stop may take


RESULTS = Outlet(zmq.PUB, backlog=20, buffer_bytes=2**15, linger_ms=100)
FRAMES = Outlet(zmq.XPUB, backlog=8, buffer_bytes=-1, linger_ms=1500)


@contextmanager
def bound(outlet: Outlet, endpoint: str, keys: ServerKeys | None, log: EventLog) -> Iterator[zmq.Socket]:
    with ExitStack() as stack:
        context = stack.enter_context(zmq.Context())
        if keys:
            gate = ThreadAuthenticator(context)
            gate.configure_curve_callback(credentials_provider=_AllowList(keys, log))
            gate.start()
            stack.callback(gate.stop)
        publisher = stack.enter_context(_socket(context, outlet.kind))
        publisher.sndhwm = outlet.backlog
        publisher.sndbuf = outlet.buffer_bytes
        publisher.linger = outlet.linger_ms
        publisher.maxmsgsize = SUBSCRIPTION_BYTES
        if keys:
            publisher.curve_secretkey = keys.secret
            publisher.curve_server = True
        if _ipc_in_use(endpoint):
            raise InputError(f"cannot publish on {endpoint}: address already in use; choose another path")
        with _explained("publish on", endpoint, publisher):
            publisher.bind(endpoint)
        warn_if_exposed(endpoint, keys, log)
        yield publisher


def subscriber(context: zmq.Context, keys: ClientKeys | None, *, backlog: int, largest_bytes: int) -> zmq.Socket:
    """Not yet connected, so that a monitor can be attached first."""
    receiver = _socket(context, zmq.SUB)
    receiver.rcvhwm = backlog
    receiver.linger = 0
    receiver.maxmsgsize = largest_bytes
    if keys:
        receiver.curve_secretkey = keys.secret
        receiver.curve_publickey = zmq.curve_public(keys.secret)
        receiver.curve_serverkey = keys.server
    return receiver


def connect(receiver: zmq.Socket, endpoint: str) -> None:
    with _explained("subscribe to", endpoint, receiver):
        receiver.connect(endpoint)


def warn_if_exposed(endpoint: str, keys: ClientKeys | ServerKeys | None, log: EventLog) -> None:
    if keys is None and _leaves_the_machine(endpoint):
        log.fault("link_unprotected", f"{endpoint} may leave this machine, and has no CURVE keys")


class _AllowList:
    def __init__(self, keys: ServerKeys, log: EventLog) -> None:
        self._allowed = keys.allowed
        self._log = log

    def callback(self, _domain: str, key: bytes) -> bool:
        if key not in self._allowed:
            self._log.fault("subscriber_refused", f"its key is not on the allow-list: {key.decode()}")
        return key in self._allowed


def _socket(context: zmq.Context, kind: int) -> zmq.Socket:
    made = context.socket(kind)
    # A peer that loses power sends no goodbye, and a subscriber never writes, so only probes can tell.
    made.tcp_keepalive = 1
    made.tcp_keepalive_idle = 1
    made.tcp_keepalive_intvl = 1
    made.tcp_keepalive_cnt = 3
    made.connect_timeout = CONNECT_TIMEOUT_MS
    return made


@contextmanager
def _explained(action: str, endpoint: str, link: zmq.Socket) -> Iterator[None]:
    link.ipv6 = "[" in endpoint
    try:
        yield
    except zmq.ZMQError as error:
        cause = error.strerror.partition(" (addr")[0].lower()
        remedy = "choose another port" if error.errno == zmq.EADDRINUSE else "write it as in tcp://127.0.0.1:5555"
        raise InputError(f"cannot {action} {endpoint}: {cause}; {remedy}") from error


def _ipc_in_use(endpoint: str) -> bool:
    """Whether another process listens on this ipc:// path. libzmq would silently take the path over."""
    if not endpoint.startswith("ipc://"):
        return False
    with socket.socket(socket.AF_UNIX) as probe:
        try:
            return probe.connect_ex(endpoint.removeprefix("ipc://")) == 0
        except OSError:  # the path is too long, as bind will say
            return False


def _leaves_the_machine(endpoint: str) -> bool:
    transport, _, address = endpoint.partition("://")
    host = address.rpartition(":")[0].strip("[]")
    try:
        return transport != "ipc" and host not in ("localhost", "lo") and not ipaddress.ip_address(host).is_loopback
    except ValueError:  # a name, or the wildcard
        return True
