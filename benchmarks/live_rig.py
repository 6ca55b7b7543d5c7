"""A real `railsight serve` on loopback, with a sensor before it and a consumer behind it. The tests use it too."""

import json
import os
import struct
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import Any, Self, TypeVar

import msgpack
import zmq

from railsight.pipeline import Cloud
from railsight.service.live.wire import encode_frame
from railsight.simulation.drive import settings_for, simulate
from railsight.simulation.scenario import Obstacle, Scenario

Value = TypeVar("Value")

RAILSIGHT = [sys.executable, "-m", "railsight.service"]
ANY_PORT = "tcp://127.0.0.1:*"
PATIENCE_S = 60.0  # for anything but compiling
COMPILING_S = 400.0
FIRST_STAMP = 1.7e9


def wait_for(condition: Callable[[], Value | None], limit_s: float = PATIENCE_S) -> Value:
    deadline = time.monotonic() + limit_s
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"still waiting after {limit_s} s")
        time.sleep(0.01)
    return value


def open_socket(kind: int) -> zmq.Socket:
    socket = zmq.Context.instance().socket(kind)
    socket.linger, socket.rcvtimeo = 0, round(1000 * PATIENCE_S)
    return socket


class Sensor:
    """Publishes whatever it is given. With a `backlog`, it drops what would queue beyond that, as a driver does."""

    def __init__(self, endpoint: str = ANY_PORT, backlog: int = 0) -> None:
        self.socket = open_socket(zmq.XPUB)
        self.socket.xpub_verbose, self.socket.sndhwm = True, backlog
        self.socket.bind(endpoint)
        self.endpoint = self.socket.getsockopt_string(zmq.LAST_ENDPOINT)

    def await_subscriber(self) -> None:
        while self.socket.recv() != b"\1":
            pass

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.socket.close()


class Shuttle:
    """An endless drive from a few frames, forward and then in reverse, at no cost but a new stamp and number."""

    def __init__(self, clouds: Iterable[Cloud]) -> None:
        widest_seq = 2**63  # takes eight bytes, as any stamp does
        self._messages = [bytearray(encode_frame(cloud, widest_seq)) for cloud in clouds]
        self.seq = -1

    def next_message(self) -> bytearray:
        """It is overwritten when its turn comes again."""
        self.seq += 1
        last = max(1, len(self._messages) - 1)
        message = self._messages[abs((self.seq + last) % (2 * last) - last) % len(self._messages)]
        for key, code, value in (
            (b"\xa3seq\xcf", ">Q", self.seq),
            (b"\xa5stamp\xcb", ">d", FIRST_STAMP + self.seq / 10),
        ):
            struct.pack_into(code, message, message.index(key) + len(key), value)
        return message


class Service:
    """The process, its log, its HTTP and its results."""

    def __init__(
        self,
        folder: Path,
        source: str,
        *options: object,
        env: dict[str, str] | None = None,
        program: list[str] = RAILSIGHT,
    ) -> None:
        self.log_path = folder / f"serve-{time.monotonic_ns()}.log"
        command = [*program, "serve", "--input", source, "--output", ANY_PORT, "--http", "127.0.0.1:0"]
        variables = os.environ | {"STATE_DIRECTORY": str(folder / "state")} | (env or {})
        with self.log_path.open("wb") as log:
            self.process = subprocess.Popen([*command, *map(str, options)], stderr=log, env=variables)
        self.results = open_socket(zmq.SUB)
        try:
            listening = self.await_log("listening")
        except BaseException:
            self.__exit__()
            raise
        self.output, self.url = listening["output"], listening["http"]
        self.results.connect(self.output)
        self.results.subscribe(b"")

    def log(self, event: str | None = None) -> list[dict[str, Any]]:
        lines = [json.loads(line) for line in self.log_path.read_text().split("\n")[:-1]]
        return [line for line in lines if event in (None, line["event"])]

    def await_log(self, event: str, limit_s: float = PATIENCE_S) -> dict[str, Any]:
        def logged() -> list[dict[str, Any]]:
            if self.process.poll() is not None:
                raise RuntimeError(f"the service ended with {self.process.returncode}: {self.log_path.read_text()}")
            return self.log(event)

        return wait_for(logged, limit_s)[0]

    def await_warm(self) -> Self:
        self.await_log("warm", COMPILING_S)
        self.receive()  # our own subscription has arrived too
        return self

    def receive(self) -> dict[str, Any]:
        return msgpack.unpackb(self.results.recv())

    def stream(self) -> Iterator[dict[str, Any]]:
        deadline = time.monotonic() + PATIENCE_S
        while time.monotonic() < deadline:
            yield self.receive()
        raise TimeoutError("the awaited result never came")

    def answer(self, sensor: Sensor, message: bytes | bytearray) -> dict[str, Any]:
        """Send one good frame, and wait for its result."""
        self.forget_results()
        sensor.socket.send(message, copy=False)
        return next(result for result in self.stream() if result["frame"] is not None)

    def forget_results(self) -> None:
        while self.results.poll(0):
            self.results.recv()

    def connection(self) -> HTTPConnection:
        return HTTPConnection(self.url.removeprefix("http://"), timeout=PATIENCE_S)

    def get(self, path: str) -> tuple[int, str]:
        with closing(self.connection()) as connection:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read().decode()

    def health(self) -> dict[str, Any]:
        return json.loads(self.get("/health")[1])

    def memory_mb(self, key: str = "VmRSS") -> float:
        """Resident now, or with `VmHWM` at its peak."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition(f"{key}:")[2].split()[0]) * 1024 / 1e6

    def children(self) -> list[int]:
        threads = Path(f"/proc/{self.process.pid}/task").glob("*/children")
        return [int(pid) for children in threads for pid in children.read_text().split()]

    def stop(self) -> int:
        self.process.terminate()
        return self.process.wait(PATIENCE_S)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.results.close()
        try:
            self.stop()
        finally:
            self.process.kill()


def approach(model: str) -> tuple[Scenario, Shuttle]:
    """A simulated approach to a person: it brakes, backs away and comes again."""
    scenario = Scenario(duration_s=4.0, speeds=((0.0, 8.0),), obstacles=(Obstacle(at_m=70),)).with_sensor(model=model)
    shuttle = Shuttle(cloud for cloud, _ in simulate(scenario))
    print(f"{model}: frames of {len(shuttle.next_message()) / 1e6:.1f} MB")
    return scenario, shuttle


@contextmanager
def serving(folder: Path, scenario: Scenario, backend: str, incidents: bool) -> Iterator[tuple[Service, Sensor]]:
    """A warm service, with the scenario's settings."""
    settings = folder / "config.toml"
    settings.write_text(settings_for(scenario).to_toml())
    options = ("--incidents", folder / "incidents", "--quota-mb", 1000) if incidents else ()
    with (
        Sensor(backlog=4) as sensor,
        Service(folder, sensor.endpoint, "--backend", backend, "--config", settings, *options) as service,
    ):
        service.await_warm()
        sensor.await_subscriber()
        yield service, sensor
