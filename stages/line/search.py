"""Finding the place from a cold start: the odds of every metre of the line, against being on no known line."""

import math
from collections import deque

import numpy as np

from ..core.arrays import F32, I64
from ..core.compiled import fast_kernel
from .landmarks import NOT_SEEN, landmark_odds, sizes_in_view
from .line import Line
from .signature import FROM_M, SECTORS, TO_M, mismatch, nearest_by_sector

STRANGE_COST = 0.33  # a sector's mean mismatch, above which a place is likelier to be unknown
SHAPE_WEIGHT = 0.1  # of one sector's log-odds: it is low, since the error of a shape repeats all along a tunnel
MEMORY_M = 200.0  # over a longer run, the odometer drifts by a metre
FOUND = 12.0  # a place is found at these log-odds against an unknown line
UNRIVALLED = 10.0  # and at these against any other place
LEAST = -5.0  # the log-odds fall no lower, since the train may come onto the line at any time
SAME_PLACE_M = 3
MOST_SIGHTINGS = 12  # frames, over which the signature of a metre ahead is gathered
GAP_M = 2 * TO_M  # between the routes, as they lie end to end


class Search:
    def __init__(self, line: Line) -> None:
        gap = np.full(GAP_M, -1)
        self._metres = np.concatenate([part for route in line.routes for part in (gap, route.metres)] + [gap])
        self._starts = np.cumsum([GAP_M] + [len(route.metres) + GAP_M for route in line.routes])
        known = np.where(self._metres[:, None] >= 0, line.metres.signature[self._metres], np.nan).T
        # A metre of the train's own count straddles two of the line's.
        self._low, self._high = (pick(known, np.roll(known, -1, axis=1)).copy() for pick in (np.fmin, np.fmax))
        self._landmarks = landmark_odds(known.T)
        self._odds = np.zeros(len(self._metres), np.float32)
        self.restart()

    def restart(self, near: tuple[int, float, float] | None = None) -> None:
        """`near` is where the train is believed to be: a route, the metres along it, and within how many."""
        self._odds[:] = 0.0
        if near:
            route, at_m, within_m = near
            middle = self._starts[route] + at_m
            self._odds[max(int(middle - within_m), 0) : int(middle + within_m)] = UNRIVALLED
        self._run_m = 0.0
        self._seen = range(0)  # the metres of the run that have been counted
        self._sightings: deque[F32] = deque(maxlen=MOST_SIGHTINGS)  # of the latest frames, by the metres ahead now

    def update(self, track_points: F32, run_m: float) -> tuple[int, float] | None:
        """The route and the metres along it, once one place stands out."""
        before = math.floor(self._run_m)
        self._run_m += run_m if self._seen else 0.0
        whole = math.floor(self._run_m)
        if whole != before:
            self._odds = np.roll(self._odds, whole - before) * np.float32(math.exp(-abs(whole - before) / MEMORY_M))
        seen = self._gather(nearest_by_sector(track_points, whole - self._run_m, TO_M, 1.0), whole - before)
        ahead = range(whole + FROM_M, whole + (TO_M if not self._seen else (FROM_M + TO_M) // 2))
        if not (new := [metre - whole for metre in ahead if metre not in self._seen]):
            return None
        self._seen = range(min(ahead.start, (self._seen or ahead).start), max(ahead.stop, self._seen.stop))
        _add_landmarks(self._odds, self._landmarks, sizes_in_view(seen), np.array(new))
        add_shape(self._odds, self._low, self._high, seen, np.array(new), SHAPE_WEIGHT)
        best = int(self._odds.argmax())
        if self._odds[best] < FOUND or self._metres[best] < 0:
            return None
        rivals = self._metres[np.flatnonzero(self._odds > self._odds[best] - UNRIVALLED)]
        if not np.isin(rivals, self._metres[best - SAME_PLACE_M : best + SAME_PLACE_M + 1]).all():
            return None
        route = int(np.searchsorted(self._starts, best, side="right")) - 1
        return route, float(best - self._starts[route]) + 0.5 + self._run_m - whole

    def _gather(self, nearest: F32, run: int) -> F32:
        """The median over the latest frames, as on a learning ride: a rosette shows only a part of a metre in each."""
        for sighting in self._sightings:
            kept = sighting[run:].copy() if run >= 0 else sighting[:0]
            sighting[: len(kept)] = kept
            sighting[len(kept) :] = np.inf
        self._sightings.append(nearest)
        ordered = np.sort(self._sightings, axis=0)
        middle = (np.count_nonzero(ordered < np.inf, axis=0, keepdims=True) - 1).clip(0) // 2
        return np.take_along_axis(ordered, middle, axis=0)[0]


@fast_kernel
def _add_landmarks(odds: F32, landmarks: F32, sizes: I64, ahead: I64) -> None:
    for metre in ahead:
        for sector in range(SECTORS):
            if sizes[metre, sector] != NOT_SEEN:
                gains = landmarks[sizes[metre, sector], sector, metre:]
                for k in range(len(gains)):
                    odds[k] += gains[k]


@fast_kernel
def add_shape(odds: F32, low: F32, high: F32, seen: F32, ahead: I64, weight: float) -> None:
    """`odds[k]` is that of standing at metre k, and `seen` holds the signature by the metres ahead."""
    for metre in ahead:
        for sector in range(SECTORS):
            seen_m = seen[metre, sector]
            if seen_m < np.inf:
                lows, highs = low[sector, metre:], high[sector, metre:]
                for k in range(len(lows)):
                    miss_m = max(lows[k] - seen_m, seen_m - highs[k], np.float32(0))
                    gain = np.float32(weight) * (np.float32(STRANGE_COST) - mismatch(miss_m, seen_m))
                    odds[k] += gain if lows[k] < np.inf else np.float32(0)
    for k in range(len(odds)):
        odds[k] = max(odds[k], np.float32(LEAST))
