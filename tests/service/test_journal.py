import numpy as np
import pytest

from railsight.pipeline import InputError
from railsight.service.journal import FIRST_LINE, ROW, Note, Picture, Run, Spell, encode, read_journal

RUN = Run(100.0, "a1", "0.3.0", "tcp://127.0.0.1:5555", "[track]\ngauge_m = 1.435\n", "digest", None)


def spell(level, first, count=5):
    rows = np.zeros(count, ROW)
    rows["sent_at"] = np.arange(first, first + count)
    return Spell(level, "because", None, None, "north", ("late",), rows)


CONTENT = FIRST_LINE + b"".join(map(encode, [RUN, spell("clear", 0), spell("clear", 5), spell("brake", 10)]))


@pytest.fixture
def read(tmp_path):
    def entries_and_losses(content):
        path, losses = tmp_path / "a.journal", []
        path.write_bytes(content)
        return list(read_journal(path, losses)), losses

    return entries_and_losses


def times(entries):
    return [time for entry in entries if isinstance(entry, Spell) for time in entry.rows["sent_at"]]


def test_entries_come_back_and_the_records_of_one_spell_are_joined(read):
    note = Note(115.0, "acknowledged", {"objects": 1})
    picture = Picture(110.0, {"frame": 3}, np.array([[412.345, -1.2, 0.5]], np.float32))
    (run, clear, brake, pictured, noted), losses = read(CONTENT + encode(picture) + encode(note))
    assert (run, noted, losses) == (RUN, note, [])
    assert (clear[:-1], len(clear.rows), brake.level) == (spell("clear", 0)[:-1], 10, "brake")
    assert pictured.result == picture.result
    assert pictured.points_m == pytest.approx(picture.points_m, abs=0.011)


def test_a_file_torn_anywhere_gives_its_whole_records_and_names_the_loss(read):
    ends = np.cumsum([len(FIRST_LINE + encode(RUN)), *[len(encode(spell("clear", 0)))] * 3]).tolist()
    for size in range(0, len(CONTENT), 7):
        for unwritten in (b"", bytes(40)):
            entries, losses = read(CONTENT[:size] + unwritten)
            assert len(times(entries)) >= 5 * sum(end <= size for end in ends[1:])
            assert times(entries) == list(range(len(times(entries))))
            assert losses or size in ends or unwritten


def test_a_damaged_byte_costs_one_record_at_most(read):
    for place in range(len(FIRST_LINE), len(CONTENT), 3):
        content = bytearray(CONTENT)
        content[place] ^= 0x55
        entries, losses = read(content)
        assert len(times(entries)) >= 10
        assert set(times(entries)) <= set(range(15))
        assert len(losses) == 1


@pytest.mark.parametrize(
    ("content", "cause"),
    [(CONTENT.replace(b"journal 1", b"journal 2"), "version 2; upgrade"), (b"Dear diary,\n", "not a journal")],
)
def test_a_newer_journal_or_another_file_is_refused(read, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)
