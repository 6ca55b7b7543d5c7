"""Plays a recorded drive as a sensor would: onto a stream, a ROS 2 topic, or as UDP packets."""

import socket
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import chain, groupby, islice
from typing import TypeVar

import zmq

from ....recordings.clock import DriveClock
from ....recordings.messages import CLOUD_TYPE, TRANSFORMS_TYPE
from ....recordings.packets.batch import Batch
from ....recordings.pointcloud2 import cloud_to_cdr
from ....recordings.transforms import STATIC_TOPIC, pose_to_cdr
from ....stages.core.arrays import U8
from ....stages.core.cloud import Cloud
from ....stages.core.errors import InputError
from ..inputs.datagrams import udp_address
from ..stopping import LOOK_S, StopRequest
from ..wire import encode_frame
from .stand_in import TURN_S, StandIn

LONGEST_PAUSE_S = 10.0  # a gap in the recording is played, but not sat through for an hour
BURST_S = 0.001
FLUSH_S = 1.5

Item = TypeVar("Item")
Burst = tuple[float, Iterable[U8]]  # its time, and its packets


def repeated(read: Callable[[], Iterable[Item]]) -> Iterator[Item]:
    """Unlike `itertools.cycle`, this reads the drive again instead of keeping it."""
    has_items = True
    while has_items:
        has_items = False
        for item in read():
            has_items = True
            yield item


def paced(
    items: Iterable[tuple[float | None, Item]], stop: StopRequest, rate: float, slack_s: float = 0.0
) -> Iterator[Item]:
    """Each item when its stamp says, `rate` times as fast."""
    clock = DriveClock()
    elapsed_s = 0.0
    due = 0.0
    for stamp, item in items:
        previous_s = elapsed_s
        elapsed_s = clock.advance(stamp)
        interval_s = min(elapsed_s - previous_s, LONGEST_PAUSE_S) / rate
        # After a slow read, catch up gently: in a burst all but the last frame would be dropped.
        due = max(due + interval_s, time.monotonic() - interval_s / 4 - slack_s)
        stop.sleep_until(due)
        if stop.made:
            return
        yield item


def await_subscribers(socket: zmq.Socket, wanted: int, stop: StopRequest) -> None:
    """Wait for `wanted` subscribers, since ZeroMQ drops what is sent before they subscribe."""
    socket.xpub_verbose = True
    while wanted > 0 and not stop.made:
        if socket.poll(round(LOOK_S * 1000)):
            wanted -= socket.recv().startswith(b"\1")


def send_frames(clouds: Iterable[Cloud], socket: zmq.Socket, stop: StopRequest, *, rate: float, cdr: bool) -> int:
    """Publish the clouds at their own pace, and return how many were sent."""
    messages = ((cloud.stamp, cloud_to_cdr(cloud) if cdr else encode_frame(cloud, k)) for k, cloud in enumerate(clouds))
    sent = 0
    for message in paced(messages, stop, rate):
        socket.send(message, copy=False)
        sent += 1
        while socket.poll(0):  # subscriptions that come and go must not pile up
            socket.recv()
    return sent


def send_to_topic(clouds: Iterable[Cloud], endpoint: str, stop: StopRequest, *, rate: float, subscribers: int) -> int:
    from ...ros2.dds import Writer, topic_name

    writer = Writer(topic_name(endpoint), CLOUD_TYPE, depth=2)
    # A subscriber waits for transforms once they are announced, so a drive that has none announces none.
    mount = cache(lambda: Writer(STATIC_TOPIC, TRANSFORMS_TYPE, latched=True))
    rest = iter(clouds)
    first = list(islice(rest, 1))
    if any(cloud.pose for cloud in first):
        mount()
    clouds = chain(first, rest)
    while writer.readers < subscribers and not stop.made:
        time.sleep(LOOK_S)
    sent = 0
    sent_pose = None
    for cloud, message in paced(((cloud.stamp, (cloud, cloud_to_cdr(cloud))) for cloud in clouds), stop, rate):
        if cloud.pose and cloud.pose != sent_pose:
            mount().write(pose_to_cdr(cloud.pose, cloud.frame_id))
            sent_pose = cloud.pose
        sent += writer.write(message)
    writer.flush(FLUSH_S)
    return sent


def send_packets(bursts: Iterable[Burst], endpoint: str, stop: StopRequest, *, rate: float) -> int:
    address = udp_address(endpoint)
    sent = 0
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as link:
        for packets in paced(bursts, stop, rate, slack_s=TURN_S / 5):
            try:
                sent += sum(link.sendto(packet.data, address) > 0 for packet in packets)
            except OSError as error:
                raise InputError(f"cannot send to {endpoint}: {error.strerror}; check the address") from error
    return sent


def captured_bursts(batches: Iterable[Batch]) -> Iterator[Burst]:
    for batch in batches:
        for tick, numbers in groupby(range(len(batch.sizes)), (batch.times_s // BURST_S).tolist().__getitem__):
            yield tick * BURST_S, [batch.packet(number) for number in numbers]


def encoded_bursts(clouds: Iterable[Cloud], stand_in: StandIn) -> Iterator[Burst]:
    """The next turn is encoded while this one is sent."""
    clock = DriveClock()
    started_s = time.time()
    source = iter(clouds)

    def encode_next() -> tuple[float, U8] | None:
        if (cloud := next(source, None)) is None:
            return None
        time_s = started_s + clock.advance(cloud.stamp)
        return time_s, stand_in.packets(cloud, time_s)

    with ThreadPoolExecutor(1, "encoder") as encoder:
        coming = encoder.submit(encode_next)
        while turn := coming.result():
            time_s, packets = turn
            coming = encoder.submit(encode_next)
            step = max(round(len(packets) * BURST_S / TURN_S), 1)
            yield from (
                (time_s + TURN_S * k / len(packets), packets[k : k + step]) for k in range(0, len(packets), step)
            )
