"""Saves the seconds around each trigger as a drive that `railsight replay` reads.

    frame loop ─► queue ─► packing thread ─► History ─► saving thread ─► Archive

Each frame is compressed once, as it passes, so the disk is touched only after a trigger and saving is a plain copy.
"""

import math
import queue
import threading
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Literal, Self

from ....pipeline import Cloud
from ....recordings import DriveWriter
from ....recordings.writer import pack
from ...drafts import sync
from ..archive import UNFINISHED, Archive
from ..health.log import EventLog
from ..health.vitals import Vitals
from .file import IncidentFile
from .history import History, Kept, Moment

BEFORE_S = 5.0  # several times what a replay needs to learn the layout and the speed, and confirm a track
AFTER_S = 3.0  # after the brake has ended, or the train has come to stand
LONGEST_S = 120.0  # from the trigger; twice what a stop from 160 km/h takes at 0.75 m/s²
MEMORY_BYTES = 125 * 10**6  # for the history, and the two raw frames on their way into it
WAITING_BYTES = 25 * 10**6  # raw frames that may wait: three of a Pandar128's 120° frames, or one full sweep
WAITING_FRAMES = 100


class IncidentRecorder:
    def __init__(
        self, folder: Path, quota_bytes: int, vitals: Vitals, log: EventLog, on_saved: Callable[[Path], None]
    ) -> None:
        self._archive = Archive(folder, "incident", ".mcap", quota_bytes)
        self._vitals = vitals
        self._log = log
        self._on_saved = on_saved
        self._history = History(BEFORE_S + AFTER_S)
        self._waiting: queue.SimpleQueue[tuple[Moment, Cloud] | Literal["button"] | None] = queue.SimpleQueue()
        self._saved_until_s = -math.inf  # a trigger before this time is in a file already
        self._threads = [threading.Thread(target=work, daemon=True) for work in (self._pack_all, self._save_all)]

    def offer(self, moment: Moment, cloud: Cloud) -> bool:
        """Called from the frame loop with each frame. It never waits, and gives False if the frame is left out."""
        places = min(WAITING_FRAMES, max(1, WAITING_BYTES // (cloud.points.nbytes + 1)))
        if self._waiting.qsize() >= places + bool(moment.trigger):  # one place is kept for the frame that matters most
            self._skip("frames arrive faster than they can be compressed")
            return False
        self._waiting.put((moment, cloud))
        return True

    def save_last_frames(self) -> None:
        """Save the frames that are already kept. This serves the button while no new frame arrives."""
        self._waiting.put("button")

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
                if waiting == "button":
                    self._trigger_on_last_frame()
                else:
                    self._keep(*waiting)
            except Exception as error:  # no frame may end this thread
                self._skip(repr(error))
            del waiting  # or the raw frame would stay until the next one comes
        self._history.close()

    def _keep(self, moment: Moment, cloud: Cloud) -> None:
        kept = Kept(moment, pack(cloud, moment.arrived_ns))
        room_bytes = max(MEMORY_BYTES - 2 * cloud.points.nbytes, MEMORY_BYTES // 2)
        # Under a small quota, half of it is left for the trigger and what follows.
        self._history.add(kept, min(room_bytes, self._archive.quota_bytes // 2))
        if moment.trigger:
            self._history.add_trigger(kept)

    def _trigger_on_last_frame(self) -> None:
        if last := self._history.newest:
            self._history.add_trigger(Kept(replace(last.moment, trigger="button"), last.frame))
        else:
            self._log.fault("incident_not_saved", "no frame has come yet")

    def _skip(self, cause: str) -> None:
        self._vitals.count("incident_frames_skipped")
        self._log.fault("incident_frame_skipped", cause)

    def _save_all(self) -> None:
        while begun := self._history.next_trigger():
            if begun.moment.time_s < self._saved_until_s:
                continue
            try:
                path = self._save(begun)
            except Exception as error:  # a full disk, a folder that is gone: the next incident may fare better
                self._vitals.incident_fault = str(error)
                self._vitals.count("incidents_lost")
                self._log.fault("incident_lost", str(error))
            else:
                self._vitals.incident_fault = None
                self._vitals.count("incidents_saved")
                self._log.change("incident_saved", path=str(path), trigger=begun.moment.trigger)
                self._on_saved(path)

    def _save(self, begun: Kept) -> Path:
        path = self._archive.next_path()
        unfinished = path.with_name(path.name + UNFINISHED)
        try:
            with DriveWriter(unfinished) as writer:
                self._write(IncidentFile(writer, self._archive, begun.moment.trigger, self._vitals), begun)
            unfinished.rename(path)
        finally:
            unfinished.unlink(missing_ok=True)
        sync(path)  # a brake may be followed by a loss of power
        sync(path.parent)
        return path

    def _write(self, file: IncidentFile, begun: Kept) -> None:
        begun_s = begun.moment.time_s
        for kept in self._frames_around(begun):
            if not file.add(kept):
                if kept.moment.time_s <= begun_s:
                    raise OSError("the quota is too small for one incident; raise --quota-mb")
                break
            self._saved_until_s = min(kept.moment.time_s, begun_s + LONGEST_S - AFTER_S)
        file.finish()

    def _frames_around(self, begun: Kept) -> Iterator[Kept]:
        begun_s = begun.moment.time_s
        time_s = begun_s - BEFORE_S
        end_s = begun_s + AFTER_S
        while time_s < end_s and (kept := self._history.after(time_s, timeout_s=AFTER_S)):
            if time_s < begun_s < kept.moment.time_s:  # a slow disk has let the trigger's frame slip from the history
                kept = begun
            time_s = kept.moment.time_s
            if kept.moment.trigger or kept.moment.is_ongoing:
                end_s = min(max(end_s, time_s + AFTER_S), begun_s + LONGEST_S)
            yield kept
