from dataclasses import replace

import numpy as np
import pytest

from railsight.stages.visibility.visibility import VisibilityMeter
from tests.stages.scenes import BED, ENVELOPE, TUNNEL, answering, box, image_of, measure, person, silenced, straight

EMPTY = image_of(TUNNEL)
WALLED = [*TUNNEL, box((150, 151), (-1.6, 3), (-1, 5))]  # some rays pass it, and show the range


def seen(*images, trusted_m=190.0, use_lamina=True):
    meter, axis = VisibilityMeter(ENVELOPE, use_lamina), straight(trusted_m=trusted_m)
    return [measure(meter, image, axis) for image in images][-1]


@pytest.mark.parametrize("scene", [TUNNEL, [BED, box((60, 61), (4, 4.5), (-1, 12))]])
@pytest.mark.parametrize("trusted_m", [80.0, 190.0])
def test_an_empty_line_is_seen_as_far_as_the_axis_is_trusted(scene, trusted_m):
    assert seen(image_of(scene), trusted_m=trusted_m).seen_m == trusted_m


@pytest.mark.parametrize("left_m", [(-3, 3), (0.5, 3), (-3, -0.5)])
def test_sight_ends_at_what_could_hide_a_person_anywhere_across_the_envelope(left_m):
    assert seen(image_of([*TUNNEL, box((60, 61), left_m, (-1, 5))])).seen_m == pytest.approx(60, abs=1)


@pytest.mark.parametrize("width_deg", [0.6, 2.0, 16.0])
def test_sight_ends_before_a_silent_wedge_is_as_wide_as_a_person(width_deg):
    visibility = seen(silenced(EMPTY, azimuth_deg=(-width_deg / 2, width_deg / 2)))
    assert visibility.seen_m < 30 / width_deg
    assert visibility.rays_missing


def test_dead_rings_end_sight_where_they_would_hide_a_person():
    visibility = seen(silenced(EMPTY, elevation_deg=(-1.2, 0.6)))
    assert visibility.seen_m < 90
    assert visibility.rays_missing


def test_rings_that_answer_nowhere_may_be_dead_and_show_nothing():
    assert 100 < seen(image_of([BED])).seen_m < 130


def test_one_dead_column_hides_nobody():
    assert seen(silenced(EMPTY, azimuth_deg=(0.0, 0.1))).seen_m > 150


def test_the_frame_before_covers_one_lost_packet_but_not_two():
    lost = silenced(EMPTY, azimuth_deg=(-1, 1))
    assert seen(EMPTY, lost).seen_m == 189
    assert seen(EMPTY, lost, lost).seen_m < 20


def with_a_black_patch(at_m, left_m=0.0):
    """On the end wall's background, as wide as a person and a half."""
    image = image_of([*WALLED, box((at_m, at_m + 0.3), (left_m - 0.4, left_m + 0.4), (-0.2, 1.7))])
    return answering(image, ~((np.abs(image.near - at_m) < 0.1) & (np.abs(image.xyz[1] - left_m) < 0.5)))


def test_far_silence_ends_the_sight_if_it_stays_and_not_if_it_moves():
    assert seen(with_a_black_patch(110, 0.8)).seen_m < 112
    assert seen(*(with_a_black_patch(110 - frame, 0.8) for frame in range(3))).seen_m < 110
    assert seen(image_of(WALLED), with_a_black_patch(110, 0.8)).seen_m > 145
    assert seen(image_of(WALLED), *[with_a_black_patch(110, 0.8)] * 6).seen_m < 112


def test_near_silence_ends_the_sight_at_once():
    assert seen(image_of(WALLED), with_a_black_patch(60)).seen_m < 62


def test_a_place_is_seen_free_only_if_rays_went_through_it():
    outline = (-0.25, 0.25, 0.1, 1.6)
    images = EMPTY, image_of([*TUNNEL, person(40)]), silenced(EMPTY, azimuth_deg=(-1, 1))
    assert [seen(image).rays_through(50, 50.3, outline) >= 3 for image in images] == [True, False, False]


def test_an_echo_inside_a_hole_does_not_make_the_rays_under_it_look_into_the_distance():
    image = image_of([*TUNNEL, box((150, 151), (-3, 3), (-1, 5)), box((100, 101), (-0.6, 0.6), (-1, 1.4))])
    black = np.abs(image.near - 100) < 0.5
    rows = np.flatnonzero(black[:, 300])
    black[rows[1]] = False
    near = np.where(black, 0, image.near)
    free_m = seen(EMPTY, replace(image, near=near, far=near, valid=near > 0)).free_m
    assert free_m[rows[2:], 298:302].max() < 101


def faded(image, beyond_m, signs=False):
    return answering(image, (image.near < beyond_m) | signs)


def test_a_sign_that_shines_through_fog_does_not_lengthen_the_range():
    image = image_of([*TUNNEL, box((150, 150.1), (1.6, 2.3), (2, 2.7))])
    visibility = seen(faded(image, 60, signs=np.abs(image.near - 150) < 0.2))
    assert 55 < visibility.person_range_m < 75
    assert visibility.seen_m < 75
    assert visibility.poor
    assert not seen(image).poor


def test_snow_that_answers_as_far_as_the_axis_goes_does_not_show_that_a_person_would():
    image, axis = faded(image_of([BED]), 140), straight(trusted_m=120.0)
    axis = replace(axis, sigma_z_m=np.where(np.arange(220) < 125, 0.02, 1.0))
    ranges_m = [measure(VisibilityMeter(ENVELOPE, True), image, axis, share).person_range_m for share in (0.0, 0.05)]
    assert ranges_m[0] == np.inf
    assert 70 < ranges_m[1] < 110


def test_walls_give_the_range_where_the_bed_is_under_water():
    on_bed = EMPTY.xyz[2] < -1.65
    assert 100 < seen(faded(EMPTY, 30, signs=~on_bed)).person_range_m < 130


def test_low_objects_are_ruled_out_only_as_far_as_rays_pass_low_enough():
    visibility = seen(EMPTY)
    assert 50 < visibility.seen_low_m < 120 < visibility.seen_m


@pytest.mark.parametrize("at_m", [15, 40, 55, 70, 90, 110])
@pytest.mark.parametrize(
    ("left_m", "up_m"), [((-0.9, 0.85), (-0.18, 0.12)), ((0.6, 0.9), (0.0, 0.3))], ids=["a body", "a box on a rail"]
)
def test_the_low_range_never_passes_a_low_object(at_m, left_m, up_m):
    assert seen(image_of([*TUNNEL, box((at_m, at_m + 0.3), left_m, up_m)])).seen_low_m <= at_m + 1
