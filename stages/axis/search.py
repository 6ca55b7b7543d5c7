"""Seek a pair of rails under the sensor when no earlier frame says where they are. The march then tests it."""

import math
from collections.abc import Iterator

import numpy as np

from ..core.arrays import F64, Records
from ..core.compiled import fast_kernel
from ..plane.ground import STEEPEST
from .marks import MARK, RAILS_REACH_M, find_marks
from .mount import Pose, Seed
from .slices import LOWEST_MOUNT_M, MIDDLES_M, Level, Slices, place_of, slice_beside

MOST_OFFSET_M, USUAL_YAW_RAD = 1.0, 0.1  # a sensor is over its own track, and looks along it, to within these
# A rail is narrow only beside an arc that runs along it, so marks are sought beside several, down to a radius of 25 m.
ARC_STEP, ARCS = 0.01, 4
HALF_WIDTH_M = 7.0  # about an arc
OVERHANG_M = 7.0  # a body is a chord of the curve, so its nose points outward by about this times the curvature
BIN_M, HEADING_STEP_RAD, CURVATURE_STEP = 0.05, 0.005, 1e-3  # each step moves a rail by about its head's width
NEAR_M = 30.0  # a mark counts half at this range, since the line may have left its arc
ON_RAIL_M, LEVEL_M = 0.1, 0.04  # how far a rail's marks lie from the winning pair, and from one plane
LEAST_MARKS = 3  # on each rail
FOUND_SIGMA = Pose(BIN_M, HEADING_STEP_RAD, CURVATURE_STEP, LEVEL_M, 0.002, LEVEL_M)  # a mark may be a fastening


def seeds(slices: Slices, gauge_m: float, about: Pose, play_m: float, span_rad: float, arcs: int) -> Iterator[Seed]:
    """The clearest pairs within `play_m` and `span_rad` of a pose, and of so many tighter `arcs` to either side.

    The first has the pose's own curvature, if there is such a pair.
    """
    for tighter in sorted(np.arange(-arcs, arcs + 1) * ARC_STEP, key=abs):
        arc = about._replace(heading_rad=about.heading_rad + OVERHANG_M * tighter, curvature=about.curvature + tighter)
        found = _marks_beside(slices, arc)
        for marks in (found[found["rise_m"] > 0], found[found["rise_m"] < 0]):  # ridges, and grooves
            # Weeds draw the vote aside, so it is taken again without what lies off the plane of the first pair.
            _, level = _pair(marks, gauge_m, arc, play_m, span_rad, ARC_STEP)
            bends = (ARC_STEP,) if tighter else (0.0, ARC_STEP)
            poses = dict.fromkeys(_pair(level, gauge_m, arc, play_m, span_rad, one)[0] for one in bends)
            yield from (Seed(pose, FOUND_SIGMA, _straight_road(pose)) for pose in poses if pose)


def _straight_road(pose: Pose) -> F64:
    """Its points by metre; none if the pose is a curve's. At a switch, a first frame takes the straight road."""
    x_m = np.arange(0.0 if pose.curvature else RAILS_REACH_M)
    return np.column_stack([x_m, pose.left_m + pose.heading_rad * x_m, pose.up_m + pose.grade * x_m])


def _pair(
    marks: Records, gauge_m: float, arc: Pose, play_m: float, span_rad: float, bends: float
) -> tuple[Pose | None, Records]:
    """The pair, if enough of each rail's marks lie in one plane; and all marks in that plane.

    `bends` is the whole span of curvatures about the arc's.
    """
    if len(marks) < 2 * LEAST_MARKS:
        return None, marks
    along_m, left_m, up_m = marks["past_m"].copy(), marks["left_m"].copy(), marks["up_m"]
    half_spacing_m = gauge_m / 2 + marks["outside_m"][0]
    votes = np.abs(marks["rise_m"]) / (1 + along_m / NEAR_M)
    offset_m, yaw, bend = _vote(along_m, left_m, votes, half_spacing_m, play_m, span_rad, bends)
    beside_m = left_m - offset_m - along_m * (yaw + bend * along_m / 2)
    ours = np.abs(np.abs(beside_m) - half_spacing_m) < ON_RAIL_M

    terms = np.column_stack([np.ones(len(marks)), along_m, beside_m])
    plane, off = np.zeros(3), np.zeros(len(marks))
    for narrower in (4, 2, 1, 1):  # reweighted least squares
        weighted = terms.T * ours / (1 + off**2) ** 2
        plane = np.linalg.solve(weighted @ terms + 1e-6 * np.eye(3), weighted @ up_m)
        off = np.abs(up_m - terms @ plane) / (narrower * LEVEL_M * (1 + along_m / NEAR_M))
    z_m, grade, roll_rad = plane.tolist()
    fewest = min(np.count_nonzero(ours & (off < 1) & (side * beside_m > 0)) for side in (1, -1))
    if fewest < LEAST_MARKS or max(abs(grade), abs(roll_rad)) > STEEPEST:
        return None, marks[:0]
    heading_rad = arc.heading_rad + math.atan(yaw)
    pose = Pose(arc.left_m + offset_m, heading_rad, arc.curvature + bend, z_m, arc.grade + grade, roll_rad)
    return pose, marks[off < 1]


@fast_kernel
def _marks_beside(slices: Slices, arc: Pose) -> Records:
    """Of all near slices, beside an arc that begins under the sensor."""
    place = place_of(arc)
    found = np.empty(0, MARK)
    for k in range(np.searchsorted(MIDDLES_M, RAILS_REACH_M)):
        cut = slice_beside(slices, k, place, np.inf)
        found = np.concatenate((found, find_marks(cut, Level(0.0, arc.grade, 0.0), HALF_WIDTH_M, -LOWEST_MOUNT_M)))
    return found


@fast_kernel
def _vote(
    x: F64, y: F64, weight: F64, half_spacing_m: float, play_m: float, span_rad: float, bends: float
) -> tuple[float, float, float]:
    """The offset, slope and bend of the parabola whose two rails get most votes (Hough's transform)."""
    turns, steps = int(span_rad / HEADING_STEP_RAD), math.ceil(bends / 2 / CURVATURE_STEP)
    apart, shifts = half_spacing_m / BIN_M, int(play_m / BIN_M)
    middle = shifts + int(apart) + 3
    votes = np.empty(2 * middle + 2)
    most, best = 0.0, (0.0, 0.0, 0.0)
    for bend in np.arange(-steps, steps + 1) * CURVATURE_STEP:
        for turn in range(-turns, turns + 1):
            yaw = turn * HEADING_STEP_RAD + bend * OVERHANG_M
            votes[:] = 0.0
            for i in range(len(x)):
                at = (y[i] - x[i] * (yaw + bend * x[i] / 2)) / BIN_M + middle
                if 1 <= at < 2 * middle - 1:
                    for k in range(int(at) - 1, int(at) + 3):
                        votes[k] += weight[i] * (1 - abs(k - at) / 2)
            for shift in range(-shifts, shifts + 1):
                # Of two pairs that show equally well, the likelier lies under the sensor and runs as it looks.
                unusual = 1 + (turn / turns) ** 2 + (shift / shifts) ** 2
                score = votes[round(middle + shift + apart)] * votes[round(middle + shift - apart)] / unusual
                if score > most:
                    most, best = score, (shift * BIN_M, yaw, bend)
    return best
