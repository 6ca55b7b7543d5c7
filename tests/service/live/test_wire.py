import tracemalloc

import msgpack
import numpy as np
import pytest

from railsight.pipeline import Cloud, InputError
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
    assert "speed_mps" in frame.odometer_fault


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
