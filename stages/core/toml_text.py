"""TOML that people wrote, read within limits."""

import re
import tomllib
from typing import Any

from .errors import InputError

MOST_CHARACTERS = 2**24
MOST_KEY_PARTS = 16  # ours have three at most, and the parser's time and memory grow with the square of their number
_KEY_PART = r"""[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+"""
_LONG_KEY = re.compile(rf"(?:^|[\[{{,])(?:{_KEY_PART}\.){{{MOST_KEY_PARTS}}}", re.M)


def parse_toml(text: str) -> dict[str, Any]:
    """Raises `InputError` with the cause, to which the caller adds the file's name and the remedy."""
    if len(text) > MOST_CHARACTERS:
        raise InputError(f"it is over the limit of {MOST_CHARACTERS:,} characters")
    text = text.removeprefix("\ufeff")
    if _LONG_KEY.search(re.sub(r"(?m)^[ \t]*+#.*", "", text)):
        raise InputError(f"a key is over the limit of {MOST_KEY_PARTS} parts")
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(str(error)) from error
    except RecursionError as error:
        raise InputError("its lists or tables are nested too deeply") from error
    except ValueError as error:  # Python's own limit on the digits of an integer
        raise InputError("a number has too many digits") from error
