import numpy as np
import pytest

from railsight.stages.plane.alignment import new_alignment
from railsight.stages.plane.design_rules import SIDEWAYS
from railsight.stages.plane.mount import Mount, mount_of, plane_of
from railsight.stages.plane.rails import find_rails
from tests.stages.scenes import BED, GAUGE_M, HEIGHT_M, box, image_of, rails


def found(boxes, gauge_m=GAUGE_M, mount=None):
    line = new_alignment()
    return line if find_rails(image_of([BED, *boxes]), gauge_m, mount, line).strength else None


@pytest.mark.parametrize(("gauge_m", "left_m"), [(1.435, 0.0), (1.0, 0.4), (1.676, -0.6)])
def test_rails_give_the_centre_line_and_the_mount(gauge_m, left_m):
    line = found(rails(gauge_m, left_m), gauge_m)
    plane = plane_of(line)
    assert line.table[5:35, SIDEWAYS] == pytest.approx(left_m, abs=0.035)  # half a rail's head
    assert plane.height_m == pytest.approx(HEIGHT_M, abs=0.02)
    assert (plane.pitch_deg, plane.roll_deg) == pytest.approx((0, 0), abs=0.3)


@pytest.mark.parametrize(
    "boxes",
    [[], rails()[:1], rails(gauge_m=1.0), rails(left_m=4.0), [box((0, 99), (-0.8, 0.8), (-0.2, 0))]],
    ids=["bare bed", "one rail", "another gauge", "only the next track", "a slab"],
)
def test_what_is_not_our_pair_of_rails_is_not_found(boxes):
    assert found(boxes) is None


@pytest.mark.parametrize("left_m", [-0.4, 0.4])
def test_of_two_interlaced_pairs_the_one_of_the_last_frame_is_kept(left_m):
    line = found(rails(left_m=-0.4) + rails(left_m=0.4), mount=Mount(left_m, -HEIGHT_M, 0.0, 0.0, left_m))
    assert line.table[20, SIDEWAYS] == pytest.approx(left_m, abs=0.03)


def test_a_first_frame_at_a_switch_takes_the_straight_road_though_it_is_the_fainter():
    def piece(from_m, to_m, left_m):
        return [box((from_m, to_m), rail[1], rail[2]) for rail in rails(left_m=left_m)]

    diverging = [part for x in np.arange(0, 45, 0.5) for part in piece(x, x + 0.5, x**2 / 400)]
    assert found(diverging).table[30, SIDEWAYS] == pytest.approx(2.25, abs=0.1)
    assert found(diverging + piece(0, 6, 0) + piece(20, 45, 0)).table[30, SIDEWAYS] == pytest.approx(0, abs=0.1)


def test_the_mount_follows_the_rails_sideways_only_slowly():
    before = Mount(0.0, -HEIGHT_M, 0.0, 0.0, 0.0)
    assert mount_of(found(rails(left_m=0.25)), before, 0.1).left_m == pytest.approx(0.0025, abs=0.001)
