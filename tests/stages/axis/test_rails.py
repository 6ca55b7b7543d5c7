"""The rails as a cue, with no help from the bed or the walls."""

import numpy as np
import pytest

from railsight.stages.axis.finder import AxisFinder
from railsight.stages.axis.mount import Pose, mount_after
from railsight.stages.core.errors import NoEvidence
from railsight.stages.core.motion import Motion
from railsight.stages.core.settings import TrackSettings
from tests.stages.scenes import BED, GAUGE_M, HEIGHT_M, box, image_of, rails


def courses(*scenes, gauge_m=GAUGE_M):
    finder = AxisFinder(TrackSettings(gauge_m=gauge_m), use_walls=False)
    return [finder.update(image_of(boxes), Motion(10.0, 0.1, 0.0), 0.1) for boxes in scenes]


def left_at(course, x_m):
    return np.interp(x_m, *course.axis.points[:, :2].T)


def piece(from_m, to_m, left_m):
    return [box((from_m, to_m), rail[1], rail[2]) for rail in rails(left_m=left_m)]


def curve(radius_m, from_m=0):
    return [part for x in np.arange(from_m, 45, 0.5) for part in piece(x, x + 0.5, (x - from_m) ** 2 / radius_m / 2)]


@pytest.mark.parametrize(("gauge_m", "left_m"), [(1.435, 0.0), (1.0, 0.4), (1.676, -0.6)])
def test_rails_give_the_centre_line_and_the_mount(gauge_m, left_m):
    (course,) = courses([BED, *rails(gauge_m, left_m)], gauge_m=gauge_m)
    assert course.axis.points[5:35, 1] == pytest.approx(left_m, abs=0.035)  # half a rail's head
    assert course.plane.height_m == pytest.approx(HEIGHT_M, abs=0.02)
    assert (course.plane.pitch_deg, course.plane.roll_deg) == pytest.approx((0, 0), abs=0.3)


def test_rails_that_are_flush_with_a_road_show_by_their_grooves():
    inner_m = GAUGE_M / 2
    road = [box((0, 400), left, (-1, 0)) for left in ((-9, -inner_m), (0.04 - inner_m, inner_m - 0.04), (inner_m, 9))]
    (course,) = courses([box((0, 400), (-9, 9), (-1, -0.045)), *road])
    assert course.axis.points[5:20, 1] == pytest.approx(0, abs=0.02)
    assert course.plane.height_m == pytest.approx(HEIGHT_M, abs=0.02)


@pytest.mark.parametrize(
    "boxes",
    [
        [],
        rails()[:1],
        rails(gauge_m=1.0),
        rails(left_m=4.0),
        [box((0, 99), (-0.8, 0.8), (-0.2, 0))],
        [rails()[0], box((0, 400), rails()[1][1], (-0.2, -0.16))],
    ],
    ids=["bare bed", "one rail", "another gauge", "only the next track", "a slab", "a rail and a cable"],
)
def test_what_is_not_our_pair_of_rails_starts_no_axis(boxes):
    with pytest.raises(NoEvidence):
        courses([BED, *boxes])


def test_one_rail_alone_carries_the_axis_on_and_is_no_knock():
    _, course = courses([BED, *rails()], [BED, rails()[0]])
    assert (course.mount_moved, course.axis.source) == (False, "rails")
    assert course.axis.trusted_m > 35
    assert left_at(course, 30) == pytest.approx(0, abs=0.05)


@pytest.mark.parametrize("left_m", [-0.4, 0.4])
def test_of_two_interlaced_pairs_the_one_of_the_last_frame_is_kept(left_m):
    _, course = courses([BED, *rails(left_m=left_m)], [BED, *rails(left_m=-0.4), *rails(left_m=0.4)])
    assert left_at(course, 20) == pytest.approx(left_m, abs=0.03)


def test_at_a_switch_the_straight_road_is_taken_and_kept_though_it_is_the_fainter():
    diverging = [BED, *piece(0, 8, 0), *curve(200, from_m=8)]
    assert left_at(courses(diverging)[0], 38) == pytest.approx(2.25, abs=0.1)
    overgrown = [part for x in range(8, 45, 6) for part in piece(x, x + 3, 0)]
    assert [left_at(one, 38) for one in courses(*[diverging + overgrown] * 3)] == pytest.approx([0] * 3, abs=0.1)


def test_rails_that_begin_to_curve_outrank_the_straight_line_of_the_frame_before():
    _, first, *_, last = courses([BED, *rails()], *[[BED, *piece(0, 10, 0), *curve(150, from_m=10)]] * 6)
    trusted_m = first.axis.trusted_m
    assert left_at(first, trusted_m) == pytest.approx((trusted_m - 10) ** 2 / 300, abs=0.15)
    assert left_at(last, 35) == pytest.approx(25**2 / 300, abs=0.15)


def test_the_mount_follows_the_rails_sideways_only_slowly():
    before = Pose(0.0, 0.0, 0.0, -HEIGHT_M, 0.0, 0.0)
    after = mount_after(before, before._replace(left_m=0.25, grade=0.01), 0.1)
    assert (after.left_m, after.grade) == pytest.approx((0.0025, 0.01))
