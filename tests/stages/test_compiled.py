import os
import subprocess
import sys
import time

MODULE = "from railsight.stages.compiled import kernel\n{}\n@kernel\ndef {}():\n    return {}\n"


def test_a_cached_kernel_follows_a_change_in_one_that_it_calls(tmp_path):
    (tmp_path / "outer.py").write_text(MODULE.format("from inner import inner", "outer", "inner()"))
    for value in (1, 22):
        (tmp_path / "inner.py").write_text(MODULE.format("", "inner", value))
        os.utime(tmp_path / "inner.py", (time.time(),) * 2)
        command = [sys.executable, "-c", "from outer import outer; print(outer())"]
        assert subprocess.check_output(command, cwd=tmp_path, text=True) == f"{value}\n"
