from pathlib import Path
from threading import Event

import numpy as np
import pytest
from hypothesis import given
from numpy.lib.recfunctions import rename_fields

from railsight.recordings import open_drive
from railsight.stages.core.cloud import Cloud
from railsight.stages.core.errors import InputError
from railsight.stages.core.settings import SensorSettings
from railsight.stages.layout import ScanLayout, learning, revision
from railsight.stages.layout.learning import REFINED_WITHIN, LayoutLearner
from railsight.stages.layout.revision import Reviser
from tests import oracle, scans
from tests.scans import HOME, POINT_TYPES, Scanner, examples, filtered, retyped

REAL = Path(__file__).parents[4] / "shared" / "real"
SCANNER = Scanner(np.linspace(6, -14, 40), step_deg=0.25, skips=True)
FORMS = pytest.mark.parametrize("form", [lambda points: points, filtered], ids=["ordered", "filtered"])
COVERS = {
    "middle": lambda azimuth, _: abs(azimuth) < 8,
    "left": lambda azimuth, _: azimuth > 0,
    "both sides": lambda azimuth, _: abs(azimuth) > 10,
    "top": lambda _, elevation: elevation > -5,
    "band": lambda _, elevation: abs(elevation + 4) < 5.2,
    "dirt": lambda azimuth, _: np.random.default_rng(0).random(azimuth.shape) < 0.93,
    "all": lambda azimuth, _: azimuth < 999,
}


def after(learner, points, frames=12):
    return [learner.update(Cloud(points)) for _ in range(frames)][-1]


def assert_fits(layout, scanner):
    top_down = np.argsort(-scanner.elevation_deg)
    assert layout.has_rings and layout.shape == (len(top_down), round(60 / scanner.step_deg))
    assert np.degrees(layout.elevation_rad) == pytest.approx(scanner.elevation_deg[top_down], abs=1e-3)
    columns = (np.degrees(layout.azimuth_rad).T - scanner.offset_deg[top_down] - scanner.start_deg) / scanner.step_deg
    assert abs(columns - columns.round()).max() < 0.02
    fired = sum(oracle.project(Cloud(scanner.frame(seed)), layout).valid for seed in range(4)) > 0
    assert np.mean(fired != layout.fires) < 0.002


def scattered(count, seed=0, tallest_deg=12):
    rng = np.random.default_rng(seed)
    points, left = np.zeros(count, POINT_TYPES["uint16"]), rng.uniform(-0.7, 0.7, count)
    up = np.radians(rng.uniform(-tallest_deg, tallest_deg, count))
    points["x"], points["y"], points["z"] = 20 * np.cos(left), 20 * np.sin(left), 20 * np.tan(up)
    return points


@FORMS
def test_home_sensor_from_one_frame(form):
    layout = HOME.learner().update(Cloud(form(HOME.frame())))
    assert_fits(layout, HOME)
    assert (layout.order is None) == (form is filtered)


@examples(40)
@given(scans.scanners())
def test_any_order_of_slots_is_found_with_or_without_a_ring_field(scanner):
    for points in (scanner.frame(), retyped(scanner.frame(), POINT_TYPES["bare"])):
        layout = scanner.learner().update(Cloud(points))
        assert_fits(layout, scanner)
        assert oracle.project(Cloud(scanner.frame(1)), layout).by_order


@pytest.mark.parametrize("name", ["ring", "channel", "laser_id", "Line"])
def test_a_ring_field_tells_rings_that_parallax_blurs(name):
    points = SCANNER.frame()
    points["z"] += 0.03 * (points["x"] != 0)
    points = rename_fields(points, {"ring": name})
    layout = SCANNER.learner().update(Cloud(points))
    assert layout.shape == (40, 240) and oracle.project(Cloud(points), layout).by_order


def test_rings_that_see_only_sky_fire_and_lose_nothing_later():
    learner = SCANNER.learner()
    layout = learner.update(Cloud(SCANNER.frame(hidden=COVERS["top"])))
    assert layout.shape == (40, 240) and layout.fires.any(axis=1).all()
    whole = Cloud(SCANNER.frame(1))
    best = SCANNER.learner().update(whole)
    assert oracle.project(whole, layout).valid.sum() >= 0.99 * oracle.project(whole, best).valid.sum()


