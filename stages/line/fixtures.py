"""Which returns are excused: those of an approved fixture, while it looks as it was learned."""

import numpy as np

from ..core.arrays import F32, F64, I64, Mask
from ..core.axis import ABOVE, ACROSS, AHEAD, ALONG, LEFT, ORIGIN, UPWARD, Axis, X, Y, Z
from ..core.compiled import fast_kernel
from ..core.envelope import Envelope
from ..core.images import RangeImage
from ..core.physics import BEAM_SIGMA_RAD, DOUBT_SIGMAS
from ..core.ray_area import ray_area_sr
from ..core.scan_layout import ScanLayout
from ..core.settings import EnvelopeSettings
from ..frame import Frame
from .line import Line
from .locator import Location
from .tables import Fixtures

# How far from its voxel a return may lie:
ALONG_M = 0.45  # along the track, by the chainage's error
ALONG_SHARE = 0.004  # and by the odometer's, as a share of the distance
ASIDE_M = 0.05  # sideways or up, by one voxel; the axis's error is added
RIM_M = 0.3  # a return that misses the shape by less than this is a new part of the same thing
SPARE_M2 = 0.05  # so much more area than was learned may be noise
SPARE_RETURNS = 3  # and so many more returns
MORE_AREA = 2.0  # times the learned area. Thin things seem wider from afar, by the beam's width
THROUGH_M = 1.5  # a ray that ends this far behind a face has passed it
LEAST_THROUGH = 2  # rays through a solid part end the excuse; fewer may be dropouts
THROUGH_SHARE = 0.2  # they must also be this share of the rays that were aimed at such parts
SILENCE_SHARE = 0.6  # of the farthest return's range: nearer than this, even a dark face would have answered
NO_VOXEL = -1


