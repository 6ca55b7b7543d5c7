import numpy as np
import pytest
from scipy.spatial import KDTree

from railsight.pipeline import InputError
from railsight.simulation.alignment import Alignment
from railsight.simulation.car import timetable
from railsight.simulation.railway import build_railway
from railsight.simulation.scenario import Scenario, Stretch
from railsight.simulation.scenarios import SCENARIOS
from railsight.simulation.scenes import SCENES
from railsight.simulation.truth import gap_m, outside_m
from railsight.stages.core.settings import EnvelopeSettings


def least_clearance_m(line, from_m, to_m, gauge_m=1.52, seed=0):
    """Between the default envelope and the corners, edges and middles of everything that is built."""
    alignment = Alignment(line, from_m, to_m)
    quads = build_railway(alignment, gauge_m, seed).quads
    points = np.concatenate([quads[:, 0], quads[:, 2], quads.mean(axis=1), quads[:, :2].mean(axis=1)])
    along = np.arange(from_m - 2, to_m + 2, 0.25)
    origin, left, up = (
        alignment.place(np.column_stack(np.broadcast_arrays(along, *tip))) for tip in ((0, 0), (1, 0), (0, 1))
    )
    _, nearest = KDTree(origin[:, :2]).query(points[:, :2])
    ahead = np.gradient(origin, axis=0)
    axes = np.linalg.inv(np.stack([ahead, left - origin, up - origin], axis=-1))
    _, left_m, up_m = np.einsum("nij,nj->in", axes[nearest], points - origin[nearest])
    return outside_m(EnvelopeSettings(), left_m, up_m).min()


@pytest.mark.parametrize(("seed", "name"), list(enumerate(SCENES)))
def test_nothing_built_enters_the_envelope(seed, name):
    assert least_clearance_m(SCENARIOS[name](seed).line, 180, 400, seed=seed) > 0.04


@pytest.mark.parametrize("shape", ["tube", "box", "horseshoe"])
@pytest.mark.parametrize("more", [{"gate": True}, {"platform": "both"}, {"neighbour_m": 3.4, "floor": "flush"}])
def test_nor_in_the_tightest_curve_of_the_narrowest_tunnel(shape, more):
    line = [Stretch(length_m=40, shape=shape, width_m=5, radius_m=100, lining_depth_m=0.18, **more)]
    assert least_clearance_m(line, 0, 40, gauge_m=1.7) > 0.03


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_every_family_survives_toml_and_stops_short_of_its_intruder(seed):
    for name, family in SCENARIOS.items():
        scenario = family(seed)
        assert Scenario.from_toml(scenario.to_toml()) == scenario == family(seed) != family(seed + 1)
        inside = [o for o in scenario.obstacles if gap_m(EnvelopeSettings(), o.offset_m, o.base_m, o.size_m) < 0]
        assert inside or not name.endswith("_person")
        assert all(5 < obstacle.at_m - timetable(scenario)[1][-1] < 20 for obstacle in inside), name


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("speed = 3", "speed: Extra"),
        ("[[line]]\nradius_m = 20", "line.0: radius_m must be"),
        ("[[line]]\nswitch = 'facing'", "needs neighbour_m"),
        ("[[line]]\nplatform = 'left'\nneighbour_m = 4", "stands on the second track"),
        ("line = []", "line: "),
        ("speeds = [[2, 1], [1, 1]]", "times must rise"),
        ("duration_s = nan", "duration_s"),
        ("duration_s = ", "not valid TOML"),
    ],
)
def test_a_wrong_scenario_names_its_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        Scenario.from_toml(text)
