"""Made-up sensors and frames, for the layout and the dense stages."""

from dataclasses import dataclass, field, replace

import numpy as np
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

from railsight.pipeline.backends.agreement import differing_rays
from railsight.stages.core.cloud import Cloud
from railsight.stages.core.scan_layout import AXES
from railsight.stages.core.settings import SensorSettings
from railsight.stages.layout.learning import LayoutLearner

DRIVER_POINT = np.dtype([("x", "<f4"), ("y", "<f4"), ("z", "<f4"), ("intensity", "<f4"), ("ring", "<u2"), ("t", "<f8")])
POINT_TYPES = {
    "unaligned": DRIVER_POINT,
    "bare": np.dtype([(name, "<f4") for name in "xyz"]),
    "odd": np.dtype([("intensity", "u1"), ("z", "<f4"), ("y", "<f4"), ("x", "<f4")]),
    "uint16": np.dtype([("x", "<f4"), ("y", "<f4"), ("z", "<f4"), ("intensity", "<u2")]),
    "big-endian": DRIVER_POINT.newbyteorder(">"),
    "float64": np.dtype([("x", "<f8"), ("y", "<f8"), ("z", "<f8"), ("intensity", "<i4")]),
}
WILD = np.float32([np.nan, np.inf, -np.inf, 0.0, -0.0, 1e-30, 1e-42, 3e38, -3e38, 0.01])
SEEDS = st.integers(0, 2**32 - 1)


def examples(count):
    return settings(
        max_examples=count, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
    )


