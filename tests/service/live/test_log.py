import threading

import structlog
from structlog.testing import capture_logs

from benchmarks.live_rig import wait_for
from railsight.service.live.health.log import BACKLOG_LINES, CAUSES_PER_WINDOW, EventLog


def test_a_repeated_fault_is_written_once_and_counted():
    with capture_logs() as lines:
        with EventLog() as log:
            for size in range(500):
                log.fault("frame_rejected", f"it holds {size * 999:,} bytes")
            log.fault("frame_rejected", "another cause")
        wait_for(lambda: len(lines) >= 3)
    assert [line.get("cause") or line["times"] for line in lines] == ["it holds 0 bytes", "another cause", 499]


def test_endless_causes_are_limited_too():
    with capture_logs() as lines:
        with EventLog() as log:
            for length in range(100):
                log.fault("frame_rejected", "x" * length)
        wait_for(lambda: lines and "times" in lines[-1])
    assert len(lines) == CAUSES_PER_WINDOW + 1


def test_a_lasting_fault_is_written_again_in_the_next_window():
    with capture_logs() as lines, EventLog(window_s=0.05) as log:
        wait_for(lambda: log.fault("input_frozen", "the same") or sum("cause" in line for line in lines) > 1)


def test_what_other_code_logs_is_limited_too():
    with capture_logs() as lines, EventLog(window_s=0.5) as log, log.taking_all_logs():
        for frame in range(50):
            structlog.get_logger().error("frame_failed", frame=frame, exc_info=KeyError("a bug"))
        wait_for(lambda: sum(line.get("times", 1) for line in lines) == 50)
    assert len(lines) < 10
    assert (lines[0]["cause"], lines[0]["frame"]) == ("KeyError: 'a bug'", 0)


def test_a_log_that_hangs_and_then_fails_holds_nobody_up(monkeypatch):
    released, written = threading.Event(), []

    class FullDisk:
        def info(self, event):
            released.wait(60)
            written.append(event)
            raise OSError("No space left on device")

    monkeypatch.setattr(structlog, "get_logger", FullDisk)
    with EventLog() as log:
        for _ in range(2 * BACKLOG_LINES):
            log.change("decision")
        assert not written
        released.set()
        wait_for(lambda: len(written) >= BACKLOG_LINES)
