"""Whatever is done to a file, reading it ends in clouds or in a message."""

import random
import zlib

import pytest

from railsight.pipeline import InputError
from railsight.recordings import open_drive
from tests.recordings import files

MUTATIONS = 40
AWKWARD = [
    b"\xff" * 4,
    b"\xff" * 8,
    b"\xff\xff\xff\x7f",
    bytes(8),
    b"99999999999",
    b"-1",
    b"\n",
    b" ",
    b",",
    b'"',
    b"1e999",
]


def mutate(content, rng):
    content = bytearray(content)
    for _ in range(rng.choice([1, 1, 2, 8])):
        # Headers and indexes lie at the ends.
        at = rng.choice([rng.randrange(400), len(content) - rng.randrange(400), rng.randrange(len(content) + 1)])
        at = min(max(at, 0), len(content))
        match rng.randrange(6):
            case 0:
                del content[at:]
            case 1:
                del content[at : at + rng.randrange(1, 30)]
            case 2:
                content[at:at] = rng.choice(AWKWARD)
            case 3:
                content[at : at + len(new)] = (new := rng.choice(AWKWARD))
            case _:
                content[at : at + 1] = rng.randbytes(1)
    return bytes(content)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", files.FORMATS)
def test_a_mutated_file_gives_clouds_or_a_message(tmp_path, kind):
    path = files.FORMATS[kind](tmp_path / "ride", files.drive(3, rings=8, columns=30))
    parts = sorted(part for part in [path, *path.rglob("*")] if part.is_file() and "oxts" not in part.parts)
    rng, noticed = random.Random(zlib.crc32(kind.encode())), 0
    for _ in range(MUTATIONS):
        part = rng.choice(parts)
        original = part.read_bytes()
        part.write_bytes(mutate(original, rng))
        try:
            drive = open_drive(path)
            returns = [cloud.count_returns() for cloud in drive]
            assert all(isinstance(data, bytes) for data in drive.attachments.values())
            assert len(returns) >= 3 or drive.losses or (returns and "sqlite3" in kind)  # SQLite has no checksums
            noticed += bool(drive.losses)
        except InputError as error:
            assert "\n" not in str(error)
            noticed += 1
        part.write_bytes(original)
    assert noticed > MUTATIONS / 10
