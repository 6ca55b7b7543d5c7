"""Which returns may belong to an object, and how much evidence of an intruder each gives."""

from typing import NamedTuple

import numpy as np

from ..core.arrays import F32, F64, I64, Mask
from ..core.axis import ABOVE, ACROSS, ALONG
from ..core.compiled import fast_kernel
from ..core.envelope import STEP_M, Envelope
from ..core.images import Lamina, RangeImage
from ..core.physics import BEAM_SIGMA_RAD
from ..echoes.black import on_black_surface
from ..echoes.dust import DEEP_SIGMAS, TOUCHING_SIGMAS, solidity
from ..visibility.visibility import Visibility

BESIDE_M = 5.0  # free-standing objects are listed up to this far from the axis
STANDING_M = 0.3  # and from this height above the rail tops
STANDS_OUT = 0.05  # the lamina's contrast, as a share of the ray's own disparity
CLEARANCE_M = 0.05  # rails and structures keep at least this far from the envelope
SCATTER_M = 0.008  # of a return across its ray, besides the beam's width
SIGNIFICANT = 2.0  # a return is evidence once it is so many sigmas past the place where a structure could be
MOST_PER_RETURN = 3.0  # one return may be a stray, however deep it lies
SAME_FACE_M = 0.35  # a body's depth, with the range noise


class Marks(NamedTuple):
    """One value for each marked ray."""

    rays: I64  # flat indices into the image
    inside_m: F32  # how deep the return lies inside the envelope; negative outside
    touching: Mask  # it is inside the envelope, or within its error of that
    evidence: F32
    black: Mask  # it is one of the few echoes of a black surface
    loose: Mask  # it is well inside, and hardly another return nearby has its range, so it may be dust


def mark(
    image: RangeImage, lamina: Lamina | None, points: F32, visibility: Visibility, envelope: Envelope
) -> tuple[Marks, Mask]:
    """The marks, and which of them to cluster: the solid returns that touch the envelope or stand out beside it."""
    axis = visibility.axis
    near = image.near
    on = lamina.on if lamina else np.zeros_like(near)
    heights_m = envelope.bottom_m, envelope.top_m
    widest_m = envelope.widest_m + float(visibility.throw_m.max())
    rays = np.flatnonzero(_may_matter(points, near, on, widest_m, heights_m, len(axis.points) - 1))
    inside_m, depth_sigmas, evidence, stands_out = _weigh(
        rays, points, near, on, axis.sigma_y_m, axis.sigma_z_m, envelope.sides_m, visibility.throw_m, heights_m
    )
    black = (depth_sigmas > DEEP_SIGMAS) & (near.take(rays) < visibility.person_range_m)
    black[black] = on_black_surface(near, lamina.hole, visibility.free_m, rays[black]) if lamina else False
    solid, loose = solidity(near, image.far, rays, depth_sigmas)
    solid[black] = 1.0
    touching = depth_sigmas > TOUCHING_SIGMAS
    marks = Marks(rays, inside_m, touching, evidence * solid, black, loose & ~black)
    return marks, (touching | stands_out) & (solid > 0)


@fast_kernel
def _may_matter(points: F32, near: F32, on: F32, widest_m: float, heights_m: tuple[float, float], end_m: int) -> Mask:
    """A first sieve over the whole image. With no branch and only float32, it compiles to wide vectors."""
    close_m = np.float32(widest_m + 0.1)
    lowest_m = np.float32(heights_m[0] - 0.02)
    highest_m = np.float32(heights_m[1] + 0.1)
    mask = np.empty(near.shape, np.bool_)
    for row in range(near.shape[0]):
        for column in range(near.shape[1]):
            along = points[ALONG, row, column]
            aside = abs(points[ACROSS, row, column])
            up = points[ABOVE, row, column]
            is_beside = (aside < np.float32(BESIDE_M)) & (up > np.float32(STANDING_M))
            stands_out = is_beside & (on[row, column] * near[row, column] > np.float32(STANDS_OUT))
            is_close = (aside < close_m) & (up > lowest_m)
            is_ahead = (along > np.float32(0)) & (along < np.float32(end_m))
            mask[row, column] = (stands_out | is_close) & is_ahead & (up < highest_m)
    return mask


@fast_kernel
def _weigh(
    rays: I64,
    points: F32,
    near: F32,
    on: F32,
    sigma_y_m: F64,
    sigma_z_m: F64,
    sides_m: F64,
    throw_m: F64,
    heights_m: tuple[float, float],
) -> tuple[F32, F32, F32, Mask]:
    """Each return's depth in the envelope, in metres and in sigmas; its evidence; and whether it stands out."""
    bottom_m, top_m = heights_m
    inside_m, depth_sigmas, evidence = np.zeros((3, len(rays)), np.float32)
    stands_out = np.empty(len(rays), np.bool_)
    for i, ray in enumerate(rays):
        row, column = divmod(ray, near.shape[1])
        metre = int(points[ALONG, row, column])
        left = points[ACROSS, row, column]
        up = points[ABOVE, row, column]
        contrast = on[row, column] * near[row, column]
        stands_out[i] = contrast > STANDS_OUT and up > STANDING_M
        scatter_m2 = SCATTER_M**2 + (BEAM_SIGMA_RAD * near[row, column]) ** 2
        sigma_y = np.sqrt(sigma_y_m[metre] ** 2 + scatter_m2)
        sigma_z = np.sqrt(sigma_z_m[metre] ** 2 + scatter_m2)
        step = min(max(int(up / STEP_M + 0.5), 0), sides_m.shape[1] - 1)
        sideways_m = sides_m[int(left < 0), step] + throw_m[metre] - abs(left)
        upright_m = min(up - bottom_m, top_m - up)
        inside_m[i] = min(sideways_m, upright_m)
        depth_sigmas[i] = min(sideways_m / sigma_y, upright_m / sigma_z)
        if depth_sigmas[i] > 0:
            sigmas_y = (sideways_m + CLEARANCE_M) / sigma_y
            sigmas_z = (upright_m + CLEARANCE_M) / sigma_z
            if sigmas_z < min(sigmas_y, SIGNIFICANT + MOST_PER_RETURN):  # a row of returns averages out the scatter
                mean_up, count = _mean_height(points[ABOVE], near, row, column)
                mean_m = min(mean_up - bottom_m, top_m - mean_up) + CLEARANCE_M
                sigmas_z = max(sigmas_z, mean_m / np.sqrt(sigma_z_m[metre] ** 2 + scatter_m2 / count))
            # A wrong axis mostly brings flat wall or bed into the envelope, and the lamina does not answer to those.
            sigmas = min(sigmas_y, sigmas_z) + min(contrast / (4 * STANDS_OUT), 1.0) - 0.5
            evidence[i] = min(max(sigmas - SIGNIFICANT, 0.0), MOST_PER_RETURN)
    return inside_m, depth_sigmas, evidence, stands_out


@fast_kernel
def _mean_height(up: F32, near: F32, row: int, column: int) -> tuple[float, int]:
    """Of the returns of one row that lie side by side on one face; and their number."""
    total_m = 0.0
    count = 0
    for beside in range(max(column - 3, 0), min(column + 4, near.shape[1])):
        if abs(near[row, beside] - near[row, column]) < SAME_FACE_M:
            total_m += up[row, beside]
            count += 1
    return total_m / count, count
