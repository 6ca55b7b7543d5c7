import threading
from dataclasses import replace

import numba
import pytest
import structlog

from railsight.pipeline import Config, InputError, Result
from railsight.service.replay import playback
from tests.recordings import files


class Idle:
    config = Config()

    def step(self, cloud):
        return Result.blind("no_data", backend="cpu", stamp=cloud.stamp)


def test_clouds_are_read_a_few_ahead_in_another_thread_and_counted():
    clouds, readers = files.drive(20), []
    clouds[1].points[:40] = 0

    def read():
        for cloud in clouds:
            readers.append(threading.current_thread())
            yield cloud

    played = playback.play(read(), Idle())
    results = [next(played)[1] for _ in range(3)]
    played.close()
    assert [(result.stamp, result.points) for result in results] == [
        (cloud.stamp, points) for cloud, points in zip(clouds, (640, 600, 640), strict=False)
    ]
    assert len(readers) <= 3 + playback.READ_AHEAD_FRAMES
    assert not any(reader.is_alive() for reader in readers)


def test_an_error_in_reading_comes_after_the_frames_before_it():
    def read():
        yield from files.drive(2)
        raise InputError("gone")

    played = playback.play(read(), Idle())
    assert next(played) and next(played)
    with pytest.raises(InputError, match="gone"):
        next(played)


def test_compiling_is_announced_once(monkeypatch):
    monkeypatch.setattr(playback._CompileNotice, "_said", False)
    with structlog.testing.capture_logs() as lines, playback.announce_compiling():
        assert not lines
        numba.njit(lambda: 1)()
        numba.njit(lambda: 2)()
    assert [line["event"].split()[0] for line in lines] == ["compiling"]


def test_sensors_that_take_turns_are_refused_unless_one_is_named():
    clouds = [replace(cloud, frame_id="ab"[k % 2]) for k, cloud in enumerate(files.drive(4))]
    assert [cloud.frame_id for cloud in playback.of_one_sensor(clouds, "b")] == ["b", "b"]
    for frame_id in ("", "c"):
        with pytest.raises(InputError, match="'a', 'b'"):
            list(playback.of_one_sensor(clouds, frame_id))
