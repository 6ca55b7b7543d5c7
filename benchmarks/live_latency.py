"""What the live service adds to the pipeline's time, and how fast its health follows the input.

python -m benchmarks.live_latency [--frames 600] [--sensor pandar128] [--incidents]
"""

import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np
import typer

from benchmarks.live_rig import Sensor, Service, Shuttle, approach, serving, wait_for

SETTLING_FRAMES = 20  # the layout is learned in these
SENSOR_HZ = 10


def ticks(rate_hz: float, go_on: Callable[[int], bool]) -> Iterator[int]:
    started, count = time.monotonic(), 0
    while go_on(count):
        yield count
        count += 1
        time.sleep(max(0.0, started + count / rate_hz - time.monotonic()))


@contextmanager
def repeating(action: Callable[[], object], rate_hz: float) -> Iterator[list[object]]:
    """Calls `action` on a thread, and collects what it returns."""
    done, answers = threading.Event(), []
    thread = threading.Thread(
        target=lambda: answers.extend(action() for _ in ticks(rate_hz, lambda _: not done.is_set()))
    )
    thread.start()
    try:
        yield answers
    finally:
        done.set()
        thread.join()


def stream(service: Service, sensor: Sensor, shuttle: Shuttle, frames: int, rate_hz: float) -> None:
    """Send by the clock, whether or not the service keeps up, and print what came of it."""
    sent_at: dict[int, float] = {}
    results: list[dict[str, Any]] = []
    service.forget_results()
    for _ in ticks(rate_hz, lambda count: count < frames):
        message = shuttle.next_message()
        sent_at[shuttle.seq] = time.time()
        sensor.socket.send(message, copy=False)
        while service.results.poll(0):
            results.append(service.receive())
    ended_at = time.time()
    results += takewhile(lambda result: result["seq"] is not None or result["sent_at"] < ended_at, service.stream())
    results = [result for result in results if result["seq"] in sent_at]
    step = np.array([result["timing_ms"]["total"] for result in results])
    age = np.array([result["age_ms"] for result in results])
    whole = np.array([1000 * (result["sent_at"] - sent_at[result["seq"]]) for result in results])
    print(f"  {len(results)} of {frames} frames processed")
    for name, times in (
        ("pipeline", step),
        ("arrival to sent", age),
        ("added", age - step),
        ("with the transfer", whole),
    ):
        print(f"  {name:18} p50 {np.median(times):6.2f} ms   p99 {np.percentile(times, 99):6.2f} ms")


def time_health(service: Service, sensor: Sensor, shuttle: Shuttle) -> None:
    def seconds_until(status: int) -> float:
        started = time.monotonic()
        wait_for(lambda: service.get("/health")[0] == status)
        return time.monotonic() - started

    def send() -> None:
        sensor.socket.send(shuttle.next_message(), copy=False)

    with repeating(send, SENSOR_HZ):
        seconds_until(200)
        time.sleep(1)
    down_s = seconds_until(503)
    time.sleep(3)
    shuttle.seq += 35  # the sensor's clock ran on
    with repeating(send, SENSOR_HZ):
        print(f"health: 503 {down_s:.2f} s after the input stops, 200 {seconds_until(200):.2f} s after its return")


def main(frames: int = 600, sensor: str = "pandar128", backend: str = "cpu", incidents: bool = False) -> None:
    scenario, shuttle = approach(sensor)
    with tempfile.TemporaryDirectory() as folder, serving(Path(folder), scenario, backend, incidents) as rig:
        service, source = rig
        for _ in range(SETTLING_FRAMES):
            service.answer(source, shuttle.next_message())
        print("at 10 Hz")
        stream(*rig, shuttle, frames, SENSOR_HZ)
        with closing(service.connection()) as connection:

            def poll() -> bytes:
                connection.request("GET", "/health")
                return connection.getresponse().read()

            print("at 10 Hz, with /health polled 100 times a second")
            with repeating(poll, 100) as answers:
                stream(*rig, shuttle, frames, SENSOR_HZ)
            print(f"  {len(answers)} polls answered")
        print("a flood, at 100 Hz")
        stream(*rig, shuttle, frames, 10 * SENSOR_HZ)
        time_health(*rig, shuttle)
        print(f"peak resident memory: {service.memory_mb('VmHWM'):.0f} MB")
        started = time.monotonic()
        print(f"SIGTERM: exit status {service.stop()} after {time.monotonic() - started:.2f} s")


if __name__ == "__main__":
    typer.run(main)
