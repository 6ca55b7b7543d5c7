import json
from dataclasses import replace

import pytest
from typer.testing import CliRunner

from railsight.pipeline import InputError
from railsight.service.cli import app
from railsight.service.fleet.diff import compare_runs
from tests.service.viewer import staged


def write(path, results):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(json.dumps(result.to_dict()) + "\n" for result in results))
    return path


def lines(tmp_path, before, after, tolerance_m=1.0):
    comparison = compare_runs(write(tmp_path / "a", before), write(tmp_path / "b", after), tolerance_m)
    return [" ".join(line.split()) for line in comparison.lines]


def test_runs_that_differ_only_in_timing_and_backend_are_the_same(tmp_path):
    before = staged.drive("blind", "clear", "brake")
    after = [replace(result, backend="gpu", timing_ms={"total": 1.0}) for result in before]
    run = CliRunner().invoke(app, ["diff", str(write(tmp_path / "a", before)), str(write(tmp_path / "b", after))])
    assert (run.exit_code, run.output) == (0, "The decisions are the same in all 3 frames.\n")


def test_neighbouring_frames_that_differ_alike_share_a_line(tmp_path):
    before, after = staged.drive("clear", "clear", "clear", "brake"), staged.drive("clear", "caution", "caution")
    assert lines(tmp_path, before, after) == [
        "frames 1-2 0.1 s clear (clear) -> caution (intruder)",
        "frame 3 0.3 s only in the first run",
    ]
    run = CliRunner().invoke(app, ["diff", str(tmp_path / "a"), str(tmp_path / "b")])
    assert (run.exit_code, run.output.splitlines()[2]) == (1, "The decisions differ in 3 of 4 frames.")


def test_distances_differ_beyond_the_tolerance(tmp_path):
    before = staged.drive("clear", "clear", "clear")
    changes = [{"clear_m": 136.5}, {"clear_m": 100.0}, {"stopping_m": None}]
    after = [replace(r, decision=replace(r.decision, **change)) for r, change in zip(before, changes, strict=True)]
    assert lines(tmp_path, before, after) == [
        "frame 1 0.1 s clear distance shorter by up to 37.0 m",
        "frame 2 0.2 s stopping distance known in one run only",
    ]
    assert lines(tmp_path, before, after, float("inf")) == []


def test_frames_pair_by_stamp_or_else_in_order(tmp_path):
    whole = staged.drive("blind", "clear", "brake")
    later = [replace(result, frame=frame) for frame, result in enumerate(whole[1:])]
    assert lines(tmp_path, whole, later) == ["frame 0 0.0 s only in the first run"]
    before, after = ([replace(r, stamp=None) for r in run] for run in (whole, staged.drive("blind", "blind", "brake")))
    assert lines(tmp_path, before, after) == ["frame 1 0.1 s clear (clear) -> blind (no_track)"]


def test_folders_pair_their_files_by_name(tmp_path):
    for name, level in {"a/same": "clear", "b/same": "clear", "a/x": "clear", "b/x": "brake", "b/new": "clear"}.items():
        write(tmp_path / f"{name}.jsonl", staged.drive(level))
    comparison = compare_runs(tmp_path / "a", tmp_path / "b", 1.0)
    assert (comparison.frames, comparison.differing, comparison.lines[::2]) == (3, 2, ["new.jsonl", "x.jsonl"])


@pytest.mark.parametrize(
    ("content", "message"),
    [(None, "cannot read"), (b"", "no results"), (b"\n{}", "line 2"), (b"[1]", "line 1"), (b"\x89MCAP\xff", "line 1")],
)
def test_what_is_not_a_run_is_refused(content, message, tmp_path):
    if content is not None:
        (tmp_path / "b").write_bytes(content)
    with pytest.raises(InputError, match=message):
        compare_runs(write(tmp_path / "a", staged.drive("clear")), tmp_path / "b", 1.0)


