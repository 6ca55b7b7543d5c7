"""Each rung against Numba: on the host, and on a real GPU where there is one."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given

from railsight.cpu.backend import CpuBackend
from railsight.gpu.backend import GpuBackend
from railsight.gpu.client import PROGRAMS_KEPT
from railsight.gpu.exchange import HEADER_BYTES
from railsight.pipeline.backends.gpu_process import GpuProcess
from railsight.stages.core.cloud import Cloud
from tests import scans
from tests.gpu.host_build import build
from tests.gpu.stand_ins import LocalLink, fused_link, local_backend, record
from tests.scans import HOME, Scanner, assert_same_view, examples

CPU = CpuBackend()
NEEDS_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")


ON_CUDA = [pytest.param(f"cuda {rung}", marks=NEEDS_GPU) for rung in ("fused", "graphs", "eager")]


@pytest.fixture(scope="module", params=["plain", "replayed", "fused", *ON_CUDA])
def gpu(request, tmp_path_factory):
    if request.param.startswith("cuda"):
        graphs, fused = request.param != "cuda eager", request.param == "cuda fused"
        with closing(GpuBackend(GpuProcess(graphs=graphs), fused)) as backend:
            yield backend
            assert (backend.client.status.no_graph is None, backend.client.status.unfused is None) == (graphs, fused)
    elif request.param == "fused":
        yield (backend := GpuBackend(fused_link(build(tmp_path_factory.mktemp("fused")))))
        assert backend.client.status.unfused is None
    else:
        backend = local_backend(record if request.param == "replayed" else None)
        yield backend
        assert (backend.client.status.no_graph is None) == (request.param == "replayed")


@examples(15)
@given(frame=scans.frames())
def test_see(gpu, frame):
    assert_same_view(gpu.see(*frame), CPU.see(*frame))


def test_one_program_over_differing_frames(gpu):
    scanner, rng = Scanner(sweep_deg=360, start_deg=11, skips=True), np.random.default_rng(0)
    layout = scanner.learner().update(Cloud(scanner.frame()))
    for seed, how in enumerate([*scans.SPOILS, "clean"]):
        points = scans.spoiled(scanner.frame(seed), layout, how, rng)
        for cloud in (Cloud(points), Cloud(points[: len(points) - 500 * seed])):
            assert_same_view(gpu.see(cloud, layout), CPU.see(cloud, layout))


def test_home_sensor(gpu):
    points = HOME.frame()
    layout = HOME.learner().update(Cloud(points))
    for cloud in (Cloud(points), Cloud(scans.filtered(points))):
        assert_same_view(gpu.see(cloud, layout), view := CPU.see(cloud, layout))
    mask = view.lamina.on > 0
    assert np.array_equal(gpu.cluster(mask, view.image.near), CPU.cluster(mask, view.image.near))


@examples(60)
@given(case=scans.masks())
def test_cluster(gpu, case):
    assert np.array_equal(gpu.cluster(*case), CPU.cluster(*case))


def test_long_shapes(gpu):
    for mask in scans.named_masks((64, 200)).values():
        assert np.array_equal(gpu.cluster(mask, np.full(mask.shape, 9, np.float32)), mask)


def test_a_comb_takes_several_replays():
    replays = []
    backend = local_backend(lambda body: lambda: replays.append(body()))
    mask = scans.comb(64, 200)
    assert backend.cluster(mask, np.full(mask.shape, 9, np.float32)).max() == 1
    assert len(replays) > 1


@pytest.mark.parametrize("axes", ["cer", "rce"])
def test_only_the_sector_is_uploaded(axes):
    scanner, link = Scanner(sweep_deg=360, start_deg=0, axes=axes), LocalLink(None)
    cloud = Cloud(scanner.frame())
    assert GpuBackend(link).see(cloud, scanner.learner().update(cloud)).image.by_order
    assert sum(request.upload_bytes - HEADER_BYTES for request in link.requests) < cloud.points.nbytes / 5


def test_old_programs_make_room():
    link = LocalLink(None)
    backend = GpuBackend(link)
    for columns in [*range(1, PROGRAMS_KEPT + 3), 1, PROGRAMS_KEPT]:
        assert backend.cluster(np.ones((2, columns), bool), np.ones((2, columns), np.float32)).sum() == 2 * columns
    assert max(request.program for request in link.requests) == PROGRAMS_KEPT - 1
    assert [request.build for request in link.requests[-2:]] == [True, False]


@examples(30)
@given(seed=scans.SEEDS)
def test_lamina_over_the_whole_span_of_ranges(gpu, seed):
    scanner, rng = Scanner(echoes=1), np.random.default_rng(seed)
    points = scanner.frame()
    layout = replace(scanner.learner().update(Cloud(points)), max_range_m=1000.0)
    wanted_m = np.exp(rng.uniform(np.log(0.03), np.log(1000), len(points))) if seed % 2 else 999.9
    scale = wanted_m / np.sqrt(sum(points[name] ** 2 for name in "xyz") + 1e-9)
    scale *= rng.random(len(points)) > rng.choice([0, 0.1, 0.98])
    for name in "xyz":
        points[name] *= scale
    assert_same_view(gpu.see(Cloud(points), layout), CPU.see(Cloud(points), layout))