def test_second_echoes_that_were_empty_at_first_are_still_read():
    scanner = Scanner()
    points = retyped(scanner.frame(), POINT_TYPES["bare"])
    single = points.copy()
    single.reshape(-1, 2, 16)[:, 1] = 0
    image = oracle.project(Cloud(points), scanner.learner().update(Cloud(single)))
    assert (image.far > image.near).mean() > 0.3


@FORMS
@pytest.mark.parametrize("cover", COVERS)
def test_a_cover_is_never_learned(form, cover):
    learner = SCANNER.learner()
    layout = learner.update(Cloud(form(SCANNER.frame())))
    assert after(learner, form(SCANNER.frame(1, COVERS[cover])), 30) is layout


@FORMS
@pytest.mark.parametrize("cover", COVERS)
def test_a_poor_first_frame_is_made_good(form, cover):
    learner = SCANNER.learner()
    after(learner, form(SCANNER.frame(hidden=COVERS[cover])), 2)
    layout = after(learner, form(SCANNER.frame(1)), 6)
    assert_fits(layout, SCANNER)
    assert form is filtered or oracle.project(Cloud(SCANNER.frame(2)), layout).by_order


@FORMS
@pytest.mark.parametrize("cover", ["middle", "left"])
def test_a_window_covered_from_the_start_still_fires(form, cover):
    assert_fits(after(SCANNER.learner(), form(SCANNER.frame(hidden=COVERS[cover]))), SCANNER)


@pytest.mark.parametrize("share", [0.4, 0.9])
def test_a_first_frame_cut_short(share):
    learner, points = SCANNER.learner(), SCANNER.frame()
    learner.update(Cloud(points[: int(share * len(points))]))
    assert oracle.project(Cloud(points), after(learner, points, 3 + REFINED_WITHIN)).by_order


def test_a_refinement_holds_up_no_frame_and_is_taken_up_at_a_fixed_one(monkeypatch):
    learner, points = SCANNER.learner(), SCANNER.frame()
    first = learner.update(Cloud(points[: int(0.9 * len(points))]))
    attempt, started, may_go_on = Reviser.attempt, Event(), Event()

    def held_up(*arguments):
        started.set()
        assert may_go_on.wait(10)
        return attempt(*arguments)

    monkeypatch.setattr(Reviser, "attempt", held_up)
    for _ in range(5):
        buffer = points.copy()
        assert learner.update(Cloud(buffer)) is first
        if started.wait(0.5):
            break
    buffer["x"] = 0  # the caller reuses it
    assert after(learner, points, REFINED_WITHIN - 1) is first
    may_go_on.set()
    assert oracle.project(Cloud(points), learner.update(Cloud(points))).by_order


@pytest.mark.parametrize("share", [0.3, 0.5, 0.7])
def test_frames_that_stay_cut_short_are_not_learned(share):
    learner, points = SCANNER.learner(), SCANNER.frame()
    layout = learner.update(Cloud(points))
    assert after(learner, points[: int(share * len(points))], 30) is layout


def test_rings_seen_in_different_frames_add_up():
    learner = SCANNER.learner()
    after(learner, filtered(SCANNER.frame(hidden=lambda _, elevation: elevation > 3)))
    assert_fits(after(learner, filtered(SCANNER.frame(hidden=lambda _, elevation: elevation < -11))), SCANNER)


@FORMS
@pytest.mark.parametrize(
    "other",
    [
        Scanner(),
        SCANNER.but(step_deg=0.5),
        SCANNER.but(step_deg=0.125),
        SCANNER.but(elevation_deg=SCANNER.elevation_deg[::2]),
        SCANNER.but(elevation_deg=SCANNER.elevation_deg + 0.2),
    ],
    ids=["another", "faster", "slower", "half the rings", "tilted"],
)
def test_a_swapped_sensor_is_learned(form, other):
    learner = SCANNER.learner()
    after(learner, form(SCANNER.frame()), 20)
    assert_fits(after(learner, form(other.frame())), other)


def test_a_swap_to_and_from_a_sensor_without_rings():
    learner = SCANNER.learner()
    after(learner, filtered(SCANNER.frame()))
    assert not after(learner, scattered(15_000), 40).has_rings
    assert_fits(after(learner, filtered(SCANNER.frame()), 100), SCANNER)


