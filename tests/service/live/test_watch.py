import itertools

import pytest

from railsight.pipeline import Cloud, Config, Result
from railsight.service.live.health import vitals as vitals_module
from railsight.service.live.health.vitals import Vitals
from railsight.service.live.watch import FAILURES_BEFORE_RENEWAL, Watch
from railsight.service.live.wire import Frame
from railsight.stages.decision import Decision
from tests.service.live.messages import POINTS

CLEAR = Result(frame=0, stamp=1.0, backend="cpu", decision=Decision("clear", "clear", None, 100.0, 50.0, 12.0))


class EndlessInbox:
    def take(self, timeout_s):
        return Frame(Cloud(POINTS), 0.0)


@pytest.fixture
def vitals():
    return Vitals()


def test_a_broken_pipeline_is_blind_and_then_replaced(vitals, log):
    with Watch(Config(), "cpu", EndlessInbox(), vitals, log) as watch:
        broken = watch.pipeline
        broken.step = lambda cloud: [][0]
        results = [result for result, _ in itertools.islice(watch.results(lambda: True), FAILURES_BEFORE_RENEWAL)]
        assert {(result.decision.level, result.decision.reason) for result in results} == {("blind", "internal_error")}
        assert watch.pipeline is not broken
    assert vitals.counts["errors"] == FAILURES_BEFORE_RENEWAL
    assert "pipeline_restarted" in log.faults


def test_a_stalled_loop_is_neither_clear_nor_ready_nor_live(vitals, monkeypatch):
    now = [1000.0]
    monkeypatch.setattr(vitals_module, "time", type("Clock", (), {"monotonic": lambda: now[0]}))
    vitals.note(CLEAR, arrived_at=999.99)
    seen = []
    for now[0] in (1000.4, 1000.6, 1004.0):
        seen.append((vitals.report()["decision"]["level"], vitals.status(), vitals.is_live()))
    assert seen == [("clear", "ok", True), ("blind", "unavailable", True), ("blind", "unavailable", False)]
