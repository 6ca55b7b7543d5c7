import tracemalloc

import msgpack
import numpy as np
import pytest

from railsight.pipeline import Cloud, InputError, Pipeline
from railsight.recordings.pointcloud2 import cloud_to_cdr
from railsight.service.live.wire import decode_frame, encode_frame
from tests.service.live.messages import BAD_MESSAGES, POINTS, keys, mutations


def decode(message):
    return decode_frame(memoryview(message), 0.0)


def test_a_frame_survives_the_wire():
    frame = decode(encode_frame(Cloud(POINTS, 12.5, speed_mps=-3.0, frame_id="lidar", height=4), seq=85))
    cloud = frame.cloud
    assert (frame.seq, cloud.stamp, cloud.speed_mps, cloud.frame_id, cloud.height) == (85, 12.5, -3.0, "lidar", 4)
    assert np.array_equal(cloud.points, POINTS)


def test_any_msgpack_library_reads_what_we_send():
    assert msgpack.unpackb(encode_frame(Cloud(POINTS, 12.5), seq=85)) == keys() | {"frame_id": ""}


@pytest.mark.parametrize(
    "message",
    [
        msgpack.packb(keys()),
        msgpack.packb(dict(reversed(keys(extra={"data": [1, 2]}).items()))),
        cloud_to_cdr(Cloud(POINTS, 12.5)),
    ],
    ids=["data last", "data first", "cdr"],
)
def test_the_points_are_not_copied(message):
    cloud = decode(message).cloud
    assert cloud.stamp == 12.5
    assert np.array_equal(cloud.points, POINTS)
    assert np.shares_memory(cloud.points, np.frombuffer(message, np.uint8))


def test_an_empty_frame_is_a_frame():
    assert len(decode(encode_frame(Cloud(POINTS[:0]), 0)).cloud.points) == 0


@pytest.mark.parametrize("speed", [float("nan"), float("inf"), 1e4, -500, "fast", True, [3]])
def test_a_nonsense_speed_is_left_out_and_the_frame_kept(speed):
    frame = decode(msgpack.packb(keys(speed_mps=speed)))
    assert frame.cloud.speed_mps is None
    assert "speed_mps" in frame.faults["odometer_ignored"]


def test_what_the_vehicle_knows_survives_the_wire():
    sent = {"gradient_percent": -4.0, "deceleration_mps2": 0.8, "imu_mps2": (0.1, -0.4, 9.8), "route": "north"}
    frame = decode(encode_frame(Cloud(POINTS, 12.5, sensor_state="window_blocked", **sent), seq=0))
    assert {name: getattr(frame.cloud, name) for name in sent} == sent
    assert (frame.cloud.sensor_state, frame.faults) == ("window_blocked", {})


@pytest.mark.parametrize("name", ["gradient_percent", "deceleration_mps2", "imu_mps2"])
@pytest.mark.parametrize("value", ["4 %", True, [1, 2], {"x": 1}, ["a", "b", "c"]])
def test_a_value_that_is_no_number_does_not_pass_for_none(name, value):
    assert np.isnan(getattr(decode(msgpack.packb(keys(**{name: value}))).cloud, name)).all()


@pytest.mark.parametrize("state", ["overheated", "SENSOR_FAULT", "ok", 3, False, ["sensor_fault"], b"x"])
def test_an_unknown_sensor_state_is_a_fault(state):
    frame = decode(msgpack.packb(keys(sensor_state=state)))
    assert Pipeline().step(frame.cloud).blind_for == "sensor_fault"
    assert repr(state) in frame.faults["sensor_state_unknown"]


@pytest.mark.parametrize(("message", "cause"), BAD_MESSAGES.values(), ids=BAD_MESSAGES)
def test_a_bad_message_names_its_cause_and_allocates_little(message, cause):
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=cause):
            decode(message)
        assert tracemalloc.get_traced_memory()[1] < 10e6
    finally:
        tracemalloc.stop()


def test_a_mutated_message_is_a_frame_or_an_input_error():
    rejected = 0
    for message in mutations(10_000, seed=1):
        try:
            assert decode(message).cloud.points.nbytes <= len(message)
        except InputError:
            rejected += 1
    assert 5000 < rejected < 10_000
