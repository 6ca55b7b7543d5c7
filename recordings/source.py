"""What a bag and a folder of frames have in common."""

import re
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple, Protocol

from ..stages.core.cloud import Cloud
from ..stages.core.errors import InputError

CUT_OFF = "it is cut off, and what followed is lost"


class CalibrationError(InputError):
    """Raw packets lack a usable calibration. Unlike damage to one frame, this ends the run."""


class Topic(NamedTuple):
    name: str
    type: str
    messages: int


class Frame(NamedTuple):
    """A frame that has been found but not yet decoded, so that skipping it is cheap."""

    name: str
    stamp: float | None
    load: Callable[[], Cloud]


class Source(Protocol):
    files: list[Path]
    format: str
    stamps_from: str
    frame_count: int | None
    topic: str | None
    topics: list[Topic]
    notes: list[str]

    def frames(self, losses: list[str]) -> Iterator[Frame]:
        """Every frame that can be found. What cannot is added to `losses`."""
        ...

    def attachments(self) -> dict[str, bytes]: ...


@contextmanager
def losing(losses: list[str], what: str) -> Iterator[None]:
    """Damage met inside this block ends the block, and is added to `losses`."""
    try:
        yield
    except CalibrationError:
        raise
    except InputError as error:
        losses.append(f"{what}: {error}")
    except struct.error:
        losses.append(f"{what}: a record is corrupt or cut short")
    except OSError as error:
        losses.append(f"{what}: {error.strerror or error}")


@contextmanager
def library_reading(what: str) -> Iterator[None]:
    """Readers from libraries raise all kinds of error on a corrupt file. Make them one."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:120] or type(error).__name__
        raise InputError(f"{what} is corrupt or cut short ({cause}); copy or export it again") from error


def natural_order(name: str) -> tuple[list[str | Decimal], str]:
    """A sort key that puts `2` before `10`, and `5.05` before `5.1`."""
    parts = re.split(r"([0-9]+(?:\.[0-9]+(?!\.?[0-9]))?)", name.lower())
    return [Decimal(part) if k % 2 else part for k, part in enumerate(parts)], name


def name_pattern(name: str) -> str:
    """What the files of one series have in common."""
    return re.sub(r"\d+(\.\d+)?", "#", name.lower())


def some(names: list[str], limit: int = 6) -> str:
    """A list that fits in a message."""
    return ", ".join(names[:limit]) + (f" and {len(names) - limit} more" if len(names) > limit else "")
