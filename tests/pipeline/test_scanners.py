"""Scanners without rings, whose frames take the whole tenth of a second."""

import re
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from railsight.pipeline import Pipeline
from railsight.simulation.drive import settings_for, simulate
from railsight.simulation.scenario import Fault, Flaws, Sensor, Stretch
from tests.pipeline.drives import drive, faults, intruder, person, run

PATTERNS = {
    "narrow_rosette": "a rosette",
    "wide_rosette": "a rosette",
    "polygon": "scan lines without rings",
    "mirror": "scan lines without rings",
}
SPEED_MPS = 20.0


def scenario(model, **changes):
    sensor = Sensor(model=model, height_m=1.6, offset_m=0.2, roll_deg=1)
    return drive(sensor=sensor, duration_s=1.4, speeds=[(0, SPEED_MPS)], obstacles=[person(90)]).but(**changes)


@cache
def frames(model):
    return list(simulate(scenario(model)))


def replayed(model, spoil=lambda cloud: cloud, **settings):
    pipeline = Pipeline(settings_for(scenario(model)).but(**settings))
    return pipeline, [pipeline.step(spoil(cloud)) for cloud, _ in frames(model)]


@pytest.mark.parametrize("model", PATTERNS)
def test_a_scanner_gives_the_speed_and_an_unsmeared_person(model):
    pipeline, results = replayed(model)
    assert pipeline.layout.pattern == PATTERNS[model]
    assert results[-1].motion.speed_mps == pytest.approx(SPEED_MPS, abs=0.3)
    assert results[-1].decision.level == "brake"
    for result, (_, truth) in list(zip(results, frames(model), strict=True))[-3:]:
        assert intruder(result).distance_m == pytest.approx(truth.objects[0].distance_m, abs=0.3)
        assert result.decision.clear_m == pytest.approx(truth.objects[0].distance_m, abs=1.5)


def test_a_narrow_view_gets_a_narrow_image_with_fine_columns():
    layout = replayed("narrow_rosette")[0].layout
    assert np.degrees(layout.shape[1] * layout.column_step_rad) == pytest.approx(16, abs=1)
    assert np.degrees(layout.column_step_rad) < 0.1
    assert layout.person_range_m > 250


def test_times_that_are_noise_are_ignored():
    def with_noise(cloud):
        points = cloud.points.copy()
        points["timestamp"] = np.random.default_rng(0).uniform(0, 1e12, len(points))
        return replace(cloud, points=points)

    pipeline, results = replayed("polygon", with_noise)
    assert pipeline.layout.scan_s == 0
    assert results[-1].decision.level == "brake"


def test_a_range_setting_that_cuts_real_returns_is_warned_of():
    assert "range_cut" in replayed("narrow_rosette", sensor={"max_range_m": 60.0})[1][-1].warnings
    assert "range_cut" not in replayed("narrow_rosette")[1][-1].warnings


@pytest.mark.parametrize("speed_mps", [0.0, -5.0])
def test_a_rosette_tells_a_standstill_and_reversing(speed_mps):
    results, _ = run(scenario("wide_rosette", speeds=[(0, speed_mps)], obstacles=[]))
    assert results[-1].motion.speed_mps == pytest.approx(speed_mps, abs=0.3)


@pytest.mark.parametrize("speed_mps", [2, 27, 40])
def test_a_rosette_takes_no_alias_of_its_petals_among_ribs_that_repeat(speed_mps):
    ribs_only = {"line": [Stretch(fittings=False)], "obstacles": [], "seed": speed_mps}
    results, _ = run(scenario("wide_rosette", speeds=[(0, speed_mps)], **ribs_only))
    speeds = [result.motion.speed_mps for result in results if result.motion.speed_mps is not None]
    assert speeds == pytest.approx([speed_mps] * len(speeds), abs=1)
    assert speeds


def test_a_rosette_gives_no_speed_in_a_bare_tube():
    results, _ = run(scenario("wide_rosette", line=[Stretch(lining_pitch_m=0, fittings=False)], obstacles=[]))
    assert all(result.motion.speed_mps is None for result in results)


@pytest.mark.parametrize("model", ["small", "ring64"])
def test_a_person_is_held_in_heavy_snow(model):
    snow = Flaws(flakes=0.38, visibility_m=500)
    snowy = drive(Stretch(shape="open"), flaws=snow, obstacles=[person(50)], duration_s=1).with_sensor(model=model)
    results, score = run(snowy)
    assert not faults(score)
    assert intruder(results[-1]).distance_m == pytest.approx(36.5, abs=0.5)
    assert results[-1].decision.clear_m > 30


def through_rings(rings, forward):
    sparse = drive(duration_s=0.1).with_sensor(model="small")
    ((cloud, _),) = simulate(sparse)
    pipeline = Pipeline(settings_for(sparse).but(sensor={"forward": forward}))
    return pipeline, pipeline.step(replace(cloud, points=cloud.points[np.isin(cloud.points["ring"], rings)]))


@pytest.mark.parametrize("forward", ["-y", "auto"])
def test_a_sensor_with_few_rings_is_told_so_and_not_to_check_its_gauge(forward):
    _, result = through_rings([0, 3, 6, 9, 19, 29, 56], forward)
    assert result.decision.level == "blind"
    assert re.fullmatch(r"the sensor is too sparse .* 7 rings, .* about \d\d m; .*", result.hint)


def test_few_rings_that_show_the_rails_call_the_track_clear_only_as_far_as_they_would_meet_a_person():
    pipeline, result = through_rings([0, 3, 6, 9, 24, 39, 51, 56, 60], "-y")
    assert result.decision.level == "clear"
    assert 10 < result.decision.clear_m < 1.5 * pipeline.layout.person_range_m


@pytest.mark.parametrize("azimuth_deg", [(-4, 4), (0, 90)])
def test_a_scanner_whose_view_of_the_track_is_covered_calls_nothing_clear(azimuth_deg):
    cover = Fault(kind="covered", during_s=(0.4, 1), azimuth_deg=azimuth_deg)
    results, _ = run(scenario("polygon", faults=[cover], obstacles=[], duration_s=0.6))
    assert results[3].decision.clear_m > 80
    assert [result.decision.level for result in results[4:]] == ["blind", "blind"]
