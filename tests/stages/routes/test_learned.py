"""Memory never delays an alarm: which corridors are watched where a learned line and the frame disagree."""

import math
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from railsight.stages.core.motion import Motion
from railsight.stages.line.line import Line
from railsight.stages.line.locator import Fix, Location, Locator, Whereabouts
from railsight.stages.routes.corridor import EXPECTED, FRAME_AXIS, Corridor
from railsight.stages.routes.learned import LearnedRoutes
from tests.stages.scenes import TUNNEL, image_of, straight

LINE = Line.load(Path(__file__).parents[2] / "stored/v1/north.line")
ALONG_M = np.arange(220)


def corridors(monkeypatch, curves_from_m, at_a_switch=False, is_set=False):
    """The frame shows a straight track, and trusts it to 100 m. The line curves away with a radius of 500 m."""
    left_m = np.maximum(ALONG_M - curves_from_m, 0) ** 2 / 1000
    learned = replace(straight(), points=straight().points + np.outer(left_m, (0, 1, 0)), source="line")
    fix = Fix(Location(LINE.routes[0].name, 0.0, 0.2, learned, 0 * ALONG_M, 0.0), [], is_set)
    monkeypatch.setattr(Locator, "update", lambda *_: fix)
    line = replace(LINE, metres=LINE.metres._replace(parting=np.full_like(LINE.metres.parting, at_a_switch)))
    frame, axis = SimpleNamespace(image=image_of(TUNNEL)), replace(straight(trusted_m=100.0), likely_m=60.0)
    points = axis.to_track_frame(frame.image)
    seen = Corridor(EXPECTED, axis, points, points, confirmed_m=100.0)
    return LearnedRoutes(line, Whereabouts()).corridors(frame, seen, Motion(10.0, 0.03, 0.0), 0.1, None)


@pytest.mark.parametrize(
    ("case", "names", "shared_m"),
    [
        ({"curves_from_m": 200}, [EXPECTED], math.inf),
        ({"curves_from_m": 100}, [EXPECTED, FRAME_AXIS], math.inf),
        ({"curves_from_m": 50}, [EXPECTED, FRAME_AXIS], 73),
        ({"curves_from_m": 50, "is_set": True}, [EXPECTED, FRAME_AXIS], 73),
        ({"curves_from_m": 50, "at_a_switch": True}, [EXPECTED, FRAME_AXIS], math.inf),
        ({"curves_from_m": 50, "at_a_switch": True, "is_set": True}, [EXPECTED], math.inf),
    ],
)
def test_the_frames_own_axis_is_watched_too_unless_a_set_route_leaves_it_at_a_switch(
    monkeypatch, case, names, shared_m
):
    found = corridors(monkeypatch, **case)
    assert ([corridor.name for corridor in found], found[0].shared_m) == (names, shared_m)
