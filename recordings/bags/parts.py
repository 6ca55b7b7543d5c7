"""The files of a bag, read as one."""

import heapq
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path, PureWindowsPath

from ...stages.core.errors import InputError
from ..formats import METADATA
from ..source import Topic, library_reading, losing, name_pattern, some
from .sqlite import SqliteFile
from .storage import Message, Storage, open_unpacked, read_up_to
from .topics import cloud_topics


class Parts:
    """The files of one bag. Any choice of files, or of their order, is added to `notes`."""

    def __init__(self, files: list[Path], metadata: Path | None, notes: list[str]) -> None:
        self._notes = notes
        self.absent: list[str] = []  # files that are missing or cannot be opened
        listed, self.topics = self._read_metadata(metadata) if metadata else ([], [])
        files = self._belonging(_one_of_each(files, listed), [_plain_name(name) for name in listed])
        self._storages: dict[Path, Storage] = {}
        kinds: dict[str, None] = {}
        for file in files:
            with losing(self.absent, file.name):
                kind, self._storages[file] = _open_storage(file)
                kinds[kind] = None
        self.format = " and ".join(kinds) + (f" in {len(files)} files" if len(files) > 1 else "")

        # The list of topics in the metadata saves opening every file, but only while it describes these files.
        self.damage = list(self.absent)
        if {_plain_name(file.name) for file in files} != set(map(_plain_name, listed)) or not cloud_topics(self.topics):
            self.topics = self._count_topics()

    def sort_by_time(self, topic: str) -> None:
        """Order the files by their first messages, since their names need not be in the order of recording."""
        if len(self._storages) < 2:
            return
        starts_ns = [_start_ns(storage, topic) for storage in self._each_storage()]
        ordered = [file for _, file in sorted(zip(starts_ns, self._storages, strict=True), key=lambda pair: pair[0])]
        playing = {file for file, start_ns in zip(self._storages, starts_ns, strict=True) if start_ns < math.inf}
        if [file for file in self._storages if file in playing] != ordered[: len(playing)]:
            names = some([file.name for file in ordered])
            self._notes.append(f"the parts are played in the order of their times, not of their names: {names}")
            self._storages = {file: self._storages[file] for file in ordered}

    def messages(self, topic: str, beside: Sequence[str], losses: list[str]) -> Iterator[Message]:
        """The messages of `topic` and of the topics `beside` it, which may be in another recorder's files."""
        topics = [*beside, topic]
        apart = [
            storage
            for storage in (self._each_storage() if beside and len(self._storages) > 1 else ())
            if not any(listed.name == topic and listed.messages for listed in storage.topics([]))
        ]
        together = (
            m for storage in self._each_storage() if storage not in apart for m in storage.messages(topics, losses)
        )
        return heapq.merge(*(storage.messages(topics, losses) for storage in apart), together, key=lambda m: m.log_ns)

    def first(self, topic: str, count: int) -> Iterator[Message]:
        """The first `count` messages of a topic. Damage is not reported, since playing them later does that."""
        if listed := sum(listed.messages for listed in self.topics if listed.name == topic):
            with closing(m for storage in self._each_storage() for m in storage.messages([topic], [])) as messages:
                yield from islice(messages, min(count, listed))

    def attachments(self) -> dict[str, bytes]:
        read = getattr(next(iter(self._storages.values())), "attachments", dict)  # only MCAP has them
        return read()

    def _belonging(self, files: list[Path], listed: list[str]) -> list[Path]:
        """Of the files in the folder, those that belong to this bag."""
        present = {_plain_name(file.name): file for file in files}
        if not present.keys() & listed:  # there is no list, or they were renamed
            if len(files) > 1:
                self._notes.append(f"playing {some([file.name for file in files])} as the parts of one drive")
            return files
        self.absent += [f"{name}: {METADATA} lists it, but it is missing" for name in listed if name not in present]
        patterns = set(map(name_pattern, listed))  # after a crash, the list may lack the last parts
        if others := [file.name for name, file in present.items() if name_pattern(name) not in patterns]:
            self._notes.append(f"not read, as {METADATA} does not list them: {some(others)}")
        return [file for file in files if file.name not in others]

    def _each_storage(self) -> Iterator[Storage]:
        for storage in self._storages.values():
            try:
                yield storage
            finally:
                if isinstance(storage, SqliteFile) and len(self._storages) > 1:
                    storage.release()

    def _count_topics(self) -> list[Topic]:
        counts: Counter[tuple[str, str]] = Counter()
        for storage in self._each_storage():
            for name, kind, messages in storage.topics(self.damage):
                counts[name, kind] += messages
        return [Topic(name, kind, messages) for (name, kind), messages in counts.items()]

    def _read_metadata(self, path: Path) -> tuple[list[str], list[Topic]]:
        """The names of the bag's files, and its topics."""
        from ruamel.yaml import YAML

        with losing([], METADATA), library_reading(METADATA):
            about = YAML(typ="safe").load(path)["rosbag2_bagfile_information"]
            topics = [
                Topic(str(t["topic_metadata"]["name"]), str(t["topic_metadata"]["type"]), int(t["message_count"]))
                for t in about["topics_with_message_count"]
            ]
            return [PureWindowsPath(name).name for name in about["relative_file_paths"]], topics  # either slash
        self._notes.append(f"{METADATA} cannot be read, so the bag's own files were used")
        return [], []


def _open_storage(path: Path) -> tuple[str, Storage]:
    """Open a file by its content, whatever its name. Each library is imported only when its format is met."""
    with open_unpacked(path) as file:
        start = bytes(read_up_to(file, 16))
        packed = "" if file.seekable() else ", compressed with zstd"
    if start.startswith(b"SQLite format 3"):
        return f"ROS 2 bag (sqlite3{packed})", SqliteFile(path)
    if start.startswith(b"\x89MCAP"):
        from .mcap import McapFile

        return f"MCAP{packed}", McapFile(path)
    if start.startswith(b"#ROSBAG V2.0") and not packed:
        from .ros1 import Ros1File

        return "ROS 1 bag", Ros1File(path)
    if start.startswith(b"#ROSBAG"):
        raise InputError("unpack it first" if packed else "it is a ROS 1 bag of an old version; run `rosbag fix` on it")
    if not start:
        raise InputError("the file is empty; record or copy it again")
    raise InputError("it does not start as a bag does, so it is corrupt or something else; copy it again")


def _plain_name(name: str) -> str:
    return name.removesuffix(".zstd").removesuffix(".zst").replace(".orig.", ".")


def _one_of_each(files: list[Path], listed: list[str]) -> list[Path]:
    """The files without their copies. `ros2 bag play` leaves an unpacked copy, and `rosbag reindex` a backup."""
    best = {_plain_name(f.name): f for f in sorted(files, key=lambda f: (f.name in listed, -len(f.name)))}
    place = {_plain_name(name): k for k, name in enumerate(listed)}
    kept = [file for file in files if best[_plain_name(file.name)] == file]
    return sorted(kept, key=lambda file: place.get(_plain_name(file.name), math.inf))


def _start_ns(storage: Storage, topic: str) -> float:
    return next((message.log_ns for message in storage.messages([topic], [])), math.inf)
