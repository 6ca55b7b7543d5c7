"""The shift between two frames of a scanner that comes back to each place at other times, as a rosette does.

Its picture is too sparse for faces and free space, and is smeared until the speed is known. But two returns from one
place in the cross-section give a speed: their distance along the track over the time between them. A wall gives any
speed, while every bracket, rib and mast gives the true one. So the pairs vote, and the speed is a sharp peak.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import uniform_filter1d

from ..core.arrays import F32, F64, I32, I64
from ..core.axis import ABOVE, ACROSS
from ..core.compiled import fast_kernel
from ..core.images import TimedImage
from .faces import BANDS, LANE_HALF_WIDTH_M, LANE_HEIGHT_M, zone_of
from .shift import LEAST_MATCHES, ZONE_COST, Shift

PLACE_M = 0.15  # the side of one place in the cross-section: a bracket's width, and more than the axis errs by nearby
HALF_WIDTH_M = 30.0
ALONG_M = 6.0, 150.0  # nearer, even a wall's returns lie close together; farther, the axis is too unsure
LOWEST_M = 0.1  # above the rail tops. The bed's stones and sleepers are too many to tell apart
MOST_PARTNERS = 8  # of one return
LEAST_APART_S = 0.04  # a pair that is closer in time gives too noisy a speed
SAME_PHASE_S = 0.01  # a ray that is fired at the same moment of each frame may be the same ray, which shows no travel
BACKGROUND_STEPS = 17  # speeds over which the votes of walls are averaged
CHANCE_SIGMAS = 2.0  # a peak by chance does not last over frames
LEAST_PEAK = 1.0  # sigmas beyond that, for a peak that is followed
LEADING_SHARE = 0.8  # of the highest peak at any speed, likewise
LEAST_NOISE = 0.5  # votes: one lone pair is no peak
FACE_SIGMA_M = 0.05  # the range noise of two returns, and the unevenness of a face
LEAST_SIGMA_M = 0.015
RUN, TIME, WEIGHT, ZONE = range(4)  # of a pair


@dataclass(frozen=True, slots=True)
class TimedScan:
    """Returns beside the track, sorted by their place in the cross-section and then along it."""

    place: I64
    along_m: F64  # from where the sensor was when it fired
    time_s: F64  # from the frame's middle
    zones: I32


def timed_scan(image: TimedImage, times_s: F32, track_points: F32, ahead: F32) -> TimedScan:
    """Distances are taken in the direction of travel, `ahead`: along the axis, they would share its far errors."""
    along_m = ahead @ image.xyz.reshape(3, -1)
    left_m, up_m = track_points.reshape(3, -1)[[ACROSS, ABOVE]]
    beside = (np.abs(left_m) > LANE_HALF_WIDTH_M) | (up_m > LANE_HEIGHT_M[1])  # what is in our way may be moving
    in_reach = (along_m > ALONG_M[0]) & (along_m < ALONG_M[1]) & (np.abs(left_m) < HALF_WIDTH_M) & (up_m > LOWEST_M)
    rays = np.flatnonzero(beside & in_reach)
    across = ((left_m[rays] + HALF_WIDTH_M) / PLACE_M).astype(np.int64)
    place = (up_m[rays] / PLACE_M).astype(np.int64) * int(2 * HALF_WIDTH_M / PLACE_M + 1) + across
    time_s = times_s.reshape(-1)[rays].astype(float)
    fired_m = along_m[rays] - image.deskewed_mps * time_s
    order = np.argsort(place * 2 * ALONG_M[1] + fired_m)
    return TimedScan(place[order], fired_m[order], time_s[order], _zones(left_m[rays[order]], up_m[rays[order]]))


class TimedPair:
    """Two such frames, `dt_s` apart. It answers what a `FramePair` does."""

    def __init__(self, before: TimedScan, now: TimedScan, shifts_m: F64, dt_s: float, bands: I32) -> None:
        self._shifts_m = shifts_m
        self._dt_s = dt_s
        earlier = before.place, before.along_m, before.time_s - dt_s
        later = now.place, now.along_m, now.time_s, now.zones
        self._pairs = _pairs(*earlier, *later, shifts_m[0] / dt_s, shifts_m[-1] / dt_s, dt_s)
        self._peaks = _peaks(self._pairs, shifts_m / dt_s, bands)

    def costs(self) -> F64:
        """A band beside the track counts once, so that a passing train cannot outvote the surroundings."""
        support = np.minimum(self._peaks, ZONE_COST * self._peaks / self._peaks.max(axis=1, keepdims=True).clip(1))
        return support.sum(axis=0).max() - support.sum(axis=0)

    def refine(self, shift_m: float) -> Shift | None:
        """The shift at the peak near this one, or None if there is no peak."""
        near = np.abs(self._shifts_m - shift_m) < 2.5 * (self._shifts_m[1] - self._shifts_m[0])
        all_heights = self._peaks.sum(axis=0)
        heights = all_heights * near
        if heights.max() < max(LEAST_PEAK, LEADING_SHARE * all_heights.max()):
            return None  # chance puts a small peak near any speed, and following those would feign a braking train
        speed_mps, weight = _climb(self._pairs, float(heights @ self._shifts_m / heights.sum()) / self._dt_s)
        if weight < LEAST_MATCHES / MOST_PARTNERS:
            return None
        return Shift(speed_mps * self._dt_s, math.hypot(LEAST_SIGMA_M, FACE_SIGMA_M / math.sqrt(weight)), 0.0, 0.0, 0.0)


def _peaks(pairs: F64, speeds_mps: F64, bands: I32) -> F64:
    """(bands, speeds): by how many sigmas the votes for each speed exceed what chance gives."""
    steps = len(speeds_mps)
    step = np.rint((pairs[:, RUN] / pairs[:, TIME] - speeds_mps[0]) / (speeds_mps[1] - speeds_mps[0])).astype(int)
    cell = bands[pairs[:, ZONE].astype(int)] * steps + step.clip(0, steps - 1)
    votes = 3 * uniform_filter1d(np.bincount(cell, pairs[:, WEIGHT], BANDS * steps).reshape(BANDS, steps), 3)
    background = uniform_filter1d(votes, BACKGROUND_STEPS).clip(0)
    excess = (votes - background) / np.sqrt(background + LEAST_NOISE)
    noise = 1.5 * np.median(np.abs(excess), axis=1, keepdims=True)  # as a sigma
    return np.maximum(excess / np.maximum(noise, LEAST_NOISE) - CHANCE_SIGMAS, 0.0)


@fast_kernel
def _zones(left_m: F32, up_m: F32) -> I32:
    zones = np.empty(len(left_m), np.int32)
    for i in range(len(zones)):
        zones[i] = zone_of(left_m[i], up_m[i])
    return zones


@fast_kernel
def _pairs(
    old_place: I64,
    old_m: F64,
    old_s: F64,
    place: I64,
    along_m: F64,
    time_s: F64,
    zones: I32,
    slowest_mps: float,
    fastest_mps: float,
    dt_s: float,
) -> F64:
    """(n, 4): for returns from one place, the run and the time between them. Each later return weighs 1 in all."""
    pairs = np.empty((len(place) * MOST_PARTNERS, 4))
    count = first = last = 0
    for i in range(len(place)):
        nearest = place[i], along_m[i] + 2 * dt_s * slowest_mps
        farthest = place[i], along_m[i] + 2 * dt_s * fastest_mps
        while first < len(old_m) and (old_place[first], old_m[first]) < nearest:
            first += 1
        while last < len(old_m) and (old_place[last], old_m[last]) < farthest:
            last += 1
        partners = range(first, last, (last - first) // MOST_PARTNERS + 1)
        for j in partners:
            run_m = old_m[j] - along_m[i]
            apart_s = time_s[i] - old_s[j]
            usable = apart_s > LEAST_APART_S and abs(apart_s - dt_s) > SAME_PHASE_S
            if usable and slowest_mps < run_m / apart_s < fastest_mps:
                pairs[count, RUN] = run_m
                pairs[count, TIME] = apart_s
                pairs[count, WEIGHT] = 1 / len(partners)
                pairs[count, ZONE] = zones[i]
                count += 1
    return pairs[:count]


@fast_kernel
def _climb(pairs: F64, speed_mps: float) -> tuple[float, float]:
    """From a speed to the top of its peak; and the weight of the pairs that agree there."""
    near = pairs[np.abs(pairs[:, RUN] - speed_mps * pairs[:, TIME]) < 6 * FACE_SIGMA_M]
    agreeing = 0.0
    for _ in range(8):
        runs = times = agreeing = 0.0
        for pair in near:
            weight = pair[WEIGHT] * math.exp(-(((pair[RUN] - speed_mps * pair[TIME]) / FACE_SIGMA_M) ** 2) / 2)
            runs += weight * pair[RUN] * pair[TIME]
            times += weight * pair[TIME] ** 2
            agreeing += weight
        speed_mps = runs / times if times else speed_mps
    return speed_mps, agreeing
