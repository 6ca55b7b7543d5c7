import math
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

from railsight.stages.core.settings import TrackSettings
from railsight.stages.routes.switches import Switches, SwitchMemory
from tests.stages.scenes import ENVELOPE, GAUGE_M, straight

NOTHING = np.zeros((3, 0), np.float32)


def rail_tops(toe_m, slope, sides=(-1, 1)):
    along = np.arange(toe_m, toe_m + 25, 0.5)
    lefts = [side * (GAUGE_M / 2 + 0.03) + slope * (along - toe_m) for side in sides]
    return np.hstack([[along, left, 0 * along] for left in lefts]).astype(np.float32)


def shown_twice(switches, points):
    switches.update(np.hstack([points, rail_tops(4, 0), rail_tops(29, 0)]), straight(), 0.0)
    return switches.update(np.hstack([points, rail_tops(4, 0), rail_tops(29, 0)]), straight(), 0.0)


@pytest.fixture
def switches():
    stage, memory = Switches(TrackSettings(gauge_m=GAUGE_M), ENVELOPE), SwitchMemory()
    return SimpleNamespace(update=partial(stage.update, memory), truncate=partial(stage.truncate, memory))


@pytest.mark.parametrize("slope", [1 / 9, -1 / 12])
def test_a_facing_switch_ends_what_both_routes_share(switches, slope):
    routes = shown_twice(switches, rail_tops(30, slope))
    assert routes.toe_m == pytest.approx(30, abs=2)
    assert routes.shared_m == pytest.approx(30 + 0.7 / abs(slope), abs=2)
    assert routes.is_on_other(50, 20 * slope, 1.0)
    assert not routes.is_on_other(50, -20 * slope, 1.0)


@pytest.mark.parametrize("points", [rail_tops(30, 0), rail_tops(30, 1 / 9, sides=[-1])], ids=["ours", "one rail"])
def test_one_route_has_no_end(switches, points):
    assert shown_twice(switches, points).shared_m == math.inf


def ballast(level_m, seed):
    """A ring in every metre, with a beam's noise."""
    along, left = (grid.ravel() for grid in np.meshgrid(np.arange(5.5, 70), np.arange(-2.2, 2.2, 0.07)))
    return np.float32([along, left, np.random.default_rng(seed).normal(level_m, 0.015, len(along))])


@pytest.mark.parametrize("level_m", [-0.2, -0.13, -0.125, -0.12, -0.09])
def test_heaped_ballast_draws_no_switch(switches, level_m):
    assert [shown_twice(switches, ballast(level_m, seed)).toe_m for seed in range(20)] == [math.inf] * 20


@pytest.mark.parametrize("level_m", [-0.2, -0.12, -0.09])
def test_heaped_ballast_hides_no_switch(switches, level_m):
    routes = shown_twice(switches, np.hstack([ballast(level_m, 0), rail_tops(30, 1 / 9)]))
    assert routes.toe_m == pytest.approx(30, abs=2)


@pytest.mark.parametrize(("travelled_m", "is_found"), [(1.0, True), (None, False)])
def test_a_far_switch_shows_in_the_returns_of_several_frames_if_the_run_between_them_is_known(
    switches, travelled_m, is_found
):
    for frame in range(6):  # each frame's rings meet the rails three times, and at other places
        returns = rail_tops(52 - frame, 1 / 9).reshape(3, 2, -1)[:, :, 4 + 2 * (frame % 3) : 22 : 6].reshape(3, -1)
        routes = switches.update(np.hstack([returns, rail_tops(4, 0), rail_tops(29, 0)]), straight(), travelled_m)
    assert routes.toe_m == (pytest.approx(47, abs=2) if is_found else math.inf)


def test_a_switch_is_remembered_until_it_is_passed(switches):
    toe_m = shown_twice(switches, rail_tops(30, 1 / 9)).toe_m
    assert switches.update(NOTHING, straight(), 20.0).toe_m == pytest.approx(toe_m - 20)
    assert switches.update(NOTHING, straight(), 20.0).shared_m == math.inf


def test_the_axis_is_cut_short_once_the_rails_swing_onto_the_other_route(switches):
    shown_twice(switches, rail_tops(5, 1 / 9))
    assert switches.truncate(straight(), 1.0).trusted_m == 190
    swung = replace(straight(), points=straight().points + np.outer(np.arange(220), [0, 0.05, 0]))
    assert 10 < switches.truncate(swung, 1.0).trusted_m < 20
    assert switches.truncate(swung, 60.0).trusted_m == 190
