"""The receiving end of a stream of frames. Whatever arrives, it stays able to take the next good frame."""

import time
from typing import Self

import zmq
from zmq.utils.monitor import recv_monitor_message

from ....stages.core.cloud import MAX_BYTES
from ....stages.core.errors import InputError
from .. import sockets
from ..health.log import EventLog
from ..keys import ClientKeys
from ..wire import Frame, decode_frame

# libzmq announces its next attempt at once after an ordinary disconnection. After a breach of the
# protocol, such as an oversized message, it makes none and would stay silent for ever.
RETRY_NOTICE_S = 0.05
REFUSED_PAUSE_S = 0.5  # the pause before trying again after a failed handshake
REFUSALS = (zmq.EVENT_HANDSHAKE_FAILED_AUTH, zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL, zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL)


class Subscription:
    """Connects when made, and receives from `subscribe()` on. Use it from one thread at a time."""

    def __init__(self, endpoint: str, keys: ClientKeys | None, log: EventLog, *, backlog: int) -> None:
        self.lost = 0  # frames missing from the sequence numbers
        self._endpoint = endpoint
        self._keys = keys
        self._log = log
        self._backlog = backlog
        self._context = zmq.Context()
        self._subscribed = False
        self._seq: int | None = None
        try:
            self._open()
        except InputError:
            self.close()
            raise
        sockets.warn_if_exposed(endpoint, keys, log)

    @property
    def counts(self) -> dict[str, int]:
        return {"lost": self.lost}

    def subscribe(self) -> None:
        self._subscribed = True
        self._socket.subscribe(b"")

    def receive(self, timeout_s: float) -> Frame | None:
        """The next frame, or None if there is none just now. Raises `InputError` for a bad message."""
        wait_s = timeout_s if self._reopen_at is None else min(timeout_s, RETRY_NOTICE_S / 2)
        ready = dict(self._poller.poll(round(wait_s * 1000)))
        if self._monitor in ready:
            self._follow_link()
        if self._socket in ready:
            return self._read()
        if self._reopen_at is not None and time.monotonic() >= self._reopen_at:
            self._reopen()
        return None

    def has_message(self) -> bool:
        return bool(self._socket.poll(0))

    def close(self) -> None:
        self._context.destroy(linger=0)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _open(self) -> None:
        self._linked = self._cut_off = False
        self._reopen_at: float | None = None
        self._socket = sockets.subscriber(self._context, self._keys, backlog=self._backlog, largest_bytes=MAX_BYTES)
        # Named by the clock: the default name is the descriptor's number, which the next socket inherits.
        self._monitor = self._socket.get_monitor_socket(addr=f"inproc://monitor-{time.monotonic_ns()}")
        self._poller = zmq.Poller()
        self._poller.register(self._socket, zmq.POLLIN)
        self._poller.register(self._monitor, zmq.POLLIN)
        sockets.connect(self._socket, self._endpoint)
        if self._subscribed:
            self.subscribe()

    def _reopen(self) -> None:
        cut_off = self._cut_off
        self._socket.disable_monitor()
        self._monitor.close(linger=0)
        self._socket.close()
        self._open()
        if cut_off:
            raise InputError(
                f"an oversized message (over {MAX_BYTES // 2**20} MiB) or a breach of ZeroMQ's protocol cut the link; "
                "send smaller frames"
            )

    def _follow_link(self) -> None:
        while self._monitor.poll(0):
            event = recv_monitor_message(self._monitor)["event"]
            if event == zmq.EVENT_HANDSHAKE_SUCCEEDED:
                self._linked = True
                self._cut_off = False
                self._reopen_at = None
            elif event == zmq.EVENT_DISCONNECTED:
                self._cut_off = self._linked
                self._linked = False
                self._reopen_at = time.monotonic() + (RETRY_NOTICE_S if self._cut_off else REFUSED_PAUSE_S)
            elif event == zmq.EVENT_CONNECT_RETRIED:
                self._cut_off = False
                self._reopen_at = None
            elif event in REFUSALS:
                cause = f"no handshake with {self._endpoint}; check that it publishes, and the keys at both ends"
                self._log.fault("input_refused", cause)

    def _read(self) -> Frame:
        message = self._socket.recv(copy=False)
        arrived_at = time.monotonic()
        parts = 1
        while self._socket.rcvmore:
            self._socket.recv(copy=False)
            parts += 1
        if parts > 1:
            raise InputError(f"a multipart message of {parts} parts; send each frame as one part")
        frame = decode_frame(message.buffer.toreadonly(), arrived_at)
        if frame.seq is not None:
            if self._seq is not None and frame.seq > self._seq + 1:
                self.lost += frame.seq - self._seq - 1
                self._log.fault("frames_lost", f"the sequence jumps from {self._seq} to {frame.seq}")
            self._seq = frame.seq
        for event, cause in frame.faults.items():
            self._log.fault(event, cause)
        return frame
