"""`simulate`, `evaluate`, `inject` and `demo`, as a user runs them."""

import json
import re
from itertools import groupby
from pathlib import Path
from typing import get_args

import numpy as np
import pytest
from typer.testing import CliRunner

from railsight.pipeline import Config, InputError
from railsight.recordings import DriveWriter, open_drive
from railsight.service.cli import app
from railsight.simulation.drive import simulate
from railsight.simulation.files import with_truth
from railsight.simulation.scenario import Fault, Flaws, Haze, Obstacle, Scenario, Sensor, SensorModel, Stretch
from railsight.simulation.scenarios import SCENARIOS
from railsight.simulation.trials import simulated_trial

ROOT = Path(__file__).parents[2]
KITTI = ROOT.parent / "shared/real/kitti_city/frames"
SHORT = Scenario(duration_s=1.5, gauge_m=1.435, sensor=Sensor(model="small"), obstacles=(Obstacle(at_m=45),))


def run(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def evaluate(*arguments):
    return json.loads(run("evaluate", *arguments, "--json", "--backend", "cpu"))


@pytest.fixture(autouse=True)
def _in_a_folder_with_a_scenario(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("short.toml").write_text(SHORT.to_toml())


def test_a_written_drive_holds_the_scenarios_clouds_truth_and_settings():
    run("simulate", "short.toml", "--out", "a.mcap", "--truth", "a.jsonl", "--settings", "a.toml", "--mirror")
    made = list(simulate(SHORT.but(mirrored=True)))
    read = list(with_truth(open_drive("a.mcap")))
    assert [(c.points.tobytes(), t) for c, t in read] == [(c.points.tobytes(), t) for c, t in made]
    assert json.loads(Path("a.jsonl").read_text().splitlines()[10])["objects"][0]["distance_m"] == pytest.approx(30)
    assert Config.from_toml(Path("a.toml").read_text()).track.gauge_m == 1.435


def test_a_written_drive_scores_as_its_scenario_does():
    run("simulate", "short.toml", "--out", "a.mcap")
    written, direct = evaluate("a.mcap"), evaluate("short.toml")
    assert written["frames"] == 15
    assert written["reach"]["limit_m"] == 45
    assert written | {"drives": None} == direct | {"drives": None}


def test_a_lost_frame_does_not_shift_the_truth():
    run("simulate", "short.toml", "--out", "a.mcap")
    whole = open_drive("a.mcap")
    with DriveWriter("b.mcap") as writer:
        for cloud in list(whole)[::2]:
            writer.write(cloud)
        writer.attach("truth.jsonl", whole.attachments["truth.jsonl"])
    assert [truth.at_m for _, truth in with_truth(open_drive("b.mcap"))] == pytest.approx(range(0, 24, 3))


def test_an_ablation_changes_only_what_it_names():
    config = simulated_trial(SHORT, Config.from_toml("[evidence]\nlamina = false\n[sensor]\nmax_range_m = 90")).config
    assert (config.evidence.lamina, config.sensor.max_range_m) == (False, 90)
    assert (config.track.gauge_m, config.sensor.forward) == (1.435, "-y")


def test_the_manual_names_every_scenario():
    manual = (ROOT / "docs/simulation.md").read_text()
    names = run("simulate", "--list").split()
    assert [name for name in names if f"`{name}`" not in manual and f"`{name[:-7]}`" not in manual] == []


def test_a_printed_scenario_reads_back_and_explains_every_key():
    printed = run("simulate", "gate", "--seed", 4, "--print")
    assert Scenario.from_toml(printed) == SCENARIOS["gate"](4)
    for table in (Scenario, Sensor, Stretch, Obstacle, Haze, Fault, Flaws):
        for key, field in table.model_fields.items():
            assert f"# {field.description.split()[0]}" in printed, key
            assert re.search(rf"^(# )?({key} = |\[+{key}\])", printed, re.M), key
    assert all(model in Sensor.model_fields["model"].description for model in get_args(SensorModel))


def test_a_printed_scenario_keeps_text_as_text():
    scenario = Scenario(name='"Süd" \\ # 1\n[x] 🚆')
    assert Scenario.from_toml(scenario.to_toml()) == scenario


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        ("simulate tube_persn --out a.mcap", "did you mean tube_person"),
        ("simulate tube", "--out"),
        ("simulate short.toml --out a.bag", r"\.mcap"),
        ("simulate short.toml --out missing/a.mcap", "cannot write"),
        ("simulate short.toml --out a.mcap --truth short.toml", "would overwrite"),
        ("evaluate tube --seeds 5-1", "1,2,7-9"),
        ("evaluate nowhere", "neither a file nor a scenario"),
        ("evaluate short.toml tube --range-profile a.csv", "follows one drive"),
        ("evaluate short.toml --range-profile a.html", r"name in \.csv"),
        ("evaluate short.toml --range-profile missing/a.csv", "cannot write"),
        ("inject . --out a.txt", r"\.mcap"),
    ],
)
def test_bad_usage_names_a_remedy_and_leaves_no_file(arguments, remedy):
    with pytest.raises(InputError, match=remedy):
        run(*arguments.split())
    assert [path.name for path in Path().iterdir()] == ["short.toml"]


