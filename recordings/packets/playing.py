"""Recorded packets as the frames of a drive."""

import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from ...stages.core.errors import InputError
from ...stages.core.settings import SensorSettings
from ..source import Frame, Topic, some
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
        self.files = sorted(files, key=_first_time_s) if len(files) > 1 else files
        self._sensor = sensor
        self.format = "a capture of network packets" + (f" in {len(files)} files" if len(files) > 1 else "")
        self.topics: list[Topic] = []
        self.notes: list[str] = []
        if self.files != files:
            self.notes.append(f"the parts are played in the order of their times: {some([f.name for f in self.files])}")

    def frames(self, losses: list[str]) -> Iterator[Frame]:
        first = self.files[0]
        return frames_of_packets(self._read(losses), self._sensor, [first.parent], first.stem, self.notes, None, losses)

    def batches(self, losses: list[str]) -> Iterator[Batch]:
        """The packets of the senders that `sensor.frame_id` allows, to be sent again."""
        for batch in self._read(losses):
            senders = map(batch.sender, range(len(batch.sizes)))
            yield batch.only(np.array([sender.answers_to(self._sensor.frame_id) for sender in senders]))

    def _read(self, losses: list[str]) -> Iterator[Batch]:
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
    """Decode the batches into sweeps. At the end, a count of the skipped packets is added to `notes`."""
    stream = PacketStream(sensor, Sources(sensor.calibration, embedded, folders, stem))
    index = 0
    for batch in batches:
        for cloud in stream.feed(batch):
            yield Frame(f"sweep {index}", cloud.stamp, lambda cloud=cloud: cloud)
            index += 1
        if not stream.sensor and stream.counts["foreign"] > MOST_UNKNOWN_PACKETS:
            break
    if not stream.sensor:
        raise InputError(_why_no_sensor(stream, losses))
    yield from (Frame("the last sweep", cloud.stamp, lambda cloud=cloud: cloud) for cloud in stream.finish())
    counted = [f"{count:,} {UNUSED[kind]}" for kind, count in stream.counts.items() if count]
    unused = f"packets that were not used: {', '.join(counted)}" if counted else None
    notes += [note for note in (stream.sensor.doubt, unused) if note and note not in notes]


def _first_time_s(file: Path) -> float:
    """When a capture begins, or infinity if it is unreadable.

    Files are sorted by this, since `tcpdump -W` starts again at its first name.
    """
    return next((float(batch.times_s[0]) for batch in read_capture(file, [])), math.inf)


def _why_no_sensor(stream: PacketStream, losses: list[str]) -> str:
    if stream.unknown:
        return f"its packets are of {stream.unknown}, which is not known; record its driver's PointCloud2 instead"
    if cause := stream.roll_call.why_none_is_chosen():
        return cause
    if losses:
        return f"no packet of a LiDAR can be read: {losses[0]}"
    return (
        f"none of its {stream.counts['foreign']:,} UDP packets is a known Hesai, Ouster or Velodyne sensor's; "
        "capture whole packets, or record the driver's PointCloud2 instead"
    )
