import pytest

from railsight.service.replay.summary import Summary
from railsight.service.viewer.profile import MAX_BINS, Profile
from tests.service.viewer import staged

CLEAR, BRAKE, BLIND = (staged.result(level) for level in ("clear", "brake", "blind"))


def test_a_long_drive_fits_in_few_bins_and_its_one_brake_survives():
    summary = Summary()
    profile = Profile(summary)
    for frame in range(10_001):
        result = {3333: BRAKE, 7777: BLIND}.get(frame, CLEAR)
        summary.add(result)
        profile.add(result)
    assert MAX_BINS / 2 <= len(profile.bins) <= MAX_BINS
    assert profile.span_s == pytest.approx((0, 1000.1))
    brake, blind = (one for one in profile.bins if one.level != "clear")
    assert (brake.level, brake.clear_m, blind.is_blind) == ("brake", 60.0, True)
    assert brake.start_s <= 333.3 < brake.end_s < brake.start_s + 2
