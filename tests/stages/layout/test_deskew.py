import numpy as np
import pytest

from railsight.stages.layout.deskew import ScanClock


def scan(start_s, answered_from=0):
    points = np.zeros(1000, [("x", "f4"), ("timestamp", "f8")])
    points["timestamp"] = start_s + np.arange(1, 1001) * 1e-4
    return points[answered_from:]


@pytest.mark.parametrize("next_start_s", [500.1, 500.0], ids=["running on", "starting again"])
def test_sky_in_one_frame_does_not_move_its_middle(next_start_s):
    clock = ScanClock()
    assert clock.times_from_middle_s(scan(500.0), 0.1)[-1] == pytest.approx(0.05, abs=1e-3)
    assert clock.times_from_middle_s(scan(next_start_s, answered_from=300), 0.1)[-1] == pytest.approx(0.05, abs=1e-3)


def test_a_clock_that_is_set_is_followed_at_once():
    clock = ScanClock()
    clock.times_from_middle_s(scan(500.0), 0.1)
    assert clock.times_from_middle_s(scan(9000.0), 0.1)[-1] == pytest.approx(0.05, abs=1e-3)
