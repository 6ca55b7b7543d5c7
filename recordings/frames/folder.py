"""A drive made of files, one frame each."""

import functools
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from ...stages.core.cloud import Cloud
from ...stages.core.errors import InputError
from ..formats import LIDAR_FOLDER, frame_format
from ..pointcloud2 import cloud_from_cdr
from ..source import Frame, Topic, losing
from . import stamps
from .arrays import read_bin, read_npy
from .pcd import parse_header, read_pcd
from .ply import read_ply
from .points import MAX_HEADER_BYTES, read_bytes
from .text import read_text

_PROBED_FILES = 4


class FrameFiles:
    topic: str | None = None

    def __init__(self, files: list[Path], rate_hz: float) -> None:
        if named := stamps.epoch_stamps(files):
            files = [file for _, file in sorted(zip(named, files, strict=True))]
        self._files = files
        self.files = list(files)
        self.format = frame_format(files[0]) + (f", {len(files)} files" if len(files) > 1 else "")
        self.frame_count: int | None = len(files)
        self.topics: list[Topic] = []
        self.notes: list[str] = []
        self.stamps_from, self._stamps = self._find_stamps(rate_hz)
        self._check_viewpoints()

    def frames(self, losses: list[str]) -> Iterator[Frame]:
        for index, file in enumerate(self._files):
            if self._stamps:
                yield Frame(file.name, self._stamps[index], functools.partial(self._load, index))
                continue
            with losing(losses, file.name):
                cloud = self._load(index)
                yield Frame(file.name, cloud.stamp, lambda cloud=cloud: cloud)

    def attachments(self) -> dict[str, bytes]:
        return {}

    def _load(self, index: int) -> Cloud:
        cloud = read_frame(self._files[index], may_be_empty=0 < index < len(self._files) - 1)
        return replace(cloud, stamp=self._stamps[index] if self._stamps else stamps.own_stamp(cloud))

    def _find_stamps(self, rate_hz: float) -> tuple[str, list[float] | None]:
        """Where the stamps come from, and all of them, unless each is inside its file."""
        files = self._files
        if len(files) > 1 and (listing := _stamp_list(files[0].parent)):
            self.files.append(listing)
            return listing.name, stamps.listed_stamps(listing, files)
        named = stamps.epoch_stamps(files)
        if (not named or frame_format(files[0]) == "CDR") and self._files_hold_stamps():
            return "the files themselves", None
        if named := named or stamps.date_stamps(files):
            return "the files' names", named
        numbers = stamps.frame_numbers(files) or range(len(files))
        if absent := numbers[-1] - numbers[0] + 1 - len(files):
            self.notes.append(f"numbers missing from the names count as gaps in time: {absent} in all")
        return f"--rate {rate_hz:g}", [(number - numbers[0]) / rate_hz for number in numbers]

    def _files_hold_stamps(self) -> bool:
        found: list[float] = []
        for file in self._files[:_PROBED_FILES]:
            with losing([], file.name):
                cloud = read_frame(file)
                if stamp := stamps.own_stamp(cloud):
                    found.append(stamp)
                elif len(cloud.points):
                    return False
            if len(found) == min(2, len(self._files)):
                return stamps.advances(found)
        return False

    def _check_viewpoints(self) -> None:
        """Tools disagree on whether the points of a PCD file have been moved to its VIEWPOINT, or are still to be."""
        viewpoints = []
        for path in self._files[:: len(self._files) // _PROBED_FILES + 1] + self._files[-1:]:
            with losing([], "viewpoint"), path.open("rb") as file:
                if frame_format(path) == "PCD":
                    viewpoints.append(parse_header(file.read(MAX_HEADER_BYTES)).viewpoint_m)
        if any(viewpoint != viewpoints[0] for viewpoint in viewpoints):
            raise InputError(
                "VIEWPOINT moves from file to file, so the points may be in a map's frame; "
                "save each sweep in the sensor's own frame, with the VIEWPOINT 0 0 0 1 0 0 0"
            )
        if viewpoints and any(viewpoints[0]):
            self.notes.append(
                f"VIEWPOINT puts the sensor at {viewpoints[0]}; if that is so, set it as sensor.position_m"
            )


def read_frame(path: Path, may_be_empty: bool = False) -> Cloud:
    """Read one file.

    With `may_be_empty`, an empty `.bin` is a frame with no returns; at either end of a drive it is more likely a failed
    write.
    """
    if not path.stat().st_size and not (may_be_empty and path.suffix == ".bin"):
        raise InputError("the file is empty; record or copy it again")
    return _READERS[frame_format(path)](path)


def _read_las(path: Path) -> Cloud:
    from .las import read_las  # laspy is slow to import

    return read_las(path)


_READERS: dict[str, Callable[[Path], Cloud]] = {
    "PCD": read_pcd,
    "PLY": read_ply,
    "LAS": _read_las,
    "NumPy": read_npy,
    "CDR": lambda path: cloud_from_cdr(read_bytes(path)),
    "KITTI or nuScenes .bin": read_bin,
    "text": read_text,
}


def _stamp_list(folder: Path) -> Path | None:
    """Beside the frames, or one level up as KITTI has it."""
    folder = folder.absolute()
    places = [folder, folder.parent] if re.search(f"^(data|frames)$|{LIDAR_FOLDER}", folder.name, re.I) else [folder]
    return next((path for place in places for name in stamps.LIST_NAMES if (path := place / name).is_file()), None)
