"""One empty ride as a line of one route. Its returns wait on disk until the path that it took is known."""

import tempfile
import warnings
from collections.abc import Iterator

import numpy as np

from ..core.arrays import F32, F64, U8
from ..core.axis import ALONG, Axis, X, in_track_frame
from ..core.envelope import Envelope
from ..core.images import RangeImage
from ..core.ray_area import ray_area_sr
from ..core.scan_layout import ScanLayout
from ..core.settings import EnvelopeSettings
from .fixture_finder import STAYED_TO_M, FixtureFinder
from .geometry import continued, moved, turns_of
from .line import Line
from .shapes import BUFFER_DEPTH_M, blocking_face_m
from .signature import FROM_M, SECTORS, TO_M, nearest_by_sector
from .surroundings import ROW_BYTES, ROWS, mark_cells
from .tables import Fixtures, Metres, Route
from .trail import Trail, centre_line, partings, poses_of

SHORTEST_M = 60
EVERY_M = 0.5  # a frame is kept; a train that stands or backs adds nothing
MAPPED_M = 4, 50  # farther, the ride's own drift would blur the cells
ALL_RETURNS_FROM_M = 25.0
PAST_BUFFERS_M = 5  # a route runs on so far behind their face, so that its axis reaches them from anywhere
LOOKED_AHEAD_M = int(STAYED_TO_M) + PAST_BUFFERS_M  # for buffers, from where the ride ends
UNIT_M = 0.002  # of the returns on disk, in 16 bits


class Ride:
    def __init__(self) -> None:
        self._trail = Trail()
        self._waypoints = self._trail.waypoints
        self._run_m = 0.0
        self._gradients_percent: list[float] = []  # at each waypoint
        self._spool = tempfile.TemporaryFile()  # noqa: SIM115 - closed by `finish`
        self._random = np.random.default_rng(0)

    def add(
        self, image: RangeImage, layout: ScanLayout, axis: Axis, run_m: float, gradient_percent: float | None
    ) -> None:
        self._run_m += run_m
        if self._waypoints and self._run_m < self._waypoints[-1].run_m + EVERY_M:
            return
        self._trail.add(image, axis, self._run_m)
        self._gradients_percent.append(np.nan if gradient_percent is None else gradient_percent)
        share = np.minimum((image.near / ALL_RETURNS_FROM_M) ** 2, 1)
        kept = (
            (image.xyz[X] > MAPPED_M[0])
            & (image.near < MAPPED_M[1])
            & (self._random.random(share.shape, np.float32) < share)
        )
        side_m = np.sqrt(ray_area_sr(layout)[np.nonzero(kept)[0]] / share[kept]) * image.near[kept]
        np.save(self._spool, np.rint(np.vstack([image.xyz[:, kept], side_m]) / UNIT_M).astype(np.int16))

    def finish(self, gauge_m: float | None, envelope: EnvelopeSettings) -> Line | None:
        """None if it is too short to be of use."""
        with self._spool:
            if not self._waypoints or self._waypoints[-1].run_m - self._waypoints[0].run_m < SHORTEST_M:
                return None
            poses = poses_of(self._waypoints)
            ridden = centre_line(self._waypoints, poses)
            frames = continued(ridden, LOOKED_AHEAD_M)
            surroundings, signature, fixtures = self._survey(poses, frames, Envelope(envelope))
        metres = Metres(
            turns=turns_of(frames),
            surroundings=surroundings,
            signature=signature,
            parting=partings(self._waypoints, poses, frames) | (gauge_m is None),
            rides=np.ones(len(frames), np.int32),
            gradient_percent=self._gradient_by_metre(len(frames)),
        )
        length_m, fixtures = _up_to_the_end(len(ridden), fixtures)
        metres = Metres._make(column[:length_m] for column in metres)
        route = Route("", 0, np.arange(len(metres.turns)))
        return Line(gauge_m, metres, (route,), fixtures, envelope)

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
        self._spool.seek(0)
        for (run_m, *_), pose in zip(self._waypoints, poses, strict=True):
            returns, sensor_m = np.load(self._spool) * np.float32(UNIT_M), run_m - self._waypoints[0].run_m
            if (first := int(sensor_m)) < len(frames) - 2:
                seen_from = np.vstack([-pose[:3, 3] @ pose[:3, :3], pose[:3, :3]])
                points = in_track_frame(moved(frames[first : first + 2 * MAPPED_M[1]], seen_from), returns[:3])
                yield first, sensor_m, points, returns[3].astype(float) ** 2


def _up_to_the_end(ridden_m: int, fixtures: Fixtures) -> tuple[int, Fixtures]:
    """The route's length, and its fixtures. It ends where the ride did, unless the ride stopped before buffers."""
    ahead = fixtures.where(fixtures.metre >= ridden_m)
    buffers_m = blocking_face_m(ahead.placed(ahead.metre), ahead.shown_m2)
    if buffers_m is None:
        return ridden_m, fixtures.where(fixtures.metre < ridden_m)
    on_the_track = fixtures.placed(fixtures.metre)[:, ALONG] < buffers_m + BUFFER_DEPTH_M
    return int(buffers_m) + PAST_BUFFERS_M, fixtures.where(on_the_track)
