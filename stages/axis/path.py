"""The axis where no rails show: the vehicle's own path, laid on the road."""

import math

import numpy as np

from ..core.arrays import F32, F64, Mask
from ..core.axis import ABOVE, ACROSS, ALONG, Axis, Plane
from ..core.compiled import kernel
from ..core.images import RangeImage
from ..core.motion import UNKNOWN_MOTION, Motion
from ..plane.ground import upward

HEIGHT, GRADE, FALL = range(3)  # of the road's profile
LENGTH_M = 100  # no ring meets a level road farther out
LONGEST_TURN_RAD = 0.7  # a turn ends, and by then the path has left the view
SWAY_M, SWAY_RAD = 0.1, 0.003  # of a vehicle that holds its lane
TURN_SHARE = 0.3  # a turn may tighten or end, and is uncertain by this share of itself
STEERING_SIGMA = 3e-4  # 1/m: a bend that begins ahead. It ends `clear_m`, and excuses no intruder
KNOWN_SIGMA_M = 0.5  # a person on the true path is still inside the envelope

LANES, LANE_M = 6, 0.5  # strips of road under and beside the vehicle, each sampled every metre
FLAT_M = 0.12  # a sample whose returns span more height than this holds a kerb or an object
ROAD_SIGMA_M = 0.025  # of a sample about the road's profile
GRADE_SIGMA = 0.004  # change of gradient over a metre, which allows crests down to about 100 m radius
ROLL_SIGMA = 0.004  # change of cross-fall over a metre
HIGHEST_STEP_M = 0.2  # however long the road was unseen, what lies higher than this is an object
STEEPEST = 0.15  # a ramp, against the road under the vehicle
OBSTACLE_M = 0.3  # above the road
OBSTACLE_DEPTH_M = 3.0  # trust reaches this far into an object that hides the road


def own_path(image: RangeImage, plane: Plane, motion: Motion | None) -> Axis:
    """An arc at the present rate of turn, which follows the road up and down as far as that is seen."""
    along = np.arange(LENGTH_M + 1.0)
    start_rad, start_sigma_rad, curvature, swerve = (motion or UNKNOWN_MOTION).steer
    heading = start_rad + LONGEST_TURN_RAD * np.tanh(curvature * (along[1:] - 0.5) / LONGEST_TURN_RAD)
    up = upward(plane)
    left = np.array([0.0, up[2], -up[1]]) / math.hypot(up[1], up[2])
    ahead = np.array([left[1] * up[2] - left[2] * up[1], left[2] * up[0], -left[1] * up[0]])
    steps = np.cos(heading)[:, None] * ahead + np.sin(heading)[:, None] * left
    points = np.vstack([np.zeros(3), steps]).cumsum(axis=0) - plane.height_m * up
    roll = np.full(len(along), -math.radians(plane.roll_deg))
    turn_sigma_m = math.hypot(TURN_SHARE * curvature, swerve) * along**2 / 2
    sigma_y = np.hypot(SWAY_M + SWAY_RAD * along, turn_sigma_m + min(start_sigma_rad, 2 * SWAY_RAD) * along)
    off_path_m = np.hypot(sigma_y, start_sigma_rad * along + STEERING_SIGMA * along**2 / 2)

    flat = Axis(points, roll, sigma_y, sigma_y, 0.0, "path")
    lowest, tops = _sample_road(flat.to_track_frame(image), image.valid)
    profile, sigma_z, seen = _follow_road(lowest, tops)
    blocked = np.greater(tops[:, 1:-1].max(axis=1), profile[:, HEIGHT] + OBSTACLE_M)
    road_m = _trusted_m(seen, blocked, plane.height_m)
    trusted_m = min(road_m, float(np.searchsorted(off_path_m, KNOWN_SIGMA_M)))
    points += profile[:, HEIGHT, None] * up
    return Axis(points, roll + profile[:, FALL], sigma_y, sigma_z, trusted_m, "path", road_m - trusted_m)


def _trusted_m(seen: Mask, blocked: Mask, height_m: float) -> float:
    """To the first gap in the road that the rings' spacing does not explain, or into the object that causes it."""

    def reach(at: int) -> int:
        return int(max(at + 4, 1.4 * at, 6 * height_m))  # the lowest ring may look down by as little as 10°

    last = 0
    for at in np.flatnonzero(seen).tolist():
        if at > reach(last):
            break
        last = at
    start = max(last - int(OBSTACLE_DEPTH_M), 0)
    hiding = np.flatnonzero(blocked[start : reach(last) + 1])
    return float(min(start + hiding[0] + OBSTACLE_DEPTH_M, LENGTH_M)) if len(hiding) else float(last)


