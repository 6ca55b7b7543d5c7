"""Which returns may be an object, and what each cluster of them amounts to."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..core.arrays import F32, F64, I32, I64, Mask
from ..core.axis import ABOVE, ACROSS, ALONG, Axis
from ..core.compiled import fast_kernel
from ..core.envelope import STEP_M, Envelope
from ..core.images import Lamina, RangeImage
from ..core.physics import BEAM_SIGMA_RAD, PERSON_HEIGHT_M
from ..core.ray_area import ray_area_sr
from ..core.scan_layout import ScanLayout
from ..core.timing import timed
from ..echoes.air import LONE_FROM_M
from ..echoes.black import HALF_WIDTH_M, RAYS_AN_ECHO, on_black_surface
from ..echoes.dust import DEEP, LOOSE_RETURNS, smallest_m2, solidity
from ..visibility.visibility import Visibility

BESIDE_M = 5.0  # free-standing objects are listed this far from the axis
STANDING_M = 0.3  # and from this height
STANDS_OUT = 0.05  # lamina contrast, as a share of the ray's own disparity
CLEARANCE_M = 0.05  # rails and structures keep at least this far from the envelope
SCATTER_M = 0.008  # of a return across its ray, besides the beam's width
SIGNIFICANT = 2.0  # sigmas of clearance lost, from which a return counts as evidence
MOST_PER_RETURN = 3.0  # one return may be a stray, however deep it lies
MOST_PER_FRAME = 6.0  # the returns of one frame share the axis's error
FACE_DEPTH_M = 1.0  # returns this close behind the nearest belong to the object, and not to the wall beside it
LONGEST_M = 25.0  # anything longer beside the track is a wall, a fence or a rail
SAME_FACE_M = 0.35  # a body's depth, with the range noise
ROAD_RELIEF_M = 0.15  # camber and kerbs; unlike rail tops, a road reaches up to the envelope's foot
BIRD_M = 0.5  # across; anything smaller that hangs higher than this may be flying
TALL_M = 2.3  # what is taller than a person may be a mast or a tree
COMMITTED_SIGMA_M = 3.5  # of a steered path: a lane's width. Farther on, it says nothing
MOST_DETECTIONS = 32  # of each kind, the nearest first


class Marks(NamedTuple):
    mask: Mask  # the rays to cluster
    rays: I64  # their flat indices
    depth: F32  # of each inside the envelope, in sigmas; negative outside
    inside_m: F32  # and in metres
    evidence: F32  # that each is an intruder's
    black: Mask  # it is one of the few echoes of a black surface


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

    @property
    def offset_m(self) -> float:
        return (self.left_m + self.right_m) / 2

    @property
    def is_fleeting(self) -> bool:
        """A stray echo, a flake or a bird could be all that this is. Only its staying in place shows otherwise."""
        small = max(self.left_m - self.right_m, self.top_m - self.bottom_m) < BIRD_M
        loose = self.returns <= LOOSE_RETURNS
        return self.distance_m < LONE_FROM_M and (loose or (small and self.bottom_m > BIRD_M))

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
        )


DISTANCE, LENGTH, RIGHT, LEFT, BOTTOM, TOP, RETURNS, TOUCHING, EVIDENCE, DEPTH = range(FIELDS := len(Detection._fields))
LEFTMOST, RIGHTMOST, HIGHEST = range(3)  # of a cluster's rays


@dataclass(frozen=True, slots=True)
class Detector:
    envelope: Envelope
    use_lamina: bool
    on_own_path: bool
    cluster: Callable[[Mask, F32], I32]  # the backend's

    @timed("candidates")
    def detect(
        self, image: RangeImage, lamina: Lamina, layout: ScanLayout, visibility: Visibility, track_points: F32
    ) -> list[Detection]:
        marks = self._mark(image, lamina, visibility, track_points)
        detections = self._describe(
            image, layout, track_points, marks, self.cluster(marks.mask, image.near), visibility
        )
        return [self._if_on_the_path(d, visibility.axis) for d in detections] if self.on_own_path else detections

    def _if_on_the_path(self, detection: Detection, axis: Axis) -> Detection:
        """A turn that may end excuses the verges and parked cars that it points at, but not a person."""
        width_m, height_m = detection.left_m - detection.right_m, detection.top_m - detection.bottom_m
        upright = max(width_m, detection.length_m) < height_m and detection.top_m < min(self.envelope.top_m, TALL_M)
        inside = detection.touching == detection.returns > LOOSE_RETURNS and height_m > PERSON_HEIGHT_M / 2
        inside &= self.envelope.gap_m(detection.right_m, detection.left_m) < -width_m
        committed = axis.sigma_y_m[int(detection.distance_m)] < COMMITTED_SIGMA_M
        return detection._replace(evidence=MOST_PER_FRAME) if upright and inside and committed else detection

    def _mark(self, image: RangeImage, lamina: Lamina, visibility: Visibility, track_points: F32) -> Marks:
        """Solid returns in the envelope, whatever the lamina says of them, and those beside it that stand out."""
        envelope, axis = self.envelope, visibility.axis
        on = lamina.on if self.use_lamina else np.zeros_like(image.near)
        limits = envelope.sides_m, visibility.throw_m, envelope.bottom_m, envelope.top_m
        mask, rays, depth, inside_m, evidence = _mark(
            track_points, image.near, on, axis.sigma_y_m, axis.sigma_z_m, *limits
        )
        black = on_black_surface(image.near, lamina.hole, visibility.free_m, rays) & self.use_lamina
        black &= (depth > DEEP) & (image.near.reshape(-1)[rays] < visibility.person_range_m)
        solid = np.maximum(solidity(image.near, image.far, rays, depth), black)
        kept = solid > 0
        if self.on_own_path:
            kept &= (evidence > 0) | (track_points[ABOVE].reshape(-1)[rays] > ROAD_RELIEF_M)
        mask.reshape(-1)[rays[~kept]] = False
        return Marks(mask, rays[kept], depth[kept], inside_m[kept], (evidence * solid)[kept], black[kept])

    def _describe(
        self,
        image: RangeImage,
        layout: ScanLayout,
        track_points: F32,
        marks: Marks,
        labels: I32,
        visibility: Visibility,
    ) -> list[Detection]:
        rows = _describe(
            track_points.reshape(3, -1),
            image.near,
            labels.reshape(-1),
            *marks[1:],
            ray_area_sr(layout),
            self.envelope.widest_m + float(visibility.throw_m.max()),
            smallest_m2(visibility.air_share),
        )
        rows = rows[np.argsort(rows[:, DISTANCE], kind="stable")]
        touching = rows[:, TOUCHING] > 0
        certain = rows[:, EVIDENCE] > 1
        kinds = rows[certain], rows[touching & ~certain], rows[~touching]
        return [Detection(*row) for kind in kinds for row in kind[:MOST_DETECTIONS].tolist()]


@fast_kernel
def _mark(
    track_points: F32,
    near: F32,
    on: F32,
    sigma_y_m: F64,
    sigma_z_m: F64,
    sides_m: F64,
    throw_m: F64,
    bottom_m: float,
    top_m: float,
) -> tuple[Mask, I64, F32, F32, F32]:
    rows, columns = near.shape
    widest_m, inside_m = sides_m.max() + throw_m.max(), np.empty(near.size, np.float32)
    mask = np.empty((rows, columns), np.bool_)
    rays, depth, evidence = (
        np.empty(near.size, np.int64),
        np.empty(near.size, np.float32),
        np.empty(near.size, np.float32),
    )
    count = 0
    for row in range(rows):
        for column in range(columns):  # a first sieve with no branches
            along, aside, up = (
                track_points[ALONG, row, column],
                abs(track_points[ACROSS, row, column]),
                track_points[ABOVE, row, column],
            )
            stands_out = (on[row, column] * near[row, column] > STANDS_OUT) & (aside < BESIDE_M) & (up > STANDING_M)
            close = (aside < widest_m + 0.1) & (up > bottom_m - 0.02)
            mask[row, column] = (stands_out | close) & (up < top_m + 0.1) & (along > 0) & (along < len(sigma_y_m) - 1)
        for column in range(columns):
            if not mask[row, column]:
                continue
            along, aside, up = (
                track_points[ALONG, row, column],
                abs(track_points[ACROSS, row, column]),
                track_points[ABOVE, row, column],
            )
            contrast = on[row, column] * near[row, column]
            scatter = SCATTER_M**2 + (BEAM_SIGMA_RAD * near[row, column]) ** 2
            variance_y, variance_z = sigma_y_m[int(along)] ** 2, sigma_z_m[int(along)] ** 2
            sigma_y, sigma_z = np.sqrt(variance_y + scatter), np.sqrt(variance_z + scatter)
            side, step = int(track_points[ACROSS, row, column] < 0), max(int(up / STEP_M + 0.5), 0)
            sideways = sides_m[side, min(step, sides_m.shape[1] - 1)] + throw_m[int(along)] - aside
            upright = min(up - bottom_m, top_m - up)
            inside_m[count] = min(sideways, upright)
            depth[count] = min(sideways / sigma_y, upright / sigma_z)
            evidence[count] = 0.0
            if depth[count] > 0:
                sigmas_y, sigmas_z = (sideways + CLEARANCE_M) / sigma_y, (upright + CLEARANCE_M) / sigma_z
                if sigmas_z < min(sigmas_y, SIGNIFICANT + MOST_PER_RETURN):  # a row of returns averages out the scatter
                    up, beside = _mean_height(track_points[ABOVE], near, row, column)
                    mean_z = (min(up - bottom_m, top_m - up) + CLEARANCE_M) / np.sqrt(variance_z + scatter / beside)
                    sigmas_z = max(sigmas_z, mean_z)
                sigmas = min(sigmas_y, sigmas_z)
                # What the axis misplaces is mostly flat wall or bed, to which the lamina does not answer.
                sigmas += min(contrast / (4 * STANDS_OUT), 1.0) - 0.5
                evidence[count] = min(max(sigmas - SIGNIFICANT, 0.0), MOST_PER_RETURN)
            elif depth[count] < -0.5 and not (contrast > STANDS_OUT and up > STANDING_M):
                mask[row, column] = False
                continue
            rays[count] = row * columns + column
            count += 1
    return mask, rays[:count], depth[:count], inside_m[:count], evidence[:count]


@fast_kernel
def _mean_height(up: F32, near: F32, row: int, column: int) -> tuple[float, int]:
    """Of the returns of one row that lie side by side on one face; and their number."""
    total, count = 0.0, 0
    for c in range(max(column - 3, 0), min(column + 4, near.shape[1])):
        if abs(near[row, c] - near[row, column]) < SAME_FACE_M:
            total, count = total + up[row, c], count + 1
    return total / count, count


@fast_kernel
def _describe(
    track_points: F32,
    near: F32,
    labels: I32,
    rays: I64,
    depth: F32,
    inside_m: F32,
    evidence: F32,
    black: Mask,
    area_sr: F64,
    widest_m: float,
    least_m2: float,
) -> F64:
    """A row of `Detection` for each cluster that touches the envelope or stands free."""
    clusters = 1
    for ray in rays:
        clusters = max(clusters, labels[ray] + 1)
    # An intruder may share a cluster with the wall, so its near face is found from its own returns.
    strongest, face = np.zeros(clusters), np.full(clusters, np.inf)
    for i, ray in enumerate(rays):
        if depth[i] > -0.5:
            strongest[labels[ray]] = max(strongest[labels[ray]], evidence[i] + 1e-3)
    for i, ray in enumerate(rays):
        weight = evidence[i] + 1e-3 if depth[i] > -0.5 else 0.0
        if weight >= strongest[labels[ray]] / 2:
            face[labels[ray]] = min(face[labels[ray]], track_points[ALONG, ray])

    found, area_m2 = np.zeros((clusters, FIELDS)), np.zeros(clusters)
    extremes = np.full((clusters, 3), -1)
    columns = near.shape[1]
    for i, ray in enumerate(rays):
        k = labels[ray]
        along, left, up = track_points[ALONG, ray], track_points[ACROSS, ray], track_points[ABOVE, ray]
        at_face = abs(along - face[k]) < FACE_DEPTH_M
        if strongest[k] > 0 and not (abs(left) < widest_m + 0.5 and (at_face or evidence[i] > strongest[k] / 2)):
            continue
        if found[k, RETURNS] == 0:
            found[k, DISTANCE], found[k, RIGHT], found[k, LEFT], found[k, BOTTOM], found[k, TOP] = (
                face[k],
                left,
                left,
                up,
                up,
            )
            extremes[k, LEFTMOST] = extremes[k, RIGHTMOST] = extremes[k, HIGHEST] = ray
            found[k, DEPTH] = inside_m[i]
        found[k, LENGTH] = max(found[k, LENGTH], along - face[k])
        count, half_m, foot_m = (RAYS_AN_ECHO, HALF_WIDTH_M, 0.0) if black[i] else (1.0, 0.0, up)
        found[k, RIGHT], found[k, LEFT] = min(found[k, RIGHT], left - half_m), max(found[k, LEFT], left + half_m)
        found[k, BOTTOM], found[k, TOP] = min(found[k, BOTTOM], foot_m), max(found[k, TOP], up)
        found[k, RETURNS], found[k, DEPTH] = found[k, RETURNS] + count, max(found[k, DEPTH], inside_m[i])
        found[k, TOUCHING] += depth[i] > -0.5
        found[k, EVIDENCE] += evidence[i]
        area_m2[k] += max(area_sr[ray // columns] * along * along, 2 * half_m * (up - foot_m))
        if ray % columns < extremes[k, LEFTMOST] % columns:
            extremes[k, LEFTMOST] = ray
        if ray % columns > extremes[k, RIGHTMOST] % columns:
            extremes[k, RIGHTMOST] = ray

    kept = 0
    for k in range(1, clusters):
        # The returns of one frame share the axis's error, so many weak ones do not make a strong one.
        found[k, EVIDENCE] = min(found[k, EVIDENCE], strongest[k] * MOST_PER_FRAME / MOST_PER_RETURN)
        found[k, EVIDENCE] *= min(area_m2[k] / least_m2, 1.0) ** 2
        if area_m2[k] < least_m2 / 3:
            continue
        # A vehicle that comes from the side goes on beyond the strip in which objects are looked for.
        goes_on = found[k, LEFT] > BESIDE_M - SAME_FACE_M, found[k, RIGHT] < SAME_FACE_M - BESIDE_M, False
        if strongest[k] > 0 or (
            found[k, RETURNS] >= 4 and found[k, LENGTH] < LONGEST_M and _stands_free(near, extremes[k], goes_on)
        ):
            for field in range(FIELDS):
                found[kept, field] = found[k, field]
            kept += 1
    return found[:kept]


@fast_kernel
def _stands_free(near: F32, extremes: I64, goes_on: tuple[bool, bool, bool]) -> bool:
    """Whether nothing adjoins a cluster on its left, on its right and above it, but for a side where it `goes_on`."""
    rows, columns = near.shape
    for side, (down, right) in enumerate(((0, -1), (0, 1), (-1, 0))):
        if goes_on[side]:
            continue
        row, column = divmod(extremes[side], columns)
        own = near[row, column]
        for step in (2, 3):  # the first ray out may still graze the object
            r, c = row + step * down, column + step * right
            if 0 <= r < rows and 0 <= c < columns and near[r, c] > 0 and -0.1 * own < near[r, c] - own < 0.5:
                return False
    return True
