"""Live messages that are not one turn each."""

from types import SimpleNamespace

import numpy as np
import pytest

from railsight.service.live.inputs.turns import WholeTurns
from tests.recordings.test_turns import PERIOD_S, RINGS, messages


def passed_on(clouds):
    events = []
    turns = WholeTurns(SimpleNamespace(fault=lambda event, _cause: events.append(event)))
    return [turn for cloud in clouds for turn in turns.of(cloud)], events


@pytest.mark.parametrize("half_view_deg", [20, 180])
@pytest.mark.parametrize("turns_each", [0.25, 0.67, 0.95, 1.3])
def test_after_a_second_each_frame_is_one_turn_at_its_true_time(turns_each, half_view_deg):
    frames, events = passed_on(messages(turns_each, half_view_deg, turns=30))
    assert events == ["turns_cut_anew"]
    late = frames[-12:]
    assert np.diff([cloud.stamp for cloud in late]) == pytest.approx(PERIOD_S, abs=5e-4)
    for cloud in late:
        ahead = cloud.points[cloud.points["x"] > 20 * np.cos(np.radians(10))]
        assert ahead["intensity"].tolist() == [ahead["intensity"][0]] * 20 * RINGS


def test_messages_that_are_whole_turns_pass_at_once():
    clouds = list(messages(1, turns=20, jitter_s=0.004))
    frames, events = passed_on(clouds)
    assert not events
    assert all(frame is cloud for frame, cloud in zip(frames, clouds, strict=True))


def test_a_driver_that_is_started_again_is_judged_again():
    repaired = list(messages(1, turns=5))
    frames, _ = passed_on([*messages(0.67, turns=20), *repaired])
    assert all(frame is cloud for frame, cloud in zip(frames[-5:], repaired, strict=True))