@kernel
def _sample_road(track_points: F32, valid: Mask) -> tuple[F64, F64]:
    """For each metre and lane: the lowest return as (along, left, up), and the height of the highest."""
    lowest, tops = np.full((LENGTH_M + 1, LANES, 3), np.inf), np.full((LENGTH_M + 1, LANES), -np.inf)
    for row in range(valid.shape[0]):
        for column in range(valid.shape[1]):
            along, left, up = track_points[:, row, column]
            # Roofs, wires and branches say nothing of the road beneath them.
            if abs(left) < LANES * LANE_M / 2 and 0 < along < LENGTH_M and up < 2 + 0.04 * along:
                at, lane = int(along + 0.5), int(left / LANE_M + LANES / 2)
                tops[at, lane] = max(tops[at, lane], up)
                if up < lowest[at, lane, ABOVE]:
                    lowest[at, lane, ALONG], lowest[at, lane, ACROSS], lowest[at, lane, ABOVE] = along, left, up
    return lowest, tops


@kernel
def _levels(lowest: F64, tops: F64) -> F64:
    """By metre, the height of a surface that is flat across nearly all lanes; else NaN."""
    levels = np.full(len(lowest), np.nan)
    for at in range(len(lowest)):
        count, total = 0, 0.0
        for lane in range(LANES):
            if abs(tops[at, lane] - lowest[at, lane, ABOVE]) < 2 * FLAT_M:
                count, total = count + 1, total + lowest[at, lane, ABOVE]
        if count >= LANES - 1:
            levels[at] = total / count
    return levels


@kernel
def _ramp(levels: F64, anchor: int, anchor_m: float, at: int) -> float:
    """The gradient on from `at`, if the road rises to there and twice more. The top of an object does not; then 0."""
    before = (levels[at] - anchor_m) / max(at - anchor, 1)
    first, last, rises = at, at, 0
    for later in range(at + 1, len(levels)):
        if not np.isnan(levels[later]):
            if not (0 < before < STEEPEST and before / 3 < (levels[later] - levels[last]) / (later - last) < STEEPEST):
                break
            last, rises = later, rises + 1
            if rises == 2:
                return (levels[last] - levels[first]) / (last - first)
    return 0.0


@kernel
def _follow_road(lowest: F64, tops: F64) -> tuple[F64, F64, Mask]:
    """A Kalman filter outward over (height, gradient, cross-fall); also its sigma, and where it saw road."""
    n = len(lowest)
    profile, sigma, seen = np.zeros((n, 3)), np.zeros(n), np.zeros(n, np.bool_)
    height = grade = fall = 0.0
    hh, hg, gg, ff = ROAD_SIGMA_M**2, 0.0, GRADE_SIGMA**2, 0.01**2  # covariances
    anchor, levels = 0, _levels(lowest, tops)
    for at in range(n):
        gate = min(3 * math.sqrt(hh + ROAD_SIGMA_M**2), HIGHEST_STEP_M)
        ramp = _ramp(levels, anchor, profile[anchor, HEIGHT], at) if levels[at] > height + gate else 0.0
        if ramp > 0:
            height, grade = levels[at], ramp
        count, rise, tilt, width = 0, 0.0, 0.0, 0.0
        for lane in range(LANES):
            along, left, up = lowest[at, lane, ALONG], lowest[at, lane, ACROSS], lowest[at, lane, ABOVE]
            above = up - (height + grade * (along - at) + fall * left)
            if tops[at, lane] - up < FLAT_M and -2 * gate < above < gate:
                count, rise, tilt, width = count + 1, rise + above, tilt + above * left, width + left * left
        if count >= LANES // 2:
            seen[at] = True
            total = hh + ROAD_SIGMA_M**2  # the lanes of one ring share their error
            height, grade = height + hh / total * rise / count, grade + hg / total * rise / count
            hh, hg, gg = hh - hh * hh / total, hg - hh * hg / total, gg - hg * hg / total
            if count == LANES:
                gain = ff / (ff + ROAD_SIGMA_M**2 * LANES / width)
                fall, ff = fall + gain * tilt / width, ff * (1 - gain)
            # Spread the correction over the stretch that was not seen.
            profile[anchor : at + 1, HEIGHT] = np.linspace(profile[anchor, HEIGHT], height, at + 1 - anchor)
            anchor = at
        profile[at, HEIGHT], profile[at, GRADE], profile[at, FALL] = height, grade, fall
        sigma[at] = math.sqrt(hh + ROAD_SIGMA_M**2)
        height += grade
        hh, hg, gg, ff = hh + 2 * hg + gg, hg + gg, gg + GRADE_SIGMA**2, ff + ROLL_SIGMA**2
    return profile, sigma, seen
