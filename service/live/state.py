"""Keeps the pipeline's memory on the disk while it holds an intruder, so that no restart loses a brake."""

import fcntl
import hashlib
import json
import math
import os
import re
import tempfile
import threading
import time
import uuid
import zlib
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, Self

from ...pipeline import InputError, Memory, Result
from ..drafts import sync
from .health.log import EventLog
from .health.vitals import Vitals
from .incidents.triggers import stands

VERSION = 1
LARGEST_FILE_BYTES = 16 * 10**6  # a real one has tens of kilobytes
MOVING_PERIOD_S = 0.5  # the older the saved place, the longer the stretch in which a restored intruder may be
STANDING_PERIOD_S = 5.0  # a train may stand before an obstacle all night
SHORTEST_PERIOD_S = 0.2  # the least time between two writes
RETRY_S = 1.0
FLUSH_LIMIT_S = 0.5  # a share of the two seconds that a stop may take
BOOT_ID = Path("/proc/sys/kernel/random/boot_id")


def default_folder() -> Path:
    if from_systemd := os.environ.get("STATE_DIRECTORY"):
        return Path(from_systemd.split(":")[0])
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state") / "railsight"


class StateFile:
    """The saved memory of one input. Every method but `read` raises `OSError`."""

    def __init__(self, folder: Path, endpoint: str) -> None:
        readable = "-".join(re.findall(r"[A-Za-z0-9.]+", endpoint))[:60]
        self.path = folder / f"{readable}-{hashlib.sha256(os.fsencode(endpoint)).hexdigest()[:8]}.json"
        self.is_unreadable = False  # a damaged file is there, and must be kept for inspection
        self._lock: BinaryIO | None = None

    def read(self) -> Memory | None:
        """The memory as it stands now, or one that says why it is lost. None if nothing was held."""
        if not os.path.lexists(self.path):
            return None
        try:
            state = self._checked_state()
            return Memory.from_dict(state["memory"]).restarted(_elapsed_s(state["boot_id"], state["boot_time_s"]))
        except InputError as error:
            cause = str(error)
        except OSError as error:
            cause = f"it cannot be read ({error.strerror})"
        except (ValueError, TypeError, LookupError, RecursionError):
            cause = "it is damaged"
        self.is_unreadable = True
        return Memory.lost(f"{self.path}: {cause}. A brake may be lost: check the track, and acknowledge with SIGUSR1")

    def claim(self) -> None:
        """Raises `BlockingIOError` while another service has it. The claim ends with the process, however that ends."""
        if self._lock and self.path.with_suffix(".lock").exists():
            return
        self.release()
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=self.path.parent, buffering=0) as probe:
            probe.write(b"\0")  # a full disk is to be known before the first brake
        lock = self.path.with_suffix(".lock").open("ab")
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            lock.close()
            raise
        self._lock = lock

    def write(self, memory: Memory, age_s: float) -> None:
        """A loss of power at any moment leaves the old file or the new one, whole."""
        boot_id, now_s = _boot_clock()
        values = memory.to_dict()
        del values["axis"]  # most of the bytes, and a restart searches for the axis anew
        state = {"boot_id": boot_id, "boot_time_s": now_s - age_s, "memory": values}
        draft = self.path.with_suffix(".draft")  # always the same name, so that no crash leaves litter
        draft.write_text(json.dumps({"version": VERSION, "crc32": _checksum(state), "state": state}))
        sync(draft)
        if self.is_unreadable:
            self._set_aside()
        draft.replace(self.path)
        sync(self.path.parent)

    def remove(self) -> None:
        if self.is_unreadable:
            self._set_aside()
        self.path.unlink(missing_ok=True)
        sync(self.path.parent)

    def release(self) -> None:
        if self._lock:
            self._lock.close()
            self._lock = None

    def _checked_state(self) -> dict[str, Any]:
        with self.path.open("rb") as file:
            saved = json.loads(file.read(LARGEST_FILE_BYTES))
        if saved["version"] > VERSION:
            raise InputError(f"it has version {saved['version']}, from a newer release of railsight")
        if saved["crc32"] != _checksum(saved["state"]):
            raise ValueError("the checksum is wrong")
        return saved["state"]

    def _set_aside(self) -> None:
        if os.path.lexists(self.path):
            self.path.rename(self.path.with_suffix(f".{uuid.uuid4().hex[:8]}.unreadable"))
        self.is_unreadable = False


