"""One empty ride as a line of one route. Its returns wait on disk until the path that it took is known."""

import tempfile
import warnings
from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple

import numpy as np

from ..core.arrays import F32, F64, U8
from ..core.axis import ALONG, Axis, X, in_track_frame
from ..core.envelope import Envelope
from ..core.errors import InputError
from ..core.images import RangeImage
from ..core.ray_area import ray_area_sr
from ..core.scan_layout import ScanLayout
from ..core.settings import EnvelopeSettings
from .course import Course, fitted_course
from .fit import REACH_M, pick_returns
from .fixture_finder import STAYED_TO_M, FixtureFinder
from .geometry import continued, seen_from, turns_of
from .line import Line
from .shapes import BUFFER_DEPTH_M, blocking_face_m
from .signature import FROM_M, SECTORS, TO_M, nearest_by_sector
from .surroundings import ROW_BYTES, ROWS, mark_cells
from .tables import Fixtures, Metres, Route
from .trail import Trail, centre_line, partings, poses_of

SHORTEST_M = 10
EVERY_M = 0.5  # a frame is kept; a train that stands or backs adds nothing
BRIDGED_M = 15.0  # frames that trust no axis are left out for so far, since the rails before and after still overlap
MAPPED_M = 4, 50  # farther, the ride's own drift would blur the cells
ALL_RETURNS_FROM_M = 25.0
PAST_BUFFERS_M = 5  # a route runs on so far behind their face, so that its axis reaches them from anywhere
LOOKED_AHEAD_M = int(STAYED_TO_M) + PAST_BUFFERS_M  # for buffers, from where the ride ends
RAILLESS_END_M = 10.0  # at most so much is dropped, so that the buffers still lie within the look ahead
NEAR_UNIT_M, FAR_UNIT_M = 0.002, REACH_M / 32_000  # of the returns on disk, in 16 bits


class Stretch(NamedTuple):
    """An unbroken part of a ride."""

    line: Line
    course: Course


