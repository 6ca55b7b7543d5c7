"""Clusters the marked returns, and says what each cluster amounts to."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..core.arrays import F32, F64, I32, I64, Mask
from ..core.axis import ABOVE, ACROSS, ALONG, Axis
from ..core.compiled import fast_kernel
from ..core.envelope import Envelope
from ..core.images import Lamina, RangeImage
from ..core.physics import PERSON_HEIGHT_M, PERSON_WIDTH_M
from ..core.ray_area import ray_area_sr
from ..core.scan_layout import ScanLayout
from ..core.timing import timed
from ..echoes.air import LONE_FROM_M
from ..echoes.black import HALF_WIDTH_M, RAYS_AN_ECHO
from ..echoes.dust import LOOSE_RETURNS, smallest_m2
from ..visibility.visibility import Visibility
from .marks import BESIDE_M, MOST_PER_RETURN, SAME_FACE_M, mark

MOST_PER_FRAME = 6.0  # of evidence, since the returns of one frame share the axis's error
FACE_DEPTH_M = 1.0  # returns this close behind the nearest belong to the object, and not to the wall beside it
LONGEST_M = 25.0  # anything longer beside the track is a wall, a fence or a rail
BYSTANDER_RETURNS = 4  # an object beside the envelope is followed if it has so many
ROAD_RELIEF_M = 0.15  # camber and kerbs; unlike rail tops, a road reaches up to the envelope's foot
BIRD_M = 0.5  # across; anything smaller that hangs higher than this may be flying
COARSE_RAY_M2 = PERSON_HEIGHT_M * PERSON_WIDTH_M / 5
TALL_M = 2.3  # what is taller than a person may be a mast or a tree
LANE_M = 3.5  # where a steered path is uncertain by more than a lane's width, it says nothing
MOST_DETECTIONS = 32  # of each kind, the nearest first


class Detection(NamedTuple):
    distance_m: float  # along the axis, to the near face
    length_m: float
    right_m: float
    left_m: float
    bottom_m: float
    top_m: float
    returns: float
    touching: float  # returns that are, or may be, inside the envelope
    evidence: float  # roughly a log-likelihood ratio for an intruder against structure and noise
    depth_m: float = 0.0  # of its deepest return inside the envelope; negative outside
    ray_m2: float = 0.0  # the area that one of its returns stands for

    @property
    def offset_m(self) -> float:
        return (self.left_m + self.right_m) / 2

    @property
    def is_coarse(self) -> bool:
        """It has several returns, and the sensor's rays are so far apart that a person would give hardly more."""
        return self.returns > 1 and self.ray_m2 > COARSE_RAY_M2 and self.distance_m < LONE_FROM_M

    @property
    def is_fleeting(self) -> bool:
        """A stray echo, a flake or a bird could be all that this is. Only its staying in place shows otherwise."""
        small = max(self.left_m - self.right_m, self.top_m - self.bottom_m) < BIRD_M
        loose = self.returns <= LOOSE_RETURNS
        return self.distance_m < LONE_FROM_M and not self.is_coarse and (loose or (small and self.bottom_m > BIRD_M))

    def moved(self, left_m: float) -> "Detection":
        return self._replace(right_m=self.right_m + left_m, left_m=self.left_m + left_m)

    def joined(self, other: "Detection") -> "Detection":
        distance_m = min(self.distance_m, other.distance_m)
        return Detection(
            distance_m,
            max(self.distance_m + self.length_m, other.distance_m + other.length_m) - distance_m,
            min(self.right_m, other.right_m),
            max(self.left_m, other.left_m),
            min(self.bottom_m, other.bottom_m),
            max(self.top_m, other.top_m),
            self.returns + other.returns,
            self.touching + other.touching,
            min(self.evidence + other.evidence, MOST_PER_FRAME),
            max(self.depth_m, other.depth_m),
            self.ray_m2,
        )


FIELDS = len(Detection._fields)
DISTANCE, LENGTH, RIGHT, LEFT, BOTTOM, TOP, RETURNS, TOUCHING, EVIDENCE, DEPTH, RAY_AREA = range(FIELDS)
LEFTMOST, RIGHTMOST, HIGHEST = range(3)  # of a cluster's rays; the highest is its first


