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
    assert (run.exit_code, run.output.splitlines()[-1]) == (1, "The decisions differ in 3 of 4 frames.")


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
