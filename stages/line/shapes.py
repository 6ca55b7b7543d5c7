"""What a fixture's voxels say about it: where it is solid, whether it could be a person, whether it ends the track."""

import numpy as np
from scipy.ndimage import distance_transform_edt, uniform_filter

from ..core.arrays import F32, F64, I64, Mask
from ..core.axis import ABOVE, ACROSS, ALONG
from .tables import VOXEL_M

CELL_M = VOXEL_M[ACROSS]
FACE_DEPTH_M = 0.5  # voxels this far before or behind a metre belong to the same face
SOLID_COVER = 0.75  # a face is solid if this share of it gave returns. Weeds, mesh and a blurred slit give less
SMOOTHED_CELLS = 3  # one cell alone is hit too seldom to tell its cover

LEAST_PERSON_WIDTH_M = 0.21  # a small child, on average over its height
LEAST_PERSON_HEIGHT_M = 0.15  # someone who lies flat
LEAST_PERSON_M2 = 0.06  # head and shoulders of someone who lies along the track
HIGHEST_FOOT_M = 1.5  # the highest platform, and the knees of someone who leans in from it

# Buffers stand over both rails, at the height of a vehicle's frame. A person covers one rail at most.
OVER_A_RAIL_M = 0.35, 1.1  # from the track's middle, for any gauge
FRAME_HEIGHT_M = 0.3, 1.5
LEAST_BUFFER_M2 = 0.08  # over each rail: one buffer's plate
BUFFER_DEPTH_M = 1.0
LEAST_BUFFER_RETURNS = 5


def insets_m(metre: I64, place_m: F32, number: I64, shown_m2: F32) -> F32:
    """For each voxel, how far it lies from the rim of a solid face of its fixture; 0 if it is in no such face."""
    inset_m = np.zeros(len(metre), np.float32)
    along_m = metre + place_m[:, ALONG]
    cells = np.floor(place_m[:, ACROSS:] / CELL_M).astype(np.int64)
    for own in by_number(number):
        for start_m in np.unique(metre[own]):
            face = own[np.abs(along_m[own] - start_m - 0.5) < 0.5 + FACE_DEPTH_M]
            pixels = cells[face] - cells[face].min(axis=0) + 1  # with an empty border, which is the rim
            cover = np.zeros(pixels.max(axis=0) + 2)
            np.add.at(cover, tuple(pixels.T), shown_m2[face] / CELL_M**2)
            solid = uniform_filter(cover, SMOOTHED_CELLS, mode="constant") > SOLID_COVER
            solid[[0, -1]] = solid[:, [0, -1]] = False
            to_rim_cells = np.asarray(distance_transform_edt(solid))[tuple(pixels.T)]
            here = metre[face] == start_m
            inset_m[face[here]] = np.maximum(to_rim_cells[here] - 0.5, 0) * CELL_M
    return inset_m


def by_number(number: I64) -> list[I64]:
    """The indices that share each number, from the lowest number up."""
    order = np.argsort(number, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(number[order])) + 1) if len(number) else []


def could_hold_person(voxels_m: F64, shown_m2: F32) -> bool:
    """Whether it shows as much as a child would, standing or lying. A post is too thin, and a sign hangs too high."""
    foot_m = voxels_m[:, ABOVE].min()
    height_m = voxels_m[:, ABOVE].max() - foot_m + CELL_M
    area_m2 = shown_m2.sum()
    is_bulky = area_m2 >= max(LEAST_PERSON_M2, LEAST_PERSON_WIDTH_M * height_m)
    return bool(is_bulky and height_m >= LEAST_PERSON_HEIGHT_M and foot_m < HIGHEST_FOOT_M)


def blocking_face_m(voxels_m: F64, shown_m2: F32) -> float | None:
    """How far along the first face lies that stands over both rails, as buffers do; None if there is none."""
    along_m, left_m, up_m = voxels_m.T
    over_a_rail = _is_over_a_rail(left_m, up_m)
    for start_m in np.unique(along_m[over_a_rail]):
        face = over_a_rail & (along_m >= start_m) & (along_m < start_m + BUFFER_DEPTH_M)
        if min(shown_m2[face & (left_m > 0)].sum(), shown_m2[face & (left_m < 0)].sum()) >= LEAST_BUFFER_M2:
            # The odometer smears a face along the track, so take the middle of what it showed.
            return float(np.average(along_m[face], weights=shown_m2[face]))
    return None


def buffers_seen_m(track_points: F32, expected_m: float, within_m: float) -> float | None:
    """How far ahead a frame shows the face that `blocking_face_m` gave, if it is near where it is expected."""
    along_m, left_m, up_m = track_points[:, np.abs(track_points[ALONG] - expected_m) < within_m].astype(float)
    on_face = _is_over_a_rail(left_m, up_m)
    return float(np.median(along_m[on_face])) if np.count_nonzero(on_face) >= LEAST_BUFFER_RETURNS else None


def _is_over_a_rail(left_m: F64, up_m: F64) -> Mask:
    aside = (np.abs(left_m) > OVER_A_RAIL_M[0]) & (np.abs(left_m) < OVER_A_RAIL_M[1])
    return aside & (up_m > FRAME_HEIGHT_M[0]) & (up_m < FRAME_HEIGHT_M[1])
