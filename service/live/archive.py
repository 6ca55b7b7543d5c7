"""A folder of numbered files under a quota, for incidents or the journal."""

import errno
import re
import tempfile
from datetime import UTC, datetime
from pathlib import Path

from ...stages.core.errors import InputError

UNFINISHED = ".partial"


class Archive:
    """It counts and deletes only files with the names that it gives.

    They are numbered, because a vehicle's clock may be years wrong after a power cut.
    """

    def __init__(self, folder: Path, kind: str, suffix: str, quota_bytes: int) -> None:
        self.quota_bytes = quota_bytes
        self._folder = folder
        self._kind = kind
        self._suffix = suffix
        self._name = re.compile(rf"{kind}-(\d+)-\d{{8}}T\d{{6}}Z{re.escape(suffix)}({re.escape(UNFINISHED)})?")
        self._older: list[tuple[int, Path, int]] = []  # number, path and size, oldest first
        try:
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):  # a full disk must not keep the service down
                raise InputError(f"cannot save {kind}s in {folder}: {error.strerror}; choose another") from error

    def next_path(self) -> Path:
        self._folder.mkdir(parents=True, exist_ok=True)
        named = ((self._name.fullmatch(path.name), path) for path in self._folder.iterdir())
        self._older = sorted((int(name[1]), path, path.stat().st_size) for name, path in named if name)
        number = self._older[-1][0] + 1 if self._older else 1
        return self._folder / f"{self._kind}-{number:06d}-{datetime.now(UTC):%Y%m%dT%H%M%S}Z{self._suffix}"

    def make_room(self, size_bytes: int) -> bool:
        """Delete the oldest files until the newest may grow to this size. False if it never may."""
        if size_bytes > self.quota_bytes:
            return False
        while size_bytes + sum(size for _, _, size in self._older) > self.quota_bytes:
            self._older.pop(0)[1].unlink(missing_ok=True)
        return True
