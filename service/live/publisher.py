"""Plays a recorded drive onto a stream, as a sensor would."""

import time
from collections.abc import Iterable, Iterator

import zmq

from ...recordings.clock import DriveClock
from ...recordings.pointcloud2 import cloud_to_cdr
from ...stages.core.cloud import Cloud
from .stopping import LOOK_S, StopRequest
from .wire import encode_frame

LONGEST_PAUSE_S = 10.0  # a gap in the recording is played, but not sat through for an hour


def await_subscribers(socket: zmq.Socket, wanted: int, stop: StopRequest) -> None:
    """What is sent before a subscription has arrived is lost."""
    socket.xpub_verbose = True
    while wanted > 0 and not stop.made:
        if socket.poll(round(LOOK_S * 1000)):
            wanted -= socket.recv().startswith(b"\1")


def repeated(clouds: Iterable[Cloud]) -> Iterator[Cloud]:
    """Unlike `itertools.cycle`, this reads the drive again instead of keeping it."""
    has_frames = True
    while has_frames:
        has_frames = False
        for cloud in clouds:
            has_frames = True
            yield cloud


def send_frames(clouds: Iterable[Cloud], socket: zmq.Socket, stop: StopRequest, *, rate: float, cdr: bool) -> int:
    """Send each frame when its stamp says, `rate` times as fast. Returns how many were sent."""
    clock, elapsed_s, due, sent = DriveClock(), 0.0, 0.0, 0
    for cloud in clouds:
        message = cloud_to_cdr(cloud) if cdr else encode_frame(cloud, sent)
        previous_s, elapsed_s = elapsed_s, clock.advance(cloud.stamp)
        interval_s = min(elapsed_s - previous_s, LONGEST_PAUSE_S) / rate
        # After a slow read, catch up gently: in a burst all but the last frame would be dropped.
        due = max(due + interval_s, time.monotonic() - interval_s / 4)
        stop.sleep_until(due)
        if stop.made:
            break
        socket.send(message, copy=False)
        sent += 1
        while socket.poll(0):  # subscriptions that come and go must not pile up
            socket.recv()
    return sent
