import pytest

from railsight.pipeline import InputError
from railsight.stages.core.toml_text import parse_toml

OVERSIZED = {
    "nested too deeply": "a=" + "[" * 100_000 + "]" * 100_000,
    "too many digits": "a=" + "9" * 5000,
    "16 parts": ".".join("a" * 30_000) + "=1",
    "limit of 16": "x = {" + " . ".join(['"a b"'] * 30_000) + " = 1}",
    "a key is over": "[" + ".".join("a" * 30_000) + "]",
}


@pytest.mark.parametrize("cause", OVERSIZED)
def test_oversized_text_is_refused(cause):
    with pytest.raises(InputError, match=cause):
        parse_toml(OVERSIZED[cause])


def test_many_dots_in_numbers_or_a_comment_are_no_key():
    assert len(parse_toml(f"\ufeff# ,{'a.' * 50}\nx = [{'1.5, ' * 50}]")["x"]) == 50
