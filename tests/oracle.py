"""The dense stages in plain NumPy and SciPy: what both backends must equal, and the benchmark's baseline."""

import numpy as np
from scipy.ndimage import uniform_filter
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from railsight.stages.core.images import Lamina, RangeImage, View
from railsight.stages.core.scan_layout import AXES

f32 = np.float32


def see(cloud, layout):
    image = project(cloud, layout)
    return View(image, lamina(image.near, image.valid))


def project(cloud, layout):
    with np.errstate(all="ignore"):
        return by_order(cloud.points, layout) or by_angle(cloud.points, layout)


def decode(points, layout):
    """Coordinates, intensity, range, and whether each point is a return."""
    ahead, _, left, _ = AXES[layout.forward]
    raw = [points[name].astype(f32) for name in (ahead, left, "z")]
    x, y, z = ((p - o) * s for p, o, s in zip(raw, layout.tables.origin, layout.tables.signs, strict=True))
    r = np.sqrt(x * x + y * y + z * z)
    seen = ((raw[0] != 0) | (raw[1] != 0) | (raw[2] != 0)) & (r > 0) & (r <= f32(layout.max_range_m))
    intensity = points["intensity"].astype(f32) if "intensity" in points.dtype.names else np.zeros_like(r)
    return x, y, z, np.where(np.isfinite(intensity), intensity, f32(0)), r, seen


def by_order(points, layout):
    order, tables = layout.order, layout.tables
    if order is None or len(points) != order.point_count:
        return None
    x, y, z, intensity, r, seen = decode(np.take(points, order.slots), layout)
    seen &= order.slots >= 0
    allowed = r * f32(order.tolerance_rad) + f32(0.001)
    on_ray = (abs(z - r * tables.ray_sine[:, None]) <= allowed) & (abs(y - x * tables.ray_tangent) <= allowed) & (x > 0)
    if not seen.any() or not on_ray[seen].all():
        return None
    valid, second = seen.any(axis=0), seen[1] & (~seen[0] | (r[1] < r[0]))
    x, y, z, intensity, near = (np.where(valid, np.where(second, a[1], a[0]), f32(0)) for a in (x, y, z, intensity, r))
    return RangeImage(near, np.where(seen, r, f32(0)).max(axis=0), intensity, valid, np.stack([x, y, z]), True)


def by_angle(points, layout):
    tables, (rows, columns) = layout.tables, layout.shape
    *values, seen = decode(points, layout)
    values = np.stack(values)[:, seen & (values[0] > 0)]
    x, y, z, _, r = values
    row = np.searchsorted(tables.row_edges, -z / r, side="right") - 1
    turn = tables.row_turn[row.clip(0, rows - 1)]
    column = np.searchsorted(tables.column_edges, (x * turn - y) / (x + y * turn), side="right") - 1
    inside = (row >= 0) & (row < rows) & (column >= 0) & (column < columns)
    cell, values = (row * columns + column)[inside], values[:, inside]
    by_range = np.argsort(values[4], kind="stable")
    cells, first = np.unique(cell[by_range], return_index=True)
    planes = np.zeros((6, rows * columns), f32)
    planes[:5, cells] = values[:, by_range[first]]
    np.maximum.at(planes[5], cell, values[4])
    planes = planes.reshape(6, rows, columns)
    return RangeImage(planes[4], planes[5], planes[3], planes[4] > 0, planes[:3], False)


def lamina(near, valid):
    def box(image, size):
        return uniform_filter(image, size, mode="nearest")

    with np.errstate(all="ignore"):
        d, v = np.where(valid & (near > f32(0.05)), f32(1) / near, f32(0)), valid.astype(f32)
        surrounds, contrasts = [], []
        for a, b in ((1, 3), (2, 6), (4, 12)):
            centre, outer = (2 * a + 1, 2 * a + 1), (2 * b + 1, 4 * b + 1)
            n, big_n = f32(np.prod(centre)), f32(np.prod(outer))
            weight = box(v, outer) * big_n - box(v, centre) * n
            surrounds.append(np.where(weight > 0.5, (box(d, outer) * big_n - box(d, centre) * n) / weight, f32(0)))
            contrasts.append(np.where(valid & (weight > 8.5), d - surrounds[-1], f32(0)))
    contrast = np.stack(contrasts)
    on, off = np.where(contrast > 0, contrast, f32(0)), np.where(contrast < 0, -contrast, f32(0))
    hole = f32(1) - box(v, (5, 15))
    return Lamina(d, on.max(axis=0), on.argmax(axis=0).astype(np.uint8), off.max(axis=0), surrounds[1], hole)


def cluster(mask, ranges):
    row, column = np.nonzero(mask)
    node = np.full(mask.shape, -1)
    node[mask] = np.arange(len(row))
    padded, r = np.pad(node, ((0, 2), (3, 3)), constant_values=-1), ranges[mask]
    edges = []
    for down, right in ((down, right) for down in range(3) for right in range(-3, 4) if (down, right) > (0, 0)):
        other = padded[row + down, column + 3 + right]
        one, other = np.flatnonzero(other >= 0), other[other >= 0]
        with np.errstate(all="ignore"):
            joined = abs(r[one] - r[other]) <= f32(0.35) + f32(0.06) * np.minimum(r[one], r[other])
        edges.append((one[joined], other[joined]))
    ends = np.concatenate(edges, axis=1)
    graph = coo_array((np.ones(ends.shape[1], bool), tuple(ends)), shape=(len(row), len(row)))
    labels = np.zeros(mask.shape, np.int32)
    labels[mask] = connected_components(graph, directed=False)[1] + 1
    return labels
