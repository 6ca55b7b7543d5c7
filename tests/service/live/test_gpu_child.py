import os
import signal
import sys

import pytest

from benchmarks.live_rig import COMPILING_S, Sensor, Service, Shuttle, wait_for

pytest.importorskip("torch")

# The real child process, on torch's CPU device, which needs more time than a GPU is given.
WITH_A_CHILD = """
from railsight.pipeline import pipeline
from railsight.pipeline.backends.fallback import FallbackBackend
from railsight.pipeline.backends.gpu_process import GpuProcess
from railsight.service.cli import main

usual = pipeline.open_backend
pipeline.open_backend = lambda choice: FallbackBackend(GpuProcess("cpu"), 60) if choice == "gpu" else usual(choice)
main()
"""


@pytest.mark.slow
def test_the_cpu_answers_the_very_next_frame_when_the_gpu_child_is_killed(tmp_path, approach, settings):
    shuttle, options = Shuttle(approach), ("--backend", "gpu", "--config", settings)
    with (
        Sensor() as sensor,
        Service(tmp_path, sensor.endpoint, *options, program=[sys.executable, "-c", WITH_A_CHILD]) as service,
    ):
        service.await_warm()
        sensor.await_subscriber()
        wait_for(lambda: service.answer(sensor, shuttle.next_message())["backend"] == "gpu", COMPILING_S)
        (child,) = service.children()
        os.kill(child, signal.SIGKILL)

        result = service.answer(sensor, shuttle.next_message())
        assert (result["seq"], result["backend"]) == (shuttle.seq, "cpu")
        assert result["decision"]["level"] != "blind"
        wait_for(lambda: service.answer(sensor, shuttle.next_message()) and service.get("/readyz")[0] == 200)
        wait_for(lambda: "degraded" in [line["status"] for line in service.log("status")])
        assert "died" in service.health()["fallback_reason"]
        assert service.stop() == 0
