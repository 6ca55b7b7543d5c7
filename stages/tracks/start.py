"""When a detection that belongs to no object starts one."""

import math

from ..core.motion import Motion
from ..core.physics import WALKING_MPS
from ..routes.corridor import OUR_WAY
from .detector import Detection
from .kalman import KalmanFilter1D
from .objects import FACE_SIGMA_M, VEHICLE_RETURNS, TrackedObject
from .sideways import DRIVING_MPS, Sideways

GRAZING_RETURNS = 4  # fewer at the envelope's edge, with no evidence, are a wall's noise


def is_worth_following(detection: Detection) -> bool:
    return not detection.touching or detection.evidence > 0 or detection.returns >= GRAZING_RETURNS


def start(number: int, corridor: str, seen: Detection, motion: Motion, top_speed_mps: float) -> TrackedObject:
    """It is taken to stand still, with as much doubt of that as its size allows."""
    sigma_mps = DRIVING_MPS if seen.returns >= VEHICLE_RETURNS else WALKING_MPS
    along = first_gap(seen, motion, sigma_mps, top_speed_mps)
    aside = KalmanFilter1D(seen.offset_m, 0.0, 0.3**2, 1.0)
    return TrackedObject(
        number, seen, along, aside, Sideways(), seen.distance_m, corridor, on_our_way=corridor in OUR_WAY
    )


def first_gap(seen: Detection, motion: Motion, sigma_mps: float, top_speed_mps: float) -> KalmanFilter1D:
    """The gap to something whose own speed is 0, give or take `sigma_mps`."""
    if motion.known_mps is None or motion.source == "wheels":  # an odometer can stick
        sigma_mps = math.hypot(sigma_mps, top_speed_mps / 2)
    speed_mps = top_speed_mps / 2 if motion.known_mps is None else motion.known_mps
    return KalmanFilter1D(seen.distance_m, -speed_mps, FACE_SIGMA_M**2, sigma_mps**2)
