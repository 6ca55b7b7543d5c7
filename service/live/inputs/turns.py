"""Whole turns from a driver whose messages are not in step with the sensor's motor."""

import math
from dataclasses import replace

import numpy as np

from ....recordings.sweeps import join
from ....recordings.turns import PROBED_MESSAGES, TurnCutter, find_drift
from ....stages.core.cloud import Cloud
from ....stages.core.physics import LONGEST_GAP_S
from ....stages.core.point_times import time_field_name
from ..health.log import EventLog

PROBED_S = 1.0  # of messages, from which the motor's speed is found. Meanwhile they pass as they are
KEPT_RUNS = 500  # of each of those, so many runs of neighbouring points are kept
RUN_POINTS = 4


class WholeTurns:
    def __init__(self, log: EventLog) -> None:
        self._log = log
        self._stamp = math.nan
        self._probed: list[Cloud] | None = []  # None once it is known how the sensor turns
        self._cutter: TurnCutter | None = None
        self._is_first_turn = True

    def of(self, cloud: Cloud) -> list[Cloud]:
        """The frames that this message completes: itself, unless the messages must be cut anew."""
        before, self._stamp = self._stamp, cloud.stamp or math.nan
        if not 0 < self._stamp - before < LONGEST_GAP_S or time_field_name(cloud.points) is None:
            self._probed = []  # the driver may have been started again, with other settings
            self._cutter = None
            return [cloud]
        if self._cutter is None:
            self._probe(cloud)
            return [cloud]
        turns = [replace(join(pieces), received_at=cloud.received_at) for pieces in self._cutter.push(cloud)]
        if turns and self._is_first_turn:  # it lacks its beginning
            self._is_first_turn = False
            return turns[1:]
        return turns

    def _probe(self, cloud: Cloud) -> None:
        if (probed := self._probed) is None:
            return
        stride = max(len(cloud.points) // KEPT_RUNS, RUN_POINTS) | 1
        starts = np.arange(0, len(cloud.points) - RUN_POINTS, stride)
        probed.append(replace(cloud, points=cloud.points[(starts[:, None] + np.arange(RUN_POINTS)).ravel()], height=1))
        if self._stamp - (probed[0].stamp or 0.0) < PROBED_S and len(probed) < PROBED_MESSAGES:
            return
        self._probed = None
        if spin := find_drift(lambda count: iter(probed[:count])):
            self._cutter = TurnCutter(spin)
            self._is_first_turn = True
            self._log.fault("turns_cut_anew", spin.note)
