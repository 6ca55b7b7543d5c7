"""An obstacle, ray-cast into a real recording."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Literal, NamedTuple

import numpy as np
from scipy.spatial import KDTree

from ..pipeline import Cloud, Config, InputError, Pipeline
from ..pipeline.surveyor import Surveyor
from ..stages.core.arrays import F32, F64, I64, Mask
from ..stages.core.scan_layout import ScanLayout
from ..stages.layout.facing import Facing
from ..stages.line.course import Course
from .car import Pose
from .echoes import listen
from .raster import cast
from .scenario import PERSON_M, SLEEPER_TOP_M, Obstacle, Sensor
from .sensors import Rays
from .shapes import body_material, solid
from .truth import TrueObject, Truth, gap_m, outside_m

LAST_SEEN_M = 5.0  # the new drive ends this far before the obstacle
LEAD_IN_M = 50.0  # and begins this far before the sensor can first reach it
SHORTEST_LEAD_M = 300.0  # but at least this far before it, since a ride through curves may hide the sensor's range
SAME_RAY_RAD = 1e-4  # points whose directions differ by less are two echoes of one ray
NEARBY_RAD = math.radians(10)  # returns this near to the obstacle are searched to find the missing rays
SIZES_M = {"person": PERSON_M[2], "box": 0.5, "sphere": 0.3}


@dataclass(frozen=True, slots=True)
class Site:
    """A place on the track, as each frame before it sees it."""

    at_m: float
    places: dict[int, tuple[float, F64]]  # by frame: its distance, and the transform from its axes to the sensor's
    layout: ScanLayout
    facing: Facing
    farthest_m: float  # of the recording's own returns: the obstacle is not made to show from farther


@dataclass(frozen=True, slots=True)
class Survey:
    """Where a recorded vehicle went, and what its sensor is like."""

    courses: list[Course]
    run_m: F64  # by frame
    chainage_m: F64  # by frame, on the learned line; NaN where the place on it was not known
    layout: ScanLayout
    facing: Facing
    farthest_m: float

    @property
    def lead_m(self) -> float:
        return max(self.farthest_m + LEAD_IN_M, SHORTEST_LEAD_M)

    def site(self, at_m: float) -> Site | None:
        """None if the track or the speed was lost just before that place."""
        course = next((one for one in self.courses if one.span_m[0] + LAST_SEEN_M < at_m <= one.span_m[1]), None)
        if course is None:
            return None
        frames = np.arange(course.frame[0], course.frame[-1] + 1)
        ahead_m = at_m - np.maximum.accumulate(self.run_m[frames])
        frames = frames[(ahead_m > LAST_SEEN_M) & (ahead_m < self.lead_m)]
        runs_m = zip(frames.tolist(), self.run_m[frames].tolist(), strict=True)
        places = {frame: (at_m - run_m, course.place(run_m, at_m)) for frame, run_m in runs_m}
        return Site(at_m, places, self.layout, self.facing, self.farthest_m) if places else None


def standing(
    kind: Literal["person", "box", "sphere"], size_m: float | None, offset_m: float, reflectivity: float, rails: bool
) -> Obstacle:
    """A person of this height on the sleepers or the road; or a cube or a sphere that is level with the rail tops."""
    if not math.isfinite(offset_m + reflectivity + (size_m or 0)):
        raise InputError("the obstacle's offset, size and reflectivity must be numbers")
    up_m = size_m or SIZES_M[kind]
    size = (PERSON_M[0] * up_m / PERSON_M[2], PERSON_M[1] * up_m / PERSON_M[2], up_m)
    size, base_m = (size, SLEEPER_TOP_M * rails) if kind == "person" else ((up_m, up_m, up_m), 0.0)
    return Obstacle(kind=kind, at_m=0, offset_m=offset_m, base_m=base_m, size_m=size, reflectivity=reflectivity)


def survey(clouds: Iterable[Cloud], pipeline: Pipeline, to_m: float = math.inf) -> Survey:
    """Drive just past `to_m`, in metres from the start, or as far as the recording goes."""
    surveyor = Surveyor(pipeline)
    courses = []
    runs_m = []
    chainages_m = []
    farthest_m = 0.0
    layout = facing = None
    for cloud in clouds:
        result = pipeline.step(cloud)
        if stretch := surveyor.add(result):
            courses.append(stretch.course)
        runs_m.append(surveyor.run_m if surveyor.is_following else np.nan)
        chainages_m.append(result.line.chainage_m if result.line else np.nan)
        if surveyor.is_following and pipeline.view:
            farthest_m = max(farthest_m, float(pipeline.view.image.far.max()))
            layout = pipeline.layout
            facing = pipeline.facing
        if surveyor.run_m > to_m + LAST_SEEN_M:
            break
    if stretch := surveyor.finish():
        courses.append(stretch.course)
    if layout is None or facing is None:
        raise InputError("no frame showed both the track and the speed; check the settings with `railsight replay`")
    followed = np.flatnonzero(np.isfinite(runs_m))
    run_m = np.interp(np.arange(len(runs_m)), followed, np.take(runs_m, followed))
    return Survey(courses, run_m, np.array(chainages_m), layout, facing, farthest_m)


def site_at(ride: Survey, at_m: float | None) -> Site:
    """The site `at_m` into the ride, or by default as far on as the track is known.

    Raises `InputError` where no obstacle can be put.
    """
    run_m = float(ride.run_m.max())
    if at_m is None:
        at_m = ride.courses[-1].span_m[1] if ride.courses else run_m
    if not 2 * LAST_SEEN_M <= at_m <= run_m:
        raise InputError(
            f"the obstacle must stand on track that was driven, at least {2 * LAST_SEEN_M:.0f} m from the start; "
            f"the vehicle ran {run_m:.1f} m, so choose another --at or a longer drive"
        )
    if not (site := ride.site(at_m)):
        raise InputError("the track or the speed was lost just before that place; choose another --at")
    return site


def inject(clouds: Iterable[Cloud], site: Site, obstacle: Obstacle, config: Config) -> Iterator[tuple[Cloud, Truth]]:
    """The frames that lead up to the site, with the obstacle in them. Its own `at_m` is not used."""
    for frame, cloud in islice(enumerate(clouds), min(site.places), max(site.places) + 1):
        cloud, thing = with_obstacle(cloud, frame, site, obstacle, config)
        yield cloud, Truth(stamp=cloud.stamp, objects=(thing,))


def with_obstacle(cloud: Cloud, frame: int, site: Site, obstacle: Obstacle, config: Config) -> tuple[Cloud, TrueObject]:
    distance_m, place = site.places[frame]
    size_m = obstacle.size_m
    foot = np.array([0, obstacle.offset_m, obstacle.base_m])
    pose = Pose(-place[:3, 3] @ place[:3, :3], place[:3, :3].T)  # of the sensor, in the track's axes
    cloud, met, heard = _draw(cloud, site, solid(obstacle.kind, size_m) + foot, obstacle, pose, frame)
    inside = outside_m(config.envelope, met[:, 1], met[:, 2]) < 0
    return cloud, TrueObject(
        id=0,
        label=obstacle.label or obstacle.kind,
        scene="recording",
        distance_m=distance_m,
        offset_m=obstacle.offset_m,
        position=pose.to_sensor(foot + np.array([size_m[0] / 2, 0, size_m[2] / 2])).tolist(),
        size=size_m,
        gap_m=gap_m(config.envelope, obstacle.offset_m, obstacle.base_m, size_m),
        moving=False,
        returns=int((inside & heard).sum()),
        rays=int(inside.sum()),
    )


class _Aimed(NamedTuple):
    """The rays of a cloud that point at the obstacle."""

    slots: I64  # their points. For a ray that the cloud lacks, a point of its ring to take the other fields from
    directions: F64  # (n, 3) in the result's axes
    range_m: F64  # infinite where nothing came back
    is_lacking: Mask


def _draw(cloud: Cloud, site: Site, quads: F64, obstacle: Obstacle, pose: Pose, frame: int) -> tuple[Cloud, F64, Mask]:
    """The new cloud; where each ray met the obstacle, in the track's axes; and whether it came back."""
    raw = np.array([cloud.points[name] for name in "xyz"], np.float32)
    returned = np.nan_to_num(np.abs(raw).sum(axis=0), posinf=0) > 0
    aimed = _aimed_at(pose.to_sensor(quads.reshape(-1, 3)), cloud, raw, returned, site)
    rounded = np.rint(aimed.directions / SAME_RAY_RAD)
    _, first, ray = np.unique(rounded, axis=0, return_index=True, return_inverse=True)
    rays = Rays.loose(aimed.directions[first])
    hits = cast(quads, rays, pose)
    materials = np.tile(np.array(body_material(obstacle.reflectivity), np.float32), (len(quads), 1))
    gain = np.ones_like(hits.range_m)
    echoes = listen(hits, materials, rays, pose, gain, site.farthest_m, Sensor().range_noise_m, frame << 24)

    blocked = hits.range_m[ray] < aimed.range_m
    echo_m = echoes.range_m[ray]
    changed = cloud.points[aimed.slots]
    xyz = aimed.directions * echo_m[:, None] @ site.facing.rotation + site.facing.position_m
    xyz[echo_m == 0] = np.nan if np.isnan(raw).any() else 0.0  # as this driver writes a ray with no return
    for name, values in zip("xyz", xyz.T, strict=True):
        changed[name] = values
    if "intensity" in (changed.dtype.names or ()) and returned.any():  # each sensor has its own scale
        changed["intensity"] = np.median(cloud.points["intensity"][returned]) * (echo_m > 0)
    points = np.concatenate([cloud.points, changed[blocked & aimed.is_lacking & (echo_m > 0)]], dtype=changed.dtype)
    points[aimed.slots[blocked & ~aimed.is_lacking]] = changed[blocked & ~aimed.is_lacking]
    met = np.unique(ray[blocked])
    where = pose.to_world((rays.directions[:, met] * hits.range_m[met]).T)
    return replace(cloud, points=points), where, echoes.range_m[met] > 0


