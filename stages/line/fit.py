"""Lay the remembered centre line into the frame, and correct it by the surroundings, slice by slice.

What is corrected is the error of the remembered line as laid: an offset and a turn at the sensor, and what the
learning ride's own heading drifted. The surroundings were learned from close by, so they carry none of it.
"""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from ..core.arrays import F32, F64, I64, U8
from ..core.axis import ABOVE, ACROSS, ALONG, LEFT, ORIGIN, Axis, X, Y, Z, in_track_frame
from ..core.compiled import fast_kernel
from .geometry import roll_of
from .signature import FROM_M, TO_M
from .surroundings import SHIFT_M, SHIFTS, count_hits

REACH_M = 450  # as far as any sensor sees
SLICE_M = 10
STATIONS = REACH_M // SLICE_M + 1
NEAR_M = 40  # within this, the surroundings must agree
LEAST_RETURNS = 4  # a slice with fewer is skipped
INDEPENDENT_RETURNS = 20  # more returns in one slice share their errors, and count as only so many
AGREES = 0.55  # a slice confirms the line if this share of its returns lies on a learned surface
DISAGREES = 0.3  # and speaks against it under this share
SLICE_SIGMA_M = 0.025  # of one slice's shift, from the cells' size
SLICE_SIGMA_RAD = 2e-4  # and from the beam's width
SHARED_SIGMA_M = 0.02  # of the error that all slices share
SHARED_SIGMA_RAD = 2.5e-4
TRUSTED_SIGMA_M = 0.2  # the axis is trusted up to where its sigma reaches this
REPORTED_SIGMA_M = 0.5  # and reported up to this
ALL_RETURNS_FROM_M = 110.0  # nearer ones are thinned, so that each slice has about as many
SIGNATURE_SHARE = np.float32((ALL_RETURNS_FROM_M / TO_M) ** 2)
MOST_FAR_RETURNS = 6000


class Drift(NamedTuple):
    """Sigmas of the line as laid."""

    offset_m: float
    turn_rad: float
    heading_rad: float  # over 100 m
    curvature: float


@dataclass(frozen=True, slots=True)
class Fit:
    axis: Axis  # all that is remembered, trusted as far as the surroundings confirm it
    near_share: float  # of the near returns that lie on a known surface


def fit_line(frames: F64, cells: U8, metres: I64, phase: float, returns: F32, drifts: tuple[Drift, Drift]) -> Fit:
    """`frames` is the line as laid, from `phase` into the first of `metres`. `drifts` are sideways and up."""
    points = in_track_frame(frames, returns)
    covariance = np.array([_covariance(drift) for drift in drifts])
    off_m, variance, confirmed_m, near_share = _march(cells, metres, phase, points, len(frames) - 1, covariance)
    along_m = np.arange(len(frames))
    sigma_y_m, sigma_z_m = np.sqrt(variance[:, : len(frames)] + (SHARED_SIGMA_M + SHARED_SIGMA_RAD * along_m) ** 2)
    worst_m = np.maximum.accumulate(np.maximum(sigma_y_m, sigma_z_m))
    trusted_m, reported_m = np.searchsorted(worst_m, (TRUSTED_SIGMA_M, REPORTED_SIGMA_M)).tolist()
    aside_m = np.einsum("cn,nck->nk", off_m[:, : len(frames)], frames[:, LEFT:])
    trusted_m = min(trusted_m - 1, confirmed_m)
    likely_m = min(reported_m - 1, confirmed_m + 2 * SLICE_M) - trusted_m
    axis = Axis(frames[:, ORIGIN] + aside_m, roll_of(frames), sigma_y_m, sigma_z_m, float(trusted_m), "line", likely_m)
    return Fit(axis, near_share)


