"""A Kalman filter over the speed, the acceleration, and the distance to each landmark.

A landmark that is followed for a second gives the speed ten times as well as two frames do. So a few far bushes are
enough, even if each is seen only now and then.
"""

import math

import numpy as np

from ..core.arrays import F64, Record, Records
from ..core.compiled import fast_kernel
from ..core.motion import UNSEEN_JERK_MPS3
from ..core.physics import USUAL_ACCELERATION_MPS2

# The state. SWEEP is the time in which a spinning sensor turns by a radian to the left. JITTER is the error that all
# faces of one frame share, as from a wrong stamp. After these comes the correction to each landmark's distance.
SPEED, ACCELERATION, SWEEP, JITTER, FIRST_LANDMARK = range(5)
LANDMARKS = 44  # the work grows with the cube of this

SWEEP_SIGMA_S = 0.016  # either way round at 10 Hz; 0 in a corrected cloud
WANDER_M = 0.005  # of a landmark, for each root of a metre run, as other parts of it come into view
UNKNOWN_M2 = 100.0  # of a new landmark's distance, before its first sighting

# A train holds its acceleration for many seconds and then changes it at once. So the process noise is low, until
# the innovations keep one sign.
CALM_JERK_MPS3 = 0.25
STREET_JERK_MPS3 = 1.0  # in its place, for a vehicle without rails
BRISK_JERK_MPS3 = 2.5
DRIFT_MEMORY = 0.5  # from frame to frame, of the innovations' running sum
DRIFT_BY_CHANCE = 1.5  # in sigmas
LEAST_JITTER_M = 0.002
MOST_JITTER_M = 0.08  # more would hide a change of speed for too long
USUAL_JITTER_M = 0.03  # until it is learned. Faces that are noisier than this teach little
JITTER_GAIN = 0.15  # it is learned over about a second
OUTLIER_SIGMAS = 3.0  # a greater innovation counts for less
MOST_OUTLIERS = 2  # frames in a row. A wrong stamp spoils two; after more, it is the filter that is wrong
REPORTED_SIGMA_MPS = 0.5  # a speed known less well than this is unknown,
FOLLOWED_SIGMA_MPS = 1.5  # and less well than this, it no longer tells a lining's ribs apart
FIRST_SIGMA_MPS = 1.2  # of the speed with which the filter is started

SIGHTING = np.dtype(
    [
        ("landmark", "i8"),
        ("beyond_m", "f8"),  # how much farther it was seen than where it is kept
        ("variance_m2", "f8"),
        ("by_turn_m", "f8"),  # what an error of one sigma in the turn would add,
        ("by_facing_m", "f8"),  # and what it would add if the face looks another way than the track
        ("time_s", "f8"),  # when it was seen, from the middle of the frame
        ("bearing_rad", "f8"),
    ]
)


