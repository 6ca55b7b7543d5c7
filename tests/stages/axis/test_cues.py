"""Each cue of the far axis, alone: the line is known to 40 m, and the cue shows where it goes from there."""

import numpy as np
import pytest

from railsight.stages.axis import masts
from railsight.stages.axis.bed import learn_bed, match_bed, new_bed
from railsight.stages.axis.flanks import match_flanks
from railsight.stages.axis.march import SLICE_X, march
from railsight.stages.axis.outline import new_outline, trace_outline
from railsight.stages.axis.section import learn_section, new_section
from railsight.stages.axis.section_match import match_section
from railsight.stages.axis.walls import match_wall_heading
from railsight.stages.plane.alignment import HEADING, across, lay_through, new_alignment, sigma_at, solve
from railsight.stages.plane.design_rules import SIDEWAYS
from tests.stages.scenes import BED, GAUGE_M, HEIGHT_M, LAYOUT, TUNNEL, box, image_of


def known_to(length_m=40.0):
    x, line = np.arange(0.0, length_m + 1, 2), new_alignment()
    value = np.column_stack([0 * x, np.full(len(x), -HEIGHT_M), 0 * x])
    lay_through(line, x, value, np.full(value.shape, 0.005))
    solve(line, 160.0)
    return line


def slice_at(x_m, left, up):
    return np.column_stack([np.full(len(left), float(x_m)), left, np.asarray(up) - HEIGHT_M])


def sideways(line, x_m):
    solve(line, 160.0)
    return line.table[x_m, SIDEWAYS]


def tube(x_m, left_m=0.0, turn=0.0):
    angle = np.linspace(0, 2 * np.pi, 150) + turn
    return slice_at(x_m, left_m + 2.6 * np.cos(angle), 1.8 + 2.6 * np.sin(angle))


def matched_to_a_tube(points):
    line, section = known_to(), new_section()
    learn_section(section, line, across(line.table, tube(38)), across(line.table, tube(38, turn=0.05)), 38.0, 1.0)
    share, _ = match_section(section, line, points, 70.0, 38.0, np.array([0.3, 0.1, 0.01]), 0.3, 0.0)
    return sideways(line, 70), share


@pytest.mark.parametrize("left_m", [-0.4, 0.25])
def test_a_far_slice_of_the_same_section_moves_the_line_onto_it(left_m):
    found_m, share = matched_to_a_tube(tube(70, left_m))
    assert found_m == pytest.approx(left_m, abs=0.04)
    assert share > 0.9


def test_a_slice_of_another_section_leaves_the_line_alone():
    found_m, share = matched_to_a_tube(slice_at(70, np.repeat([-5.0, 6.0], 40), np.tile(np.linspace(0, 4, 40), 2)))
    assert (found_m, share) == pytest.approx((0, 0), abs=0.01)


def heading_by_chords(length_m, turn_rad, lefts_m):
    line = known_to()
    ends = [[[80.0, left_m, 0.0], [80 + length_m, left_m + turn_rad * length_m, 0.0]] for left_m in lefts_m]
    match_wall_heading(line, np.tile(np.concatenate(ends), (12, 1)))
    solve(line, 160.0)
    return line.table[81, HEADING]


@pytest.mark.parametrize(("length_m", "heading"), [(4.0, 0.02), (1.0, 0.0)], ids=["wall", "cabinet"])
def test_only_long_chords_turn_the_line(length_m, heading):
    assert heading_by_chords(length_m, 0.02, (3.0, -3.0)) == pytest.approx(heading, abs=0.008)


def test_a_lone_wall_that_turns_sharply_away_is_not_followed():
    assert heading_by_chords(4.0, 0.08, (3.0,)) < 0.01 < 0.05 < heading_by_chords(4.0, 0.08, (3.0, -3.0))


@pytest.mark.parametrize(("shoulder_m", "found_m"), [(0.6, 0.3), (0.0, 0.0)], ids=["ballast", "flat"])
def test_the_bed_shows_the_line_only_by_its_relief(shoulder_m, found_m):
    def profile(left):
        return -0.2 - shoulder_m * np.clip(np.abs(left) - 1.6, 0, 1)

    line, bed, left = known_to(), new_bed(), np.linspace(-3.5, 3.5, 141)
    learn_bed(bed, np.column_stack([left, profile(left)]))
    assert match_bed(bed, line, np.column_stack([left, profile(left - 0.3)])[::3], 80.0, 0.4, 0.3) == bool(shoulder_m)
    assert sideways(line, 80) == pytest.approx(found_m, abs=0.06)


@pytest.mark.parametrize(("other_slices", "matched"), [(1, True), (2, False)], ids=["weeds", "another bed"])
def test_a_bed_that_has_changed_is_matched_no_more(other_slices, matched):
    line, bed, left = known_to(), new_bed(), np.linspace(-3.5, 3.5, 141)
    ballast = np.column_stack([left, -0.2 - 0.6 * np.clip(np.abs(left) - 1.6, 0, 1)])
    learn_bed(bed, ballast)
    for _ in range(other_slices):
        assert not match_bed(bed, line, ballast - (0, 0.5), 60.0, 0.4, 0.3)
    assert match_bed(bed, line, ballast, 80.0, 0.4, 0.3) == matched


@pytest.mark.parametrize(
    ("left", "found_m"), [([0.95, 0.95, -0.55, -0.55], 0.2), ([0.5, 0.8, 1.05, -0.6], 0.0)], ids=["rails", "weeds"]
)
def test_returns_at_rail_height_count_only_if_they_agree(left, found_m):
    line, points = known_to(), slice_at(80, left, [-0.03] * 4)
    match_flanks(line, points, across(line.table, points), GAUGE_M)
    assert sideways(line, 80) == pytest.approx(found_m, abs=0.02)


@pytest.mark.parametrize(("third_m", "found_m"), [(130.0, 0.6), (105.0, 0.0)], ids=["in the row", "a tree"])
def test_a_pole_steers_the_line_only_if_it_continues_a_row(third_m, found_m):
    line, poles = known_to(85), np.full((3, 4), np.nan)
    poles[:, [masts.X, masts.Y]] = (30, 3), (80, 3), (third_m, 3.6)
    masts.match_masts(line, poles, 90.0)
    assert sideways(line, int(third_m)) == pytest.approx(found_m, abs=0.1)


def traced(boxes):
    line, outline, image = known_to(), new_outline(), image_of(boxes)
    trace_outline(image, LAYOUT, line, outline)
    return line, outline, masts.find_poles(image.xyz, image.near, LAYOUT.column_step_rad, line.table, outline)


def test_poles_are_thin_and_tall_and_under_the_open_sky():
    mast, hut = box((60, 60.3), (2.0, 2.3), (-1, 8)), box((45, 48), (-6, -3), (-1, 5))
    assert traced([BED, mast, hut])[2][:, :2] == pytest.approx(np.array([[60, 2.15]]), abs=0.15)
    assert not len(traced([*TUNNEL, mast])[2])


def test_the_march_carries_the_line_through_a_tunnel_and_not_over_a_bare_plain():
    def marched(boxes):
        line, outline, poles = traced(boxes)
        slices = march(line, outline, new_section(), poles, GAUGE_M, 0.0)
        return slices[:, SLICE_X].max(), sideways(line, 150), sigma_at(line, SIDEWAYS, 150.0)

    reach_m, left_m, sigma_m = marched(TUNNEL)
    assert reach_m > 150
    assert (left_m, sigma_m) == pytest.approx((0, 0), abs=0.1)
    assert marched([BED])[2] > 1
