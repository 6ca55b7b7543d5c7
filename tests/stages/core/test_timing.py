from railsight.stages.core import timing
from railsight.stages.core.timing import Stopwatch, book, timed


def test_a_stage_is_booked_without_the_stages_that_it_calls(monkeypatch):
    now_s = [0.0]
    monkeypatch.setattr(timing, "perf_counter", lambda: now_s[0])

    @timed("inner")
    def inner():
        now_s[0] += 0.002

    @timed("outer")
    def outer():
        now_s[0] += 0.005
        inner()
        book({"backend": 1.0})

    outer()  # with no stopwatch running
    with Stopwatch() as stopwatch:
        outer()
        inner()
    assert stopwatch.read() == {"inner": 4.0, "backend": 1.0, "outer": 4.0, "total": 9.0}