class SpeedFilter:
    def __init__(self, rails: bool = True) -> None:
        self._calm_jerk_mps3 = CALM_JERK_MPS3 if rails else STREET_JERK_MPS3
        self._state = np.zeros(FIRST_LANDMARK + LANDMARKS)
        self._covariance = np.zeros((len(self._state), len(self._state)))
        self._covariance[SWEEP, SWEEP] = SWEEP_SIGMA_S**2
        self._jitter_m2 = USUAL_JITTER_M**2
        self._drift = self._last_off_m = 0.0
        self._outliers = 0
        self.is_following = False
        self.corrections_m = self._state[FIRST_LANDMARK:]  # whoever moves a landmark by its correction sets that to 0

    def start(self, speed_mps: float) -> None:
        _reset(self._state, self._covariance, SPEED, speed_mps, FIRST_SIGMA_MPS**2)
        _reset(self._state, self._covariance, ACCELERATION, 0.0, USUAL_ACCELERATION_MPS2**2)
        _reset(self._state, self._covariance, JITTER, 0.0, self._jitter_m2)
        self._drift = self._last_off_m = 0.0
        self._outliers = 0
        self.is_following = True

    def forget(self) -> None:
        self.is_following = False

    def expected_mps(self, dt_s: float) -> float | None:
        """The mean speed over the next `dt_s`."""
        return float(self._state[SPEED] + self._state[ACCELERATION] * dt_s / 2) if self.is_following else None

    def estimate(self) -> tuple[float, float] | None:
        """The speed now, and its sigma."""
        sigma = math.sqrt(self._covariance[SPEED, SPEED])
        return (float(self._state[SPEED]), sigma) if self.is_following and sigma < REPORTED_SIGMA_MPS else None

    def acceleration(self) -> tuple[float, float] | None:
        """The acceleration now, and its sigma, while there is a speed."""
        sigma = math.sqrt(self._covariance[ACCELERATION, ACCELERATION])
        return self.estimate() and (float(self._state[ACCELERATION]), sigma)

    def variances_m2(self) -> F64:
        """Of where each landmark will be seen."""
        return self._covariance.diagonal()[FIRST_LANDMARK:] + self._jitter_m2

    def predict(self, dt_s: float, moved_m: float) -> None:
        """`dt_s` has passed, and the landmarks were moved as if the train had run `moved_m`."""
        _predict(self._state, self._covariance, dt_s, moved_m)
        _reset(self._state, self._covariance, JITTER, 0.0, self._jitter_m2)

    def correct(self, sightings: Records, deskewed_mps: float, dt_s: float) -> None:
        """From now on, each landmark that was seen is kept where it was seen."""
        if not len(sightings):
            _add_jerk(self._covariance, dt_s, UNSEEN_JERK_MPS3)
            self.is_following = bool(self._covariance[SPEED, SPEED] < FOLLOWED_SIGMA_MPS**2)
            return
        off_m, variance_m2, sightings = _common_innovation(self._state, self._covariance, sightings, deskewed_mps)
        expected_m2 = variance_m2 + self._jitter_m2
        sigmas = min(max(off_m / math.sqrt(expected_m2), -OUTLIER_SIGMAS), OUTLIER_SIGMAS)
        self._outliers = self._outliers + 1 if abs(sigmas) == OUTLIER_SIGMAS else 0
        self._drift = DRIFT_MEMORY * self._drift + math.sqrt(1 - DRIFT_MEMORY**2) * sigmas
        briskness = min(max(abs(self._drift) / DRIFT_BY_CHANCE - 1, 0), 1)
        _add_jerk(self._covariance, dt_s, self._calm_jerk_mps3 + BRISK_JERK_MPS3 * briskness)
        if self._outliers:  # a step in the stamps moves all landmarks alike, and for good
            self._covariance[FIRST_LANDMARK:, FIRST_LANDMARK:] += (off_m / OUTLIER_SIGMAS) ** 2
        _correct(self._state, self._covariance, sightings, deskewed_mps)
        self.is_following = self._outliers <= MOST_OUTLIERS

        # An innovation that jumps about from frame to frame, by more than the faces' own noise, is jitter.
        excess_m2 = min((off_m - self._last_off_m) ** 2 / 2, OUTLIER_SIGMAS**2 * expected_m2) - expected_m2
        gain = JITTER_GAIN * min((USUAL_JITTER_M**2 + self._jitter_m2) / expected_m2, 1)
        self._jitter_m2 = min(max(self._jitter_m2 + gain * excess_m2, LEAST_JITTER_M**2), MOST_JITTER_M**2)
        self._last_off_m = off_m

    def adopt(self, sightings: Records, deskewed_mps: float) -> None:
        """These are the first sightings of new landmarks."""
        for landmark in sightings["landmark"].tolist():
            _reset(self._state, self._covariance, FIRST_LANDMARK + landmark, 0.0, UNKNOWN_M2)
        _correct(self._state, self._covariance, sightings, deskewed_mps)


@fast_kernel
def _reset(state: F64, covariance: F64, index: int, value: float, variance: float) -> None:
    state[index] = value
    for k in range(len(state)):
        covariance[index, k] = covariance[k, index] = 0.0
    covariance[index, index] = variance


@fast_kernel
def _predict(state: F64, covariance: F64, dt_s: float, moved_m: float) -> None:
    _advance(state, dt_s)
    for k in range(len(state)):
        _advance(covariance[k], dt_s)
    for k in range(len(state)):
        _advance(covariance[:, k], dt_s)
    for k in range(FIRST_LANDMARK, len(state)):
        state[k] += moved_m
        covariance[k, k] += WANDER_M**2 * abs(moved_m)


