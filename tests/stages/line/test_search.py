"""Cold starts in a tunnel of one shape, in which only cabinets tell the places apart."""

import numpy as np
import pytest

from railsight.stages.line.landmarks import NOT_SEEN, landmark_odds, sizes_in_view
from railsight.stages.line.line import Line
from railsight.stages.line.search import Search
from railsight.stages.line.signature import MIDDLE_M, SECTORS, TO_M, nearest_by_sector
from railsight.stages.line.tables import Metres, Route

LENGTH_M, WALL_M = 3000, 2.7
ANGLES_RAD = np.radians(np.arange(1, 360, 4))


def tunnel(seed, cabinets=120):
    """The radius by metre and angle."""
    rng, radius_m = np.random.default_rng(seed), np.full((LENGTH_M, len(ANGLES_RAD)), WALL_M)
    for metre in rng.integers(LENGTH_M, size=cabinets):
        radius_m[metre, rng.choice([0, 45]) :][:5] -= rng.uniform(0.08, 0.2)
    return radius_m


def points_of(radius_m):
    along_m = np.broadcast_to(np.arange(len(radius_m))[:, None] + 0.5, radius_m.shape)
    points = along_m, radius_m * np.cos(ANGLES_RAD), MIDDLE_M + radius_m * np.sin(ANGLES_RAD)
    return np.array(points, np.float32).reshape(3, -1)


def found(learned_m, ridden_m, start_m):
    """The run until a place is given, and that place's error; None within 150 m. The train sees walls 3 cm farther."""
    signature = nearest_by_sector(points_of(learned_m), 0.0, LENGTH_M, 1.0)
    metres = Metres(None, None, signature, None, None, None)
    search = Search(Line(1.435, metres, (Route("main", 0, np.arange(LENGTH_M)),), None))
    for run_m in range(0, 150, 2):
        if place := search.update(points_of(ridden_m[start_m + run_m :][:TO_M] + 0.03), 2.0):
            return run_m, place[1] - start_m - run_m
    return None


@pytest.mark.parametrize("start_m", [100, 900, 1700, 2500])
def test_shallow_cabinets_give_the_place(start_m):
    _, error_m = found(tunnel(0), tunnel(0), start_m)
    assert abs(error_m) < 1


@pytest.mark.parametrize("cabinets", [0, 120])
def test_a_tunnel_of_the_same_shape_with_other_cabinets_gives_no_place(cabinets):
    assert [found(tunnel(0), tunnel(seed, cabinets), 500) for seed in range(1, 6)] == [None] * 5


def test_a_landmark_counts_by_how_rare_it_is_nearby():
    signature = np.full((400, SECTORS), WALL_M, np.float32)
    signature[200, 0] = signature[::10, 1] = WALL_M - 0.15
    signature[:, 2] = np.nan
    size = sizes_in_view(signature[180:210])[20, 0]
    lone, repeated, never_seen, absent = landmark_odds(signature)[size, :4, 200]
    assert lone > 2 * repeated > 0 == never_seen > absent


def test_a_sector_with_few_returns_has_no_landmarks():
    seen = np.full((TO_M, SECTORS), np.inf, np.float32)
    seen[::4], seen[20] = WALL_M, WALL_M - 0.5
    assert (sizes_in_view(seen) == NOT_SEEN).all()
