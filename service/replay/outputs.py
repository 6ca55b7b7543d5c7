"""The files that a replay writes."""

import json
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Self, TextIO

from ...pipeline import Cloud, InputError, Pipeline, Result

STDOUT = Path("-")


class ResultLines:
    """One JSON line for each frame, as it comes. An older file is left alone until there is a first result."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._file: TextIO | None = sys.stdout if path == STDOUT else None
        if path.is_dir() or not path.parent.is_dir():
            fault = "it is a folder" if path.is_dir() else f"the folder {path.parent} does not exist"
            raise InputError(f"cannot write {path}: {fault}; give --out the name of a file")

    def add(self, cloud: Cloud, result: Result, pipeline: Pipeline) -> None:
        try:
            self._file = self._file or self._path.open("w", encoding="ascii")
            self._file.write(json.dumps(result.to_dict()) + "\n")
            self._file.flush()
        except BrokenPipeError:  # as in `--out - | head`; the command line ends quietly
            raise
        except OSError as error:
            raise InputError(f"cannot write {self._path}: {error.strerror}; choose another place") from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._file and self._file is not sys.stdout:
            with suppress(OSError):  # `add` has reported it
                self._file.close()


def refuse_overwriting(outputs: Mapping[str, Path | None], inputs: Iterable[Path]) -> None:
    """No option may name a file that is read, or one that another option writes."""
    taken = {_identity(path): "an input of this run" for path in inputs}
    for option, path in outputs.items():
        if path is None or (path.exists() and not path.is_file()):
            continue
        if use := taken.get(_identity(path)):
            raise InputError(f"{option} {path} would overwrite {use}; give another name")
        taken[_identity(path)] = f"the file for {option}"


def _identity(path: Path) -> object:
    """The same for every link to a file."""
    return ((status := path.stat()).st_dev, status.st_ino) if path.exists() else path.resolve()