@fast_kernel
def _advance(state: F64, dt_s: float) -> None:
    run_m = state[SPEED] * dt_s + state[ACCELERATION] * dt_s**2 / 2
    state[SPEED] += state[ACCELERATION] * dt_s
    for k in range(FIRST_LANDMARK, len(state)):
        state[k] -= run_m


@fast_kernel
def _add_jerk(covariance: F64, dt_s: float, jerk_mps3: float) -> None:
    """The acceleration may have changed at the start of the last `dt_s`."""
    push = np.zeros(len(covariance))
    push[ACCELERATION] = 1.0
    _advance(push, dt_s)
    _add_outer(covariance, push, jerk_mps3**2 * dt_s)


@fast_kernel
def _add_outer(covariance: F64, vector: F64, factor: float) -> None:
    for i in range(len(vector)):
        for k in range(len(vector)):
            covariance[i, k] += factor * vector[i] * vector[k]


@fast_kernel
def _innovation(state: F64, sighting: Record, deskewed_mps: float) -> float:
    """A face that was scanned after the middle of the frame reads nearer by the run since, unless it was deskewed."""
    run_m = (state[SPEED] - deskewed_mps) * sighting.time_s + state[SPEED] * state[SWEEP] * sighting.bearing_rad
    return sighting.beyond_m - (state[FIRST_LANDMARK + sighting.landmark] - run_m + state[JITTER])


@fast_kernel
def _common_innovation(
    state: F64, covariance: F64, sightings: Records, deskewed_mps: float
) -> tuple[float, float, Records]:
    """Add the doubt of the turn. Give the weighted median innovation, its variance, and the sightings by fit."""
    doubts_m = np.zeros((2, len(state)))
    for sighting in sightings:
        doubts_m[0, FIRST_LANDMARK + sighting.landmark] = sighting.by_turn_m
        doubts_m[1, FIRST_LANDMARK + sighting.landmark] = sighting.by_facing_m
    for doubt_m in doubts_m:
        _add_outer(covariance, doubt_m, 1.0)
    own = sightings["landmark"] + FIRST_LANDMARK
    offs_m = np.empty(len(own))
    weights = np.empty(len(own))
    for i, k in enumerate(own):
        offs_m[i] = _innovation(state, sightings[i], deskewed_mps)
        weights[i] = 1 / (sightings[i].variance_m2 + covariance[k, k])
    spreads_m = np.zeros(len(own))
    variance_m2 = 0.0
    for i in range(len(own)):
        variance_m2 += math.pi / 2 * weights[i] ** 2 * sightings[i].variance_m2
        for k in range(len(own)):
            variance_m2 += weights[i] * weights[k] * covariance[own[i], own[k]]
            spreads_m[i] += weights[k] * abs(offs_m[k] - offs_m[i])
    return offs_m[spreads_m.argmin()], variance_m2 / weights.sum() ** 2, sightings[np.argsort(spreads_m)]


@fast_kernel
def _correct(state: F64, covariance: F64, sightings: Records, deskewed_mps: float) -> None:
    """One by one. A landmark that disagrees with those before it may be moving, so it takes the blame itself."""
    shared = np.empty(len(state))
    for sighting in sightings:
        own = FIRST_LANDMARK + sighting.landmark
        by_speed = -sighting.time_s
        by_sweep = -state[SPEED] * sighting.bearing_rad
        for k in range(len(state)):
            shared[k] = covariance[own, k] + covariance[JITTER, k]
            shared[k] += by_speed * covariance[SPEED, k] + by_sweep * covariance[SWEEP, k]
        total_m2 = shared[own] + shared[JITTER] + by_speed * shared[SPEED] + by_sweep * shared[SWEEP]
        total_m2 += sighting.variance_m2
        off_m = _innovation(state, sighting, deskewed_mps)
        slip_m2 = (off_m / OUTLIER_SIGMAS) ** 4 / total_m2
        covariance[own, own] += slip_m2
        shared[own] += slip_m2
        total_m2 += slip_m2
        for k in range(len(state)):
            state[k] += shared[k] * off_m / total_m2
        _add_outer(covariance, shared, -1 / total_m2)
        state[own] -= sighting.beyond_m
