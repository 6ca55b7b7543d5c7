"""Choosing the topic to replay, or saying why there is none."""

import functools
import re
from collections.abc import Callable

from ...stages.core.errors import InputError
from ..source import Topic, some
from ..transforms import is_vehicle
from .clouds import cloud_decoder, type_name
from .packet_messages import holds_packets

_FORM_WORDS = {"points", "pointcloud", "pointcloud2", "point", "cloud", "packets", "lidar", "raw", "zstd", "zlib"}


class TopicError(InputError):
    """There is not exactly one topic to replay. `topics` are all those in the bag."""

    topics: list[Topic]


def cloud_topics(topics: list[Topic]) -> list[Topic]:
    """The topics that hold clouds or a sensor's raw packets."""
    return [topic for topic in topics if _is_lidar(topic) and topic.messages]


def _is_lidar(topic: Topic) -> bool:
    return cloud_decoder(topic.type) is not None or holds_packets(topic)


def _without_copies(topics: list[Topic], frame_id_of: Callable[[Topic], str]) -> list[Topic]:
    """One topic for each sensor.

    A driver may publish plain points, compressed points and packets, and the first of those that is there is kept.
    """
    frame_id_of = functools.cache(frame_id_of)

    def is_copy(topic: Topic, plainer: Topic) -> bool:
        frames = frame_id_of(topic).lstrip("/"), frame_id_of(plainer).lstrip("/")
        if all(frames) and not any(map(is_vehicle, frames)):
            return frames[0] == frames[1] or bool(_sensor_words(plainer) == _sensor_words(topic) != set())
        return _sensor_words(plainer) <= _sensor_words(topic)

    return [t for t in topics if not any(_packing(other) < _packing(t) and is_copy(t, other) for other in topics)]


def _packing(topic: Topic) -> int:
    return 2 if holds_packets(topic) else type_name(topic.type)[1] == "CompressedPointCloud2"


def _sensor_words(topic: Topic) -> set[str]:
    """What its name says of the sensor: `/velodyne_points` and `/velodyne_packets` both give `velodyne`."""
    return set(re.findall("[a-z0-9]+", topic.name.lower())) - _FORM_WORDS


def choose_topic(
    topics: list[Topic], wanted: str | None, damage: list[str], frame_id_of: Callable[[Topic], str]
) -> Topic:
    named = [topic for topic in topics if wanted is None or topic.name.lstrip("/") == wanted.lstrip("/")]
    if len(usable := _without_copies(cloud_topics(named), frame_id_of)) == 1:
        return usable[0]
    choices = ", ".join(f"{topic.name} ({topic.messages} frames)" for topic in cloud_topics(topics))
    if not choices:
        error = TopicError(_why_no_cloud(topics, damage))
    elif usable:
        error = TopicError(f"the bag has several topics of clouds or packets; choose one with --topic: {choices}")
    else:
        fault = "is not in the bag"
        if named:
            fault = "has no messages" if _is_lidar(named[0]) else f"holds {named[0].type}, not PointCloud2"
        error = TopicError(f"the topic {wanted} {fault}; choose one of these with --topic: {choices}")
    error.topics = topics
    raise error


def _why_no_cloud(topics: list[Topic], damage: list[str]) -> str:
    in_use = [topic for topic in topics if topic.messages]
    if packets := [f"{topic.name} ({topic.type})" for topic in in_use if "packet" in (topic.name + topic.type).lower()]:
        remedy = "a driver must turn these raw packets into PointCloud2 first"
        return f"the bag has no PointCloud2 messages, only {some(packets)}; {remedy}"
    if damage:
        return f"no PointCloud2 frame can be read: {damage[-1]}"
    if silent := [topic.name for topic in topics if _is_lidar(topic)]:
        return f"the bag has no messages on its PointCloud2 topic {some(silent)}; record it again while the driver runs"
    if not in_use:
        return "the bag is empty: it has no messages; record the sensor's PointCloud2 topic while its driver runs"
    others = some([f"{topic.name} ({topic.type})" for topic in in_use])
    return f"the bag has no PointCloud2 topic, only {others}; record the sensor's sensor_msgs/PointCloud2 topic"
