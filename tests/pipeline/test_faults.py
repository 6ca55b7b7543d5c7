import pytest

from railsight.simulation.scenario import Haze
from tests.pipeline.drives import drive, person, run
from tests.pipeline.faults import broken_rules


@pytest.mark.parametrize("first_seed", range(0, 60, 20))
def test_random_faults_give_no_unsafe_clear_and_release_no_brake(first_seed):
    found = {seed: broken_rules(seed) for seed in range(first_seed, first_seed + 20)}
    assert {seed: +rules for seed, rules in found.items() if (+rules).keys() - {"frames", "braked"}} == {}
    assert sum(rules["braked"] for rules in found.values()) >= 15


def test_dense_haze_ends_the_clear_stretch_before_the_person_in_it():
    haze = Haze(at_m=64, size_m=(30, 6, 6), density_per_m=0.3)
    results, _ = run(drive(duration_s=0.5, speeds=[(0, 0)], obstacles=[person(64)], hazes=[haze]))
    assert max(result.decision.clear_m for result in results) < 64
