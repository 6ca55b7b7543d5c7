import numpy as np
import pytest

from railsight.service.live.inputs.lateness import Lateness

ARRIVALS = 50 + 0.1 * np.arange(100)


def lateness(stamps, arrivals=ARRIVALS):
    meter = Lateness()
    return [meter.update(stamp, arrival) for stamp, arrival in zip(stamps, arrivals, strict=True)]


def test_a_queue_that_fills_shows_whatever_the_clocks_read():
    assert lateness(9e8 + 0.09 * np.arange(100))[-1] == pytest.approx(0.99, abs=0.01)


@pytest.mark.parametrize(
    "stamps",
    [[None] * 100, ARRIVALS * 0.9999, ARRIVALS // 1, ARRIVALS - 40 * (ARRIVALS > 55), ARRIVALS + 40 * (ARRIVALS > 55)],
    ids=["none", "drifting", "whole seconds", "set back", "set forward"],
)
def test_a_poor_clock_is_not_lateness(stamps):
    assert max(lateness(stamps)) < 0.11


def test_a_sender_that_goes_on_after_a_pause_is_late_only_for_a_while():
    found = lateness(ARRIVALS, ARRIVALS + 5 * (ARRIVALS > 55))
    assert (found[55], found[-1]) == pytest.approx((5, 0), abs=0.01)
