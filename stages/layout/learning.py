"""When to learn a sensor's layout: from its first usable frame, and whenever later frames show more, or another sensor.

A fit takes as long as several frames. So one that only adds a few rays is made on a thread, while the old layout
serves. It is taken up a fixed number of frames later, so that a replay gives the same results on any machine.
"""

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from ..core.cloud import Cloud
from ..core.scan_layout import ScanLayout
from ..core.settings import Forward, SensorSettings
from .rays import rays_of
from .revision import CHANGED, MIN_RETURNS, STRAY_SHARE, SWAPPED_SHARE, Attempt, Reviser, differ

SAMPLE = 1024  # points of a frame that are compared with the layout
CHECK_EVERY = 5  # frames, once settled
SETTLED_AFTER = 10  # frames since the layout changed
STEADY_FRAMES = 3  # so many frames with the same point count show that there is a slot for every ray
LONGEST_WAIT = 256  # frames between attempts that bring nothing
REFINED_WITHIN = 3  # frames: even a replay at full speed then seldom waits for the thread


class LayoutLearner:
    """Follows the sensor on one side of the cloud."""

    def __init__(self, sensor: SensorSettings, forward: Forward) -> None:
        self._sensor = sensor
        self._forward: Forward = forward
        self._reviser = Reviser(sensor, forward)
        self._last: Attempt | None = None
        self._refining: Future[Attempt | None] | None = None
        self._frame = 0
        self._changed_at = 0
        self._next_attempt = 0  # or the frame in which the refined layout is due
        self._wait = 0  # frames from one attempt to the next
        self._counts = deque([0], STEADY_FRAMES)  # of points, in the latest frames
        self._most_returns = 0

    @property
    def layout(self) -> ScanLayout | None:
        return self._last.fit.layout if self._last else None

    def update(self, cloud: Cloud) -> ScanLayout | None:
        """The layout for this frame: the same object until it is learned again. None until a frame is usable."""
        self._frame += 1
        self._counts.append(len(cloud.points))
        if self._frame >= self._next_attempt:
            self._take_up_the_refinement()
        if self._is_check_due(cloud):
            self._check(cloud)
        return self.layout

    def _is_check_due(self, cloud: Cloud) -> bool:
        return (
            self._last is None
            or self._frame - self._changed_at < SETTLED_AFTER
            or self._frame % CHECK_EVERY == 0
            or cloud.points.dtype != self._last.fit.point_type
            or differ(self._counts[-1], self._counts[-2])
        )

    def _check(self, cloud: Cloud) -> None:
        """By a sample of the points."""
        stride = len(cloud.points) // SAMPLE | 1  # odd, so that it does not keep to a few rings
        sample = rays_of(cloud.points[self._frame % stride :: stride], self._sensor, self._forward)
        last, returns = self._last, sample.size * stride
        if returns < MIN_RETURNS:
            return
        if (
            last is None
            or cloud.points.dtype != last.fit.point_type
            or (stray_share := float(last.fit.strays(sample).mean())) > SWAPPED_SHARE + last.stray_share
            or returns > CHANGED * self._most_returns
        ):  # the old layout is of no use for this frame
            self._take_up_the_refinement()
            self._take_up(self._reviser.attempt(self._last and self._last.fit, cloud))
        elif self._frame >= self._next_attempt and self._may_show_more(last, returns, stray_share):
            points = np.frombuffer(cloud.points.tobytes(), cloud.points.dtype)  # the caller may reuse its buffer
            worker = ThreadPoolExecutor(1, "layout")
            self._refining = worker.submit(self._reviser.attempt, last.fit, replace(cloud, points=points))
            worker.shutdown(wait=False)
            self._next_attempt = self._frame + REFINED_WITHIN

    def _may_show_more(self, last: Attempt, returns: int, stray_share: float) -> bool:
        count = self._counts[-1]
        return (
            stray_share > CHANGED * last.stray_share + STRAY_SHARE
            or (differ(returns, last.returns) and differ(returns, last.fit.rays.size))
            or (self._counts.count(count) == STEADY_FRAMES and count not in (last.point_count, last.fit.point_count))
            or (not last.fit.layout.has_rings and self._frame - self._changed_at < SETTLED_AFTER)
        )

    def _take_up_the_refinement(self) -> None:
        refining, self._refining = self._refining, None
        if refining:
            self._take_up(refining.result())

    def _take_up(self, attempt: Attempt | None) -> None:
        if attempt is None:
            return
        if self._last and attempt.fit is self._last.fit:
            self._wait = min(2 * self._wait + 1, LONGEST_WAIT)
            self._most_returns = max(attempt.returns, self._most_returns)
        else:
            # Rings that come into view one by one must not cost a new fit in every frame.
            self._wait = min(self._wait + 1, LONGEST_WAIT) if attempt.is_extended else 0
            self._most_returns = max(attempt.returns, attempt.fit.rays.size)
            self._changed_at = self._frame
        self._last, self._next_attempt = attempt, self._frame + 1 + self._wait
