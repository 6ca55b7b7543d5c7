"""The fused kernels without a GPU: compiled for one, run under the sanitizers, and placed on the ladder."""

import ctypes
import os
import pickle
import re
import subprocess
import sys

import numpy as np
import pytest
from structlog.testing import capture_logs

from railsight.cpu.backend import CpuBackend
from railsight.gpu import nvrtc, programs
from railsight.gpu.backend import GpuBackend
from railsight.gpu.exchange import HEADER_BYTES, read_bytes
from railsight.gpu.launcher import Launcher
from railsight.gpu.recipes import KernelLaunch, kernel_source, recipe_for
from railsight.pipeline.backends import fallback
from railsight.pipeline.backends.fallback import FallbackBackend
from railsight.stages.core.cloud import Cloud
from tests import oracle, scans
from tests.gpu.host_build import build
from tests.gpu.stand_ins import LocalLink, fused_link, local_backend
from tests.scans import Scanner, assert_same_view

INEXACT = r"\bfma\b|\bmad\S*\.f32|\.approx|\.full|\.ftz|\.f64"
SCANNER = Scanner()
CLOUD = Cloud(SCANNER.frame())
LAYOUT = SCANNER.learner().update(CLOUD)


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    return build(tmp_path_factory.mktemp("fused"))


def compiled(architecture, form):
    for cuda_major in (13, 12):
        try:
            return nvrtc.compile_cuda(kernel_source(), architecture, cuda_major, form)
        except RuntimeError as error:
            if "not installed" not in str(error):
                raise
    pytest.skip("there is no NVRTC")


@pytest.mark.parametrize("cuda_major", [12, 13])
def test_the_compiler_is_that_of_torchs_cuda(tmp_path, monkeypatch, cuda_major):
    wheels = {13: tmp_path / "nvidia/cu13/lib/libnvrtc.so.13", 12: tmp_path / "nvidia/cuda_nvrtc/lib/libnvrtc.so.12"}
    for library in wheels.values():
        library.parent.mkdir(parents=True)
        library.touch()
    monkeypatch.setattr(sys, "path", [str(tmp_path)])
    monkeypatch.setattr(nvrtc.ctypes, "CDLL", str)
    assert nvrtc._library.__wrapped__(cuda_major) == str(wheels[cuda_major])


def test_another_cudas_compiler_is_not_taken():
    with pytest.raises(RuntimeError, match="not installed for CUDA 7"):
        nvrtc.compile_cuda("", "sm_90", 7)


@pytest.mark.parametrize("architecture", ["sm_87", "sm_90"])
def test_it_compiles_to_exact_arithmetic_without_float64(architecture):
    assert compiled(architecture, "CUBIN").startswith(b"\x7fELF")
    assert not re.findall(INEXACT, compiled(architecture, "PTX").decode())


@pytest.mark.parametrize("option", ["--fmad=true", "--prec-div=false", "--ftz=true"])
def test_that_check_can_fail(monkeypatch, option):
    monkeypatch.setattr(nvrtc, "EXACT", ["--std=c++17", option, *["--fmad=false"] * ("fmad" not in option)])
    assert re.findall(INEXACT, compiled("sm_90", "PTX").decode())