@dataclass(frozen=True, slots=True)
class Detector:
    envelope: Envelope
    use_lamina: bool
    is_steered: bool  # there are no rails, and the axis is the path that the vehicle steers
    cluster: Callable[[Mask, F32], I32]  # the backend's

    @timed("candidates")
    def detect(
        self, image: RangeImage, lamina: Lamina, layout: ScanLayout, visibility: Visibility, track_points: F32
    ) -> list[Detection]:
        marks, kept = mark(image, lamina if self.use_lamina else None, track_points, visibility, self.envelope)
        if self.is_steered:
            kept &= (marks.evidence > 0) | (track_points[ABOVE].take(marks.rays) > ROAD_RELIEF_M)
        mask = np.zeros(layout.shape, bool)
        mask.put(marks.rays, kept)
        labels = self.cluster(mask, image.near).take(marks.rays)
        widest_m = self.envelope.widest_m + float(visibility.throw_m.max())
        least_m2 = smallest_m2(visibility.air_share)
        rows = _describe(
            track_points.reshape(3, -1), image.near, labels, *marks, ray_area_sr(layout), widest_m, least_m2
        )
        detections = _nearest_of_each_kind(rows)
        return [self._on_a_steered_path(d, visibility.axis) for d in detections] if self.is_steered else detections

    def _on_a_steered_path(self, seen: Detection, axis: Axis) -> Detection:
        """Give full evidence to a cluster shaped like a person.

        The path is uncertain, since the turn may end. That excuses the verges and parked cars at which it points.
        """
        width_m = seen.left_m - seen.right_m
        height_m = seen.top_m - seen.bottom_m
        is_upright = max(width_m, seen.length_m) < height_m and seen.top_m < min(self.envelope.top_m, TALL_M)
        is_body = seen.returns > LOOSE_RETURNS and height_m > PERSON_HEIGHT_M / 2
        is_inside = seen.touching == seen.returns and self.envelope.gap_m(seen.right_m, seen.left_m) < -width_m
        is_in_lane = axis.sigma_y_m[int(seen.distance_m)] < LANE_M
        return seen._replace(evidence=MOST_PER_FRAME) if is_upright and is_body and is_inside and is_in_lane else seen


def _nearest_of_each_kind(rows: F64) -> list[Detection]:
    """Those with evidence, those that touch the envelope, and those beside it. No kind can crowd another out."""
    rows = rows[np.argsort(rows[:, DISTANCE], kind="stable")]
    touching = rows[:, TOUCHING] > 0
    evident = rows[:, EVIDENCE] > 1
    kinds = rows[evident], rows[touching & ~evident], rows[~touching]
    return [Detection(*row) for kind in kinds for row in kind[:MOST_DETECTIONS].tolist()]


@fast_kernel
def _near_faces(along_m: F32, labels: I32, weight: F32, loose: Mask) -> tuple[F64, F64]:
    """For each cluster, the distance of its near face, and the weight of its strongest return.

    An intruder may share a cluster with the wall, so only the strong returns place the face. It may also share one
    with dust that floats in front of it, so loose returns before a surface do not. Far away, all returns are loose.
    """
    strongest = np.zeros(labels.max() + 1)
    for i, k in enumerate(labels):
        strongest[k] = max(strongest[k], weight[i])
    nearest_m, surface_m = np.full((2, len(strongest)), np.inf)
    for i, k in enumerate(labels):
        if weight[i] >= strongest[k] / 2:
            nearest_m[k] = min(nearest_m[k], along_m[i])
            if not (loose[i] and along_m[i] < LONE_FROM_M):
                surface_m[k] = min(surface_m[k], along_m[i])
    has_dust = (surface_m > nearest_m + SAME_FACE_M) & (surface_m < np.inf)
    return np.where(has_dust, surface_m, nearest_m), strongest