class Ride:
    def __init__(self) -> None:
        self._trail = Trail()
        self._waypoints = self._trail.waypoints
        self._gradients_percent: list[float] = []  # at each waypoint
        self._on_rails = 0  # the waypoints up to the last whose frame showed rails
        self._near = _Spool(NEAR_UNIT_M)
        self._far = _Spool(FAR_UNIT_M)
        self._random = np.random.default_rng(0)

    @property
    def length_m(self) -> float:
        return self._waypoints[-1].run_m - self._waypoints[0].run_m if self._waypoints else 0.0

    def add(
        self,
        frame: int,
        run_m: float,
        image: RangeImage,
        layout: ScanLayout,
        axis: Axis,
        gradient_percent: float | None,
    ) -> None:
        if self._waypoints and run_m < self._waypoints[-1].run_m + (EVERY_M if axis.trusted_m else BRIDGED_M):
            return
        self._trail.add(frame, run_m, image, axis)
        self._on_rails = self._on_rails if axis.source == "path" else len(self._waypoints)
        self._gradients_percent.append(np.nan if gradient_percent is None else gradient_percent)
        share = np.minimum((image.near / ALL_RETURNS_FROM_M) ** 2, 1)
        kept = (image.xyz[X] > MAPPED_M[0]) & (image.near < MAPPED_M[1])
        kept &= self._random.random(share.shape, np.float32) < share
        side_m = np.sqrt(ray_area_sr(layout)[np.nonzero(kept)[0]] / share[kept]) * image.near[kept]
        self._near.write(np.vstack([image.xyz[:, kept], side_m]))
        far, _ = pick_returns(image.xyz.reshape(3, -1), image.near.reshape(-1))
        self._far.write(far[:, np.abs(far).max(axis=0) < REACH_M])

    def finish(self, gauge_m: float | None, envelope: EnvelopeSettings) -> Stretch | None:
        """None if it is too short to have a course."""
        with closing(self._near), closing(self._far):
            if gauge_m is not None:
                self._drop_the_railless_end()
            if self.length_m < SHORTEST_M:
                return None
            poses = poses_of(self._waypoints)
            ridden = centre_line(self._waypoints, poses)
            frames = continued(ridden, LOOKED_AHEAD_M)
            surroundings, signature, fixtures = self._survey(poses, frames, Envelope(envelope))
            course = fitted_course(self._waypoints, poses, ridden, surroundings, self._far)
        metres = Metres(
            turns=turns_of(continued(course.centre, LOOKED_AHEAD_M)),
            surroundings=surroundings,
            signature=signature,
            parting=partings(self._waypoints, poses, frames) | (gauge_m is None),
            rides=np.ones(len(frames), np.int32),
            gradient_percent=self._gradient_by_metre(len(frames)),
        )
        length_m, fixtures = _up_to_the_end(len(ridden), fixtures)
        metres = Metres._make(column[:length_m] for column in metres)
        route = Route("", 0, np.arange(len(metres.turns)))
        return Stretch(Line(gauge_m, metres, (route,), fixtures, envelope), course)

    def _drop_the_railless_end(self) -> None:
        """Close to the buffers no rails show. The axis is only carried on there, and its tilt would bend the line."""
        from_m = self._waypoints[-1].run_m - RAILLESS_END_M if self._waypoints else 0.0
        count = max(self._on_rails, sum(waypoint.run_m < from_m for waypoint in self._waypoints))
        del self._waypoints[count:], self._gradients_percent[count:]
        self._near.keep(count)
        self._far.keep(count)

    def _survey(self, poses: F64, frames: F64, envelope: Envelope) -> tuple[U8, F32, Fixtures]:
        """The surroundings and the signature of each metre, and the fixtures."""
        count = len(frames)
        finder = FixtureFinder(envelope)
        once, twice = np.zeros((2, count, ROWS, ROW_BYTES), np.uint8)  # what showed only once may be a stray
        nearest = np.full((count + TO_M, TO_M - FROM_M, SECTORS), np.inf, np.float32)
        ahead = np.arange(FROM_M, TO_M)
        for first, sensor_m, points, area_m2 in self._sightings(poses, frames):
            cells = np.zeros_like(once[first : first + MAPPED_M[1]])
            mark_cells(points, cells)
            twice[first : first + len(cells)] |= once[first : first + len(cells)] & cells
            once[first : first + len(cells)] |= cells
            nearest[first + ahead, ahead - FROM_M] = nearest_by_sector(points, float(FROM_M), len(ahead), 1.0)
            finder.add(points, area_m2, first, sensor_m)
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # a sector that never showed anything
            signature = np.nanmedian(np.where(nearest < np.inf, nearest, np.nan)[:count], axis=1)
        return twice, signature.astype(np.float16).astype(np.float32), finder.finish(count)

    def _gradient_by_metre(self, count: int) -> F32:
        """NaN next to a waypoint that had none. Beyond the last waypoint it stays as it was there."""
        run_m = [waypoint.run_m - self._waypoints[0].run_m for waypoint in self._waypoints]
        return np.interp(np.arange(count), run_m, self._gradients_percent).astype(np.float32)

    def _sightings(self, poses: F64, frames: F64) -> Iterator[tuple[int, float, F32, F64]]:
        """For each frame: the metre under it, its place, its returns from that metre's start on, and their areas."""
        for waypoint, pose, returns in zip(self._waypoints, poses, self._near, strict=True):
            sensor_m = waypoint.run_m - self._waypoints[0].run_m
            first = int(sensor_m)
            points = in_track_frame(seen_from(frames[first : first + 2 * MAPPED_M[1]], pose), returns[:3])
            yield first, sensor_m, points, returns[3].astype(float) ** 2


class _Spool:
    """Arrays of metres that wait in a temporary file, and are read back in their order."""

    def __init__(self, unit_m: float) -> None:
        self._unit_m = np.float32(unit_m)
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 - see `close`
        self._count = 0

    def write(self, values_m: F32 | F64) -> None:
        try:
            np.save(self._file, np.rint(values_m / self._unit_m).astype(np.int16, order="C"))
        except OSError as error:
            raise InputError(f"no room for the ride's returns in {tempfile.gettempdir()}; set TMPDIR") from error
        self._count += 1

    def keep(self, count: int) -> None:
        """Forget all but the first so many."""
        self._count = min(self._count, count)

    def __iter__(self) -> Iterator[F32]:
        self._file.seek(0)
        return (np.load(self._file) * self._unit_m for _ in range(self._count))

    def close(self) -> None:
        self._file.close()


def _up_to_the_end(ridden_m: int, fixtures: Fixtures) -> tuple[int, Fixtures]:
    """The route's length, and its fixtures. It ends where the ride did, unless the ride stopped before buffers."""
    ahead = fixtures.where(fixtures.metre >= ridden_m)
    buffers_m = blocking_face_m(ahead.placed(ahead.metre), ahead.shown_m2)
    if buffers_m is None:
        return ridden_m, fixtures.where(fixtures.metre < ridden_m)
    on_the_track = fixtures.placed(fixtures.metre)[:, ALONG] < buffers_m + BUFFER_DEPTH_M
    return int(buffers_m) + PAST_BUFFERS_M, fixtures.where(on_the_track)
