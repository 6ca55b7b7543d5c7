"""Runs the march with what earlier frames have taught it: from a seed that is given, or from one that it seeks."""

from .march import Trace, Y, march
from .memory import AxisMemory
from .mount import MOUNT_PLAY_M, Pose, Seed
from .relief import add_counts, new_counts, reliefs_of
from .search import seeds
from .slices import Slices

PLAIN = 6.0  # the log-odds of a pair of rails that start an axis. Kerbs, ruts and other gauges reach under half of it
TURNOUT_CURVATURE = 1 / 150  # a railway's switch diverges no more sharply
USUAL_MPS = 12.0


class Tracer:
    def __init__(self, gauge_m: float, rails_only: bool, memory: AxisMemory) -> None:
        self.speed_mps = USUAL_MPS  # for which the track is laid out
        self._gauge_m = gauge_m
        self._rails_only = rails_only
        self._counts = memory.relief, new_counts()  # a few frames teach the far relief again, so it is not saved
        self._reliefs = reliefs_of(*self._counts)

    def follow(self, seed: Seed, slices: Slices, rails_only: bool = False) -> Trace:
        rails_only |= self._rails_only
        return march(seed, slices, self._reliefs, self._gauge_m / 2, self.speed_mps, rails_only)

    def search(self, slices: Slices, about: Pose, play_m: float, span_rad: float, arcs: int) -> Trace | None:
        """Along the clearest pair of rails, if it is plain. At a switch, along the pair that goes on as `about` does.

        The bounds are those of `search.seeds`.
        """
        trials = [
            (trial, seed)
            for seed in seeds(slices, self._gauge_m, about, play_m, span_rad, arcs)
            if abs((trial := self.follow(seed, slices, True)).stations[0, Y] - about.left_m) < play_m + MOUNT_PLAY_M / 2
        ]
        if not any(is_plain(trial) for trial, _ in trials):
            return None
        trial, seed = max(trials, key=lambda one: one[0].pair)
        if abs(seed.pose.curvature - about.curvature) < TURNOUT_CURVATURE and trials[0][0].rail > 2 * PLAIN:
            trial, seed = trials[0]
        self.learn(trial, 0.0)
        return self.follow(seed, slices)

    def learn(self, trace: Trace, run_m: float) -> None:
        """The relief of the bed beside a line that is known to be ours."""
        for counts, fresh in zip(self._counts, trace.relief_counts, strict=True):
            add_counts(counts, fresh, run_m)
        self._reliefs = reliefs_of(*self._counts)


def is_plain(trace: Trace) -> bool:
    return trace.pair > PLAIN