def _aimed_at(corners: F64, cloud: Cloud, raw: F32, returned: Mask, site: Site) -> _Aimed:
    """Find the rays that point at the obstacle, including those that had no return.

    Down a straight tunnel, most rays had none.
    """
    layout = site.layout
    facing = site.facing
    corners = corners / np.linalg.norm(corners, axis=1, keepdims=True)
    middle = corners.mean(axis=0) / np.linalg.norm(corners.mean(axis=0))
    cone_rad = np.arccos((corners @ middle).min()) + layout.column_step_rad

    away = np.where(returned, raw - np.array(facing.position_m, np.float32)[:, None], np.float32(0))
    range_m = np.linalg.norm(away, axis=0)
    nearby = np.flatnonzero(
        (middle @ facing.rotation).astype(np.float32) @ away > range_m * np.cos(cone_rad + NEARBY_RAD)
    )
    directions = (facing.rotation @ away[:, nearby] / range_m[nearby]).T
    in_cone = directions @ middle > np.cos(cone_rad)

    fired = layout.fires & (np.tensordot(middle, layout.directions, 1) > np.cos(cone_rad))
    silent = layout.directions[:, fired].T.astype(float)
    has_slots = layout.order is not None and layout.order.point_count == len(cloud.points)
    if layout.order and has_slots:
        slots = layout.order.slots[:, fired].reshape(-1)
        is_silent = (slots >= 0) & ~returned[slots]
        slots = slots[is_silent]
        silent = np.tile(silent, (2, 1))[is_silent]
    elif layout.has_rings and cloud.height == 1 and len(nearby):
        silent = silent[KDTree(directions).query(silent)[0] > 0.9 * layout.column_step_rad]
        slots = nearby[KDTree(directions[:, 2:]).query(silent[:, 2:])[1]]
    else:
        slots = nearby[:0]
        silent = silent[:0]
    return _Aimed(
        np.concatenate([nearby[in_cone], slots], dtype=np.int64),
        np.vstack([directions[in_cone], silent]),
        np.concatenate([range_m[nearby[in_cone]], np.full(len(slots), np.inf)]),
        np.concatenate([np.zeros(np.count_nonzero(in_cone), bool), np.full(len(slots), not has_slots)]),
    )
