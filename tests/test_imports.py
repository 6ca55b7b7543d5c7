"""The import rules of docs/architecture.md."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
MAY_IMPORT = {
    "stages": set(),
    "cpu": {"stages"},
    "gpu": {"stages"},
    "pipeline": {"stages", "cpu", "gpu"},
    "recordings": {"stages"},
    "simulation": {"stages", "recordings", "pipeline"},
    "service": {"stages", "cpu", "gpu", "pipeline", "recordings", "simulation"},
}
STAGES = [
    "core",
    "admission",
    "layout",
    "echoes",
    "frame",
    "plane",
    "axis",
    "motion",
    "line",
    "routes",
    "visibility",
    "tracks",
    "train",
    "scene",
    "decision",
]


def imported(source, package):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def breaches(path, source):
    folder, stage = path.parts[0], Path(path.parts[1]).stem
    for name in imported(source, ".".join(["railsight", *path.parent.parts])):
        top, their_folder, their_stage, *_ = [*name.split("."), "", ""]
        if top == "railsight" and folder == their_folder == "stages":
            allowed = STAGES.index(their_stage) <= STAGES.index(stage)
        elif top == "railsight":
            allowed = their_folder in {folder, *MAY_IMPORT[folder]}
        else:
            allowed = top not in ("tests", "benchmarks") and (top != "torch" or folder == "gpu")
        if not allowed:
            yield f"{path} imports {name}"


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_a_folder_imports_only_what_it_may(folder):
    files = list((ROOT / folder).rglob("*.py"))
    assert files
    assert [breach for file in files for breach in breaches(file.relative_to(ROOT), file.read_text())] == []


@pytest.mark.parametrize(
    ("path", "source"),
    [
        ("stages/axis/finder.py", "from ..tracks.tracker import Tracker"),
        ("stages/core/axis.py", "from ... import pipeline"),
        ("recordings/drive.py", "import railsight.service.cli"),
        ("pipeline/pipeline.py", "def late():\n    import torch"),
    ],
)
def test_a_breach_is_noticed(path, source):
    assert len(list(breaches(Path(path), source))) == 1
