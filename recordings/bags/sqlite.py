"""The `.db3` files of rosbag2. Nothing is ever written beside them."""

import os
import shutil
import sqlite3
import tempfile
import weakref
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import zstandard

from ...stages.core.errors import InputError
from ..source import CUT_OFF, Topic, library_reading, losing
from .sqlite_pages import Pages, Row
from .storage import Message, open_unpacked, read_up_to


class SqliteFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._unpacked: _UnpackedCopy | None = None

    def topics(self, losses: list[str]) -> list[Topic]:
        with losing(losses, self._path.name), self._open(losses) as (database, pages):
            try:
                if not pages.is_whole:
                    raise sqlite3.DatabaseError
                counts = dict(database.execute("SELECT topic_id, count(*) FROM messages NOT INDEXED GROUP BY 1"))
            except sqlite3.DatabaseError:
                counts = Counter(row.topic_id for row in pages.rows())
            return [Topic(name, kind, counts.get(number, 0)) for number, (name, kind) in _topics(database).items()]
        return []

    def messages(self, topics: Sequence[str], losses: list[str]) -> Iterator[Message]:
        with losing(losses, self._path.name), self._open(losses) as (database, pages):
            names = {number: name for number, (name, _) in _topics(database).items() if name in topics}
            rows = []
            found: dict[int, Row] = {}  # read from the pages, where SQLite cannot
            if pages.is_whole:
                try:
                    rows = database.execute(
                        "SELECT id, topic_id, CAST(timestamp AS INTEGER) FROM messages NOT INDEXED"
                    ).fetchall()
                except sqlite3.DatabaseError:
                    losses.append(f"{self._path.name}: its table of messages is corrupt, and some may be lost")
            if not rows:
                found = {row.id: row for row in pages.rows()}
                rows = [row[:3] for row in found.values()]
            order = (
                (log_ns or 0, topics.index(names[topic]), number) for number, topic, log_ns in rows if topic in names
            )
            for log_ns, topic, number in sorted(order):
                with losing(losses, f"{self._path.name}, message {number}"):
                    data = pages.data(found[number]) if found else _data(database, number)
                    yield Message(topics[topic], "cdr", data, log_ns)

    def release(self) -> None:
        """Free the disk space of the unpacked copy, if there is one."""
        self._unpacked = None

    @contextmanager
    def _open(self, losses: list[str]) -> Iterator[tuple[sqlite3.Connection, Pages]]:
        path = self._plain_path()
        log = Path(f"{path}-wal")
        has_log = log.exists() and log.stat().st_size > 0
        # A recorder that died leaves its last frames in the log, which `immutable` would pass over. With no
        # locks and in exclusive mode, SQLite reads the log without making a file for shared memory.
        uri = f"{path.resolve().as_uri()}?{'mode=ro&vfs=unix-none' if has_log else 'immutable=1'}"
        with path.open("rb") as file:
            pages = Pages(file, has_log, has_journal=Path(f"{path}-journal").exists())
            if has_log:
                losses.append(f"{self._path.name}: it was cut off before it was closed; its last moments may be lost")
            elif not pages.is_whole:
                losses.append(f"{self._path.name}: {CUT_OFF}")
            with library_reading("the database"):
                database = sqlite3.connect(uri, uri=True, check_same_thread=False)
            with closing(database):
                database.text_factory = lambda text: text.decode(errors="replace")
                with library_reading("the database"):
                    database.execute("PRAGMA writable_schema = ON")  # lets it open a file that is too short
                    database.execute("PRAGMA locking_mode = EXCLUSIVE")
                yield database, pages

    def _plain_path(self) -> Path:
        """SQLite cannot read a stream, so a file that was compressed as a whole is unpacked first."""
        with open_unpacked(self._path) as content:
            if content.seekable():
                return self._path
            self._unpacked = self._unpacked or _UnpackedCopy(content)
            return self._unpacked.path


class _UnpackedCopy:
    """A temporary file, removed with this object or at exit."""

    def __init__(self, content: BinaryIO) -> None:
        try:
            handle, name = tempfile.mkstemp(".db3", "railsight-")
            self.path = Path(name)
            weakref.finalize(self, self.path.unlink, missing_ok=True)
            with os.fdopen(handle, "wb") as copy, suppress(zstandard.ZstdError):  # it is then too short, which shows
                shutil.copyfileobj(content, copy)
        except OSError as error:
            raise InputError(
                f"cannot unpack it in {tempfile.gettempdir()}: {error.strerror}; set TMPDIR to a larger disk"
            ) from error


def _topics(database: sqlite3.Connection) -> dict[int, tuple[str, str]]:
    with library_reading("the table of topics"):
        if not database.execute("SELECT 1 FROM sqlite_master WHERE name = 'topics'").fetchall():
            raise InputError("it is an SQLite database but not a ROS 2 bag; give a bag")
        rows = database.execute("SELECT id, name, type FROM topics").fetchall()
    return {number: (str(name), str(kind)) for number, name, kind in rows}


def _data(database: sqlite3.Connection, row_id: int) -> memoryview:
    # Unlike a query, a blob tells its size first, and is copied once and without the GIL.
    with library_reading("its data"), database.blobopen("messages", "data", row_id, readonly=True) as blob:
        return read_up_to(blob, len(blob))  # type: ignore[arg-type]
