"""One real service takes every mishap in turn, and must see the track again after each."""

import itertools
import json
import signal
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from pathlib import Path

import msgpack
import pytest
import zmq
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.live_rig import RAILSIGHT, Sensor, Service, Shuttle, open_socket, wait_for
from railsight.recordings import DriveWriter
from railsight.service.live.health.vitals import FRESH_S
from railsight.service.live.wire import encode_frame
from railsight.simulation.drive import simulate
from railsight.stages.core.cloud import MAX_BYTES
from tests.service.live.conftest import APPROACH
from tests.service.live.messages import BAD_MESSAGES, mutations, packed

EXAMPLES = Path(__file__).parents[3] / "examples"
LOOP_FRAMES = 12


@pytest.fixture(scope="module")
def endpoint():
    with Sensor() as sensor:
        return sensor.endpoint


@pytest.fixture(scope="module")
def service(tmp_path_factory, endpoint, settings):
    """Started with no publisher, so in every test the publisher is late."""
    with Service(tmp_path_factory.mktemp("serve"), endpoint, "--backend", "cpu", "--config", settings) as service:
        yield service.await_warm()


@pytest.fixture
def sensor(service, endpoint):
    with wait_for(lambda: try_sensor(endpoint)) as sensor:
        sensor.await_subscriber()
        yield sensor


@pytest.fixture(scope="module")
def shuttle():
    return Shuttle([cloud for cloud, _ in simulate(APPROACH.but(obstacles=[]))])


def try_sensor(endpoint):
    try:
        return Sensor(endpoint)
    except zmq.ZMQError:  # libzmq frees the port in the background
        return None


def see_the_track(service, sensor, shuttle):
    """The shuttle's stamps stand still between two tests, so its first frames are late."""

    def sighted():
        result = service.answer(sensor, shuttle.next_message())
        return result["decision"]["level"] != "blind" and result

    return wait_for(sighted)


def await_reason(service, reason):
    service.forget_results()
    return next(result for result in service.stream() if result["decision"]["reason"] == reason)


def handled(health):
    return sum(health[name] for name in ("frames", "dropped", "rejected"))