def cases():
    client, rng = local_backend().client, np.random.default_rng(0)
    spoiled = (Cloud(scans.spoiled(CLOUD.points, LAYOUT, how, rng)) for how in scans.SPOILS)
    calls = [call for cloud in spoiled for call in client.ways_to_see(cloud, LAYOUT)]
    calls += [client.way_to_cluster(mask, np.full(mask.shape, 9.0)) for mask in scans.named_masks((33, 70)).values()]
    headers = (np.array([call.header] + [0] * (HEADER_BYTES // 4 - 1), np.int32).view(np.uint8) for call in calls)
    return [(recipe_for(c.plan()), np.concatenate([h, *c.parts])) for c, h in zip(calls, headers, strict=True)]


def sanitized(folder, sanitizer, source=None):
    runtime = {"thread": "libtsan.so", "address,undefined": "libasan.so"}[sanitizer]
    driver = build(folder, f"-fsanitize={sanitizer}", "-fno-sanitize-recover=all", source=source)
    found = subprocess.check_output(["g++", f"-print-file-name={runtime}"], text=True).strip()
    options = {"LD_PRELOAD": f"{found} libstdc++.so.6", "ASAN_OPTIONS": "detect_leaks=0", "OPENBLAS_NUM_THREADS": "1"}
    python = ["setarch", "-R", "env", *(f"{name}={value}" for name, value in options.items()), sys.executable]
    if subprocess.run([*python, "-c", ""], capture_output=True).returncode:
        pytest.skip(f"{runtime} does not run here")
    command = [*python, "-m", "tests.gpu.host_build", driver]
    run = subprocess.run(command, input=pickle.dumps(cases()), capture_output=True, env=os.environ)
    return run.stderr.decode() or run.returncode


@pytest.mark.parametrize(
    ("sanitizer", "right", "wrong", "report"),
    [
        ("thread", "    __syncthreads();\n    IN_BLOCK(i, columns - first", "IN_BLOCK(i, columns - first", "data race"),
        ("address,undefined", "result[4 * rows * columns] =", "result[4 * rows * columns + 1] =", "overflow"),
    ],
)
def test_the_sanitizers_find_nothing_but_a_planted_fault(tmp_path, sanitizer, right, wrong, report):
    assert sanitized(tmp_path, sanitizer) == 0
    assert report in sanitized(tmp_path, sanitizer, kernel_source().replace(right, wrong))


@pytest.mark.parametrize(("shuffled", "launches"), [(False, 6), (True, 7)])
def test_a_frame_takes_two_graphs_and_few_launches(driver, shuffled, launches):
    link, count = fused_link(driver), ctypes.c_int.in_dll(ctypes.CDLL(driver), "launches")
    backend, cloud = GpuBackend(link), Cloud(np.random.default_rng(0).permutation(CLOUD.points)) if shuffled else CLOUD
    for _ in range(2):
        before, link.requests = count.value, []
        view = backend.see(cloud, LAYOUT)
        backend.cluster(view.image.valid, view.image.near)
    assert (len(link.requests), count.value - before) == (2, launches)
    assert_same_view(view, oracle.see(cloud, LAYOUT))


def test_a_driver_error_is_named(driver):
    with pytest.raises(RuntimeError, match="cuModuleGetFunction failed: CUDA_ERROR_NOT_FOUND"):
        Launcher(b"", driver).bind(KernelLaunch("missing", 1, ()), {})


def serve(backend, frames):
    with capture_logs() as logs:
        for _ in range(frames):
            view = backend.see(CLOUD, LAYOUT)
            assert_same_view(view, oracle.see(CLOUD, LAYOUT))
            backend.cluster(view.image.valid, view.image.near)
    return [f"{line['event']} {line.get('how', '')}" for line in logs]


def test_without_a_compiler_torch_serves():
    def missing():
        raise RuntimeError("NVRTC is not installed")

    backend = FallbackBackend(LocalLink(lambda body: body, missing))
    assert serve(backend, 4) == ["the GPU serves torch's operations in CUDA graphs (NVRTC is not installed)"]
    assert backend.unfused_reason == "NVRTC is not installed"


def test_fused_kernels_that_compute_otherwise_give_way_to_torch(driver, monkeypatch):
    body = programs.FusedProgram.body
    monkeypatch.setattr(programs.FusedProgram, "body", lambda self: (body(self), self.output[400:401].bitwise_xor_(1)))
    backend = FallbackBackend(fused_link(driver))
    set_aside, serves = serve(backend, 5)
    assert "set aside" in set_aside and "torch's operations" in serves
    assert (backend.name, backend.fallback_reason) == ("gpu", None)
    assert "differs from the CPU" in backend.unfused_reason


def test_once_proven_only_what_is_read_comes_back(driver):
    backend = FallbackBackend(link := fused_link(driver))
    serve(backend, 3)
    unread = backend._gpu._shared.seen[read_bytes(LAYOUT.fires.size) :]
    unread[:] = 7
    serve(backend, 1)
    assert (unread == 7).all() and not link.requests[-2].whole
    assert backend.unfused_reason is None


@pytest.mark.parametrize("slower", ["gpu", "cpu"])
def test_auto_keeps_the_faster(driver, monkeypatch, slower):
    link, clock = fused_link(driver), [0.0]
    owner, name = (link, "send") if slower == "gpu" else (CpuBackend, "see")
    work = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given: (clock.append(clock[-1] + 0.01), work(*given))[1])
    monkeypatch.setattr(fallback, "perf_counter", lambda: clock[-1])
    backend, faster = FallbackBackend(link, only_if_faster=True), "cpu" if slower == "gpu" else "gpu"
    assert serve(backend, fallback.RACED_CALLS + 5)[-1].startswith(f"the {faster.upper()} is the faster")
    assert (backend.name, backend.fallback_reason) == (faster, None)


def test_a_stall_of_the_parent_is_not_held_against_the_gpu(driver, monkeypatch):
    link, clock = fused_link(driver), iter(range(10**6))
    receive, waits = link.receive, []
    link.receive = lambda timeout_s: (waits.append(timeout_s), receive(timeout_s)._replace(busy_s=0.001))[1]
    monkeypatch.setattr(fallback, "perf_counter", lambda: next(clock))  # a second between any two looks at the clock
    serve(backend := FallbackBackend(link), 4)
    assert (backend.name, waits[-2:]) == ("gpu", pytest.approx([0.05, 0.049]))


def test_a_failed_pinning_is_logged(driver):
    link = fused_link(driver)
    link.engine.status = link.engine.status._replace(unpinned="error 801")
    assert "not pinned" in serve(FallbackBackend(link), 3)[0]