@fast_kernel
def pick_returns(xyz: F32, near: F32) -> tuple[F32, F32]:
    """(3, n) each: some at every range for the fit, and those that give the signature."""
    far = np.empty((3, MOST_FAR_RETURNS), np.float32)
    close = np.empty((3, len(near) // 2), np.float32)
    far_count = close_count = 0
    for i in range(len(near)):
        if near[i] > FROM_M - 4:
            chance = np.float32((i * 2654435761 >> 8 & 0xFFFF) / 0x10000)  # a hash, which no firing pattern aliases
            share = near[i] * np.float32(1 / ALL_RETURNS_FROM_M)
            if chance < share * share * share + np.float32(0.004) and far_count < far.shape[1]:
                far[X, far_count], far[Y, far_count], far[Z, far_count] = xyz[X, i], xyz[Y, i], xyz[Z, i]
                far_count += 1
            if xyz[X, i] < TO_M + 4 and chance < share * share * SIGNATURE_SHARE and close_count < close.shape[1]:
                close[X, close_count], close[Y, close_count], close[Z, close_count] = xyz[X, i], xyz[Y, i], xyz[Z, i]
                close_count += 1
    return far[:, :far_count].copy(), close[:, :close_count].copy()


@cache
def _covariance(drift: Drift) -> F64:
    along_m = np.arange(STATIONS) * float(SLICE_M)
    low, high = np.minimum.outer(along_m, along_m), np.maximum.outer(along_m, along_m)
    walk = drift.heading_rad**2 / 100 * low**2 * (3 * high - low) / 6
    return drift.offset_m**2 + drift.turn_rad**2 * low * high + walk + (drift.curvature * low * high / 2) ** 2


@fast_kernel
def _march(
    cells: U8, metres: I64, phase: float, points: F32, length_m: int, covariance: F64
) -> tuple[F64, F64, int, float]:
    """The correction and its variance by metre, sideways and up; how far it is confirmed; and the near share."""
    slices, counts = _sliced(points, length_m)
    mean, off_m = np.zeros((2, STATIONS)), np.zeros((2, REACH_M + 1))
    confirmed_m = doubts = 0
    near_hits, near_tried = 0.0, 1e-9
    for k in range(1, STATIONS):
        hits, tried = count_hits(cells, metres, phase, slices[k, : counts[k]], off_m[0], off_m[1])
        if tried < LEAST_RETURNS:
            continue
        share, found = _posterior(hits, tried, covariance[0, k, k], covariance[1, k, k])
        if k * SLICE_M <= NEAR_M:
            near_hits += share * tried
            near_tried += tried
        doubts = doubts + 1 if share < DISAGREES else 0 if share > AGREES else doubts
        if doubts > 1:  # one slice may hold an obstacle, or a train on the next track
            break
        if share > AGREES:
            confirmed_m = min(k * SLICE_M + SLICE_M // 2, length_m)
            for channel in range(2):
                _observe(mean[channel], covariance[channel], k, found[channel, 0], found[channel, 1])
                _by_metre(mean[channel], off_m[channel])
    variance = np.zeros((2, REACH_M + 1))
    for channel in range(2):
        for k in range(STATIONS):
            mean[channel, k] = covariance[channel, k, k]
        _by_metre(mean[channel], variance[channel])
    return off_m, variance, confirmed_m, near_hits / near_tried


@fast_kernel
def _sliced(points: F32, length_m: int) -> tuple[F64, I64]:
    slices, counts = np.empty((STATIONS, 400, 3)), np.zeros(STATIONS, np.int64)
    for i in range(points.shape[1]):
        k = int(points[ALONG, i] / SLICE_M + 0.5)
        is_beside_the_line = 0 < points[ALONG, i] < min(length_m, REACH_M) and abs(points[ACROSS, i]) < 10
        if is_beside_the_line and counts[k] < slices.shape[1]:
            for axis in (ALONG, ACROSS, ABOVE):
                slices[k, counts[k], axis] = points[axis, i]
            counts[k] += 1
    return slices, counts


@fast_kernel
def _posterior(hits: F64, tried: int, variance_y: float, variance_z: float) -> tuple[float, F64]:
    """The expected share of hits; and the mean and variance of the shift, sideways and up."""
    gain = min(INDEPENDENT_RETURNS / tried, 1.0)  # the log-odds that one return on a surface gives
    most = hits.max()
    sums = np.zeros((2, 2))
    total = 1e-300
    share = 0.0
    for up in range(SHIFTS):
        for k in range(SHIFTS):
            y = (SHIFTS // 2 - k) * SHIFT_M
            z = (SHIFTS // 2 - up) * SHIFT_M
            unlikely = y * y / (2 * variance_y + SHIFT_M**2) + z * z / (2 * variance_z + SHIFT_M**2)
            odds = gain * (hits[up, k] - most) - unlikely
            if odds > -30:
                weight = np.exp(odds)
                total += weight
                share += weight * hits[up, k] / tried
                for channel, shift_m in enumerate((y, z)):
                    sums[channel, 0] += weight * shift_m
                    sums[channel, 1] += weight * shift_m**2
    for channel in range(2):
        sums[channel, 0] /= total
        sums[channel, 1] = sums[channel, 1] / total - sums[channel, 0] ** 2
    return share / total, sums


@fast_kernel
def _observe(mean: F64, covariance: F64, k: int, shift_m: float, variance: float) -> None:
    """A Kalman update at station k. The prior is first divided out of the slice's posterior, to leave what it saw."""
    prior = min(covariance[k, k] + SHIFT_M**2 / 2, (SHIFTS * SHIFT_M) ** 2 / 12)
    if variance > 0.8 * prior:
        return
    alone = 1 / (1 / max(variance, 1e-5) - 1 / prior)
    total = covariance[k, k] + alone + (SLICE_SIGMA_M + SLICE_SIGMA_RAD * k * SLICE_M) ** 2
    error_m = shift_m * prior / (prior - variance)
    column = covariance[k].copy()
    for a in range(STATIONS):
        mean[a] += column[a] / total * error_m
        for b in range(STATIONS):
            covariance[a, b] -= column[a] * column[b] / total


@fast_kernel
def _by_metre(stations: F64, metres: F64) -> None:
    for at in range(len(metres)):
        k = min(at // SLICE_M, STATIONS - 2)
        metres[at] = stations[k] + (at / SLICE_M - k) * (stations[k + 1] - stations[k])
