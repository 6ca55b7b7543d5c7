"""A result as shapes and words, for 3-D viewers."""

import numpy as np

from ...pipeline import Result
from ...pipeline.result import TrackReport
from ...stages.core.arrays import F64
from ...stages.core.axis import Axis
from ...stages.core.settings import EnvelopeSettings

SMALLEST_CUBE_M = 0.1  # an object of one return has no size
COLOURS = {  # red, green, blue and opacity
    "clear": (0.24, 0.81, 0.56, 1.0),
    "caution": (1.0, 0.71, 0.15, 1.0),
    "brake": (1.0, 0.32, 0.32, 1.0),
    "blind": (0.69, 0.61, 0.97, 1.0),
    "other": (0.6, 0.65, 0.72, 0.6),
}


def colour_of(track: TrackReport, result: Result) -> str:
    alarm = "brake" if result.decision.level == "brake" else "caution"
    return alarm if track.intrudes or track.id == result.decision.track_id else "other"


def decision_text(result: Result) -> str:
    decision = result.decision
    return f"{decision.level}: {decision.reason}, seen clear for {decision.clear_m:.0f} m"


def hoops(result: Result, settings: EnvelopeSettings) -> F64:
    """(hoops, corners, 3): the envelope's outline at each point of the axis, and last at `clear_m`."""
    axis = result.axis
    clear_m = result.decision.clear_m
    if len(axis.points) < 2 or clear_m <= 0:
        return np.empty((0, 0, 3))
    points = np.array(axis.points, float)
    zeros = np.zeros(len(axis.points))
    frames = Axis(points, np.radians(axis.roll_deg or zeros), zeros, zeros, clear_m, "rails").frames
    left, right = (np.array([side, settings.height_m]).T for side in settings.sides_m)
    outlines = frames[:, :1] + np.concatenate([left, right[::-1] * (-1, 1)]) @ frames[:, 2:]
    along_m = np.concatenate([[0], np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum()])
    last = np.apply_along_axis(lambda values: np.interp(clear_m, along_m, values), 0, outlines)
    return np.concatenate([outlines[along_m < clear_m], last[None]])
