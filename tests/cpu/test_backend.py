import numpy as np
import pytest
from hypothesis import given

from railsight.cpu import cluster, lamina, project
from railsight.cpu.backend import CpuBackend
from railsight.pipeline.backends.agreement import differing_rays
from railsight.stages.core.cloud import Cloud
from railsight.stages.core.images import RangeImage
from tests import oracle, scans
from tests.scans import HOME, POINT_TYPES, Scanner, assert_same_view, examples

BACKEND = CpuBackend()


@examples(100)
@given(scans.frames())
def test_see_equals_the_oracle(frame):
    assert_same_view(BACKEND.see(*frame), oracle.see(*frame))


@pytest.mark.parametrize("how", scans.SPOILS)
def test_home_sensor_equals_the_oracle(how, home):
    points, layout = home
    cloud = Cloud(scans.spoiled(points, layout, how, np.random.default_rng(1)))
    view = BACKEND.see(cloud, layout)
    assert_same_view(view, oracle.see(cloud, layout))
    if how in ("clean", "no returns", "shuffled", "ties"):
        assert view.image.by_order == (how in ("clean", "no returns"))


@pytest.fixture(scope="module")
def home():
    points = HOME.frame()
    return points, HOME.learner().update(Cloud(points))


@examples(40)
@given(scans.scanners())
def test_both_ways_give_the_same_ranges(scanner):
    points = scanner.frame()
    layout = scanner.learner().update(Cloud(points))
    ordered, binned = (CpuBackend().see(Cloud(p), layout).image for p in (points, scans.filtered(points)))
    assert ordered.by_order and not binned.by_order
    assert np.array_equal(ordered.near, binned.near) and np.array_equal(ordered.far, binned.far)
    assert np.allclose(ordered.xyz, ordered.near * layout.directions, atol=1e-3)


@examples(60)
@given(scans.SEEDS)
def test_lamina_equals_the_oracle_over_the_whole_span_of_ranges(seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(1, 40), rng.choice([1, 7, 16, 50, 131])
    spread = np.exp(rng.uniform(np.log(0.03), np.log(1000), shape))
    near = (spread if seed % 2 else rng.choice([0.0625, 2, 2.0000002, 1000], shape)).astype(np.float32)
    near[rng.random(shape) < rng.choice([0, 0.1, 0.9])] = 0
    image = RangeImage(near, near, near, near > 0, np.stack([near] * 3), False)
    assert differing_rays(lamina.LaminaFilter(*shape).filter(image), oracle.lamina(near, near > 0)) == 0


@examples(100)
@given(scans.masks())
def test_cluster_equals_the_oracle(case):
    assert np.array_equal(BACKEND.cluster(*case), oracle.cluster(*case))


@pytest.mark.parametrize("name", ["empty", "full", "spiral", "comb"])
def test_long_shapes_are_one_component(name):
    mask = scans.named_masks((64, 200))[name]
    assert np.array_equal(BACKEND.cluster(mask, np.full(mask.shape, 9, np.float32)), mask)


def test_every_point_format_shares_one_compiled_signature():
    scanner = Scanner()
    points = scanner.frame()
    layout = scanner.learner().update(Cloud(points))
    expected = oracle.project(Cloud(points), layout).near
    for kind in POINT_TYPES.values():
        typed = scans.retyped(points, kind)
        read_only = np.frombuffer(b"\0" + typed.tobytes(), kind, offset=1)
        for variant in (typed, read_only, typed[::-1], np.repeat(typed, 2)[::2]):
            image = BACKEND.see(Cloud(variant), layout).image
            assert np.array_equal(image.near, expected)
        assert typed.flags.writeable
    BACKEND.cluster(image.valid, image.near)
    kernels = project._gather_by_order, project._bin_by_angle, project._read_nearest, lamina._sweep, cluster._label
    assert [len(kernel.signatures) for kernel in kernels] == [1] * 5


def test_a_return_that_left_its_ray_is_not_lost():
    scanner = Scanner()
    points = scanner.frame()
    layout = scanner.learner().update(Cloud(points))
    points[len(points) // 2] = (5.0, 1.0, -0.5, 9, 0, 0)
    image = BACKEND.see(Cloud(points), layout).image
    assert not image.by_order
    assert image.xyz[:, image.valid & (image.near < 6)].T.tolist() == [[5.0, 1.0, -0.5]]
