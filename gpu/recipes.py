"""The source of the fused kernels, and for each program its buffers and launches. Needs no torch."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..stages.core import dense_constants
from ..stages.core.dense_constants import BOXES, VALIDITY
from ..stages.core.scan_layout import ON_RAY_SLACK_M
from .exchange import FLAG_BYTES, HEADER_BYTES, ClusterPlan, SeePlan, seen_bytes

THREADS = 256
HALO_COLUMNS = int(BOXES[:, 2].max()) // 2
TILE_COLUMNS = THREADS - 2 * HALO_COLUMNS
MOST_COLUMNS = 2048
INPUT, OUTPUT = "input", "output"


class KernelLaunch(NamedTuple):
    kernel: str
    blocks: int
    arguments: tuple[int | str, ...]  # a number, or the name of a buffer


class Recipe(NamedTuple):
    buffers: dict[str, np.ndarray]  # as they start
    launches: list[KernelLaunch]


def kernel_source() -> str:
    """With the constants that every backend shares."""
    whole = {"HEADER_BYTES": HEADER_BYTES, "FLAG_BYTES": FLAG_BYTES, "BOX_COUNT": len(BOXES)}
    whole |= {"HALO_COLUMNS": HALO_COLUMNS, "TILE_COLUMNS": TILE_COLUMNS, "MOST_COLUMNS": MOST_COLUMNS}
    whole |= {name: getattr(dense_constants, name) for name in ("JOIN_ROWS", "JOIN_COLUMNS")}
    shared = "MIN_DISPARITY_RANGE_M", "MIN_SURROUND_WEIGHT", "MIN_CONTRAST_WEIGHT", "JOIN_M", "JOIN_SHARE"
    real = {"ON_RAY_SLACK_M": ON_RAY_SLACK_M} | {name: getattr(dense_constants, name) for name in shared}
    boxes = ", ".join(f"{{{int(source == VALIDITY)}, {rows}, {columns}}}" for source, rows, columns in BOXES.tolist())
    return "\n".join(
        [
            *(f"constexpr int {name} = {value};" for name, value in whole.items()),
            *(f"constexpr float {name} = {float(np.float32(value)).hex()}f;" for name, value in real.items()),
            "struct Box { int of_validity, rows, columns; };",
            f"__device__ constexpr Box BOXES[] = {{{boxes}}};",
            '#line 1 "dense_stages.cu"',
            Path(__file__).with_name("dense_stages.cu").read_text(encoding="utf-8"),
        ]
    )


def recipe_for(plan: SeePlan | ClusterPlan) -> Recipe:
    return _seeing(plan) if isinstance(plan, SeePlan) else _clustering(plan)


def _seeing(plan: SeePlan) -> Recipe:
    tables, form = plan.tables, plan.form
    (rows, columns), cells = tables.ray_tangent.shape, tables.ray_tangent.size
    scan = np.array([rows, columns, *form], np.int32), tables.origin, tables.signs, tables.limits
    buffers: dict[str, np.ndarray] = {
        INPUT: np.zeros(HEADER_BYTES + plan.capacity * form.step, np.uint8),
        OUTPUT: np.zeros(seen_bytes(cells), np.uint8),
        "scan": np.concatenate([part.view(np.uint8) for part in scan]),
    }
    if plan.slots is not None:
        buffers |= {"slots": plan.slots, "sine": tables.ray_sine, "tangent": tables.ray_tangent}
        launches = [
            KernelLaunch("gather_by_order", _blocks(cells), ("scan", INPUT, "slots", "sine", "tangent", OUTPUT))
        ]
    else:
        edges = {"rows": tables.row_edges, "turns": tables.row_turn, "columns": tables.column_edges}
        cell_ends = {"nearest": np.full(cells, 2**64 - 1, np.uint64), "farthest": np.zeros(cells, np.uint32)}
        buffers |= edges | cell_ends
        launches = [
            KernelLaunch("bin_by_angle", _blocks(plan.capacity), ("scan", INPUT, *edges, *cell_ends)),
            KernelLaunch("gather_nearest", _blocks(cells), ("scan", INPUT, *cell_ends, OUTPUT)),
        ]
    lamina = KernelLaunch("filter_lamina", rows * -(-columns // TILE_COLUMNS), (rows, columns, INPUT, OUTPUT))
    return Recipe(buffers, [*launches, lamina] if plan.with_lamina else launches)


def _clustering(plan: ClusterPlan) -> Recipe:
    (rows, columns), cells = plan, plan.rows * plan.columns
    if columns > MOST_COLUMNS:
        raise RuntimeError(f"the fused kernels take at most {MOST_COLUMNS} columns")
    buffers = {INPUT: np.zeros(HEADER_BYTES + 5 * cells, np.uint8), OUTPUT: np.zeros(4 * cells + 1, np.uint8)}
    launches = [
        KernelLaunch("start_sets", _blocks(cells), (cells, "parents")),
        KernelLaunch("join_rays", _blocks(cells), (rows, columns, INPUT, "parents")),
        KernelLaunch("count_roots", rows, (rows, columns, INPUT, "parents", "counts")),
        KernelLaunch("number_rays", _blocks(cells), (rows, columns, INPUT, "parents", "counts", OUTPUT)),
    ]
    return Recipe(buffers | {name: np.zeros(cells, np.int32) for name in ("parents", "counts")}, launches)


def _blocks(threads: int) -> int:
    return -(-threads // THREADS)
