import csv

import pytest

from railsight.service.tables import cell, write_table


@pytest.mark.parametrize("start", ["=", "+", "-", "@", "\uff1d", " =", "\t=", "\r=", '"='])
def test_text_cannot_begin_a_formula_whichever_sign_splits_the_cells(start):
    assert cell(f"{start}1+1").startswith("'")
    assert cell(f"line 4;{start}1+1").startswith("line 4;'")


def test_numbers_and_plain_text_stay_as_they_are(tmp_path):
    write_table(tmp_path / "a.csv", "abcde", [{"a": -1.23456, "b": "Zürich, north-east", "c": None, "d": ["x", "=y"]}])
    rows = list(csv.reader((tmp_path / "a.csv").read_text("utf-8").splitlines()))
    assert rows == [list("abcde"), ["-1.235", "Zürich, north-east", "", "x;' =y", ""]]
