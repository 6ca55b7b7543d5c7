"""Notices to systemd (sd_notify). Without `NOTIFY_SOCKET` they go nowhere."""

import contextlib
import os
import socket


def notify(*notices: str) -> None:
    address = os.environ.get("NOTIFY_SOCKET")
    if not address:
        return
    # A notice that cannot be sent at once is dropped: systemd's trouble must not become the frame loop's.
    with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
        channel.setblocking(False)
        channel.sendto("\n".join(notices).encode(), "\0" + address[1:] if address[0] == "@" else address)
