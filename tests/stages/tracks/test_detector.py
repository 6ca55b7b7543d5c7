import pytest

from railsight.cpu.backend import CpuBackend
from railsight.stages.tracks.detector import MOST_PER_FRAME, Detector
from railsight.stages.visibility.visibility import VisibilityMeter
from tests.stages.scenes import (
    BED,
    ENVELOPE,
    LAYOUT,
    TUNNEL,
    box,
    image_of,
    lamina_of,
    measure,
    person,
    rails,
    straight,
)


def detected(boxes, sigma_m=0.02):
    image, axis = image_of(boxes), straight(sigma_m)
    detector = Detector(ENVELOPE, True, False, CpuBackend().cluster)
    visibility = measure(VisibilityMeter(ENVELOPE, True), image, axis)
    return detector.detect(image, lamina_of(image), LAYOUT, visibility, axis.to_track_frame(image))


def test_rails_and_walls_are_no_evidence():
    assert not any(detection.evidence for detection in detected(TUNNEL + rails()))


def test_a_person_is_measured_in_the_tracks_frame():
    (found,) = detected([*TUNNEL, person(50, 0.5)])
    assert (found.distance_m, found.offset_m, found.top_m) == pytest.approx((50, 0.5, 1.6), abs=0.12)
    assert found.evidence == pytest.approx(MOST_PER_FRAME, abs=0.01)


def test_a_person_beside_the_track_is_listed_with_no_evidence():
    (found,) = detected([BED, person(30, 3.0)])
    assert (found.offset_m, found.touching, found.evidence) == pytest.approx((3, 0, 0), abs=0.1)


def test_what_grows_out_of_the_wall_is_placed_by_its_part_in_the_envelope():
    (found,) = (d for d in detected([*TUNNEL, box((40, 40.1), (1.0, 2.5), (1.4, 2.2))]) if d.evidence)
    assert (found.distance_m, found.right_m) == pytest.approx((40, 1.0), abs=0.1)


def test_dust_in_front_of_a_person_does_not_move_their_face():
    speck = box((47.5, 47.51), (0.46, 0.54), (0.95, 1.05))
    (alone,) = detected([*TUNNEL, speck])
    (found,) = detected([*TUNNEL, speck, person(50, 0.5)])
    assert alone.returns <= 2 and alone.evidence > 0
    assert (alone.distance_m, found.distance_m) == pytest.approx((47.5, 50), abs=0.12)


def test_the_same_intrusion_counts_for_less_on_an_uncertain_axis():
    sure, unsure = (max(d.evidence for d in detected([BED, person(60, 1.3)], sigma_m)) for sigma_m in (0.02, 0.3))
    assert (sure, unsure) == pytest.approx((MOST_PER_FRAME, 0), abs=0.01)
