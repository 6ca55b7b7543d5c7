"""Faults of a real GPU. test_equality.py holds the rest of what runs on one."""

import pytest
import torch

from railsight.pipeline.backends.fallback import FallbackBackend
from railsight.pipeline.backends.gpu_process import GpuProcess
from tests.gpu import faults

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")


def drive(monkeypatch, fault):
    monkeypatch.setenv("RAILSIGHT_TEST_FAULT", fault)
    backend = FallbackBackend(GpuProcess(module="tests.gpu.cuda_worker"), deadline_s=faults.PATIENCE_S)
    results = faults.run(monkeypatch, backend, lambda _: faults.settle(backend))
    assert faults.essence(results) == faults.expected()
    return backend, [result.backend for result in results]


def test_graphs_serve_a_drive(monkeypatch):
    backend, served = drive(monkeypatch, "none")
    assert served[-1] == "gpu" and backend._gpu.status.rung == "fused kernels in CUDA graphs"


def test_a_failed_capture_leaves_the_gpu_serving(monkeypatch):
    backend, served = drive(monkeypatch, "capture")
    assert served[-1] == "gpu" and "capture failed" in backend._gpu.status.no_graph


def test_a_device_side_assert_loses_no_decision(monkeypatch):
    backend, served = drive(monkeypatch, "assert")
    assert "gpu" in served and served[-1] == "cpu"
    assert "assert" in backend.fallback_reason or "died" in backend.fallback_reason
