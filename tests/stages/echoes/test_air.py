from dataclasses import replace

import numpy as np
import pytest

from railsight.stages.core.errors import NoEvidence
from railsight.stages.core.images import RangeImage
from railsight.stages.echoes.dust import solidity
from railsight.stages.echoes.solids import solid_returns
from tests.stages.scenes import BED, LAYOUT, box, image_of, person

WALL_M = 60.0
SHAPE = LAYOUT.shape


def before_a_wall(near):
    near = near.astype(np.float32)
    xyz = np.stack([near, 0 * near, 0 * near])
    return RangeImage(near, np.full_like(near, WALL_M), 0 * near, near > 0, xyz, by_order=True)


def dust(share):
    rng = np.random.default_rng(0)
    return np.where(rng.random(SHAPE) < share, rng.uniform(10, 25, SHAPE), WALL_M)


def test_dust_gives_way_to_the_second_echo():
    image = before_a_wall(dust(0.3))
    cleaned = solid_returns(image, LAYOUT).image
    assert (cleaned.near == WALL_M).all()
    assert np.allclose(cleaned.xyz[0], WALL_M)
    assert (image.near < WALL_M).any()  # the backend's own buffers are left alone


def test_a_cable_that_lets_the_beam_pass_stays():
    near = np.full(SHAPE, WALL_M)
    near[5:30, 30] = 20
    assert (solid_returns(before_a_wall(near), LAYOUT).image.near == near).all()


def test_a_return_from_the_window_alone_is_no_return():
    near = np.full(SHAPE, 0.2, np.float32)
    image = RangeImage(near, near, near, near > 0, np.stack([near] * 3), by_order=True)
    with pytest.raises(NoEvidence, match="covered"):
        solid_returns(image, LAYOUT)


def test_with_one_echo_a_body_inside_a_cloud_is_solid_and_the_cloud_is_not():
    near, body = dust(0.1).astype(np.float32), np.zeros(SHAPE, bool)
    body[10:30, 28:32] = True
    near[body] = 18
    rays = np.flatnonzero(near < WALL_M)
    solid, _ = solidity(near, near, rays, np.full(len(rays), 10, np.float32))
    assert (solid[body.flat[rays]] == 1).all()
    assert np.mean(solid[~body.flat[rays]] > 0) < 0.02


def test_the_rays_of_one_grid_cell_on_the_bed_are_no_two_echoes():
    grid = replace(LAYOUT, has_rings=False)
    edges_m = 1.5 / np.tan(-grid.row_edges_rad[:, None]) + np.zeros(grid.shape[1])
    on_bed = (edges_m[:-1] > 0) & (edges_m[:-1] < 30)
    near, far = (np.where(on_bed, edge_m, 0).astype(np.float32) for edge_m in (edges_m[1:], edges_m[:-1]))
    near *= np.random.default_rng(0).uniform(0.97, 1, near.shape).astype(np.float32)
    image = RangeImage(near, far, 0 * near, on_bed, grid.directions * near, by_order=False)
    assert (solid_returns(image, grid).image.near == near).all()
    assert (solid_returns(image, LAYOUT).image.near != near).any()


def in_snow(image, echoes, share=0.38):
    """As many flakes, and as near, as in real frames of heavy snow."""
    rng = np.random.default_rng(0)
    flake_m = (2.5 + rng.gamma(4, 1.2, SHAPE)).astype(np.float32)
    flakes = (rng.random(SHAPE) < share) & ((image.near == 0) | (flake_m < image.near - 1))
    near = np.where(flakes, flake_m, image.near)
    far = np.maximum(near, image.near) if echoes == 2 else near
    return RangeImage(near, far, 0 * near, near > 0, LAYOUT.directions * near, by_order=True), flakes


@pytest.mark.parametrize("echoes", [1, 2])
def test_heavy_snow_is_removed_even_against_the_sky(echoes):
    image, flakes = in_snow(image_of([BED]), echoes)
    solids = solid_returns(image, LAYOUT)
    assert (solids.image.near == image.near)[flakes].mean() < 0.03
    assert solids.air_share > 0.2


AMONG_FLAKES = {
    "a person": person,
    "a cable of 3 cm": lambda at_m: box((at_m, at_m + 0.03), (0.0, 0.03), (1, 4)),
    "a box of 20 cm": lambda at_m: box((at_m, at_m + 0.2), (-0.1, 0.1), (0, 0.2)),
}


@pytest.mark.parametrize("echoes", [1, 2])
@pytest.mark.parametrize("at_m", [7, 12, 25])
@pytest.mark.parametrize("name", AMONG_FLAKES)
def test_what_stands_among_the_flakes_stays(name, at_m, echoes):
    clean = image_of([BED, AMONG_FLAKES[name](at_m)])
    image, flakes = in_snow(clean, echoes)
    shown = (clean.near != image_of([BED]).near) & (np.abs(clean.xyz[0] - at_m) < 0.01) & ~flakes
    assert (solid_returns(image, LAYOUT).image.near == clean.near)[shown].mean() > 0.8
