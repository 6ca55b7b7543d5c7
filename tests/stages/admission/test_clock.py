import math

import pytest

from railsight.stages.admission.clock import Clock


@pytest.mark.parametrize(
    ("stamps", "steps_s"),
    [
        ([5.0, 5.05, 5.25], [0.1, 0.05, 0.2]),
        ([0.0, 0.2, 0.4], [0.1, 0.2, 0.2]),
        ([0.0, 0.0, 0.0], [0.1, 0.1, 0.1]),
        ([None, math.nan, math.inf], [0.1, 0.1, 0.1]),
        ([7.0, 7.0, 7.2], [0.1, 0.1, 0.2]),
        ([7.0, 6.9, 7.0], [0.1, None, 0.1]),
        ([7.0, 9.0, 9.1], [0.1, None, 0.1]),
    ],
)
def test_time_between_frames(stamps, steps_s):
    clock = Clock()
    assert [clock.tick(stamp) for stamp in stamps] == pytest.approx(steps_s)


def test_a_stamp_that_is_no_time_is_reported_as_unknown():
    clock = Clock()
    clock.tick(math.nan)
    assert clock.stamp is None
