"""Whatever happens to the GPU's process, the results are those of the CPU alone."""

import os
import re
import select
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch
from structlog.testing import capture_logs

from railsight.cpu.backend import CpuBackend
from railsight.pipeline import InputError
from railsight.pipeline.backends import choice, gpu_process
from railsight.pipeline.backends.fallback import FallbackBackend
from railsight.pipeline.backends.gpu_process import GpuProcess
from tests.gpu import faults
from tests.gpu.faults import FAULTS, PATIENCE_S, Saboteur, essence, expected, settle

FAULT_FRAME, SHORT_S = 7, 0.15
pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


def until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def is_gone(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except OSError:
        return True


def forked(monkeypatch, saboteur):
    expected()
    monkeypatch.setattr(gpu_process.subprocess, "Popen", saboteur)
    return FallbackBackend(GpuProcess("cpu"), deadline_s=PATIENCE_S)


def drive(monkeypatch, backend, before_frame):
    """The backend of each frame, and the warnings."""
    with capture_logs() as logs:
        results = faults.run(monkeypatch, backend, before_frame)
    assert essence(results) == expected()
    assert is_gone(backend._process.pid)
    return [result.backend for result in results], [log for log in logs if log["log_level"] != "info"]


def test_the_cpu_serves_until_the_gpu_is_warm(monkeypatch):
    backend = forked(monkeypatch, Saboteur())
    served, warnings = drive(monkeypatch, backend, lambda _: settle(backend))
    assert served == ["cpu", "cpu", "gpu", "gpu", "cpu", *["gpu"] * 5]  # the first shuffled frame needs a new graph
    assert not warnings and backend.fallback_reason is None


@pytest.mark.parametrize("where", ["see", "cluster"])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_in_the_middle_of_a_drive(monkeypatch, where, fault):
    strike, reason = FAULTS[fault]
    backend = forked(monkeypatch, saboteur := Saboteur(where, strike))
    receive, waits = backend._process.receive, []

    def impatient(timeout_s):
        """The deadline is long, for a loaded machine; once the fault has struck, no more of it is waited out."""
        waits.append(timeout_s)
        until(lambda: saboteur.struck or select.select([backend._process._channel], [], [], 0)[0])
        return receive(SHORT_S if saboteur.struck and fault in ("hang", "SIGSTOP") else timeout_s)

    def before_frame(frame):
        settle(backend)
        if frame == FAULT_FRAME:
            monkeypatch.setattr(backend._process, "receive", impatient)
            saboteur.arm()

    served, warnings = drive(monkeypatch, backend, before_frame)
    assert served[FAULT_FRAME - 1 :] == ["gpu", "cpu", "cpu", "cpu"]
    assert len(warnings) == 1 and re.search(reason, warnings[0]["reason"])
    assert backend.fallback_reason == warnings[0]["reason"]
    # The calls of one frame share one deadline, and none follows the failure.
    waits = [wait_s for wait_s in waits if wait_s]
    assert len(waits) == 1 + (where == "cluster") and waits == sorted(waits, reverse=True) and waits[0] <= PATIENCE_S


@pytest.mark.parametrize("where", ["start-up", "capture"])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_while_warming_up(monkeypatch, where, fault):
    strike, reason = FAULTS[fault]
    saboteur = Saboteur(where, strike)
    saboteur.arm()
    backend = forked(monkeypatch, saboteur)

    def before_frame(frame):
        if fault not in ("hang", "SIGSTOP") or (where, frame) == ("capture", 0):
            settle(backend)
        elif frame == FAULT_FRAME:
            until(lambda: saboteur.struck)
            backend._warm_up_s = 0

    served, warnings = drive(monkeypatch, backend, before_frame)
    if where == "capture" and fault in ("out of memory", "kernel error"):  # the device lives: one rung down
        assert served[-1] == "gpu" and not warnings and re.search(reason, backend._gpu.status.no_graph)
    else:
        assert set(served) == {"cpu"}
        assert len(warnings) == 1 and re.search(reason, warnings[0]["reason"])


@pytest.mark.parametrize("where", ["see output", "cluster output"])
def test_a_gpu_that_computes_otherwise_never_serves(monkeypatch, where):
    saboteur = Saboteur(where, lambda program: program.output[400:401].bitwise_xor_(1))
    saboteur.arm()
    backend = forked(monkeypatch, saboteur)
    served, warnings = drive(monkeypatch, backend, lambda _: settle(backend))
    assert set(served) == {"cpu"} and "differs from the CPU in 1 rays" in warnings[0]["reason"]


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGSTOP])
def test_a_signal_from_outside_meets_the_real_deadline(monkeypatch, stop):
    backend = forked(monkeypatch, saboteur := Saboteur())

    def before_frame(frame):
        settle(backend)
        if frame == FAULT_FRAME:
            backend._deadline_s = SHORT_S
            os.kill(saboteur.pid, stop)

    served, warnings = drive(monkeypatch, backend, before_frame)
    assert served[FAULT_FRAME - 1 :] == ["gpu", "cpu", "cpu", "cpu"] and len(warnings) == 1


def test_torch_that_fails_to_load(monkeypatch, tmp_path):
    (tmp_path / "torch.py").write_text("raise ImportError('libcudart.so.13: cannot open shared object file')")
    monkeypatch.syspath_prepend(tmp_path)
    backend = FallbackBackend(GpuProcess())
    served, warnings = drive(monkeypatch, backend, lambda _: settle(backend))
    assert set(served) == {"cpu"} and ["libcudart" in warning["reason"] for warning in warnings] == [True]


@pytest.mark.parametrize("missing", ["torch", "driver"])
def test_no_process_is_started_without_torch_or_a_driver(monkeypatch, missing):
    monkeypatch.setattr(choice, "DRIVER_FILES", () if missing == "driver" else ("/",))
    monkeypatch.setattr(choice, "find_spec", lambda _: None if missing == "torch" else True)
    monkeypatch.setattr(gpu_process, "GpuProcess", None)
    with pytest.raises(InputError, match=missing):
        choice.open_backend("gpu")
    backend = choice.open_backend("auto")
    with capture_logs() as logs:
        assert essence(faults.run(monkeypatch, backend, lambda _: None)) == expected()
    assert isinstance(backend, CpuBackend) and backend.fallback_reason is None
    assert sum(missing in log.get("reason", "") for log in logs) == 1


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a CUDA device")
def test_gpu_refuses_to_start_if_torch_finds_no_device(monkeypatch):
    monkeypatch.setattr(choice, "DRIVER_FILES", ("/",))
    with pytest.raises(InputError, match="finds no CUDA device"):
        choice.open_backend("gpu")


def test_a_stopped_child_dies_with_its_parent_and_leaves_no_memory():
    script = """if True:
        import sys, threading
        from railsight.pipeline.backends.gpu_process import GpuProcess
        made = []
        thread = threading.Thread(target=lambda: made.append(GpuProcess("cpu")))  # the child outlives this thread
        thread.start(), thread.join()
        assert made[0].receive(120).error is None and "torch" not in sys.modules
        print(made[0].pid, flush=True)
        sys.stdin.read()
    """
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        child = int(parent.stdout.readline())
        shared = [line for line in Path(f"/proc/{child}/maps").read_text().splitlines() if " rw-s " in line]
        os.kill(child, signal.SIGSTOP)
        parent.kill()
    until(lambda: is_gone(child))
    assert shared and all(line.endswith("(deleted)") for line in shared)
