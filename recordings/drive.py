"""A recorded drive, whatever its format."""

import functools
import math
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from ..stages.core.cloud import Cloud
from ..stages.core.errors import InputError
from .bags.topics import RAW_PACKETS
from .clock import DriveClock
from .coordinates import coordinates_fault, sample_returns
from .formats import METADATA, file_format, has_bag_name
from .locate import find_files
from .source import Source, losing

_PROBED_FRAMES = 100  # a drive with nothing readable in its first ten seconds is refused
_FAULTY_FRAMES = 3  # one wild frame is the sensor's fault, and is left to the pipeline
_TIME_SLACK_S = 1e-4  # stamps are rounded, and 0.3 is not 3 × 0.1
_WORLD_FRAMES = ("map", "odom", "world", "earth", "utm")


class Drive:
    """Clouds, read one at a time, as often as it is iterated. `open_drive` makes one."""

    def __init__(self, path: Path, source: Source, notes: list[str]) -> None:
        self.path = path
        self.files = source.files  # all that are read
        self.format = source.format
        self.topic = source.topic
        self.topics = source.topics
        self.stamps_from = source.stamps_from
        self.frame_count: int | None = source.frame_count  # as listed; a damaged drive gives fewer
        self.notes = notes + source.notes  # choices made in reading it, which its user should know
        self.losses: list[str] = []  # what the latest pass could not read
        self._source = source
        self._check_first_frames()

    @functools.cached_property
    def attachments(self) -> dict[str, bytes]:
        return self._source.attachments()

    def __iter__(self) -> Iterator[Cloud]:
        return self.frames()

    def frames(self, start_s: float | None = None, end_s: float | None = None) -> Iterator[Cloud]:
        """The clouds from `start_s` until just before `end_s`, both counted from the first frame."""
        losses = self.losses = []
        clock = DriveClock()
        for frame in self._source.frames(losses):
            elapsed_s = clock.advance(frame.stamp) + _TIME_SLACK_S
            if end_s is not None and elapsed_s >= end_s:
                return
            if start_s is None or elapsed_s >= start_s:
                with losing(losses, frame.name):
                    yield frame.load()

    def stamps(self) -> Iterator[float | None]:
        """Each frame's stamp, without decoding its points where the format allows."""
        self.losses = []
        return (frame.stamp for frame in self._source.frames(self.losses))

    def _check_first_frames(self) -> None:
        """Refuse now what would give nothing, or nonsense, from its first frame to its last."""
        losses: list[str] = []
        faults: list[str] = []
        readable = False
        for frame in islice(self._source.frames(losses), _PROBED_FRAMES):
            with losing(losses, frame.name):
                cloud = frame.load()
                readable = True
                if not len(returns := sample_returns(cloud)):
                    continue
                if not (fault := coordinates_fault(returns)):
                    if cloud.frame_id.strip("/") in _WORLD_FRAMES:
                        self.notes.append(
                            f"the clouds are in the frame {cloud.frame_id!r}; they must move with the sensor"
                        )
                    return
                faults.append(fault)
            if len(faults) == _FAULTY_FRAMES:
                break
        if faults:
            raise InputError(faults[0])
        if not readable:
            cause = losses[0].removeprefix(f"{self.path.name}: ") if losses else "it has no messages; record it again"
            raise InputError(cause if self.frame_count == 1 else f"no frame can be read: {cause}")


def open_drive(path: Path | str, topic: str | None = None, rate_hz: float = 10.0) -> Drive:
    """A bag, a folder of frames, or one frame. `rate_hz` is for files without stamps. Raises `InputError`."""
    path = Path(path)
    if not (math.isfinite(rate_hz) and rate_hz > 0):
        raise InputError(f"--rate is {rate_hz:g}; give the frames a second, above 0")
    try:
        notes: list[str] = []
        source = _open_source(path, topic, rate_hz, notes)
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


def _open_source(path: Path, topic: str | None, rate_hz: float, notes: list[str]) -> Source:
    from .bags.bag import Bag

    path.stat()
    if path.name == METADATA:
        path = path.parent
    if path.is_dir():
        files = find_files(path, notes)
        if has_bag_name(files[0].name):
            metadata = files[0].with_name(METADATA)
            return Bag(files, topic, metadata if metadata.exists() else None)
    elif not path.is_file():
        raise InputError("it is a pipe or a device, and a drive is read more than once; save it to a file first")
    else:
        files = [path]
        match file_format(path):
            case "bag":
                return Bag(files, topic)
            case "packets":
                raise InputError(f"it is a capture of the sensor's network traffic; {RAW_PACKETS}")
            case "archive":
                raise InputError("it is an archive or a workbook; unpack it, or export its points as CSV")

    from .frames.folder import FrameFiles

    return FrameFiles(files, rate_hz)
