import tomllib

import pytest
from typer.testing import CliRunner

from railsight.pipeline import InputError
from railsight.service.cli import app
from railsight.service.commissioning import survey
from railsight.simulation.drive import simulate
from tests.pipeline.drives import drive
from tests.recordings import files

OLDER = "braking.delay_s = 4.0\n"


def info(*arguments):
    return CliRunner().invoke(app, ["info", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture(scope="module")
def ride(tmp_path_factory):
    clouds = [cloud for cloud, _ in simulate(drive(duration_s=0.5))]
    return files.own_mcap(tmp_path_factory.mktemp("info") / "ride.mcap", clouds)


@pytest.fixture
def older(tmp_path):
    (path := tmp_path / "settings.toml").write_text(OLDER)
    return path


def test_the_file_is_what_was_printed_keeps_the_given_settings_and_sets_no_range(ride, older):
    printed = info(ride, "--config", older, "--out", older).stdout
    assert older.read_text("utf-8") == printed
    assert [" rings from " in printed, "dense enough to show a person to" in printed] == [True, True]
    settings = tomllib.loads(printed)
    assert (settings["braking"]["delay_s"], settings["sensor"]["forward"] != "auto") == (4.0, True)
    assert "max_range_m" not in settings["sensor"]


def test_a_failure_in_mid_ride_leaves_the_older_file_and_no_other(ride, older, monkeypatch):
    def fail(*_):
        raise InputError("the disk is gone")

    monkeypatch.setattr(survey, "find_mount", fail)
    for out in (older, older.with_name("new.toml")):
        with pytest.raises(InputError, match="disk is gone"):
            info(ride, "--out", out)
    assert [(path, path.read_text()) for path in older.parent.iterdir()] == [(older, OLDER)]


def test_settings_that_are_not_commissioned_replace_nothing(tmp_path, older):
    with pytest.raises(InputError, match="mount was not found"):
        info(files.own_mcap(tmp_path / "room.mcap", files.drive(2)), "--out", older)
    assert older.read_text() == OLDER


def test_of_two_sensors_none_is_picked_for_a_file(tmp_path, older):
    bag = files.ros2_bag(tmp_path / "two", files.drive(2), topics=["/front", "/rear"])
    with pytest.raises(InputError, match=r"--topic: /front .*, /rear"):
        info(bag, "--out", older)
    assert older.read_text() == OLDER


def test_the_ride_is_not_overwritten(ride):
    with pytest.raises(InputError, match="would overwrite"):
        info(ride, "--out", ride)
