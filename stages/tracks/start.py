"""When a detection that belongs to no object starts one."""

import math

from ..core.motion import Motion
from .detector import Detection
from .kalman import KalmanFilter1D
from .objects import FACE_SIGMA_M, VEHICLE_RETURNS, WALKING_MPS, TrackedObject

DRIVING_MPS = 12.0  # the sigma of a new vehicle's speed
GRAZING_RETURNS = 4  # fewer at the envelope's edge, with no evidence, are a wall's noise


def is_worth_following(detection: Detection) -> bool:
    return not detection.touching or detection.evidence > 0 or detection.returns >= GRAZING_RETURNS


def start(number: int, corridor: str, detection: Detection, motion: Motion, top_speed_mps: float) -> TrackedObject:
    """It is taken to stand still, with as much doubt of that as its size allows."""
    sigma_mps = DRIVING_MPS if detection.returns >= VEHICLE_RETURNS else WALKING_MPS
    if motion.known_mps is None or motion.source == "wheels":  # an odometer can stick
        sigma_mps = math.hypot(sigma_mps, top_speed_mps / 2)
    speed_mps = top_speed_mps / 2 if motion.known_mps is None else motion.known_mps
    along = KalmanFilter1D(detection.distance_m, -speed_mps, FACE_SIGMA_M**2, sigma_mps**2)
    aside = KalmanFilter1D(detection.offset_m, 0.0, 0.3**2, 1.0)
    return TrackedObject(number, detection, along, aside, detection.distance_m, corridor)
