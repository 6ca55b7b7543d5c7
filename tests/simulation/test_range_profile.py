"""The reach by injection must be that of a person who is really there."""

import csv
import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from railsight.service.cli import app
from railsight.simulation.inject import standing
from railsight.simulation.scenario import Scenario, Sensor, Stretch
from tests.pipeline.drives import run

CURVE = Scenario(seed=1, duration_s=8, speeds=[(0, 20)], sensor=Sensor(model="small"), line=[Stretch(radius_m=300)])


@pytest.mark.slow
def test_the_profile_gives_the_reach_of_real_objects_and_no_figure_near_the_start(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("curve.toml").write_text(CURVE.to_toml())
    words = "evaluate curve.toml --json --backend cpu --range-profile range.csv --profile-step 70"
    near, far = json.loads(CliRunner().invoke(app, words.split(), catch_exceptions=False).stdout)["range_profile"]
    assert (near["chainage_m"], near["person_m"], near["stopping_m"]) == (70, None, None)
    for kind in ("person", "sphere"):
        real = standing(kind, None, 0, 0.15, rails=True).model_copy(update={"at_m": 143.0})
        (reach,) = run(CURVE.but(obstacles=[real], duration_s=6.5))[1].reaches
        assert far[f"{kind}_m"] == pytest.approx(reach.held_m, rel=0.15)
    assert far["speed_mps"] == pytest.approx(20, abs=0.2) and far["stopping_m"] > far["person_m"]
    rows = list(csv.DictReader(Path("range.csv").read_text().splitlines()))
    assert [row["person_m"] for row in rows] == ["", str(far["person_m"])]
    assert "<svg" in Path("range.html").read_text()
