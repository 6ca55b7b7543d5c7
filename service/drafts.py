"""Writing a file so that the one it replaces survives until the new one is whole."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from ..stages.core.errors import InputError


class Draft:
    """A hidden file beside `path`. `keep` puts it in that one's place, and `discard` removes it if it was not kept."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self.explaining_errors():
            if path.exists() and not path.is_file():
                raise InputError(f"cannot write {path}: it is not a plain file; give a file's name")
            self._target = path.resolve()
            self._hidden = self._target.with_name(f".railsight-{uuid.uuid4().hex}.part")
            self.file = self._hidden.open("xb")

    def keep(self) -> None:
        """Replace the target, and keep its permissions.

        A loss of power leaves either the old file or the new, whole.
        """
        with self.explaining_errors():
            self.file.close()
            sync(self._hidden)
            if self._target.exists():
                shutil.copymode(self._target, self._hidden)
            self._hidden.replace(self._target)
            sync(self._target.parent)

    def keep_if_alone(self) -> None:
        """Keep an unfinished draft only if there is no older file, which it must not replace."""
        if not self._target.exists():
            self.keep()

    def discard(self) -> None:
        self._hidden.unlink(missing_ok=True)
        with suppress(OSError):  # closing fails too if the disk is full
            self.file.close()

    @contextmanager
    def explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(f"cannot write {self.path}: {error.strerror}; choose another place") from error


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` if the block ends well."""
    draft = Draft(path)
    try:
        with draft.explaining_errors():
            yield draft.file
        draft.keep()
    finally:
        draft.discard()


def sync(path: Path) -> None:
    """Wait until a file, or a folder's list of names, is on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
