"""An obstacle, ray-cast into a real recording."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Literal

import numpy as np
from scipy.spatial import KDTree

from ..pipeline import Cloud, Config, InputError, Pipeline, Result
from ..stages.core.arrays import F64, I64, Mask
from ..stages.core.scan_layout import ScanLayout
from ..stages.layout.facing import Facing
from .car import Pose
from .echoes import listen
from .raster import cast
from .retrace import Fix, fixes, retrace
from .scenario import PERSON_M, SLEEPER_TOP_M, Obstacle, Sensor
from .sensors import Rays
from .shapes import body_material, solid
from .truth import TrueObject, Truth, gap_m, outside_m

LAST_SEEN_M = 5.0  # the new drive ends this far before the obstacle
LEAD_IN_M = 300.0  # and begins at most this far before it
SAME_RAY_RAD = 1e-4  # two echoes of one ray


@dataclass(frozen=True, slots=True)
class Site:
    """A place on the track, as each frame before it sees it."""

    at_m: float
    places: dict[int, tuple[float, F64]]
    layout: ScanLayout
    facing: Facing
    farthest_m: float  # of the recording's own returns: the obstacle is not made to show from farther


def standing(
    kind: Literal["person", "box"], size_m: float | None, offset_m: float, reflectivity: float, rails: bool
) -> Obstacle:
    """A person of this height on the sleepers or the road, or a cube of this side level with the rail tops."""
    if not math.isfinite(offset_m + reflectivity + (size_m or 0)):
        raise InputError("the obstacle's offset, size and reflectivity must be numbers")
    if kind == "box":
        side_m = size_m or 0.5
        size, base_m = (side_m, side_m, side_m), 0.0
    else:
        along_m, across_m, up_m = (m * (size_m or PERSON_M[2]) / PERSON_M[2] for m in PERSON_M)
        size, base_m = (along_m, across_m, up_m), SLEEPER_TOP_M * rails
    return Obstacle(kind=kind, at_m=0, offset_m=offset_m, base_m=base_m, size_m=size, reflectivity=reflectivity)


def survey(clouds: Iterable[Cloud], pipeline: Pipeline, at_m: float | None) -> Site:
    """Drive up to `at_m`, in metres from the start; by default, as far as the recording goes."""
    farthest_m, layout, facing = 0.0, None, None

    def results() -> Iterator[Result]:
        nonlocal farthest_m, layout, facing
        for cloud in clouds:
            result = pipeline.step(cloud)
            if pipeline.view is not None and result.axis.points:
                farthest_m, layout = max(farthest_m, float(pipeline.view.image.far.max())), pipeline.layout
                facing = pipeline.facing
            yield result

    path: list[Fix] = []
    for fix in fixes(results()):
        path.append(fix)
        if at_m is not None and fix.run_m >= at_m:
            break
    if not path or layout is None or facing is None:
        raise InputError("no frame showed both the track and the speed; check the settings with `railsight replay`")
    run_m = max(fix.run_m for fix in path)
    at_m = run_m if at_m is None else at_m
    if not 2 * LAST_SEEN_M <= at_m <= run_m:
        raise InputError(
            f"the obstacle must stand on track that was driven, at least {2 * LAST_SEEN_M:.0f} m from the start; "
            f"the vehicle ran {run_m:.1f} m, so choose another --at or a longer drive"
        )
    arrival = next(fix for fix in path if fix.run_m > at_m - LAST_SEEN_M)
    places = retrace(path, at_m, LEAD_IN_M)  # from the very spot: on a road, the last metres may turn
    places = {frame: place for frame, place in places.items() if frame < arrival.frame}
    if not places:
        raise InputError("the track or the speed was lost just before that place; choose another --at")
    return Site(at_m, places, layout, facing, farthest_m)


def inject(clouds: Iterable[Cloud], site: Site, obstacle: Obstacle, config: Config) -> Iterator[tuple[Cloud, Truth]]:
    """The frames that lead up to the site, with the obstacle in them. Its own `at_m` is not used."""
    foot = np.array([0, obstacle.offset_m, obstacle.base_m])
    quads, size_m = solid(obstacle.kind, obstacle.size_m) + foot, obstacle.size_m
    for frame, cloud in islice(enumerate(clouds), min(site.places), max(site.places) + 1):
        distance_m, place = site.places[frame]
        pose = Pose(-place[:3, 3] @ place[:3, :3], place[:3, :3].T)  # of the sensor, in the track's axes
        cloud, met, heard = _draw(cloud, site, quads, obstacle, pose, frame)
        inside = outside_m(config.envelope, met[:, 1], met[:, 2]) < 0
        thing = TrueObject(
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
        yield cloud, Truth(stamp=cloud.stamp, objects=(thing,))


def _draw(cloud: Cloud, site: Site, quads: F64, obstacle: Obstacle, pose: Pose, frame: int) -> tuple[Cloud, F64, Mask]:
    """The new cloud; where each ray met the obstacle, in the track's axes; and whether it came back."""
    layout, points = site.layout, cloud.points.copy()
    names, origin, rotation = "xyz", np.array(site.facing.position_m), site.facing.rotation
    raw = np.column_stack([points[name] for name in names]).astype(float)
    returned = np.isfinite(raw.sum(axis=1)) & (np.abs(raw).sum(axis=1) > 0)
    nothing = np.nan if np.isnan(raw).any() else 0.0
    xyz = np.where(returned[:, None], raw - origin, 0) @ rotation.T
    range_m = np.where(returned, np.linalg.norm(xyz, axis=1), np.inf)
    directions = xyz / np.maximum(range_m, 1e-6)[:, None]

    corners = pose.to_sensor(quads.reshape(-1, 3))
    corners /= np.linalg.norm(corners, axis=1, keepdims=True)
    middle = corners.mean(axis=0) / np.linalg.norm(corners.mean(axis=0))
    cone = np.cos(np.arccos((corners @ middle).min()) + layout.column_step_rad)
    # Rays that came back from nothing still meet the obstacle. Down a straight tunnel, that is most of them.
    if layout.order and layout.order.point_count == len(points):
        for slots in layout.order.slots:
            empty = layout.fires & (slots >= 0) & ~returned[slots]
            directions[slots[empty]] = layout.directions[:, empty].T
    elif layout.has_rings and cloud.height == 1 and returned.any():
        added, like = _unanswered(layout, directions, middle, cone)
        points, directions = np.concatenate([points, points[like]]), np.vstack([directions, added])
        range_m = np.concatenate([range_m, np.full(len(like), np.inf)])

    aimed = np.flatnonzero(directions @ middle > cone)
    _, first, ray = np.unique(np.rint(directions[aimed] / SAME_RAY_RAD), axis=0, return_index=True, return_inverse=True)
    rays = Rays.loose(directions[aimed[first]])
    hits = cast(quads, rays, pose)
    materials = np.tile(np.array(body_material(obstacle.reflectivity), np.float32), (len(quads), 1))
    gain, noise_m = np.ones_like(hits.range_m), Sensor().range_noise_m
    echoes = listen(hits, materials, rays, pose, gain, site.farthest_m, noise_m, frame << 24)

    blocked = hits.range_m[ray] < range_m[aimed]
    slots, echo_m = aimed[blocked], echoes.range_m[ray[blocked]]
    moved = np.where(echo_m[:, None] > 0, directions[slots] * echo_m[:, None] @ rotation + origin, nothing)
    for name, values in zip(names, moved.T, strict=True):
        points[name][slots] = values
    if "intensity" in (points.dtype.names or ()) and returned.any():  # its scale is the sensor's own
        points["intensity"][slots] = np.median(cloud.points["intensity"][returned]) * (echo_m > 0)
    kept = np.arange(len(points)) < len(cloud.points)
    kept[slots[echo_m > 0]] = True
    met = np.unique(ray[blocked])
    where = pose.to_world((rays.directions[:, met] * hits.range_m[met]).T)
    return replace(cloud, points=points[kept]), where, echoes.range_m[met] > 0


def _unanswered(layout: ScanLayout, directions: F64, middle: F64, cone: float) -> tuple[F64, I64]:
    """The rays in a cone that a cloud of returns lacks, and for each a point of its ring to take other fields from."""
    rays = layout.directions[:, layout.fires].T.astype(float)
    rays = rays[rays @ middle > cone]
    nearby = np.flatnonzero(directions @ middle > np.cos(np.arccos(cone) + np.radians(10)))
    if not len(nearby):
        return rays[:0], nearby
    apart, _ = KDTree(directions[nearby]).query(rays)
    rays = rays[apart > 0.9 * layout.column_step_rad]
    _, like = KDTree(directions[nearby, 2:]).query(rays[:, 2:])
    return rays, nearby[like]