class _Offer(NamedTuple):
    memory: Memory
    stepped_at: float  # on the monotonic clock: when the memory was true
    intruders: frozenset[int]
    brakes: bool
    stands: bool

    @property
    def gist(self) -> tuple[object, ...]:
        """The part of the memory whose change is written at once."""
        return self.memory.holds, self.intruders, self.brakes, self.stands


class StateKeeper:
    """Writes from a thread of its own, and not at all while nothing is held. A fault makes the service `degraded`."""

    def __init__(self, folder: Path, endpoint: str, vitals: Vitals, log: EventLog) -> None:
        self.file = StateFile(folder, endpoint)
        self._vitals = vitals
        self._log = log
        self._offered: _Offer | None = None
        self._written: _Offer | None = None
        self._try_to_save()  # nothing is offered yet, so this only claims the file
        self.restored = self.file.read()
        if self.restored:
            log.change("state_unreadable" if self.file.is_unreadable else "state_restored", path=str(self.file.path))
        self._has_file = self.restored is not None
        self._closing = False
        self._wake = threading.Event()
        self._thread = threading.Thread(target=self._keep_up, name="state", daemon=True)

    def offer(self, memory: Memory, stepped_at: float, result: Result) -> None:
        """Called from the frame loop with each result, and the memory after it. Never waits."""
        intruders = frozenset(track.id for track in result.tracks if track.intrudes)
        self._offered = _Offer(memory, stepped_at, intruders, result.decision.level == "brake", stands(result))
        if self._is_due(self._offered):
            self._wake.set()

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing = True
        self._wake.set()
        self._thread.join(FLUSH_LIMIT_S)

    def _is_due(self, offer: _Offer) -> bool:
        if not offer.memory.holds:
            return self._has_file
        if self.file.is_unreadable and not offer.intruders:
            return False  # the file itself tells the next start that the memory is lost
        if not self._written or offer.gist != self._written.gist:
            return True
        period_s = STANDING_PERIOD_S if offer.stands else MOVING_PERIOD_S
        return offer.stepped_at - self._written.stepped_at > (0.0 if self._closing else period_s)

    def _keep_up(self) -> None:
        is_last_turn = False
        while not is_last_turn:
            self._wake.wait(RETRY_S if self._vitals.state_fault else None)
            self._wake.clear()
            is_last_turn = self._closing
            self._try_to_save()
            if not self._closing:
                time.sleep(SHORTEST_PERIOD_S)
        self.file.release()

    def _try_to_save(self) -> None:
        try:
            self.file.claim()
            if (offer := self._offered) and self._is_due(offer):
                self._save(offer)
        except BlockingIOError:
            self._fail("another service on this input holds it; give each its own --state")
        except Exception as error:  # nothing may end this thread
            self._fail(f"{getattr(error, 'strerror', None) or repr(error)}; mend that, or give another --state")
        else:
            self._vitals.state_fault = None

    def _save(self, offer: _Offer) -> None:
        if offer.memory.holds:
            self.file.write(offer.memory, time.monotonic() - offer.stepped_at)
        else:
            self.file.remove()
        self._written = offer
        self._has_file = offer.memory.holds

    def _fail(self, cause: str) -> None:
        self._vitals.state_fault = f"a restart would lose a brake, as {self.file.path} cannot be written: {cause}"
        self._log.fault("state_unsaved", self._vitals.state_fault)


def _checksum(state: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(state).encode())


def _boot_clock() -> tuple[str | None, float]:
    """This boot's name, and the seconds since it. Nobody can set that clock, and it counts the machine's sleep."""
    try:
        return BOOT_ID.read_text().strip(), time.clock_gettime(time.CLOCK_BOOTTIME)
    except OSError:
        return None, math.nan


def _elapsed_s(boot_id: str | None, boot_time_s: float) -> float | None:
    """The time since the state was saved.

    It is None after a reboot, since a vehicle's calendar clock may have stood still or been set meanwhile.
    """
    own_id, now_s = _boot_clock()
    return now_s - boot_time_s if boot_id == own_id and now_s >= boot_time_s else None