@dataclass(frozen=True)
class Scanner:
    elevation_deg: np.ndarray = field(default_factory=lambda: np.linspace(4, -11, 16))
    step_deg: float = 0.5
    sweep_deg: float = 120
    start_deg: float = 60  # where the sweep begins, to the left of forward
    turning: int = -1  # clockwise
    stagger_deg: float = 3.1
    skips: bool = False  # the outer rings fire in every second column
    echoes: int = 2
    axes: str = "cer"  # column, echo and ring, from the slowest to the fastest
    forward: str = "+x"
    position_m: tuple = (0.0, 0.0, 0.0)

    def but(self, **changes):
        return replace(self, **changes)

    @property
    def settings(self):
        return SensorSettings(forward=self.forward, position_m=self.position_m)

    @property
    def offset_deg(self):
        return self.stagger_deg * np.sin(np.arange(len(self.elevation_deg)) * 2.4)

    def learner(self):
        return LayoutLearner(self.settings, self.forward)

    def frame(self, seed=0, hidden=None):
        """A slot for every echo of every ray. `hidden(azimuth, elevation)`, in degrees, says which get no return."""
        rng, rings = np.random.default_rng(seed), len(self.elevation_deg)
        column, ring = np.arange(round(self.sweep_deg / self.step_deg))[:, None, None], np.arange(rings)
        azimuth = (self.start_deg + self.turning * self.step_deg * column + self.offset_deg + 180) % 360 - 180
        azimuth, elevation = np.broadcast_arrays(azimuth, self.elevation_deg)
        ranges = 20 + 10 * np.sin(azimuth / 7) + rng.choice([0, 0, 0, 0.5, 40], (len(column), self.echoes, rings))
        ranges *= rng.random(ranges.shape) > 0.03
        if self.skips:
            ranges *= (abs(ring - rings / 2) < rings / 4) | (column % 2 == ring // 2 % 2)
        if hidden:
            ranges *= ~hidden(azimuth, elevation)
        left, up = np.radians(azimuth), np.radians(elevation)
        ahead_name, ahead_sign, left_name, left_sign = AXES[self.forward]
        points = np.zeros(ranges.shape, DRIVER_POINT)
        points[ahead_name] = ahead_sign * ranges * np.cos(up) * np.cos(left)
        points[left_name], points["z"] = left_sign * ranges * np.cos(up) * np.sin(left), ranges * np.sin(up)
        for name, place in zip("xyz", self.position_m, strict=True):
            points[name] += place * (ranges > 0)
        points["intensity"], points["ring"] = rng.integers(0, 256, ranges.shape), ring
        return points.transpose(["cer".index(axis) for axis in self.axes]).flatten()


HOME = Scanner(
    np.r_[np.linspace(14.4, 2.5, 25), np.linspace(2, -5.875, 64), np.linspace(-6.5, -25, 39)],
    step_deg=0.1,
    stagger_deg=7.7,
    skips=True,
    forward="-y",
)


def retyped(points, kind):
    out = np.zeros(len(points), kind)
    with np.errstate(all="ignore"):
        for name in set(kind.names) & set(points.dtype.names):
            out[name] = points[name]
    return out


def filtered(points, seed=0):
    """Only the returns, in no order, without a ring field."""
    returns = points[(points["x"] != 0) | (points["y"] != 0)]
    return retyped(returns[np.random.default_rng(seed).permutation(len(returns))], POINT_TYPES["uint16"])


@st.composite
def scanners(draw):
    full = draw(st.booleans())
    return Scanner(
        elevation_deg=np.linspace(6, -14, draw(st.sampled_from([16, 21, 40])))[:: draw(st.sampled_from([1, -1]))],
        step_deg=draw(st.sampled_from([0.5, 360 / 512, 1.0])),
        sweep_deg=360 if full else 90,
        start_deg=draw(st.sampled_from([0, 11.2, 180])) if full else 45,
        turning=draw(st.sampled_from([1, -1])) if full else -1,
        skips=draw(st.booleans()),
        echoes=draw(st.sampled_from([1, 2])),
        axes=draw(st.sampled_from(["cer", "cre", "rce", "rec", "erc", "ecr"])),
        forward=draw(st.sampled_from(list(AXES))),
        position_m=draw(st.sampled_from([(0.0, 0.0, 0.0), (1.5, -0.25, 2.0)])),
    )


def spoiled(points, layout, how, rng):
    points = points.copy()
    some = rng.choice(len(points), 60)
    if how == "no returns":
        for name in "xyz":
            points[name][some] = rng.choice([np.nan, np.inf, 1e9], len(some))
        points["intensity"][rng.choice(len(points), 200)] = rng.choice(WILD, 200)
    elif how == "wild":
        for name in ("x", "y", "z", "intensity"):
            points[name][some] = rng.choice(WILD, len(some))
    elif how == "ties":  # the same place twice, told apart by intensity
        points = np.concatenate([points, points])
        points["intensity"] = np.arange(len(points)) % 251
    elif how == "edges":  # on the borders between cells
        down, right = rng.choice(layout.tables.row_edges, 60), rng.choice(layout.tables.column_edges, 60)
        ahead, ahead_sign, left, left_sign = AXES[layout.forward]
        points[ahead][some], points[left][some] = 8 * ahead_sign, -8 * right * left_sign
        points["z"][some] = -8 * np.hypot(1, right) * down / np.sqrt(1 - down**2)
    elif how == "noise":
        return np.frombuffer(rng.bytes(points.nbytes), points.dtype)
    elif how == "shuffled":
        return rng.permutation(points)
    elif how == "covered":
        return np.zeros_like(points)
    elif how == "few":
        return points[: rng.integers(3)]
    return points


SPOILS = ("clean", "no returns", "wild", "ties", "edges", "noise", "shuffled", "covered", "few")


@st.composite
def frames(draw):
    """A layout, and a cloud that may or may not fit it."""
    scanner, rng = draw(scanners()), np.random.default_rng(draw(SEEDS))
    layout = scanner.learner().update(Cloud(scanner.frame()))
    points = spoiled(scanner.frame(rng.integers(1000)), layout, rng.choice(("clean", "clean", *SPOILS)), rng)
    return Cloud(retyped(points, POINT_TYPES[rng.choice(list(POINT_TYPES))])), layout


def spiral(rows, columns):
    mask = np.zeros((rows, columns), bool)
    for inset in range(0, min(rows, columns) // 2 - 4, 4):
        top, bottom, left, right = inset, rows - 1 - inset, inset, columns - 1 - inset
        mask[top, max(left - 4, 0) : right] = mask[top:bottom, right] = True
        mask[bottom, left : right + 1] = mask[top + 4 : bottom, left] = True
    return mask


def comb(rows, columns):
    """Teeth of falling height that meet only at the bottom."""
    row, column = np.indices((rows, columns))
    return ((column % 4 == 0) & (row >= (columns - column) % rows)) | (row == rows - 1)


def named_masks(shape):
    return {
        "empty": np.zeros(shape, bool),
        "full": np.ones(shape, bool),
        "spiral": spiral(*shape),
        "comb": comb(*shape),
    }


@st.composite
def masks(draw):
    """A mask, and ranges whose steps lie around the limit for joining."""
    rng = np.random.default_rng(draw(SEEDS))
    shape = draw(st.sampled_from([(1, 1), (1, 40), (9, 2), (16, 60), (33, 47)]))
    limit = np.float32(10) + (np.float32(0.35) + np.float32(0.06) * np.float32(10))
    values = np.float32([10, 10, limit, np.nextafter(limit, 99), np.nextafter(limit, 0), 12, 30, 0, np.nan, np.inf])
    return rng.random(shape) < rng.choice([0.05, 0.2, 0.5, 1.0]), rng.choice(values, shape)


def assert_same_view(view, expected):
    assert view.image.by_order == expected.image.by_order
    assert (differing_rays(view.image, expected.image), differing_rays(view.lamina, expected.lamina)) == (0, 0)
