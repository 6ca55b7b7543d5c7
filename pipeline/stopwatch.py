"""Time the stages of one frame."""

from time import perf_counter


class Stopwatch:
    def __init__(self) -> None:
        self._started = self._last = perf_counter()
        self._laps_ms: dict[str, float] = {}

    def lap(self, stage: str, parts_ms: dict[str, float] | None = None) -> None:
        """Add the time since the last lap to `stage`, less the `parts_ms` that were timed on their own."""
        now, parts_ms = perf_counter(), parts_ms or {}
        rest_ms = 1000 * (now - self._last) - sum(ms for part, ms in parts_ms.items() if part != stage)
        self._laps_ms |= parts_ms | {stage: self._laps_ms.get(stage, 0.0) + rest_ms}
        self._last = now

    def stop(self) -> dict[str, float]:
        laps_ms = self._laps_ms | {"total": 1000 * (perf_counter() - self._started)}
        return {stage: round(ms, 3) for stage, ms in laps_ms.items()}
