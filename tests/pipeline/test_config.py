import re
from pathlib import Path

import pytest

from railsight.pipeline import Config, InputError


def test_settings_survive_their_toml_form():
    config = Config.from_toml("sensor.forward = '-y'\ntrack.gauge_m = 1\nevidence.walls = false")
    assert config.track.gauge_m == 1
    assert Config.from_toml(config.to_toml()) == config != Config()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("track.gauge = 1.4", "did you mean track.gauge_m"),
        ("colour = 1", "no such setting"),
        ("track.gauge_m = 1435", "track.gauge_m"),
        ("track.gauge_m = '1,5'", "track.gauge_m"),
        ("track.gauge_m = nan", "track.gauge_m"),
        ("braking.delay_s = true", "braking.delay_s"),
        ("track.rails = 'no'", "track.rails"),
        ("sensor.forward = 'z'", "'+x'"),
        ("envelope.height_m = [0, 1]", "same number of values"),
        ("envelope = {height_m = [2, 1], half_width_m = [1, 1]}", "must rise"),
        ("gauge_m: 1", "not valid TOML"),
    ],
)
def test_a_wrong_setting_is_named(text, words):
    with pytest.raises(InputError, match=re.escape(words)):
        Config.from_toml(text)


def test_the_manual_shows_every_setting_with_its_default():
    manual = (Path(__file__).parents[2] / "docs" / "settings.md").read_text()
    shown = Config.from_toml(manual.split("```toml")[1].split("```")[0])
    assert shown.model_dump(exclude_unset=True) == Config().model_dump()
