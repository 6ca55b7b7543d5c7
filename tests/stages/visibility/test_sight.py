import pytest

from railsight.stages.visibility.sight import measure_visibility
from tests.stages.scenes import ENVELOPE, LAYOUT, TUNNEL, box, image_of, silenced, straight


def seen(image, trusted_m=190.0):
    return measure_visibility(image, LAYOUT, straight(trusted_m=trusted_m), ENVELOPE)


@pytest.mark.parametrize("trusted_m", [80.0, 190.0])
def test_an_empty_tunnel_is_seen_as_far_as_the_axis_is_trusted(trusted_m):
    assert seen(image_of(TUNNEL), trusted_m).distance_m == trusted_m


def test_sight_ends_at_what_hides_the_line():
    visibility = seen(image_of([*TUNNEL, box((60, 61), (-3, 3), (-1, 5))]))
    assert (visibility.distance_m, visibility.blind) == (60, False)


def test_a_covered_patch_of_window_is_blind():
    assert seen(silenced(image_of(TUNNEL), azimuth_deg=(-8, 8))).blind
