"""The track that a ride took, as each of its earlier frames had it ahead.

Laying each frame on the last one drifts by 0.15 m in 80 m. But what a frame saw far ahead, the ride later mapped from
close by. Fitting the far returns to that map removes the drift, and owes nothing to any frame's own far axis.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from ..core.arrays import F32, F64, I64, U8
from ..core.axis import AHEAD, ORIGIN, Axis
from .fit import REACH_M, SLICE_M, Drift, fit_line
from .geometry import seen_from
from .trail import Waypoint, centre_line, step_between

TRAIL_DRIFT = Drift(0.03, 0.003, 3e-3, 4e-5), Drift(0.02, 0.0015, 1.5e-3, 2e-5)  # sideways, and up
CHORD_M = 30.0, 120.0  # the least and the most over which two fitted frames are laid on each other


@dataclass(frozen=True, slots=True)
class Course:
    """All but `centre` have a row for each waypoint."""

    frame: I64  # its index in the drive
    run_m: F64  # from the drive's start
    poses: F64  # (n, 4, 4) from the sensor's axes to those of the first waypoint
    sigma_m: F32  # (n, stations) how far off the course may be, at every SLICE_M ahead
    confirmed_m: F64  # how far ahead the waypoint's returns agreed with the map
    centre: F64  # (metres, 4, 3) the track's frames, in the axes of the first waypoint

    @property
    def span_m(self) -> tuple[float, float]:
        return float(self.run_m[0]), float(self.run_m[0] + len(self.centre) - 1)

    def ahead(self, run_m: float, length_m: int) -> F64:
        """The track's frames from the metre under the sensor on, in the axes that the sensor had after this run."""
        first = int(max(run_m - self.run_m[0], 0))
        return seen_from(self.centre[first : first + length_m], self._pose(run_m))

    def place(self, run_m: float, at_m: float) -> F64:
        """(4, 4) from along, left and up at `at_m`, to the axes that the sensor had after `run_m`."""
        metre = min(int(at_m - self.run_m[0]), len(self.centre) - 1)
        frame = seen_from(self.centre[metre : metre + 1], self._pose(run_m))[0]
        origin = frame[ORIGIN] + (at_m - self.run_m[0] - metre) * frame[AHEAD]
        return np.vstack([np.column_stack([frame[AHEAD:].T, origin]), (0, 0, 0, 1)])

    def _pose(self, run_m: float) -> F64:
        """Two waypoints differ by so small a turn that their matrices can be mixed."""
        after = int(np.clip(np.searchsorted(self.run_m, run_m), 1, len(self.run_m) - 1))
        share = (run_m - self.run_m[after - 1]) / (self.run_m[after] - self.run_m[after - 1])
        return self.poses[after - 1] + share * (self.poses[after] - self.poses[after - 1])


def fitted_course(waypoints: list[Waypoint], poses: F64, centre: F64, cells: U8, far_returns: Iterable[F32]) -> Course:
    """`poses` and `centre` are the trail's, along which the surroundings were mapped into `cells`."""
    steps = [np.eye(4), *(np.linalg.inv(poses[:-1]) @ poses[1:])]
    sigma_m = np.full((len(waypoints), REACH_M // SLICE_M + 1), np.inf, np.float32)
    confirmed_m = np.zeros(len(waypoints))
    before: tuple[int, Axis] | None = None
    for k, (waypoint, pose, returns) in enumerate(zip(waypoints, poses, far_returns, strict=True)):
        first = int(waypoint.run_m - waypoints[0].run_m)
        metres = np.arange(first, min(first + REACH_M + 1, len(centre)))
        if len(metres) <= SLICE_M:
            break
        axis = fit_line(seen_from(centre[metres], pose), cells, metres, 0.0, returns, TRAIL_DRIFT).axis
        stations_m = np.hypot(axis.sigma_y_m, axis.sigma_z_m)[::SLICE_M]
        sigma_m[k, : len(stations_m)] = stations_m
        confirmed_m[k] = axis.trusted_m
        if before:
            moved_m = first - before[0]
            to_m = min(axis.trusted_m, before[1].trusted_m - moved_m, CHORD_M[1])
            steps[k] = step_between(before[1], axis, moved_m, to_m) if to_m > CHORD_M[0] else steps[k]
        before = first, axis
    poses = np.array(list(accumulate(steps, np.matmul)))
    frame = np.array([waypoint.frame for waypoint in waypoints])
    run_m = np.array([waypoint.run_m for waypoint in waypoints])
    return Course(frame, run_m, poses, sigma_m, confirmed_m, centre_line(waypoints, poses))
