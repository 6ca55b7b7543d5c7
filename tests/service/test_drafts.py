import pytest

from railsight.service.drafts import replacing


def test_a_file_that_is_replaced_keeps_its_mode(tmp_path):
    path = tmp_path / "north.line"
    path.write_bytes(b"old")
    path.chmod(0o640)
    with replacing(path) as file:
        file.write(b"new")
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"new", 0o640)


def test_a_failure_leaves_the_old_file_and_no_other(tmp_path):
    path = tmp_path / "north.line"
    path.write_bytes(b"old")
    with pytest.raises(ZeroDivisionError), replacing(path) as file:
        file.write(b"new" * (1 // 0))
    assert [(left, left.read_bytes()) for left in tmp_path.iterdir()] == [(path, b"old")]
