"""Each cue of the far axis, alone: the rails run straight for 40 m, and the cue shows where the line goes on."""

from itertools import pairwise

import numpy as np
import pytest

from railsight.stages.axis.curve import TRUSTED_SIGMA_M
from railsight.stages.axis.finder import AxisFinder
from railsight.stages.core.motion import Motion
from railsight.stages.core.settings import TrackSettings
from tests.stages.scenes import BED, GAUGE_M, HEIGHT_M, TUNNEL, box, image_of, rails

NEAR_RAILS = [box((0, 42), *rail[1:]) for rail in rails()]
ROOF = box((0, 400), (-9, 9), (4.4, 5))


def straight(x_m):
    return 0 * x_m


def curve(x_m):
    """A radius of 1,500 m, from 50 m on."""
    return np.maximum(x_m - 50, 0) ** 2 / 3000


def swept(course, left, up, from_m=0):
    """A box that follows a course, in short pieces."""
    ends_m = [from_m, *np.arange(max(from_m, 48) + 3, 200, 3.0)]
    return [
        box((start, end), np.add(left, course((start + end) / 2 * (start > 0))), up) for start, end in pairwise(ends_m)
    ]


def axis_among(boxes, frames=1):
    finder, image = AxisFinder(TrackSettings(gauge_m=GAUGE_M), use_walls=True), image_of([*NEAR_RAILS, *boxes])
    return [finder.update(image, Motion(15.0, 0.1, 0.0), 0.1).axis for _ in range(frames)][-1]


def error_m(axis, course):
    """The largest, as far as the axis is trusted."""
    x, y, z = axis.points[: int(axis.trusted_m) + 1].T
    return np.hypot(y - course(x), z + HEIGHT_M).max()


def test_the_march_carries_the_line_through_a_tunnel_and_not_over_a_bare_plain():
    tunnel = axis_among(TUNNEL)
    assert tunnel.trusted_m > 150
    assert error_m(tunnel, straight) < 0.1
    assert axis_among([BED]).trusted_m < 80


def test_the_axis_is_measured_along_its_own_length_and_follows_walls_into_a_curve():
    axis = axis_among([BED, ROOF, *swept(curve, (2.4, 3), (-1, 5)), *swept(curve, (-3, -2.4), (-1, 5))])
    assert np.linalg.norm(np.diff(axis.points, axis=0), axis=1) == pytest.approx(1, abs=1e-3)
    assert axis.trusted_m > 120
    assert error_m(axis, curve) < 0.25


def test_a_slice_of_another_section_leaves_the_line_alone():
    hall = [box((0, 70), (2.4, 7), (-1, 5)), box((70, 400), (6, 7), (-1, 5)), box((0, 400), (-3, -2.4), (-1, 5))]
    axis = axis_among([BED, ROOF, *hall])
    assert axis.trusted_m > 100
    assert error_m(axis, straight) < 0.15


def test_a_lone_wall_that_turns_away_clears_no_other_corridor():
    axis = axis_among([BED, *rails(), *swept(lambda x: 4 * curve(x), (3, 3.3), (-1, 4))])
    assert error_m(axis, straight) < 0.6


@pytest.mark.parametrize("course", [straight, curve])
def test_the_bed_shows_the_line_by_its_relief(course):
    land = box((0, 400), (-60, 60), (-2, -0.7))
    axis = axis_among([land, *swept(course, (-2, 2), (-1, -0.2))])
    assert axis.trusted_m > 80  # a bare plain gives less
    assert error_m(axis, course) < 0.4


def test_a_bed_that_changes_does_not_push_the_line_aside():
    land = box((0, 400), (-60, 60), (-2, -0.7))
    axis = axis_among([land, box((0, 60), (-2, 2), (-1, -0.2)), box((60, 400), (-2, 5), (-1, -0.2))])
    assert error_m(axis, straight) < 0.4


@pytest.mark.parametrize("course", [straight, curve])
def test_a_bed_that_begins_past_a_level_yard_is_learned_there_and_followed(course):
    land, yard = box((0, 400), (-60, 60), (-2, -0.7)), box((0, 46), (-60, 60), (-1, -0.2))
    axis = axis_among([land, yard, *swept(course, (-2, 2), (-1, -0.2))], frames=5)
    assert axis.trusted_m + axis.likely_m > 110  # the near relief alone gives 80
    assert error_m(axis, course) < 2 * TRUSTED_SIGMA_M  # the curve begins just where the bed does, and bends its relief


def test_a_bed_that_drops_from_the_rail_tops_does_not_take_the_line_down_with_it():
    """As where a street with flush rails gives way to ballast."""
    street, ballast = box((0, 24), (-60, 60), (-1, -0.06)), box((24, 400), (-60, 60), (-1, -0.22))
    axis = axis_among([street, ballast, *rails()])
    assert axis.points[20:61, 2] == pytest.approx(-HEIGHT_M, abs=0.06)
