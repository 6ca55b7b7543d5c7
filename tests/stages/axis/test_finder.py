"""A track is claimed only on rails, and the axis is never that of a mount which has since moved."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from railsight.pipeline import Config, Pipeline
from railsight.simulation.drive import simulate
from railsight.simulation.scenario import Scenario, Sensor, Stretch
from railsight.stages.axis.finder import CARRIED_M, AxisFinder
from railsight.stages.axis.memory import AxisMemory
from railsight.stages.core.errors import NoEvidence
from railsight.stages.core.motion import Motion
from railsight.stages.core.settings import TrackSettings
from tests.stages.scenes import BED, GAUGE_M, TUNNEL, box, image_of, rails

RUNNING = Motion(10.0, 0.1, 0.0)


def with_default_settings(seed, stretch, **changes):
    scenario = Scenario(seed=seed, duration_s=1.2, sensor=Sensor(model="small"), line=(stretch,), **changes)
    pipeline = Pipeline(Config().but(sensor={"forward": "-y"}))
    return [pipeline.step(cloud) for cloud, _ in simulate(scenario)]


def test_a_road_with_kerbs_is_no_track():
    results = with_default_settings(1, Stretch(shape="street"))
    assert {(result.decision.level, result.decision.reason) for result in results} == {("blind", "no_track")}


@pytest.mark.parametrize(
    ("seed", "gauge_m", "shape"), [(1, 1.0, "open"), (1, 1.067, "open"), (3, 1.067, "open"), (2, 1.0, "tube")]
)
def test_rails_of_another_gauge_are_blind_and_the_hint_names_it(seed, gauge_m, shape):
    results = with_default_settings(seed, Stretch(shape=shape, radius_m=600), gauge_m=gauge_m)
    assert {result.decision.level for result in results} == {"blind"}
    assert f"track.gauge_m = {gauge_m}" in results[-1].hint


@pytest.fixture
def finder():
    return AxisFinder(TrackSettings(gauge_m=GAUGE_M), use_walls=True)


def course(finder, image, dt_s=0.1):
    return finder.update(image, RUNNING, dt_s)


def test_walls_start_no_axis(finder):
    with pytest.raises(NoEvidence):
        course(finder, image_of(TUNNEL))


def test_walls_carry_the_axis_on_for_a_stated_distance_after_the_rails_are_covered(finder):
    for covered_from_m in (40, 20, 12, 9):
        course(finder, image_of([*TUNNEL, *(box((0, covered_from_m), *rail[1:]) for rail in rails())]))
    bare = image_of(TUNNEL)
    assert course(finder, bare, 0.9 * CARRIED_M / RUNNING.speed_mps).axis.trusted_m > 30
    with pytest.raises(NoEvidence):
        course(finder, bare, 0.2 * CARRIED_M / RUNNING.speed_mps)


def knocked(image, turn):
    return replace(image, xyz=np.einsum("ij,jrc->irc", turn.as_matrix(), image.xyz).astype(np.float32, order="C"))


@pytest.mark.parametrize("angles_deg", [(0, 0, 4), (0, 0, -8), (0, 0, 20), (0, 5, 0), (5, -3, 9)])
def test_after_a_knock_the_axis_is_found_anew(finder, angles_deg):
    image, turn = image_of([*TUNNEL, *rails()]), Rotation.from_euler("xyz", angles_deg, degrees=True)
    before = course(finder, image)
    after = course(finder, knocked(image, turn))
    assert (before.mount_moved, after.mount_moved) == (False, True)
    assert after.axis.points[30] == pytest.approx(turn.apply(before.axis.points[30]), abs=0.35)
    assert not course(finder, knocked(image, turn)).mount_moved


def test_once_the_rails_have_vanished_at_once_nothing_is_trusted_until_they_show_again(finder):
    track, bare = image_of([BED, *rails()]), image_of([BED])
    courses = [course(finder, image) for image in (track, bare, bare, track)]
    assert [one.axis.trusted_m > 0 for one in courses] == [True, False, False, True]
    assert [one.mount_moved for one in courses] == [False, True, True, False]


def test_a_line_that_is_lost_in_a_corner_is_given_up_and_the_rails_are_found_again():
    memory = AxisMemory()
    finder = AxisFinder(TrackSettings(gauge_m=GAUGE_M), True, memory)
    for covered_from_m in (40, 20, 12, 9):
        course(finder, image_of([BED, *(box((0, covered_from_m), *rail[1:]) for rail in rails())]))
    turn_rad = np.arange(len(memory.last.points)) / 25
    corner = np.column_stack([25 * np.sin(turn_rad), 25 - 25 * np.cos(turn_rad), memory.last.points[:, 2]])
    memory.last = replace(memory.last, points=corner)
    nothing = image_of([box((0, 400), (-60, 60), (-9, -8))])
    assert course(finder, nothing, 1.0).axis.trusted_m < 10
    with pytest.raises(NoEvidence):
        course(finder, nothing)
    assert course(finder, image_of([BED, *rails()])).axis.trusted_m > 40


def test_rails_that_fade_at_once_are_not_swapped_for_a_pair_a_metre_aside():
    finder = AxisFinder(TrackSettings(gauge_m=GAUGE_M), True)
    for _ in range(3):
        course(finder, image_of([BED, *rails()]))
    faded = [box((0, 11), *rail[1:]) for rail in rails()]
    assert course(finder, image_of([BED, *faded, *rails(left_m=0.95)])).axis.points[0, 1] == pytest.approx(0, abs=0.1)


def test_trust_ends_soon_after_the_land_turns_level_on_both_sides_since_a_siding_may_leave_there():
    z_m = BED[2][1]
    bank = [box((0, 400), (-2, 2), (z_m - 1, z_m)), box((0, 400), (-30, 30), (z_m - 2, z_m - 0.7)), *rails()]

    def trusted_m(boxes):
        finder = AxisFinder(TrackSettings(gauge_m=GAUGE_M), True)
        return [course(finder, image_of(boxes)).axis.trusted_m for _ in range(4)][-1]

    assert trusted_m([*bank, box((46, 400), (-30, 30), (z_m - 1, z_m))]) < 85 < trusted_m(bank)
