"""Follow the line outward, slice by slice, by matching each against the section seen so far."""

from dataclasses import dataclass

import numpy as np

from .alignment import Alignment, across
from .arrays import F64
from .outline import SLICE_EDGES_M, Outline
from .rails import RAILS_REACH_M, far_rails
from .section import Section
from .walls import wall_heading

MIN_POINTS = 4
LOST_M = 1.0  # beyond this sigma, a search would find the neighbouring track as soon as ours
SLACK = np.array([0.02, 0.02, 0.005])  # between a slice and the one before, beyond what the fit admits
STEP = np.array([[1.0, -1.0]])


@dataclass(frozen=True, slots=True)
class March:
    x_m: F64  # of each slice that was matched
    known_share: F64  # of its points that lay on a surface seen before
    counts: F64


def march(line: Alignment, outline: Outline, section: Section, solved_m: float, gauge_m: float) -> March:
    """Extend `line`, which holds the evidence up to `solved_m`, as far as the outline goes."""
    section.forget()
    slices, last_m = [], None
    for k in np.flatnonzero(outline.counts >= MIN_POINTS):
        count = outline.counts[k]
        points, neighbours = outline.points[k, :count], outline.neighbours[k, :count]
        x_m = round(points[:, 0].sum() / count)
        known_share = 1.0
        if last_m is not None:
            if SLICE_EDGES_M[k + 1] > solved_m:
                line.solve(solved_m := SLICE_EDGES_M[k + 1])
            if x_m > RAILS_REACH_M and (heading := wall_heading(outline.chords[k, :count], line)):
                line.add(heading)
                line.solve(solved_m := max(solved_m, heading.x_m[0]))
            sigma = 1.5 * line.sigma(np.array([[x_m, last_m]], float), STEP)[0] + SLACK
            if sigma[0] > LOST_M:
                break
            lever = 1 + (points[:, 0] - x_m) / (x_m - last_m + 2)
            evidence, known_share = section.match(across(line.table, points), lever, x_m, line.table[x_m, :3], sigma)
            line.add(evidence)
            line.solve(solved_m := max(solved_m, SLICE_EDGES_M[min(k + 2, len(SLICE_EDGES_M) - 1)]))
        placed = across(line.table, points)
        if x_m > RAILS_REACH_M and (rails := far_rails(points, placed, line, gauge_m)):
            line.add(rails)
            line.solve(solved_m)
            placed = across(line.table, points)
        section.learn(placed, across(line.table, neighbours), x_m, line.table[x_m, :3], known_share)
        slices.append((x_m, known_share, count))
        last_m = x_m
    return March(*np.array(slices, float).reshape(-1, 3).T)
