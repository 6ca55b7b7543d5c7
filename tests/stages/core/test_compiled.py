import subprocess
import sys

import pytest

KERNEL = "from railsight.stages.core.compiled import kernel\n{}\n@kernel\ndef {}():\n    return {}\n"
RUN = "from outer import outer; print(outer(), 'loaded' if outer.stats.cache_hits else 'compiled')"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "constants.py").write_text("JOIN_M = 1")
    (tmp_path / "inner.py").write_text(KERNEL.format("from constants import JOIN_M", "inner", "JOIN_M"))
    (tmp_path / "outer.py").write_text(KERNEL.format("from inner import inner", "outer", "inner()"))
    return lambda: subprocess.check_output([sys.executable, "-B", "-c", RUN], cwd=tmp_path, text=True).strip()


def test_a_cached_kernel_follows_a_change_in_a_constant_or_a_kernel_of_another_file(run, tmp_path):
    assert (run(), run()) == ("1 compiled", "1 loaded")
    (tmp_path / "constants.py").write_text("JOIN_M = 2")
    assert run() == "2 compiled"
    (tmp_path / "inner.py").write_text(KERNEL.format("", "inner", 3))
    assert run() == "3 compiled"


def test_only_the_kernels_that_python_calls_are_loaded_ahead_and_a_stale_one_is_not_compiled(run, tmp_path):
    def loaded():
        script = "import outer, railsight.stages.core.compiled as c; c.load_kernels(); "
        script += "print([kernel.__name__ for kernel in c.KERNELS if kernel.signatures])"
        return subprocess.check_output([sys.executable, "-B", "-c", script], cwd=tmp_path, text=True).strip()

    run()
    assert loaded() == "['outer']"
    (tmp_path / "constants.py").write_text("JOIN_M = 2")
    assert loaded() == "[]"


def zeroed_in_the_middle(content):
    return content[:1000] + bytes(1000) + content[2000:]


@pytest.mark.parametrize(
    ("suffix", "damage"), [("nbc", lambda _: b""), ("nbi", lambda _: b""), ("nbc", zeroed_in_the_middle)]
)
def test_a_damaged_cache_mends_itself(run, tmp_path, suffix, damage):
    run()
    for file in tmp_path.rglob(f"*.{suffix}"):
        file.write_bytes(damage(file.read_bytes()))
    assert (run(), run()) == ("1 compiled", "1 loaded")
