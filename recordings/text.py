"""Bytes to text, for the files that people write or export."""

import json
from pathlib import Path

from ..stages.core.errors import InputError

MAX_SETTINGS_BYTES = 2**20


def decode(content: bytes) -> str:
    """UTF-8 or UTF-16. Any other byte, such as a Windows-1252 letter in a title, stays as its escape: `\\xfc`."""
    return content.decode(json.detect_encoding(content), "backslashreplace")


def read_settings(path: Path, most_bytes: int = MAX_SETTINGS_BYTES) -> str:
    """A small file that someone wrote: settings, a scenario or a table. Raises `OSError` too."""
    with path.open("rb") as file:
        content = file.read(most_bytes + 1)
    if len(content) > most_bytes:
        raise InputError(f"it is over the limit of {most_bytes >> 20} MiB, so it is another kind of file")
    return decode(content)
