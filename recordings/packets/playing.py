"""Recorded packets as the frames of a drive."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ...stages.core.errors import InputError
from ...stages.core.settings import SensorSettings
from ..source import Frame, Topic
from .batch import Batch
from .calibration import Sources
from .capture import read_capture
from .stream import UNUSED, PacketStream

MOST_UNKNOWN_PACKETS = 200_000  # several seconds of any sensor


class Capture:
    stamps_from = "the packets"
    topic: str | None = None
    frame_count: int | None = None

    def __init__(self, files: list[Path], sensor: SensorSettings) -> None:
        self.files, self._sensor = files, sensor
        self.format = "a capture of network packets" + (f" in {len(files)} files" if len(files) > 1 else "")
        self.topics: list[Topic] = []
        self.notes: list[str] = []

    def frames(self, losses: list[str]) -> Iterator[Frame]:
        first = self.files[0]
        return frames_of_packets(
            self.batches(losses), self._sensor, [first.parent], first.stem, self.notes, None, losses
        )

    def batches(self, losses: list[str]) -> Iterator[Batch]:
        return (batch for file in self.files for batch in read_capture(file, losses))

    def attachments(self) -> dict[str, bytes]:
        return {}


def frames_of_packets(
    batches: Iterable[Batch],
    sensor: SensorSettings,
    folders: Sequence[Path],
    stem: str,
    notes: list[str],
    embedded: str | None,
    losses: list[str],
) -> Iterator[Frame]:
    """What was skipped is added to `notes` at the end."""
    stream, index = PacketStream(sensor, Sources(sensor.calibration, embedded, folders, stem)), 0
    for batch in batches:
        for cloud in stream.feed(batch):
            yield Frame(f"sweep {index}", cloud.stamp, lambda cloud=cloud: cloud)
            index += 1
        if not stream.sensor and stream.counts["foreign"] > MOST_UNKNOWN_PACKETS:
            break
    if not stream.sensor:
        raise InputError(_why_no_sensor(stream, sensor, losses))
    yield from (Frame("the last sweep", cloud.stamp, lambda cloud=cloud: cloud) for cloud in stream.finish())
    counted = [f"{count:,} {UNUSED[kind]}" for kind, count in stream.counts.items() if count]
    if counted and (note := f"packets that were not used: {', '.join(counted)}") not in notes:
        notes.append(note)


def _why_no_sensor(stream: PacketStream, sensor: SensorSettings, losses: list[str]) -> str:
    if stream.unknown:
        return f"its packets are of {stream.unknown}, which is not known; record its driver's PointCloud2 instead"
    if losses:
        return f"no packet of a LiDAR can be read: {losses[0]}"
    sender = f" from {sensor.frame_id}" if sensor.frame_id else ""
    return (
        f"none of its {stream.counts['foreign']:,} UDP packets is a known Hesai, Ouster or Velodyne sensor's{sender}; "
        "capture whole packets, or record the driver's PointCloud2 instead"
    )