def test_a_folder_is_not_compared_with_a_file_and_must_hold_results(tmp_path):
    with pytest.raises(InputError, match="is a folder"):
        compare_runs(write(tmp_path / "a", staged.drive("clear")), tmp_path, 1.0)
    with pytest.raises(InputError, match=r"no \.jsonl"):
        compare_runs(tmp_path, tmp_path, 1.0)


def weighed(tmp_path, before, after, *verdicts):
    """Two batch folders of one drive. Each verdict is a mark and the second at which its alarm is."""
    for name, levels in (("a", before), ("b", after)):
        write(tmp_path / name / "x.jsonl", staged.drive(*levels) if isinstance(levels[0], str) else levels)
        (tmp_path / name / "x.json").write_text('{"drive": "/archive/x.mcap"}')
    entry = '[[alarm]]\nverdict = "{0}"\ndrive = "/archive/x.mcap"\nfrom_s = {1}\nto_s = {1}\nstamp = {2}\n'
    (tmp_path / "a/verdicts.toml").write_text("".join(entry.format(mark, at, 1000 + at) for mark, at in verdicts))
    return [" ".join(line.split()) for line in compare_runs(tmp_path / "a", tmp_path / "b", 1.0).balance.lines()]


def two(first, second):
    """Levels at 0 s and at 12 s, which are two alarms."""
    return [first, *["clear"] * 119, second]


@pytest.mark.parametrize(
    ("before", "after", "conclusion"),
    [
        (two("brake", "brake"), two("brake", "clear"), "BETTER: it has fewer false alarms."),
        (two("brake", "brake"), two("brake", "caution"), "BETTER: it has fewer false alarms."),
        (two("clear", "clear"), two("brake", "clear"), "BETTER: it finds more true alarms."),
        (two("brake", "clear"), two("brake", "brake"), "WORSE: it has more false alarms."),
        (two("brake", "brake"), two("clear", "clear"), "WORSE: it loses a true alarm, or its brake."),
        (two("brake", "brake"), two("caution", "clear"), "WORSE: it loses a true alarm, or its brake."),
        (two("clear", "clear"), two("brake", "brake"), "finds more true alarms, but has more false alarms."),
        (two("brake", "brake"), ["brake", *["blind"] * 120], "fewer false alarms, but has a longer blind time."),
    ],
)
def test_the_verdicts_say_which_run_is_better(tmp_path, before, after, conclusion):
    assert weighed(tmp_path, before, after, ("true", 0), ("false", 12))[-1].endswith(conclusion)


def test_without_a_verdict_it_cannot_be_told_and_a_stray_one_is_listed(tmp_path):
    lines = weighed(tmp_path, two("brake", "clear"), two("brake", "caution"), ("false", 6))
    assert "Not marked 1 0 0 0" in lines
    assert lines[-2].startswith("A verdict matches no alarm: false, at 6.0 s of /archive/x.mcap")
    assert lines[-1].startswith("It cannot be told")


def test_a_true_alarm_that_comes_later_has_less_reach(tmp_path):
    people = [replace(staged.PERSON, distance_m=60 - 1.5 * k) for k in range(8)]
    before = [staged.result("brake", k, tracks=[person]) for k, person in enumerate(people)]
    lines = weighed(tmp_path, before, [*staged.drive(*["clear"] * 4), *before[4:]], ("true", 0.5))
    assert "Reach for true alarms 60.0 -> 54.0 m" in lines
    assert lines[-1] == "The second run is WORSE: it has a shorter reach for true alarms."


def test_two_files_of_results_find_their_verdicts_by_the_stamps(tmp_path):
    weighed(tmp_path, two("brake", "brake"), two("brake", "clear"), ("true", 0), ("false", 12))
    excerpt = write(tmp_path / "excerpt.jsonl", staged.drive(*two("brake", "brake"))[50:])
    balance = compare_runs(excerpt, tmp_path / "b/x.jsonl", 1.0, tmp_path / "a/verdicts.toml").balance
    assert "BETTER" in balance.conclusion()
