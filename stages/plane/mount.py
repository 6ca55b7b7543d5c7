"""Where the sensor sits over the track."""

import math
from typing import NamedTuple

import numpy as np

from ..core.axis import Plane
from .alignment import HEADING, Alignment
from .design_rules import ROLL, SIDEWAYS, UP

AHEAD_M = 28  # the farthest that most sensors show both rails, where two pairs through a switch lie well apart
MOUNT_PLAY_M = 0.3  # overhang and sway move the sensor over its track by less
MOUNT_MEMORY_S = 10.0  # longer than a turnout takes to pass
JUMP_RAD = 0.025  # of the sensor's angles against the track: more than sway and the rails' fit give
FASTEST_TURN_RAD_S = 0.3  # a tram at 27 km/h in a corner of 25 m radius
CHORD_M = 10  # about a car's wheelbase, over which its body takes the track's gradient


class Mount(NamedTuple):
    """Where the line ran under the sensor when rails last showed."""

    left_m: float
    up_m: float
    roll_rad: float
    slope: float
    ahead_left_m: float  # at AHEAD_M
    heading: float = 0.0
    curvature: float = 0.0  # the greatest up to there, to either side


def mount_of(line: Alignment, before: Mount | None, dt_s: float) -> Mount:
    left_m, up_m, roll_rad, heading, slope = line.table[0].tolist()
    if before:  # slowly, or it would follow the wrong rails out of a switch
        left_m = before.left_m + (left_m - before.left_m) * min(dt_s / MOUNT_MEMORY_S, 1.0)
    turns = np.diff(line.table[: AHEAD_M + 1 : AHEAD_M // 2, HEADING])
    curvature = float(np.abs(turns).max()) / (AHEAD_M // 2)
    return Mount(left_m, up_m, roll_rad, slope, float(line.table[AHEAD_M, SIDEWAYS]), heading, curvature)


def has_jumped(before: Mount, now: Mount, dt_s: float) -> bool:
    """Whether the sensor has turned against the track faster than a vehicle can."""
    turned_rad = math.hypot(now.heading - before.heading, now.slope - before.slope, now.roll_rad - before.roll_rad)
    return turned_rad > JUMP_RAD + FASTEST_TURN_RAD_S * dt_s


def plane_of(line: Alignment) -> Plane:
    under = line.table[0].tolist()
    slope = (line.table[CHORD_M, UP] - under[UP]) / CHORD_M - under[ROLL] * under[HEADING]
    height_m = (under[SIDEWAYS] * math.sin(under[ROLL]) - under[UP] * math.cos(under[ROLL])) / math.hypot(1, slope)
    return Plane(height_m, math.degrees(math.atan(slope)), -math.degrees(under[ROLL]))
