"""Notices to systemd (sd_notify). Without `NOTIFY_SOCKET` they go nowhere."""

import contextlib
import os
import socket


class Notifier:
    """It never waits, since systemd's trouble must not become the frame loop's."""

    def __init__(self) -> None:
        self._address = os.environ.get("NOTIFY_SOCKET", "")
        self._unsent: list[str] = []

    def announce(self, state: str) -> None:
        """A change of state. If the queue is full, it goes with the next notice."""
        self._unsent.append(state)
        self.notify()

    def notify(self, *notices: str) -> None:
        with contextlib.suppress(OSError):
            if address := self._address:
                with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
                    channel.setblocking(False)
                    message = "\n".join([*self._unsent, *notices]).encode()
                    channel.sendto(message, "\0" + address[1:] if address[0] == "@" else address)
            self._unsent.clear()
