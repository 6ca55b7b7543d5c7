import pytest

from tests.regression.stored_drives import RECIPES, replayed, stored

# Processors round fused arithmetic differently, which can move the end of sight by one of its 1 m steps.
TOLERANCES = {"clear_m": 1.01, "safe_speed_mps": 0.2, "stopping_m": 0.5}
TOLERANCE = 0.03


def differences(old, new, place="", key=""):
    if isinstance(old, dict) and isinstance(new, dict) and old.keys() == new.keys():
        for name in old:
            yield from differences(old[name], new[name], f"{place}.{name}", name)
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for k, pair in enumerate(zip(old, new, strict=True)):
            yield from differences(*pair, f"{place}[{k}]", key)
    elif new != (pytest.approx(old, abs=TOLERANCES.get(key, TOLERANCE)) if isinstance(old, float) else old):
        yield f"{place}: {old} became {new}"


@pytest.mark.parametrize("name", RECIPES)
def test_a_stored_drive_gives_its_stored_results(name):
    changed = list(differences(stored(name), replayed(name)))
    assert not changed, "if this is meant, run `python -m tests.regression.stored_drives` and commit the results"


def test_the_comparison_notices_a_moved_intruder():
    old, new = (stored("box_on_a_street") for _ in range(2))
    new[-1]["tracks"][0]["distance_m"] += 0.1
    assert len(list(differences(old, new))) == 1