@contextmanager
def running(command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def test_silence_is_blind_ten_times_a_second(service):
    await_reason(service, "no_input")
    results = list(itertools.islice(service.stream(), 6))
    assert {(r["decision"]["level"], r["decision"]["clear_m"], r["frame"], r["seq"]) for r in results} == {
        ("blind", 0, None, None)
    }
    assert [r["count"] - results[0]["count"] for r in results] == list(range(6))
    assert results[-1]["sent_at"] - results[0]["sent_at"] > 0.3
    assert {r["run_id"] for r in results} == {service.health()["run_id"]}


def test_health_follows_the_input(service, sensor, shuttle):
    def ready():
        service.answer(sensor, shuttle.next_message())
        status, body = service.get("/health")
        return status == 200 and service.get("/readyz")[0] == 200 and json.loads(body)

    health = wait_for(ready)
    assert (health["status"], health["backend"], health["fallback_reason"]) == ("ok", "cpu", None)
    assert health["rate_hz"] > 0
    assert health["latency_ms"]["p99"] >= health["latency_ms"]["p50"] > 0
    time.sleep(FRESH_S + 0.1)
    assert [service.get(path)[0] for path in ("/health", "/readyz", "/livez")] == [503, 503, 200]
    health = service.health()
    assert (health["status"], health["decision"]["level"]) == ("unavailable", "blind")
    assert health["frame_age_s"] > FRESH_S
    wait_for(ready)


def test_metrics_agree_with_health(service, sensor, shuttle):
    frames = see_the_track(service, sensor, shuttle)["frame"] + 1
    await_reason(service, "no_input")
    await_reason(service, "no_input")  # a result is sent first and counted after, so the one before is in by now
    families = text_string_to_metric_families(service.get("/metrics")[1])
    samples = {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}
    assert samples["railsight_frames_total",] == samples["railsight_latency_seconds_count",] == frames
    assert service.health()["frames"] == frames
    assert (samples["railsight_level", "blind"], samples["railsight_level", "clear"]) == (1, 0)


def test_the_health_command_exits_as_a_container_expects(service):
    def status(url):
        return subprocess.run([*RAILSIGHT, "health", url, "--timeout", "30"], capture_output=True).returncode

    await_reason(service, "no_input")
    wait_for(lambda: service.get("/readyz")[0] == 503)
    assert (status(service.url), status(f"{service.url}/livez")) == (1, 0)


@pytest.mark.slow
def test_a_looping_publisher_dies_and_returns(service, endpoint, tmp_path):
    approach = [cloud for cloud, _ in simulate(APPROACH.but(obstacles=[]))]
    with DriveWriter(tmp_path / "drive.mcap") as writer:
        for cloud in approach[:LOOP_FRAMES]:
            writer.write(cloud)
    command = [*RAILSIGHT, "publish", tmp_path / "drive.mcap", "--to", endpoint, "--loop", "--rate", "3"]
    with running(command):
        service.forget_results()
        second_lap = (result for result in service.stream() if (result["seq"] or 0) > LOOP_FRAMES)
        result = next(result for result in second_lap if result["decision"]["level"] != "blind")
        assert result["stamp"] == pytest.approx(approach[result["seq"] % LOOP_FRAMES].stamp, abs=1e-5)
    await_reason(service, "no_input")
    with running([*command, "--cdr"]) as publisher:
        assert next(r for r in service.stream() if r["decision"]["level"] != "blind")["seq"] is None
        publisher.terminate()
        assert publisher.wait(60) == 0
    await_reason(service, "no_input")


def test_a_flood_ends_on_the_newest_frame_and_all_are_counted(service, sensor, shuttle):
    service.answer(sensor, shuttle.next_message())
    await_reason(service, "no_input")
    before = service.health()
    for message in [bytes(shuttle.next_message()) for _ in range(100)]:
        sensor.socket.send(message, copy=False)
    next(result for result in service.stream() if result["seq"] == shuttle.seq)
    await_reason(service, "no_input")
    after = service.health()
    assert after["dropped"] > before["dropped"]
    assert after["frames"] + after["dropped"] == before["frames"] + before["dropped"] + 100
    assert after["lost"] == before["lost"]


def test_gaps_in_the_sequence_are_counted(service, sensor, shuttle):
    service.answer(sensor, shuttle.next_message())
    before = service.health()["lost"]
    shuttle.seq += 3
    service.answer(sensor, shuttle.next_message())
    assert service.health()["lost"] == before + 3


def test_a_frozen_picture_is_blind(service, sensor, shuttle):
    see_the_track(service, sensor, shuttle)
    message = bytes(shuttle.next_message())
    last = [service.answer(sensor, message) for _ in range(4)][-1]
    assert (last["blind_for"], last["decision"]["level"]) == ("frozen", "blind")
    wait_for(lambda: service.health()["frozen"])
    see_the_track(service, sensor, shuttle)


def test_frames_that_come_later_and_later_are_valid_for_less(service, sensor):
    for k in range(12):
        result = service.answer(sensor, packed(stamp=1 + k / 1000, seq=None))
        time.sleep(0.05)
    assert (result["valid_for_ms"], "late" in result["warnings"]) == (0, True)
    service.answer(sensor, packed(stamp=0.5, seq=None))  # a clock that is set back starts afresh


def test_a_brake_outlasts_the_input_until_an_operator_acknowledges_it(service, sensor, approach):
    for cloud in approach:
        result = service.answer(sensor, encode_frame(cloud, 0))
    assert result["decision"]["level"] == "brake"
    silent = next(result for result in service.stream() if result["blind_for"] == "no_input")
    assert (silent["decision"]["level"], silent["decision"]["clear_m"]) == ("brake", 0)
    wait_for(lambda: service.get("/readyz")[0] == 503)
    time.sleep(0.2)
    service.process.send_signal(signal.SIGUSR1)
    await_reason(service, "no_input")
    assert wait_for(lambda: service.log("acknowledged"))[0]["track_ids"] == [result["decision"]["track_id"]]


def test_bad_messages_are_counted_and_the_next_frame_is_processed(service, sensor, shuttle):
    before = service.health()["rejected"]
    for message, _ in BAD_MESSAGES.values():
        sensor.socket.send(message)
    sensor.socket.send_multipart([b"topic", shuttle.next_message()])
    assert service.answer(sensor, shuttle.next_message())["seq"] == shuttle.seq
    assert service.health()["rejected"] == before + len(BAD_MESSAGES) + 1
    wait_for(lambda: service.log("frame_rejected"))
    for result in service.stream():
        sensor.socket.send(b"garbage")
        if result["decision"]["reason"] == "bad_input":
            break


def test_an_oversized_message_does_not_silence_the_input(service, sensor, shuttle):
    before = service.health()["rejected"]
    for round_ in (1, 2):
        sensor.socket.send(bytes(MAX_BYTES + 1), copy=False)
        sensor.await_subscriber()
        assert service.answer(sensor, shuttle.next_message())["seq"] == shuttle.seq
        assert service.health()["rejected"] == before + round_


@pytest.mark.slow
def test_ten_thousand_mutated_messages(service, sensor, shuttle):
    await_reason(service, "no_input")
    before, lines = service.health(), len(service.log("frame_rejected"))
    for message in mutations(10_000, seed=2):
        sensor.socket.send(message)
    wait_for(lambda: handled(service.health()) == handled(before) + 10_000)
    await_reason(service, "no_input")
    assert service.health()["errors"] == before["errors"]
    assert len(service.log("frame_rejected")) - lines <= 60
    see_the_track(service, sensor, shuttle)


def test_a_stalled_subscriber_holds_nobody_up(service, sensor, shuttle):
    with closing(open_socket(zmq.SUB)) as stalled:
        stalled.rcvhwm, stalled.rcvbuf = 1, 1024
        stalled.connect(service.output)
        stalled.subscribe(b"")
        stalled.recv()
        last = [service.answer(sensor, packed(stamp=None, seq=None)) for _ in range(500)][-1]["count"]
        heard = (msgpack.unpackb(stalled.recv())["count"] for _ in range(5000))
        assert len(list(itertools.takewhile(lambda count: count < last, heard))) < 400  # it did overflow
    see_the_track(service, sensor, shuttle)


def test_the_example_client_follows_and_turns_blind_when_the_service_hangs(service):
    command = [sys.executable, EXAMPLES / "client.py", service.output]
    with running(command, stdout=subprocess.PIPE, text=True) as client:
        lines = itertools.islice(client.stdout, 600)
        assert any("no_input" in line for line in lines)
        service.process.send_signal(signal.SIGSTOP)
        try:
            assert any(line.split()[:2] == ["blind", "stale"] for line in lines)
        finally:
            service.process.send_signal(signal.SIGCONT)


@pytest.mark.parametrize("option", ["--output", "--http"])
def test_a_port_in_use_is_exit_2(service, endpoint, option):
    ports = {"--output": "tcp://127.0.0.1:*", "--http": "127.0.0.1:0"}
    ports[option] = service.output if option == "--output" else service.url.removeprefix("http://")
    command = [*RAILSIGHT, "serve", "--input", endpoint, *itertools.chain(*ports.items())]
    run = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert run.returncode == 2
    assert len(run.stderr.splitlines()) == 1
    assert f"{ports[option]}: address already in use" in run.stderr
