"""Cutting a spinning sensor's messages anew into whole turns, by the times of their points.

A driver that counts packets for the wrong motor speed publishes a little more or less than a turn at a time. Its
stamps then say nothing of when the sensor looked ahead, and some messages miss the track or hold only half of it.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from ..stages.core.arrays import F64
from ..stages.core.cloud import Cloud
from ..stages.core.physics import LONGEST_GAP_S, LONGEST_SWEEP_S
from ..stages.core.point_times import TimeField, has_noisy_times, time_field
from .source import Frame, losing
from .sweeps import check_joined_size, join

PROBED_MESSAGES = 100
LEAST_MESSAGES = 5  # messages with returns that are needed to measure the motor's speed
ENOUGH_MESSAGES = 10
PROBED_POINTS = 50  # sampled from each message to find the motor's speed
PHASE_POINTS = 2000  # sampled from each message to find where its turn begins
SLOWEST_HZ = 1 / LONGEST_SWEEP_S
FASTEST_HZ = 25.0
SEARCH_STEP_HZ = 0.025
LEAST_COHERENCE = 0.9  # 1 if the time alone gives each point's azimuth; the beams' offsets of a few degrees cost little
MOST_DRIFT = 0.015  # the share of a turn by which each message may slip; rounding to whole packets stays under it
SEAMS_RAD = np.radians([135.0, -135.0, 45.0, -45.0])  # where a turn may be cut: never ahead, on any axis
SEAM_WIDTH_RAD = math.radians(15.0)


class Spin(NamedTuple):
    field: TimeField
    counts_from_stamp: bool  # else the points have a clock of their own
    rate_rad_s: float  # positive to the left
    seam_rad: float = 0.0  # the azimuth at which a turn begins
    turns_a_message: float = 1.0

    @property
    def period_s(self) -> float:
        return math.tau / abs(self.rate_rad_s)

    @property
    def note(self) -> str:
        return (
            f"the sensor turns at {1 / self.period_s:.1f} Hz, and the messages are not in step with it; "
            "they are cut into whole turns by their points' times. Set the driver to the motor's speed"
        )

    @property
    def divides_evenly(self) -> bool:
        """Whether a whole number of messages make a turn."""
        return abs(round(1 / self.turns_a_message) * self.turns_a_message - 1) < MOST_DRIFT

    def times_s(self, cloud: Cloud, which: slice | np.ndarray = slice(None)) -> F64:
        return self.field.seconds(cloud.points[which]) + self.counts_from_stamp * (cloud.stamp or 0.0)

    def sample(self, cloud: Cloud, size: int) -> tuple[F64, F64]:
        """The times and azimuths of some returns."""
        if self.field.name not in (cloud.points.dtype.names or ()):
            return np.zeros(0), np.zeros(0)
        with np.errstate(all="ignore"):
            x, y, z = (cloud.points[name] for name in "xyz")
            returns = np.flatnonzero(np.isfinite(x + y + z) & (x != 0))
            chosen = returns[:: len(returns) // size | 1]
            times_s = self.times_s(cloud, chosen)
            is_timed = np.abs(times_s - np.median(times_s)) < LONGEST_GAP_S if len(chosen) else slice(None)
            xyz = np.array([x[chosen], y[chosen], z[chosen]], float).T
            if cloud.pose:  # the cloud may be in the vehicle's frame
                xyz = (xyz - cloud.pose.position_m) @ np.array(cloud.pose.sensor_to_cloud)
        return times_s[is_timed], np.arctan2(xyz[:, 1], xyz[:, 0])[is_timed]


def find_drift(first_clouds: Callable[[int], Iterator[Cloud]]) -> Spin | None:
    """How the sensor turns, if the messages are not in step with it."""
    with_returns = islice(filter(Cloud.count_returns, first_clouds(PROBED_MESSAGES)), 2)
    points = max((cloud.points for cloud in with_returns), key=len, default=None)  # one may be a mere sliver
    if points is None or not (field := time_field(points)):
        return None
    spin = Spin(field, bool(abs(np.median(np.nan_to_num(field.seconds(points)))) < LONGEST_GAP_S), math.nan)
    samples = []
    stamps = []
    frame_ids = set()
    for cloud in first_clouds(PROBED_MESSAGES):
        if len((sample := spin.sample(cloud, PROBED_POINTS))[0]):
            samples.append(sample)
        stamps.append(cloud.stamp or math.nan)
        frame_ids.add(cloud.frame_id)
        if len(samples) >= ENOUGH_MESSAGES and not stamps[-1] - stamps[0] < 2 * LONGEST_SWEEP_S:
            break
    if len(samples) < LEAST_MESSAGES or len(frame_ids) > 1 or not np.all(np.diff(stamps) > 0):
        return None
    times_s, azimuths_rad = np.concatenate(samples, axis=1)
    if not (rate_rad_s := _turning_rate(times_s - times_s[0], azimuths_rad)):
        return None
    near_seams = np.cos(azimuths_rad - SEAMS_RAD[:, None]) > math.cos(SEAM_WIDTH_RAD)
    spin = spin._replace(rate_rad_s=rate_rad_s, seam_rad=float(SEAMS_RAD[near_seams.sum(axis=1).argmin()]))

    turns = np.diff(stamps) / spin.period_s
    least, most = np.quantile(turns - np.rint(np.median(turns)), [0.1, 0.9])  # jitter falls to both sides
    drifts = least > MOST_DRIFT or most < -MOST_DRIFT
    holds_several = np.median([np.ptp(times) for times, _ in samples]) > (1 + 4 * MOST_DRIFT) * spin.period_s
    spin = spin._replace(turns_a_message=float(np.median(turns)))
    return spin if (drifts or holds_several) and np.ptp(times_s) > 2 * spin.period_s else None


def whole_turns(frames: Iterable[Frame], spin: Spin, losses: list[str]) -> Iterator[Frame]:
    """The frames, cut into whole turns.

    Each is stamped with its start. Less than half a turn at either end of the drive is left out.
    """
    held: Frame | None = None  # each turn waits for the next, which shows whether it was whole
    held_points = most_points = 0
    for number, (name, pieces) in enumerate(_pieces_by_turn(frames, spin, losses)):
        points = sum(len(piece.points) for piece in pieces)
        most_points = max(most_points, points)
        if held and not (number == 1 and 0 < held_points < most_points / 2):
            yield held
        held = Frame(name, pieces[0].stamp, partial(join, pieces))
        held_points = points
    if held and not 0 < held_points < most_points / 2:
        yield held


def _turning_rate(times_s: F64, azimuths_rad: F64) -> float | None:
    """The steady rate that explains the azimuths best, if one explains them."""
    speeds_hz = np.arange(SLOWEST_HZ, FASTEST_HZ, SEARCH_STEP_HZ)
    rates_rad_s = math.tau * np.concatenate([speeds_hz, -speeds_hz])
    misfits_rad = (azimuths_rad - rates_rad_s[:, None] * times_s).astype(np.float32)
    phasors = np.cos(misfits_rad).mean(axis=1) + 1j * np.sin(misfits_rad).mean(axis=1)
    best = np.abs(phasors).argmax()
    if abs(phasors[best]) < LEAST_COHERENCE or not np.ptp(times_s):
        return None
    left_rad = np.angle(np.exp(1j * misfits_rad[best]) / phasors[best])
    return float(rates_rad_s[best] + np.polyfit(times_s, left_rad, 1)[0])


class TurnCutter:
    """Takes messages one by one, and gives the pieces of each turn once the next has begun."""

    def __init__(self, spin: Spin) -> None:
        self._spin = spin
        self._heard_at: float | None = None  # the stamp of the message that last had a piece
        self.pieces: list[Cloud] = []  # of the present turn

    def push(self, cloud: Cloud) -> Iterator[list[Cloud]]:
        spin = self._spin
        new = _split(cloud, spin)
        if new or self._heard_at is None:
            self._heard_at = cloud.stamp or 0.0
        elif (silent_s := (cloud.stamp or 0.0) - self._heard_at) > spin.period_s:  # a whole silent turn: covered
            last_s = (self.pieces[0].stamp or 0.0) if self.pieces else self._heard_at
            whole_s = silent_s // spin.period_s * spin.period_s
            new = [replace(cloud, stamp=last_s + whole_s)]
            self._heard_at += whole_s
        for piece in new:
            if self.pieces and not _is_same_turn(piece, self.pieces[0], spin):
                yield self.pieces
                self.pieces = []
            check_joined_size([*self.pieces, piece])
            self.pieces.append(piece)


def _pieces_by_turn(frames: Iterable[Frame], spin: Spin, losses: list[str]) -> Iterator[tuple[str, list[Cloud]]]:
    cutter = TurnCutter(spin)
    for frame in frames:
        with losing(losses, frame.name):
            yield from ((frame.name, pieces) for pieces in cutter.push(frame.load()))
    if cutter.pieces:
        yield "the last turn", cutter.pieces


def _split(cloud: Cloud, spin: Spin) -> list[Cloud]:
    """Its points, cut where the sensor passed the seam. Each piece has the stamp of its turn."""
    sampled_s, azimuths_rad = spin.sample(cloud, PHASE_POINTS)
    if not len(sampled_s) or has_noisy_times(cloud.points):
        return [cloud] if cloud.count_returns() else []
    middle_s = np.median(sampled_s)
    past_seam_rad = np.angle(
        np.exp(1j * (azimuths_rad - spin.seam_rad - spin.rate_rad_s * (sampled_s - middle_s))).sum()
    )
    seam_s = middle_s - past_seam_rad / spin.rate_rad_s
    times_s = spin.times_s(cloud)
    times_s[~(np.abs(times_s - middle_s) < LONGEST_GAP_S)] = middle_s  # rays with no return may have no time
    turns = np.floor((times_s - seam_s) / spin.period_s)
    pieces = []
    for turn in np.unique(np.floor((sampled_s - seam_s) / spin.period_s)):
        points = cloud.points[turns == turn]
        stamp = float(seam_s + turn * spin.period_s)
        if spin.counts_from_stamp:
            points[spin.field.name] = (times_s[turns == turn] - stamp) * spin.field.per_second
        pieces.append(replace(cloud, points=points, stamp=stamp, height=1))
    return pieces


def _is_same_turn(piece: Cloud, first: Cloud, spin: Spin) -> bool:
    apart_s = abs((piece.stamp or 0.0) - (first.stamp or 0.0))
    return apart_s < spin.period_s / 2 and piece.points.dtype == first.points.dtype
