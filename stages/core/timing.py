"""Times the stages of a frame, out of the way of the code that runs them."""

from collections import defaultdict
from collections.abc import Callable
from contextvars import ContextVar
from functools import wraps
from time import perf_counter
from typing import ParamSpec, Self, TypeVar

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")


class Stopwatch:
    """Inside `with`, it adds up the time of each `@timed` stage, less that of the stages which it calls."""

    def __init__(self) -> None:
        self._started = perf_counter()
        self._stages_ms: defaultdict[str, float] = defaultdict(float)
        self.booked_ms = 0.0

    def book(self, stage: str, ms: float) -> None:
        self._stages_ms[stage] += ms
        self.booked_ms += ms

    def read(self) -> dict[str, float]:
        stages_ms = self._stages_ms | {"total": 1000 * (perf_counter() - self._started)}
        return {stage: round(ms, 3) for stage, ms in stages_ms.items()}

    def __enter__(self) -> Self:
        self._token = _running.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        _running.reset(self._token)


_running: ContextVar[Stopwatch | None] = ContextVar("stopwatch", default=None)


def book(stages_ms: dict[str, float]) -> None:
    """Add times that were measured elsewhere, such as in a backend."""
    if stopwatch := _running.get():
        for stage, ms in stages_ms.items():
            stopwatch.book(stage, ms)


def timed(stage: str) -> Callable[[Callable[Arguments, Value]], Callable[Arguments, Value]]:
    """`stage` is the key in the result's `timing_ms`."""

    def decorate(function: Callable[Arguments, Value]) -> Callable[Arguments, Value]:
        @wraps(function)
        def run(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Value:
            if (stopwatch := _running.get()) is None:
                return function(*args, **kwargs)
            started, booked_ms = perf_counter(), stopwatch.booked_ms
            value = function(*args, **kwargs)
            stopwatch.book(stage, 1000 * (perf_counter() - started) - (stopwatch.booked_ms - booked_ms))
            return value

        return run

    return decorate
