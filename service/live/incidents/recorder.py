"""Saves the seconds around each brake as a drive that `railsight replay` reads.

    frame loop ─► queue ─► packing thread ─► History ─► saving thread ─► Archive

Each frame is compressed once, as it passes, so the disk is touched only after a brake and saving is a plain copy.
"""

import contextlib
import json
import math
import os
import queue
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Self

import msgpack

from ....pipeline import Cloud, Config, Result
from ....recordings import DriveWriter
from ....recordings.clock import DriveClock
from ....recordings.writer import pack
from ...replay.playback import SETTINGS_ATTACHMENT
from ..health.log import EventLog
from ..health.vitals import Vitals
from .archive import UNFINISHED, Archive
from .history import History, Moment

BEFORE_S = 5.0  # several times what a replay needs to learn the layout and the speed, and confirm a track
AFTER_S = 3.0
LONGEST_S = 30.0  # from the first brake; brakes that follow each other closely share a file up to here
SHORTEST_PERIOD_S = 0.01  # stamps that barely move must not make those seconds endless
MEMORY_BYTES = 125 * 10**6  # for the history, and the two raw frames on their way into it
WAITING_BYTES = 25 * 10**6  # of raw frames: three of the home sensor's, or one of its full sweeps
WAITING_FRAMES = 100
OVERHEAD_BYTES = 20_000  # of a file besides its frames and results: schemas, settings and indexes


class IncidentRecorder:
    def __init__(self, folder: Path, quota_bytes: int, config: Config, vitals: Vitals, log: EventLog) -> None:
        self._archive = Archive(folder, quota_bytes)
        self._quota_bytes, self.config, self._vitals, self._log = quota_bytes, config, vitals, log
        self._history = History(BEFORE_S + AFTER_S)
        self._waiting: queue.SimpleQueue[tuple[float, int, Cloud, bytes] | None] = queue.SimpleQueue()
        self._clock, self._time_s = DriveClock(), -math.inf
        self._braking = False
        self._brakes = self._brakes_saved = 0
        self._threads = [threading.Thread(target=work, daemon=True) for work in (self._pack_all, self._save_all)]

    def offer(self, cloud: Cloud, result: Result, message: bytes) -> None:
        """Called from the frame loop with each frame and its published result. Never waits."""
        was_braking, self._braking = self._braking, result.decision.level == "brake"
        begins = self._braking and not was_braking
        self._brakes += begins
        self._time_s = max(self._clock.advance(cloud.stamp), self._time_s + SHORTEST_PERIOD_S)
        places = min(WAITING_FRAMES, max(1, WAITING_BYTES // (cloud.points.nbytes + 1)))
        if self._waiting.qsize() < places + begins:  # one place is kept for the frame that matters most
            self._waiting.put((self._time_s, self._brakes, cloud, message))
        else:
            self._skip("frames arrive faster than they can be compressed")

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        """An incident in progress is saved as far as it got."""
        self._waiting.put(None)
        for thread in self._threads:
            thread.join()

    def _pack_all(self) -> None:
        while waiting := self._waiting.get():
            try:
                self._keep(*waiting)
            except Exception as error:  # no frame may end this thread
                self._skip(repr(error))
            del waiting  # or the raw frame would stay until the next one comes
        self._history.close()

    def _keep(self, time_s: float, brakes: int, cloud: Cloud, message: bytes) -> None:
        room_bytes = max(MEMORY_BYTES - 2 * cloud.points.nbytes, MEMORY_BYTES // 2)
        # Under a small quota, half of it is left for the brake and what follows.
        self._history.add(Moment(time_s, brakes, pack(cloud), message), min(room_bytes, self._quota_bytes // 2))

    def _skip(self, cause: str) -> None:
        self._vitals.count("incident_frames_skipped")
        self._log.fault("incident_frame_skipped", cause)

    def _save_all(self) -> None:
        time_s = -math.inf
        while moment := self._history.after(time_s):
            time_s = moment.time_s
            if moment.brakes > self._brakes_saved:
                self._brakes_saved = moment.brakes
                try:
                    path = self._save(moment)
                except Exception as error:  # a full disk, a folder that is gone: the next incident may fare better
                    self._vitals.incident_fault = str(error)
                    self._vitals.count("incidents_lost")
                    self._log.fault("incident_lost", str(error))
                else:
                    self._vitals.incident_fault = None
                    self._vitals.count("incidents_saved")
                    self._log.change("incident_saved", path=str(path))

    def _save(self, brake: Moment) -> Path:
        path = self._archive.next_path()
        unfinished = path.with_name(path.name + UNFINISHED)
        try:
            with DriveWriter(unfinished) as writer:
                self._write(writer, brake)
            unfinished.rename(path)
        finally:
            unfinished.unlink(missing_ok=True)
        with contextlib.suppress(OSError), path.open("rb") as file:
            os.fsync(file.fileno())  # a brake may be followed by a loss of power
        return path

    def _write(self, writer: DriveWriter, brake: Moment) -> None:
        # The settings come first, so that a file cut short by a power loss still has them.
        writer.attach(SETTINGS_ATTACHMENT, self.config.to_toml().encode())
        writer.attach("version.txt", f"railsight {self._vitals.version}\n".encode())
        results, size_bytes = [], OVERHEAD_BYTES
        for moment in self._moments_around(brake):
            line = json.dumps(msgpack.unpackb(moment.result)).encode() + b"\n"
            size_bytes += moment.frame.nbytes + len(line) + OVERHEAD_BYTES // 100
            if not self._archive.make_room(size_bytes):
                if moment.time_s <= brake.time_s:
                    raise OSError("the quota is too small for one incident; raise --quota-mb")
                break
            writer.write_packed(moment.frame)
            results.append(line)
            self._brakes_saved = max(self._brakes_saved, moment.brakes)
        writer.attach("results.jsonl", b"".join(results))

    def _moments_around(self, brake: Moment) -> Iterator[Moment]:
        time_s, end_s, brakes = brake.time_s - BEFORE_S, brake.time_s + AFTER_S, brake.brakes
        while time_s < end_s and (moment := self._history.after(time_s, timeout_s=AFTER_S)):
            if time_s < brake.time_s < moment.time_s:  # a slow disk has let the brake's own frame slip from the history
                moment = brake
            if moment.brakes > brakes:
                end_s, brakes = moment.time_s + AFTER_S, moment.brakes
                if end_s > brake.time_s + LONGEST_S:
                    return  # this brake gets the next file
            time_s = moment.time_s
            yield moment
