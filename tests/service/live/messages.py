"""Small messages for the stream: good, bad and mutated."""

import random

import msgpack
import numpy as np

from railsight.pipeline import Cloud
from railsight.recordings.pointcloud2 import cloud_to_cdr

POINTS = np.arange(1, 301, dtype="<f4").view([(name, "<f4") for name in "xyz"])
FIELDS = [{"name": name, "offset": 4 * k, "datatype": 7, "count": 1} for k, name in enumerate("xyz")]
ODD_VALUES = [None, True, -1, 0, 1, 2**31, 2**64 - 1, 1e300, float("nan"), "", "x", b"x", [], [[]], {}, {"name": 1}]


def keys(**changes):
    header = {"schema": 1, "seq": 85, "stamp": 12.5, "height": 1, "width": len(POINTS), "point_step": 12}
    return header | {"fields": FIELDS, "data": POINTS.tobytes()} | changes


def packed(**changes):
    return msgpack.packb(keys(**changes))


BAD_MESSAGES = {
    "empty": (b"", "neither"),
    "text": (b"hello, train", "neither"),
    "a list": (msgpack.packb([1, 2]), "neither"),
    "cut in the header": (packed()[:40], "cut short"),
    "cut in the data": (packed()[:-1], "cut short"),
    "cut cdr": (cloud_to_cdr(Cloud(POINTS))[:-50], "cut short"),
    "two in one": (packed() * 2, "one frame a message"),
    "no data": (msgpack.packb({"height": 1}), "lacks width, point_step, fields, data"),
    "no fields": (msgpack.packb({"data": b""}), "lacks height"),
    "data as text": (packed(data="points"), "bin type"),
    "later schema": (packed(schema=2), "schema"),
    "stamp in nanoseconds": (packed(stamp=17 * 10**17), "seconds"),
    "stamp not a number": (packed(stamp=float("nan")), "seconds"),
    "seq as text": (packed(seq="85"), "seq"),
    "absurd width": (packed(width=2**31), "over the limit"),
    "too many points": (packed(width=2_000_001), "over the limit"),
    "field outside": (packed(fields=[*FIELDS[:2], FIELDS[2] | {"offset": 10}]), "outside"),
    "no z": (packed(fields=FIELDS[:2]), "x, y and z"),
    "claims 4 GB of data": (b"\x81\xa4data\xc6\xff\xff\xff\xff", "cut short"),
    "claims a huge list": (b"\x82\xa4data\xc4\x00\xa1a\xdd\x7f\xff\xff\xff", "neither"),
    "nested lists": (b"\x82\xa4data\xc4\x00\xa1a" + b"\xdc\x04\x00" * 20_000, "neither"),
}


def mutations(count, seed):
    """Good messages of both kinds, with bytes changed, cut or added, or with values of the wrong type."""
    rng = random.Random(seed)
    for index in range(count):
        stamp = 1000 + index / 10
        message = bytearray(packed(stamp=stamp) if index % 2 else cloud_to_cdr(Cloud(POINTS, stamp)))
        at = rng.randrange(len(message) - POINTS.nbytes)
        match rng.randrange(5):
            case 0:
                message[at : at + 4] = rng.randbytes(4)
            case 1:
                del message[rng.randrange(len(message)) :]
            case 2:
                message[at:at] = rng.randbytes(rng.randint(1, 9))
            case 3:
                message = packed(**{"stamp": stamp, rng.choice([*keys(), "row_step"]): rng.choice(ODD_VALUES)})
            case _:
                odd = FIELDS[2] | {rng.choice(list(FIELDS[2])): rng.choice(ODD_VALUES)}
                message = packed(stamp=stamp, fields=[*FIELDS[:2], odd])
        yield bytes(message)
