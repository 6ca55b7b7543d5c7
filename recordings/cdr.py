"""The fields of a serialised ROS message, one after another: ROS 1's form, and ROS 2's CDR and XCDR2.

General ROS deserialisers copy the points and believe the header. Here every size is checked against the bytes at hand.
"""

import math
import struct

from ..stages.core.errors import InputError

Buffer = bytes | bytearray | memoryview

CDR_LITTLE_ENDIAN = b"\0\1\0\0"
MAX_NAME_BYTES = 1024
# A message's second byte names its form. The lowest bit of that byte is the byte order.
_CDR = 0
_XCDR2 = 6
_DELIMITED_XCDR2 = 8


class MessageReader:
    """`encoding` is "cdr" or "ros1", and `kind` names the message in errors."""

    def __init__(self, message: Buffer, encoding: str, kind: str) -> None:
        view = memoryview(message)
        self._kind = kind
        self._at = 0
        self.is_ros1 = encoding == "ros1"
        self._form = None if self.is_ros1 or len(view) < 2 or view[0] else view[1] & ~1
        if not self.is_ros1 and self._form not in (_CDR, _XCDR2, _DELIMITED_XCDR2):
            raise InputError(f"the message does not start as CDR does; it is corrupt, or not a serialised {kind}")
        self._view = view if self.is_ros1 else view[4:]
        self.byte_order = "<" if self.is_ros1 or view[1] & 1 else ">"
        self._alignment = 1 if self.is_ros1 else 8 if self._form == _CDR else 4
        self.begin_struct()

    @property
    def is_delimited(self) -> bool:
        return self._form == _DELIMITED_XCDR2

    def begin_struct(self) -> None:
        if self.is_delimited:
            self.number("I")

    def take(self, size: int) -> memoryview:
        if self._at + size > len(self._view):
            raise InputError(f"the message ends early; it is cut short, or is not a {self._kind}")
        self._at += size
        return self._view[self._at - size : self._at]

    def peek(self, size: int) -> bytes:
        return bytes(self._view[self._at : self._at + size])

    def number(self, code: str, limit: float = math.inf) -> int:
        (value,) = self.numbers(code, 1)
        if value > limit:
            raise InputError(
                f"the message's header holds {value:,} where the limit is {limit:,}; "
                f"it is corrupt, or is not a {self._kind}"
            )
        return value

    def numbers(self, code: str, count: int) -> tuple:
        size = struct.calcsize(code)
        self._at += -self._at % min(size, self._alignment)
        return struct.unpack(f"{self.byte_order}{count}{code}", self.take(size * count))

    def floats(self, count: int) -> tuple[float, ...]:
        """A struct of float64, such as a vector."""
        self.begin_struct()
        return self.numbers("d", count)

    def structs(self, limit: float) -> int:
        """The length of a sequence of structs."""
        if self._form in (_XCDR2, _DELIMITED_XCDR2):
            self.number("I")
        return self.number("I", limit)

    def text(self, limit: int = MAX_NAME_BYTES) -> str:
        return bytes(self.take(self.number("I", limit))).rstrip(b"\0").decode(errors="replace")

    def time(self) -> float | None:
        self.begin_struct()
        nanoseconds = self.number("I" if self.is_ros1 else "i") * 10**9 + self.number("I")
        return nanoseconds / 10**9 if nanoseconds else None

    def stamp(self) -> float | None:
        """The first half of a `std_msgs/Header`. Its `frame_id` is the next text."""
        self.begin_struct()
        if self.is_ros1:
            self.number("I")
        return self.time()


class CdrWriter:
    def __init__(self) -> None:
        self._body = bytearray()

    def put(self, code: str, *values: float) -> None:
        """`code` is for `struct`, with its widest number first."""
        self._body += bytes(-len(self._body) % struct.calcsize(code[0])) + struct.pack(f"<{code}", *values)

    def put_text(self, text: str) -> None:
        encoded = text.encode(errors="replace") + b"\0"
        self.put("I", len(encoded))
        self._body += encoded

    def message(self) -> bytes:
        return CDR_LITTLE_ENDIAN + self._body
