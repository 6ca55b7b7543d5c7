"""A recorded drive, whatever its format."""

import functools
import math
from collections.abc import Callable, Iterator
from itertools import islice
from numbers import Real
from os import PathLike
from pathlib import Path

import numpy as np

from ..stages.core.cloud import Cloud
from ..stages.core.errors import InputError
from ..stages.core.point_times import has_noisy_times, time_field_name
from ..stages.core.settings import SensorSettings
from .clock import DriveClock
from .coordinates import coordinates_fault, sample_returns
from .formats import METADATA, file_format, has_bag_name
from .locate import find_files
from .source import Frame, Source, losing
from .sweeps import come_in_pieces, joined, many_sweeps_s
from .transforms import WORLD_FRAMES, base_name
from .turns import find_drift, whole_turns

_PROBED_FRAMES = 100  # a drive with nothing readable in its first ten seconds is refused
_FAULTY_FRAMES = 3  # so many in a row with impossible coordinates refuse a drive; one may be a sensor glitch
_TIME_SLACK_S = 1e-4  # stamps are rounded, and 0.3 is not 3 × 0.1
_PIECES_PROBED = 4
_WORLD_PROBED = 50  # frames that are examined when the clouds claim to be in a map's frame
_DRIFT_M = 4.0  # if the middle of the returns moves farther than this in those frames, they really are

Cutting = Callable[[Iterator[Frame], list[str]], Iterator[Frame]]  # from messages and a list for losses, to sweeps


class Drive:
    """Clouds, read one at a time, as often as it is iterated. `open_drive` makes one."""

    def __init__(self, path: Path, source: Source, notes: list[str]) -> None:
        self.path = path
        self.files = source.files  # all that are read
        self.format = source.format
        self.topic = source.topic
        self.topics = source.topics
        self.stamps_from = source.stamps_from
        self.losses: list[str] = []  # what the latest pass could not read
        self.source = source
        self._cutting = self._choose_cutting(notes)
        self.frame_count = None if self._cutting else source.frame_count  # a damaged drive gives fewer than this
        self._check_first_frames(notes)
        self._notes = notes

    @property
    def notes(self) -> list[str]:
        """Choices made in reading it, which its user should know."""
        self._notes += [note for note in self.source.notes if note not in self._notes]
        return self._notes

    @functools.cached_property
    def attachments(self) -> dict[str, bytes]:
        return self.source.attachments()

    def __iter__(self) -> Iterator[Cloud]:
        return self.frames()

    def frames(self, start_s: float | None = None, end_s: float | None = None) -> Iterator[Cloud]:
        """The clouds from `start_s` until just before `end_s`, both counted from the first frame."""
        if not isinstance(start_s, Real | None) or not isinstance(end_s, Real | None):
            raise InputError("start_s and end_s are seconds from the first frame, or None")
        return self._between(start_s, end_s)

    def _between(self, start_s: float | None, end_s: float | None) -> Iterator[Cloud]:
        losses = self.losses = []
        clock = DriveClock()
        for frame in self._sweeps(losses):
            elapsed_s = clock.advance(frame.stamp) + _TIME_SLACK_S
            if end_s is not None and elapsed_s >= end_s:
                return
            if start_s is None or elapsed_s >= start_s:
                with losing(losses, frame.name):
                    yield frame.load()

    def stamps(self) -> Iterator[float | None]:
        """Each frame's stamp, without decoding its points where the format allows."""
        self.losses = []
        return (frame.stamp for frame in self._sweeps(self.losses))

    def _sweeps(self, losses: list[str]) -> Iterator[Frame]:
        frames = self.source.frames(losses)
        return self._cutting(frames, losses) if self._cutting else frames

    def _first_clouds(self, count: int) -> Iterator[Cloud]:
        for frame in islice(self.source.frames([]), count):
            with losing([], frame.name):
                yield frame.load()

    def _choose_cutting(self, notes: list[str]) -> Cutting | None:
        """How to turn a bag's messages into whole sweeps. None if each message is one already."""
        if not (self.topic and self.source.frame_count):
            return None
        first = list(self._first_clouds(_PIECES_PROBED))
        in_pieces = come_in_pieces(first)
        spin = find_drift(self._first_clouds)
        if spin and not (in_pieces and spin.divides_evenly):
            notes.append(spin.note)
            return lambda frames, losses: whole_turns(frames, spin, losses)
        if in_pieces:
            notes.append("each sweep comes in several messages, which are joined")
            return lambda frames, losses: joined(frames, first, losses)
        return None

    def _check_origin(self, frame_id: str, notes: list[str]) -> None:
        """Some drivers call their sensor's own frame `map`. In a real map, the returns leave the origin behind."""
        samples = (sample for cloud in self._first_clouds(_WORLD_PROBED) if len(sample := sample_returns(cloud)))
        if np.ptp([np.median(sample, axis=0) for sample in samples], axis=0).max() > _DRIFT_M:
            raise InputError(
                f"the clouds are in map coordinates: their frame is {frame_id!r}, and they move in it; "
                "give each sweep in the sensor's own frame, as its driver publishes it"
            )
        notes.append(f"the clouds are in the frame {frame_id!r}; they must move with the sensor")

    def _check_first_frames(self, notes: list[str]) -> None:
        """Refuse a drive at once if its first frames show that all of it is unreadable or in wrong coordinates."""
        losses: list[str] = []
        faults: list[str] = []
        cloud = None
        for frame in islice(self._sweeps(losses), _PROBED_FRAMES):
            with losing(losses, frame.name):
                cloud = frame.load()
                if len(returns := sample_returns(cloud)):
                    faults = [*faults, fault] if (fault := coordinates_fault(returns)) else []
                    if len(faults) in (0, _FAULTY_FRAMES):
                        break
        if faults:
            raise InputError(faults[0])
        if cloud and not self.topic and (span_s := many_sweeps_s(cloud)):
            raise InputError(f"its points' times span {span_s:.2g} s, so it holds many sweeps; export one file a sweep")
        if cloud and has_noisy_times(cloud.points):
            notes.append(f"the field {time_field_name(cloud.points)!r} holds noise and not times, so it is ignored")
        if cloud and base_name(cloud.frame_id) in WORLD_FRAMES and cloud.count_returns():
            self._check_origin(cloud.frame_id, notes)
        if cloud is None:
            cause = losses[0].removeprefix(f"{self.path.name}: ") if losses else "it has no messages; record it again"
            raise InputError(cause if self.frame_count == 1 else f"no frame can be read: {cause}")


