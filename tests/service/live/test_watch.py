import itertools
import time
from types import SimpleNamespace

import pytest

from railsight.pipeline import Cloud, Config
from railsight.service.live.deployment import Deployment
from railsight.service.live.health import vitals as vitals_module
from railsight.service.live.health.vitals import Vitals
from railsight.service.live.outputs.outbox import Outbox
from railsight.service.live.watch import FAILURES_BEFORE_RENEWAL, Watch
from railsight.service.live.wire import Frame
from railsight.simulation.drive import settings_for
from tests.service.live.conftest import APPROACH
from tests.service.live.messages import POINTS
from tests.service.live.results import result_at


class EndlessInbox:
    def take(self, timeout_s):
        return Frame(Cloud(POINTS), time.monotonic())


@pytest.fixture
def vitals():
    return Vitals()


def test_a_broken_pipeline_is_blind_and_then_replaced(vitals, log):
    with Watch(Deployment(Config(), None), "cpu", None, EndlessInbox(), vitals, log) as watch:
        broken = watch.pipeline
        broken.step = lambda cloud: [][0]
        results = [result for result, _ in itertools.islice(watch.results(lambda: True), FAILURES_BEFORE_RENEWAL)]
        assert {(result.decision.level, result.decision.reason) for result in results} == {("blind", "internal_error")}
        assert watch.pipeline is not broken
    assert vitals.counts["errors"] == FAILURES_BEFORE_RENEWAL
    assert "pipeline_restarted" in log.faults


def test_frames_that_come_too_late_are_blind_unless_they_brake(vitals, log, approach):
    frames = (Frame(cloud, time.monotonic(), late_s=0.6) for cloud in approach)
    inbox = SimpleNamespace(take=lambda timeout_s: next(frames))
    outbox = Outbox([], [], vitals, log)
    with Watch(Deployment(settings_for(APPROACH), None), "cpu", None, inbox, vitals, log) as watch:
        sent = [outbox.send(*step).fields for step in itertools.islice(watch.results(lambda: True), len(approach))]
    said = [(one["decision"]["level"], one["decision"]["reason"], one["valid_for_ms"]) for one in sent]
    assert list(dict.fromkeys(said)) == [("blind", "late", 0), ("brake", "intruder", 500)]
    assert {(one["blind_for"], one["decision"]["clear_m"]) for one in sent} == {("late", 0)}
    assert vitals.status() == "unavailable"


def test_a_stalled_loop_is_neither_clear_nor_ready_nor_live(vitals, monkeypatch):
    now = [1000.0]
    monkeypatch.setattr(vitals_module, "time", type("Clock", (), {"monotonic": lambda: now[0]}))
    vitals.note(result_at("clear", 0), arrived_at=999.99)
    seen = []
    for now[0] in (1000.4, 1000.6, 1004.0):
        seen.append((vitals.report()["decision"]["level"], vitals.status(), vitals.is_live()))
    assert seen == [("clear", "ok", True), ("blind", "unavailable", True), ("blind", "unavailable", False)]


def test_health_says_why_a_gpu_runs_without_the_fused_kernels(vitals, log):
    with Watch(Deployment(Config(), None), "cpu", None, EndlessInbox(), vitals, log) as watch:
        assert vitals.report()["unfused_reason"] is None
        watch.pipeline._backend.unfused_reason = "NVRTC is not installed"
        next(watch.results(lambda: True))
    assert vitals.report()["unfused_reason"] == "NVRTC is not installed"