def test_the_demo_shows_clear_then_caution_then_brake_and_stops_short():
    said = run("demo", "--backend", "cpu", "--out", "demo.jsonl")
    results = [json.loads(line) for line in Path("demo.jsonl").read_text().splitlines()]
    levels = [level for level, _ in groupby(result["decision"]["level"] for result in results[5:])]
    assert levels == ["clear", "caution", "brake"]
    assert "intruder at" in said
    assert [track["distance_m"] for track in results[-1]["tracks"] if track["intrudes"]] == pytest.approx(
        [8.8], abs=0.5
    )


def test_a_person_injected_into_an_empty_ride_stands_on_its_track_and_is_found():
    line = (Stretch(length_m=30), Stretch(radius_m=-500, grade_percent=2))
    ride = Scenario(duration_s=5, line=line, sensor=Sensor(model="small", roll_deg=-2, yaw_deg=1))
    with DriveWriter("ride.mcap") as writer:
        for cloud, _ in simulate(ride):
            writer.write(cloud)
    Path("line.toml").write_text("[sensor]\nforward = '-y'")
    empty = evaluate("ride.mcap", "--config", "line.toml")
    assert (empty["false_alarms"], empty["unsafe_clear_frames"]) == (0, None)
    assert empty["watched_km"] == pytest.approx(0.072, abs=0.005)

    run("inject", "ride.mcap", "--config", "line.toml", "--at", 65, "--out", "person.mcap")
    axes = {truth.stamp: np.array(truth.axis) for _, truth in simulate(ride)}
    for _, truth in with_truth(open_drive("person.mcap")):
        (x, y, z), axis = truth.objects[0].position, axes[min(axes, key=lambda stamp: abs(stamp - truth.stamp))]
        left_m, up_m = (value - np.interp(x, axis[:, 0], axis[:, k]) for k, value in ((1, y), (2, z)))
        assert (left_m, up_m) == pytest.approx((0, 0.7), abs=0.2)
    found = evaluate("person.mcap")
    assert found["reach"]["held_m"] > 50
    assert found["false_alarms"] == found["missed_frames"] == 0
    with pytest.raises(InputError, match="the vehicle ran 7"):
        run("inject", "ride.mcap", "--config", "line.toml", "--at", 500, "--out", "person.mcap")


@pytest.mark.skipif(not KITTI.is_dir(), reason="needs the real recordings")
def test_a_person_injected_into_a_real_street_drive_is_found():
    street = "[track]\nrails = false\n[envelope]\nheight_m = [0.3, 1.9]\nhalf_width_m = [0.9, 0.9]"
    Path("street.toml").write_text(f"[sensor]\nforward = '+x'\n{street}")
    run("inject", KITTI, "--config", "street.toml", "--start", 6, "--out", "person.mcap")
    assert evaluate("person.mcap")["reach"]["held_m"] > 12  # it comes round a bend

    # The street has traffic of its own, so make sure that it was the person who was found.
    injected = open_drive("person.mcap")
    stamps = [cloud.stamp for cloud in injected]
    with DriveWriter("nobody.mcap") as writer:
        for cloud in open_drive(KITTI).frames(stamps[0] - 0.05, stamps[-1] + 0.05):
            writer.write(cloud)
        for name, data in injected.attachments.items():
            writer.attach(name, data)
    assert evaluate("nobody.mcap")["reach"]["held_m"] == 0
