"""The messages in which ROS drivers keep a sensor's raw packets."""

from ..cdr import Buffer, MessageReader
from ..source import Topic
from .clouds import type_name

MOST_PACKETS = 20_000  # in one message: several sweeps of the fastest sensor
_SCANS = {"VelodyneScan": (1206, False), "PandarScan": (1500, True), "UdpFrame": (0, True), "NebulaPackets": (0, False)}
_PACKET_STARTS = b"\xee\xff", b"\xff\xee", b"\xff\xdd", b"\xff\xcc", b"\xff\xbb"


def holds_packets(topic: Topic) -> bool:
    package, name = type_name(topic.type)
    return name in _SCANS or (package.startswith("ouster") and name == "PacketMsg" and not _is_imus(topic))


def _is_imus(topic: Topic) -> bool:
    return "imu" in topic.name.rpartition("/")[2]


def imu_packet_topics(topics: list[Topic], lidar_topic: str) -> list[str]:
    """Ouster's driver keeps the packets of the sensor's IMU on a topic beside those of its LiDAR."""
    namespace = lidar_topic.rpartition("/")[0]
    beside = (topic for topic in topics if topic.name.rpartition("/")[0] == namespace)
    kinds = {topic.type for topic in topics if topic.name == lidar_topic}
    return [topic.name for topic in beside if topic.type in kinds and not holds_packets(topic)]


def read_packets(message: Buffer, encoding: str, message_type: str) -> tuple[str, list[memoryview]]:
    """The frame's name, if the message has one, and the packets."""
    name = type_name(message_type)[1]
    reader = MessageReader(message, encoding, name)
    if name not in _SCANS:
        return "", [reader.take(reader.number("I"))]
    array_bytes, has_size = _SCANS[name]
    _ = reader.stamp()
    frame_id = reader.text()
    packets = []
    for _ in range(reader.structs(MOST_PACKETS)):
        reader.begin_struct()
        reader.time()
        # Hesai's own drivers send a sequence where others have an array, under the same name.
        is_array = array_bytes and (not has_size or reader.peek(2) in _PACKET_STARTS or reader.peek(4)[2:] != b"\0\0")
        data = reader.take(array_bytes if is_array else reader.number("I"))
        packets.append(data[: reader.number("I")] if has_size else data)
    return frame_id, packets