def without_fixtures(track_points: F32, frame: Frame, axis: Axis, line: Line, location: Location) -> F32:
    """`track_points`, with NaN for the returns that are excused, and for all that lies behind the end of the track."""
    voxels = _in_view(line.approved_fixtures, location, len(axis.points) - 1)
    if not len(voxels.metre):
        return track_points
    rays, voxel, in_shape = _match(track_points, axis, voxels)
    returns = track_points.reshape(3, -1)[:, rays]
    area_m2 = ray_area_sr(frame.layout)[rays // frame.layout.shape[1]] * returns[ALONG] ** 2
    outside = ~in_shape & _would_have_been_learned(returns, line.envelope)

    number = voxels.number[voxel]
    changed = _has_grown(number[outside], area_m2[outside], voxels)
    changed |= _is_seen_through(frame.image, frame.layout, axis, voxels)
    too_dense = _shows_more(voxels.metre[voxel[in_shape]], area_m2[in_shape], voxels)
    is_part = in_shape | (~outside & (line.envelope is not None))  # such as its foot, at the envelope's very edge
    excused = is_part & ~changed[number] & ~too_dense[voxels.metre[voxel]]

    suspects = track_points.copy()
    suspects.reshape(3, -1)[:, rays[excused]] = np.nan
    if (end_m := line.end_m(location.route)) is not None:
        suspects[:, track_points[ALONG] > end_m - location.chainage_m + ALONG_M] = np.nan
    return suspects


def _in_view(fixtures: Fixtures, location: Location, length_m: int) -> Fixtures:
    """The voxels ahead. Their metres count from the one under the sensor, and their places from the sensor."""
    metres = location.metres[:length_m]
    first, end = np.searchsorted(fixtures.metre, (metres, metres + 1))
    ahead = np.repeat(np.arange(len(metres)), end - first)
    voxels = fixtures.where(first[ahead] + np.arange(len(ahead)) - np.searchsorted(ahead, ahead))
    place_m = (voxels.placed(ahead) - (location.phase, 0, 0)).astype(np.float32)
    return voxels._replace(metre=ahead, place_m=place_m)


def _match(track_points: F32, axis: Axis, voxels: Fixtures) -> tuple[I64, I64, Mask]:
    """The rays that end in or near a fixture's shape; a voxel near each; and whether it ends in the shape."""
    first = np.searchsorted(voxels.metre, np.arange(len(axis.points) + 3))
    sigma_m = np.array([axis.sigma_y_m, axis.sigma_z_m])
    widest_m = float(np.abs(voxels.place_m[:, ACROSS]).max() + DOUBT_SIGMAS * sigma_m[0, voxels.metre[-1]] + RIM_M)
    return _match_returns(track_points.reshape(3, -1), sigma_m, widest_m, first, voxels.place_m)


def _would_have_been_learned(returns: F32, envelope: EnvelopeSettings | None) -> Mask:
    """A fixture goes on outside the envelope in which it was learned, so returns there show no change."""
    if envelope is None:
        return np.zeros(returns.shape[1], bool)
    return Envelope(envelope).outside_m(returns[ACROSS].astype(float), returns[ABOVE].astype(float)) < -ASIDE_M


def _has_grown(number: I64, area_m2: F64, voxels: Fixtures) -> Mask:
    """By fixture, from the returns that lie just outside their shapes."""
    count = voxels.number.max() + 1
    return (np.bincount(number, area_m2, count) > SPARE_M2) & (np.bincount(number, minlength=count) >= SPARE_RETURNS)


def _shows_more(metre: I64, area_m2: F64, voxels: Fixtures) -> Mask:
    """By metre ahead: something solid lies within a loose shape, such as a body in weeds."""

    def with_neighbours(metres: I64, values: F64 | F32 | None) -> F64:
        return np.convolve(np.bincount(metres, values, voxels.metre[-1] + 1), np.ones(3))[1:-1]

    shown_m2 = with_neighbours(metre, area_m2)
    ray_m2 = shown_m2 / np.maximum(with_neighbours(metre, None), 1)
    return shown_m2 > MORE_AREA * with_neighbours(voxels.metre, voxels.shown_m2) + SPARE_M2 + SPARE_RETURNS * ray_m2


def _is_seen_through(image: RangeImage, layout: ScanLayout, axis: Axis, voxels: Fixtures) -> Mask:
    """By fixture: rays pass where it was solid, so something smaller stands in its place."""
    sigma_m = np.maximum(axis.sigma_y_m, axis.sigma_z_m)[voxels.metre]
    along_m, left_m, up_m = voxels.place_m.T
    slant = np.hypot(left_m + axis.points[0, Y], up_m + axis.points[0, Z]) / np.maximum(along_m, 1)
    error_m = np.sqrt(
        ASIDE_M**2 + (DOUBT_SIGMAS * sigma_m) ** 2 + (ALONG_M * slant) ** 2
    )  # of the voxel, as it is seen
    sure_m = voxels.inset_m - error_m  # a ray that comes this near to the voxel must hit the face
    solid = voxels.where(sure_m > 0)
    frames = axis.frames[solid.metre]
    offsets_m = solid.place_m - np.outer(solid.metre, (1, 0, 0))
    xyz = frames[:, ORIGIN] + np.einsum("nk,nkj->nj", offsets_m, frames[:, (AHEAD, LEFT, UPWARD)])
    range_m = np.linalg.norm(xyz, axis=1)
    rows, columns = _nearest_rays(xyz, layout)
    miss_m = np.linalg.norm(xyz - layout.directions[:, rows, columns].T * range_m[:, None], axis=1)
    aimed = np.flatnonzero((miss_m < sure_m[sure_m > 0]) & layout.fires[rows, columns])
    aimed = aimed[np.unique(rows[aimed] * layout.shape[1] + columns[aimed], return_index=True)[1]]
    rows, columns, range_m, number = rows[aimed], columns[aimed], range_m[aimed], solid.number[aimed]

    ended_m = image.near[rows, columns]
    is_working = image.valid[rows].any(axis=1) & image.valid[:, columns].any(axis=0) & layout.has_rings
    silent = (ended_m == 0) & is_working & (range_m < SILENCE_SHARE * image.near.max())
    through = silent | (ended_m > range_m + THROUGH_M)
    stopped = np.abs(ended_m - range_m) <= THROUGH_M  # a ray that ended before the face counts for nothing
    passed, tried = (np.bincount(number, which, voxels.number.max() + 1) for which in (through, through | stopped))
    return passed >= np.maximum(LEAST_THROUGH, THROUGH_SHARE * tried)


def _nearest_rays(xyz: F64, layout: ScanLayout) -> tuple[I64, I64]:
    """The rows and columns for (n, 3) places."""
    row_count, column_count = layout.shape
    elevation_rad = np.arctan2(xyz[:, Z], np.hypot(xyz[:, X], xyz[:, Y]))
    rows = np.clip(np.searchsorted(-layout.row_edges_rad, -elevation_rad) - 1, 0, row_count - 1)
    azimuth_rad = np.arctan2(xyz[:, Y], xyz[:, X]) - layout.azimuth_offset_rad[rows]
    columns = np.clip(column_count / 2 - azimuth_rad / layout.column_step_rad, 0, column_count - 1)
    return rows, columns.astype(np.int64)


@fast_kernel
def _match_returns(points: F32, sigma_m: F64, widest_m: float, first: I64, place_m: F32) -> tuple[I64, I64, Mask]:
    """The voxels of metre k are those from `first[k]` up to `first[k + 1]`."""
    size = points.shape[1]
    rays, voxels, in_shape = np.empty(size, np.int64), np.empty(size, np.int64), np.empty(size, np.bool_)
    count = last = 0
    for ray in range(size):
        along, left, up = points[ALONG, ray], points[ACROSS, ray], points[ABOVE, ray]
        if not (0 < along < sigma_m.shape[1] and abs(left) < widest_m and up > 0):
            continue
        along_slack_m = ALONG_M + ALONG_SHARE * along
        start = first[max(int(along - along_slack_m), 0)]
        end = first[min(int(along + along_slack_m) + 2, len(first) - 1)]
        beam_m = ASIDE_M + 2 * BEAM_SIGMA_RAD * along
        left_slack_m = beam_m + DOUBT_SIGMAS * sigma_m[0, int(along)]
        up_slack_m = beam_m + DOUBT_SIGMAS * sigma_m[1, int(along)]
        nearest, least_miss_m = NO_VOXEL, RIM_M
        for step in range(end - start):
            k = start + (max(last - start, 0) + step) % (end - start)  # the ray before mostly hit the same voxel
            if abs(place_m[k, ALONG] - along) < along_slack_m:
                miss_m = max(abs(place_m[k, ACROSS] - left) - left_slack_m, abs(place_m[k, ABOVE] - up) - up_slack_m)
                if miss_m < least_miss_m:
                    nearest, least_miss_m = k, miss_m
                if miss_m < 0:
                    break
        if nearest != NO_VOXEL:
            rays[count], voxels[count], in_shape[count] = ray, nearest, least_miss_m < 0
            count, last = count + 1, nearest
    return rays[:count], voxels[:count], in_shape[:count]
