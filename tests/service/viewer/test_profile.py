from railsight.service.viewer.profile import MAX_BINS, Profile
from tests.service.viewer import staged


def test_a_long_drive_fits_in_few_bins_and_its_one_brake_survives():
    profile, clear, brake = Profile(), staged.result("clear"), staged.result("brake")
    for frame in range(10_001):
        profile.add(brake if frame == 3333 else clear, frame / 10)
    drawn = profile.to_dict()
    assert MAX_BINS / 2 <= len(drawn["bins"]) <= MAX_BINS
    assert len(drawn["bins"]) == -(-10_001 // drawn["frames_a_bin"])
    alarms = [(at, each["level"], each["clear_m"]) for at, each in enumerate(drawn["bins"]) if each["level"] != "clear"]
    assert alarms == [(3333 // drawn["frames_a_bin"], "brake", 60.0)]
