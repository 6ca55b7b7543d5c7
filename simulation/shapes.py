"""Everything is made of flat, convex quads: (n, 4, 3) corners along, left and up."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..stages.core.arrays import F64


class Material(NamedTuple):
    reflectivity: float  # as a share of a white wall's
    scatter: float  # the share of the echo that is left at a grazing angle
    roughness_m: float
    stain: float  # how much the reflectivity varies from place to place


def body_material(reflectivity: float) -> Material:
    """Cloth, cardboard and the like: matt, and a little uneven."""
    return Material(reflectivity, 0.3, 0.005, 0.2)


def rectangle(left_m: float, up_m: float, width_m: float, height_m: float) -> F64:
    """A closed outline whose lower edge is centred on (left, up)."""
    return np.array([(-0.5, 0), (-0.5, 1), (0.5, 1), (0.5, 0), (-0.5, 0)]) * (width_m, height_m) + (left_m, up_m)


def extrude(outline: ArrayLike, starts_m: ArrayLike, ends_m: ArrayLike) -> F64:
    """The sides of a (left, up) outline, drawn along the line from each start to its end."""
    points = np.asarray(outline, float)
    starts = np.atleast_1d(starts_m)
    ends = np.atleast_1d(ends_m)
    quads = np.empty((len(starts), len(points) - 1, 4, 3))
    quads[..., 0] = np.stack([starts, starts, ends, ends], axis=-1)[:, None]
    quads[..., 1:] = np.stack([points[:-1], points[1:], points[1:], points[:-1]], axis=1)
    return quads.reshape(-1, 4, 3)


def collar(inner: F64, outer: F64, at_m: ArrayLike) -> F64:
    """The faces across the line that fill the space between two outlines of as many points."""
    at = np.atleast_1d(at_m)
    quads = np.empty((len(at), len(inner) - 1, 4, 3))
    quads[..., 0] = at[:, None, None]
    quads[..., 1:] = np.stack([inner[:-1], inner[1:], outer[1:], outer[:-1]], axis=1)
    return quads.reshape(-1, 4, 3)


def blocks(at_m: ArrayLike, length_m: float, outline: F64) -> F64:
    """Blocks with a `rectangle` for their section. They have no far face, which nobody ahead can see."""
    at = np.atleast_1d(at_m)
    return np.concatenate([collar(outline[:2], outline[3:1:-1], at), extrude(outline, at, at + length_m)])


def column(centre: tuple[float, float], radii_m: ArrayLike, heights_m: ArrayLike, sides: int = 8) -> F64:
    """An upright body with an (along, across) pair of radii at each height."""
    radii = np.asarray(radii_m, float)
    heights = np.asarray(heights_m, float)
    angle = np.linspace(0, 2 * np.pi, sides + 1)
    rings = np.empty((len(heights), sides + 1, 3))
    rings[..., 0] = centre[0] + radii[:, :1] * np.cos(angle)
    rings[..., 1] = centre[1] + radii[:, 1:] * np.sin(angle)
    rings[..., 2] = heights[:, None]
    return np.stack([rings[:-1, :-1], rings[:-1, 1:], rings[1:, 1:], rings[1:, :-1]], axis=2).reshape(-1, 4, 3)


def solid(kind: str, size_m: tuple[float, float, float]) -> F64:
    """A person, box, sphere or cable of this size, with its near face at 0, centred sideways and standing on 0."""
    if kind == "box":
        unit = blocks(0.0, 1.0, rectangle(0, 0, 1, 1))
    elif kind == "sphere":
        latitude_rad = np.linspace(-1.5, 1.5, 9)  # just short of the poles, where a quad would have no area
        unit = column((0.5, 0), np.outer(np.cos(latitude_rad), (0.5, 0.5)), 0.5 + np.sin(latitude_rad) / 2, sides=16)
    elif kind == "cable":
        unit = column((0.5, 0), [(0.5, 0.5)] * 2, [0, 1], sides=4)
    else:
        leg = [(0.18, 0.1), (0.3, 0.17)], [0, 0.48]
        arm = [(0.12, 0.07), (0.18, 0.1)], [0.44, 0.81]
        trunk = [(0.45, 0.36), (0.5, 0.38), (0.35, 0.4), (0.18, 0.12)], [0.47, 0.7, 0.82, 0.86]
        head = [(0.18, 0.12), (0.33, 0.16), (0.3, 0.15), (0.05, 0.03)], [0.86, 0.92, 0.97, 1]
        limbs = (-0.19, leg), (0.19, leg), (-0.4, arm), (0.4, arm), (0, trunk), (0, head)
        unit = np.concatenate([column((0.5, across), *limb) for across, limb in limbs])
    return unit * size_m
