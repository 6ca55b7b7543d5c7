"""Running recorded clouds through the pipeline as fast as they can be read."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import replace

import structlog
from numba.core import event

from ..pipeline import Cloud, Pipeline, Result

READ_AHEAD_FRAMES = 3  # enough to even out a slow read; each may hold 64 MiB


def play(clouds: Iterable[Cloud], pipeline: Pipeline) -> Iterator[tuple[Cloud, Result]]:
    """Each cloud with its result. The next clouds are read, and their points counted, in a thread meanwhile."""
    source = iter(clouds)

    def read() -> tuple[Cloud, int] | None:
        cloud = next(source, None)
        return None if cloud is None else (cloud, cloud.count_returns())

    reader = ThreadPoolExecutor(1, "reader")
    try:
        with announce_compiling():
            ahead = deque(reader.submit(read) for _ in range(READ_AHEAD_FRAMES))
            while frame := ahead.popleft().result():
                ahead.append(reader.submit(read))
                cloud, points = frame
                yield cloud, replace(pipeline.step(cloud), points=points)
    finally:
        reader.shutdown(cancel_futures=True)


def announce_compiling() -> AbstractContextManager[object]:
    """Inside this, the first kernel that is not in Numba's cache logs why the command is slow to start."""
    return event.install_listener("numba:compile", _CompileNotice())


class _CompileNotice(event.Listener):
    _said = False  # once a process

    def on_start(self, event: event.Event) -> None:
        if not _CompileNotice._said:
            _CompileNotice._said = True
            structlog.get_logger().info("compiling for this machine; later runs start at once")

    def on_end(self, event: event.Event) -> None:
        pass
