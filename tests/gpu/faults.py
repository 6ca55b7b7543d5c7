"""Faults for the GPU's process, and a drive on which to meet them."""

import mmap
import os
import select
import signal
import sys
import threading
from contextlib import suppress
from dataclasses import replace
from functools import cache

import torch

from railsight.gpu import engine, programs, worker
from railsight.pipeline import Pipeline, pipeline
from railsight.simulation.drive import settings_for, simulate
from railsight.simulation.scenario import Obstacle, Scenario

SCENARIO = Scenario(duration_s=1.0, obstacles=(Obstacle(at_m=50),)).with_sensor(model="small")
PATIENCE_S = 120


def _raise(error):
    raise error


def _kill_the_context():
    engine.probe = lambda _: _raise(RuntimeError("CUDA error: an illegal memory access was encountered"))
    engine.probe(None)


def _abort():
    signal.signal(signal.SIGABRT, signal.SIG_DFL)  # not pytest's stack dump
    os.write(2, b"terminate called after throwing an instance of 'c10::Error'\n")
    os.abort()


# What each does, and what the reason for the fallback must then say.
FAULTS = {
    "out of memory": (lambda: _raise(torch.OutOfMemoryError("CUDA out of memory")), "out of memory"),
    "kernel error": (lambda: _raise(RuntimeError("CUDA error: unspecified launch failure\nhint")), "launch failure"),
    "dead context": (_kill_the_context, "illegal memory access"),
    "abort": (_abort, "died.*c10::Error"),
    "hang": (lambda: threading.Event().wait(), "deadline|warm up"),
    "SIGKILL": (lambda: os.kill(os.getpid(), signal.SIGKILL), "died"),
    "SIGSTOP": (lambda: os.kill(os.getpid(), signal.SIGSTOP), "deadline|warm up"),
}


class Saboteur:
    """Stands in for `Popen`. It forks the real worker, to save loading torch, and plants a fault in it."""

    def __init__(self, where=None, strike=None):
        self.where, self.strike, self.returncode = where, strike, None
        self._flags = mmap.mmap(-1, 2)

    def arm(self):
        self._flags[0] = 1

    @property
    def struck(self):
        return bool(self._flags[1])

    def __call__(self, command, stderr, **_):
        self.pid = os.fork()
        if self.pid == 0:
            try:
                os.dup2(stderr.fileno(), 2)
                sys.argv = command[3:]
                self._plant()
                worker.main()
            finally:
                os._exit(1)
        return self

    def wait(self):
        self.returncode = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])

    def kill(self):
        with suppress(ProcessLookupError):
            os.kill(self.pid, signal.SIGKILL)

    def _plant(self):
        def spring(place, *given):
            if place == self.where and self._flags[0]:
                self._flags[1] = 1
                self.strike(*given)

        def capture(body):
            spring("capture")
            return body

        def open_engine(memory, *_, **__):
            spring("start-up")
            return engine.Engine(memory, torch.device("cpu"), capture)

        def wrap(program, place):
            body = program.body
            program.body = lambda self: (body(self), spring(place), spring(f"{place} output", self))

        engine.Engine.open = open_engine
        wrap(programs.SeeProgram, "see")
        wrap(programs.ClusterProgram, "cluster")


@cache
def clouds():
    """One is shuffled, so that both ways of projecting are met."""
    frames = [cloud for cloud, _ in simulate(SCENARIO)]
    return [replace(c, points=c.points[::-1].copy()) if i in (4, 8) else c for i, c in enumerate(frames)]


def settle(backend):
    """Wait until the child has answered, as the time between a sensor's frames would."""
    if backend._busy_since is not None and backend.fallback_reason is None:
        assert select.select([backend._process._channel], [], [], PATIENCE_S)[0]


def run(monkeypatch, backend, before_frame):
    monkeypatch.setattr(pipeline, "open_backend", lambda _: backend)
    with Pipeline(settings_for(SCENARIO)) as detector:
        return [(before_frame(frame), detector.step(cloud))[1] for frame, cloud in enumerate(clouds())]


@cache
def expected():
    detector = Pipeline(settings_for(SCENARIO), "cpu")
    results = [detector.step(cloud) for cloud in clouds()]
    assert results[-1].decision.level == "brake"
    return essence(results)


def essence(results):
    return [replace(result, backend="", timing_ms={}).to_dict() for result in results]
