"""Choosing the topic to replay, or saying why there is none."""

import re

from ...stages.core.errors import InputError
from ..source import Topic, some

_CLOUD_TYPES = ("sensor_msgs/msg/PointCloud2", "sensor_msgs/PointCloud2", "sensor_msgs::msg::PointCloud2")
_PACKET_TYPES = re.compile(
    r"packet|udpframe|(velodyne|pandar|hesai|robosense|rslidar|lslidar)\w*scan|livox.*custom", re.I
)
RAW_PACKETS = "a driver must turn these raw packets into PointCloud2 first: play them through it, and record its points"


class TopicError(InputError):
    """There is not exactly one topic to replay. `topics` are all those in the bag."""

    topics: list[Topic]


def cloud_topics(topics: list[Topic]) -> list[Topic]:
    """The PointCloud2 topics that hold messages."""
    return [topic for topic in topics if topic.type in _CLOUD_TYPES and topic.messages]


def choose_topic(topics: list[Topic], wanted: str | None, damage: list[str]) -> Topic:
    named = [topic for topic in topics if wanted is None or topic.name.lstrip("/") == wanted.lstrip("/")]
    if len(usable := cloud_topics(named)) == 1:
        return usable[0]
    choices = ", ".join(f"{topic.name} ({topic.messages} frames)" for topic in cloud_topics(topics))
    if not choices:
        error = TopicError(_why_no_cloud(topics, damage))
    elif usable:
        error = TopicError(f"the bag has several PointCloud2 topics; choose one with --topic: {choices}")
    else:
        fault = "is not in the bag"
        if named:
            fault = "has no messages" if named[0].type in _CLOUD_TYPES else f"holds {named[0].type}, not PointCloud2"
        error = TopicError(f"the topic {wanted} {fault}; choose one of these with --topic: {choices}")
    error.topics = topics
    raise error


def _why_no_cloud(topics: list[Topic], damage: list[str]) -> str:
    in_use = [topic for topic in topics if topic.messages]
    if packets := [f"{topic.name} ({topic.type})" for topic in in_use if _PACKET_TYPES.search(topic.type)]:
        return f"the bag has no PointCloud2 messages, only {some(packets)}; {RAW_PACKETS}"
    if damage:
        return f"no PointCloud2 frame can be read: {damage[-1]}"
    if silent := [topic.name for topic in topics if topic.type in _CLOUD_TYPES]:
        return f"the bag has no messages on its PointCloud2 topic {some(silent)}; record it again while the driver runs"
    if not in_use:
        return "the bag is empty: it has no messages; record the sensor's PointCloud2 topic while its driver runs"
    others = some([f"{topic.name} ({topic.type})" for topic in in_use])
    return f"the bag has no PointCloud2 topic, only {others}; record the sensor's sensor_msgs/PointCloud2 topic"
