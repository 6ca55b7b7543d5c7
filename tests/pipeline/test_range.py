"""The range is measured, not assumed: whatever dims a person ends `clear_m` before them."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from numpy.lib.recfunctions import repack_fields

from railsight.pipeline import Pipeline
from railsight.simulation.drive import settings_for, simulate
from railsight.simulation.scenario import Flaws, Stretch
from tests.pipeline.drives import drive

LININGS = {"ribbed": Stretch(), "smooth": Stretch(lining_pitch_m=0)}
DIMMED = {"fog": Flaws(visibility_m=150), "film": Flaws(window_passes=0.1), "thick film": Flaws(window_passes=0.03)}


def as_sent(points):
    return points


def without_intensity(points):
    return repack_fields(points[["x", "y", "z", "ring"]])


def counting_photons(points):
    points = points.copy()
    points["intensity"] *= 1e4 / np.maximum(points["x"] ** 2 + points["y"] ** 2, 1)
    return points


@cache
def scanned(lining, flaws):
    scenario = drive(LININGS[lining], flaws=flaws, duration_s=0.6).with_sensor(model="small")
    return settings_for(scenario), list(simulate(scenario))


def clear_and_sight_m(lining, flaws, driver):
    config, frames = scanned(lining, flaws)
    pipeline = Pipeline(config)
    clear_m = [pipeline.step(replace(cloud, points=driver(cloud.points))).decision.clear_m for cloud, _ in frames]
    return np.array(clear_m), np.array([truth.sight_m for _, truth in frames])


@pytest.mark.parametrize("driver", [as_sent, without_intensity, counting_photons])
@pytest.mark.parametrize("lining", LININGS)
@pytest.mark.parametrize("dimmed", DIMMED)
def test_clear_ends_where_a_person_would_no_longer_answer(dimmed, lining, driver):
    clear_m, sight_m = clear_and_sight_m(lining, DIMMED[dimmed], driver)
    assert (clear_m <= sight_m).all()
    assert np.median(clear_m / sight_m) > 0.4


@pytest.mark.parametrize("driver", [as_sent, without_intensity, counting_photons])
def test_clean_air_is_not_taken_for_fog(driver):
    clear_m, _ = clear_and_sight_m("ribbed", Flaws(), driver)
    assert np.median(clear_m) > 130
