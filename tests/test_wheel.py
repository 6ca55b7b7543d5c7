"""The tests run on the source tree, so only this one notices a file that an install would lack."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_wheel_holds_every_file_of_every_package(tmp_path):
    source = tmp_path / "source"
    folders = [marker.parent for marker in ROOT.glob("*/__init__.py") if marker.parent.name != "benchmarks"]
    for folder in folders:
        shutil.copytree(folder, source / folder.name, ignore=shutil.ignore_patterns("__pycache__", "*.md", ".*"))
    wanted = {f"railsight/{path.relative_to(source)}" for path in source.rglob("*") if path.is_file()}
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)

    build = f"from setuptools import build_meta; build_meta.build_wheel({str(tmp_path)!r})"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)

    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if name.startswith("railsight/")} == wanted
    assert "railsight/service/live/inputs/inbox.py" in wanted