@fast_kernel
def _describe(
    points: F32,
    near: F32,
    labels: I32,
    rays: I64,
    inside_m: F32,
    touching: Mask,
    evidence: F32,
    black: Mask,
    loose: Mask,
    area_sr: F64,
    widest_m: float,
    least_m2: float,
) -> F64:
    """A row of `Detection` for each cluster that touches the envelope or stands free. Label 0 is no cluster."""
    if not len(rays):
        return np.zeros((0, FIELDS))
    face_m, strongest = _near_faces(points[ALONG][rays], labels, (evidence + np.float32(1e-3)) * touching, loose)
    found = np.zeros((len(face_m), FIELDS))
    area_m2 = np.zeros(len(face_m))
    extremes = np.zeros((len(face_m), 3), np.int64)
    columns = near.shape[1]
    for i, ray in enumerate(rays):
        k = labels[i]
        along = points[ALONG, ray]
        left = points[ACROSS, ray]
        up = points[ABOVE, ray]
        is_part = abs(along - face_m[k]) < FACE_DEPTH_M or evidence[i] > strongest[k] / 2
        is_dust = loose[i] and along < face_m[k] - SAME_FACE_M
        if k == 0 or (strongest[k] > 0 and (is_dust or not is_part or abs(left) >= widest_m + 0.5)):
            continue
        if found[k, RETURNS] == 0:
            found[k, DISTANCE] = face_m[k]
            found[k, RIGHT] = found[k, LEFT] = left
            found[k, BOTTOM] = found[k, TOP] = up
            found[k, DEPTH] = inside_m[i]
            found[k, RAY_AREA] = area_sr[ray // columns] * along * along
            extremes[k] = ray
        count, half_m, foot_m = (RAYS_AN_ECHO, HALF_WIDTH_M, 0.0) if black[i] else (1.0, 0.0, up)
        found[k, LENGTH] = max(found[k, LENGTH], along - face_m[k])
        found[k, RIGHT] = min(found[k, RIGHT], left - half_m)
        found[k, LEFT] = max(found[k, LEFT], left + half_m)
        found[k, BOTTOM] = min(found[k, BOTTOM], foot_m)
        found[k, TOP] = max(found[k, TOP], up)
        found[k, DEPTH] = max(found[k, DEPTH], inside_m[i])
        found[k, RETURNS] += count
        found[k, TOUCHING] += touching[i]
        found[k, EVIDENCE] += evidence[i]
        area_m2[k] += max(area_sr[ray // columns] * along * along, 2 * half_m * (up - foot_m))
        if ray % columns < extremes[k, LEFTMOST] % columns:
            extremes[k, LEFTMOST] = ray
        if ray % columns > extremes[k, RIGHTMOST] % columns:
            extremes[k, RIGHTMOST] = ray

    kept = area_m2 >= least_m2 / 3
    for k in np.flatnonzero(kept):
        # The returns of one frame share the axis's error, so many weak ones do not make a strong one.
        found[k, EVIDENCE] = min(found[k, EVIDENCE], strongest[k] * MOST_PER_FRAME / MOST_PER_RETURN)
        found[k, EVIDENCE] *= min(area_m2[k] / least_m2, 1.0) ** 2
        kept[k] = strongest[k] > 0 or _stands_free(near, found[k], extremes[k])
    return found[kept]


@fast_kernel
def _stands_free(near: F32, seen: F64, extremes: I64) -> bool:
    """Whether a cluster beside the envelope is an object of its own: nothing adjoins it left, right or above."""
    if seen[RETURNS] < BYSTANDER_RETURNS or seen[LENGTH] >= LONGEST_M:
        return False
    # A vehicle that comes from the side goes on beyond the strip in which returns are marked.
    goes_on = seen[LEFT] > BESIDE_M - SAME_FACE_M, seen[RIGHT] < SAME_FACE_M - BESIDE_M, False
    rows, columns = near.shape
    for side, (down, right) in enumerate(((0, -1), (0, 1), (-1, 0))):
        if goes_on[side]:
            continue
        row, column = divmod(extremes[side], columns)
        own = near[row, column]
        for step in (2, 3):  # the first ray out may still graze the object
            r = row + step * down
            c = column + step * right
            if 0 <= r < rows and 0 <= c < columns and near[r, c] > 0 and -0.1 * own < near[r, c] - own < 0.5:
                return False
    return True