def test_added_points_do_not_change_the_layout():
    points = filtered(SCANNER.frame())
    cluttered = np.concatenate([points, scattered(len(points) // 10)])
    learner = SCANNER.learner()
    layout = learner.update(Cloud(points))
    assert after(learner, cluttered, 30) is layout
    assert SCANNER.learner().update(Cloud(cluttered)).shape == layout.shape


def test_skipped_columns_that_move_between_frames_all_fire():
    learner = SCANNER.learner()
    shifted = [filtered(SCANNER.but(start_deg=60 + SCANNER.step_deg * shift).frame()) for shift in (0, 1)]
    layouts = [learner.update(Cloud(shifted[frame % 2])) for frame in range(20)]
    assert layouts[-1].fires.mean() > 0.99 and len(set(layouts)) == 2


def test_a_narrow_field_of_view_does_not_fire_beside_it():
    narrow = Scanner(sweep_deg=30, start_deg=15, stagger_deg=0)
    for points in (narrow.frame(), filtered(narrow.frame())):
        assert narrow.learner().update(Cloud(points)).fires.mean() == pytest.approx(0.5, abs=0.02)


def test_a_grid_fits_the_density_of_a_cloud_without_rings():
    sparse, dense = (Scanner().learner().update(Cloud(scattered(count))) for count in (2_000, 60_000))
    assert not sparse.has_rings and 3 * sparse.fires.size < dense.fires.size
    assert oracle.project(Cloud(scattered(2_000, 1)), sparse).valid.sum() > 0.8 * 2_000 * 30 / np.degrees(0.7)


def test_a_settled_learner_reads_only_a_sample(monkeypatch):
    learner, points, sizes = SCANNER.learner(), SCANNER.frame(), []
    after(learner, points, 20)
    rays_of = learning.rays_of
    for module in (learning, revision):
        monkeypatch.setattr(module, "rays_of", lambda p, *rest: sizes.append(len(p)) or rays_of(p, *rest))
    after(learner, points, 50)
    assert 0 < sum(sizes) < len(points)


@examples(60)
@given(scans.SEEDS)
def test_no_sequence_of_frames_raises(seed):
    rng, scanner = np.random.default_rng(seed), Scanner()
    learner, points = scanner.learner(), scanner.frame()
    known = scanner.learner().update(Cloud(points))
    alike = np.repeat(scattered(int(rng.integers(1, 9)), seed), 300)
    choices = [scans.spoiled(points, known, how, rng) for how in scans.SPOILS]
    choices += [alike, scattered(400, seed, 0), scattered(400, seed, 80), points[points["ring"] < rng.integers(1, 9)]]
    for pick in rng.choice(len(choices), 5):
        if layout := learner.update(Cloud(choices[pick])):
            layout._check()


def test_too_little_gives_no_layout():
    points = Scanner().frame()
    assert Scanner().learner().update(Cloud(scattered(150))) is None
    assert LayoutLearner(SensorSettings(), "-x").update(Cloud(points)) is None


@FORMS
def test_a_saved_layout_loads(form, tmp_path):
    scanner = SCANNER.but(position_m=(1.0, 0.0, 2.0), forward="+y")
    cloud = Cloud(form(scanner.frame()))
    layout = scanner.learner().update(cloud)
    layout.save(tmp_path / "layout")
    loaded = ScanLayout.load(tmp_path / "layout")
    scans.assert_same_view(oracle.see(cloud, loaded), oracle.see(cloud, layout))
    assert np.array_equal(loaded.fires, layout.fires) and loaded.position_m == (1.0, 0.0, 2.0)
    (tmp_path / "cut").write_bytes((tmp_path / "layout").read_bytes()[:500])
    with pytest.raises(InputError, match="not a saved scan layout"):
        ScanLayout.load(tmp_path / "cut")


@pytest.mark.skipif(not REAL.exists(), reason="the real sensor files are absent")
@pytest.mark.parametrize(
    ("path", "rows", "step_deg"),
    [("ouster_os1_128", 128, 360 / 1024), ("pandar64", 58, 0.2), ("sensors/velodyne_vls128.pcd", 127, 0.2)],
)
def test_real_sensors(path, rows, step_deg):
    layout = LayoutLearner(SensorSettings(), "+x").update(next(iter(open_drive(REAL / path))))
    assert layout.has_rings and layout.shape[0] == rows
    assert np.degrees(layout.column_step_rad) == pytest.approx(step_deg, rel=0.01)