def open_drive(
    path: Path | str, topic: str | None = None, rate_hz: float = 10.0, sensor: SensorSettings | None = None
) -> Drive:
    """A bag, a capture of packets, a folder of frames, or one frame. Raises `InputError`.

    `rate_hz` is for files without stamps. `sensor` is `Config.sensor`, for raw packets: their calibration and sender.
    """
    if not (
        isinstance(path, str | PathLike) and isinstance(topic, str | None) and isinstance(sensor, SensorSettings | None)
    ):
        raise InputError("a drive is opened by its path, with a topic that is text and a Config's sensor table")
    path = Path(path)
    if not (isinstance(rate_hz, Real) and math.isfinite(rate_hz) and rate_hz > 0):
        raise InputError(f"--rate is {rate_hz}; give the frames a second, above 0")
    try:
        notes: list[str] = []
        source = _open_source(path, topic, rate_hz, sensor or SensorSettings(), notes)
        if rate_hz != 10 and not source.stamps_from.startswith("--rate"):
            notes.append(f"--rate is not used, because the stamps come from {source.stamps_from}")
        if topic and not source.topic:
            notes.append("--topic is not used, because this is not a bag")
        return Drive(path, source, notes)
    except FileNotFoundError as error:
        raise InputError(f"{path} does not exist; give a bag, a folder of frames, or one frame") from error
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; check the path and its permissions") from error
    except InputError as error:
        error.args = (f"{path}: {error}",)
        raise


def _open_source(path: Path, topic: str | None, rate_hz: float, sensor: SensorSettings, notes: list[str]) -> Source:
    from .bags.bag import Bag

    path.stat()
    if path.name == METADATA:
        path = path.parent
    if path.is_dir():
        files = find_files(path, notes)
        if has_bag_name(files[0].name):
            metadata = files[0].with_name(METADATA)
            return Bag(files, topic, sensor, metadata if metadata.exists() else None)
    elif not path.is_file():
        raise InputError("it is a pipe or a device, and a drive is read more than once; save it to a file first")
    else:
        files = [path]
        match file_format(path):
            case "bag":
                return Bag(files, topic, sensor)
            case "Livox packets":
                raise InputError("it is a Livox recording; play it through Livox's driver, and record its topic")
            case "archive":
                raise InputError("it is an archive or a workbook; unpack it, or export its points as CSV")

    if file_format(files[0]) == "packets":
        from .packets.playing import Capture

        return Capture(files, sensor)

    from .frames.folder import FrameFiles

    return FrameFiles(files, rate_hz)
