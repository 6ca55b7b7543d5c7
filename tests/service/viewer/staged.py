"""Frames whose every number is known: a wall 150 m ahead, and a person in front of it on a slanting track."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np

from railsight.pipeline import Cloud, Result
from railsight.pipeline.result import AxisReport, Decision, MotionReport, TrackReport
from railsight.stages.core.images import Lamina, RangeImage, View
from railsight.stages.core.scan_layout import ScanLayout
from railsight.stages.layout.facing import facings

MARKUP = '</script><img src=x onerror="document.title=1"><b id="smuggled">'
HINT = "the rails have another gauge: set track.gauge_m = 1.067"
WALL_M, SLANT, RAIL_Z_M = 150.0, 0.02, -1.5
PERSON = TrackReport(7, True, 60.0, 0.5, (60.0, 1.7, -0.6), (0.3, 0.6, 1.8), 0.0, 4.0, 32)
POST = TrackReport(9, False, 30.0, -3.0, (30.0, -2.4, -0.5), (0.2, 0.2, 2.0), 0.0, None, 50)


def _layout():
    """As the home sensor: fine rings near the horizon, and coarse ones that fire in every second column."""
    elevation_deg = np.r_[np.arange(10, 2, -0.5), np.arange(2, -4, -0.125), np.arange(-4, -12, -0.5)]
    fires = np.ones((len(elevation_deg), 300), bool)
    fires[(elevation_deg > 2) | (elevation_deg < -4), ::2] = False
    offsets = np.radians(0.08) * np.cos(np.arange(len(fires)))
    return ScanLayout("+x", (0, 0, 0), 300, np.radians(elevation_deg), offsets, np.radians(0.2), fires, True)


def pipeline(facing=None):
    """What the viewer reads of a pipeline."""
    layout = _layout()
    _, left, up = slopes = layout.directions / layout.directions[0]
    (x, y, z), (_, width, height) = PERSON.position, PERSON.size
    person = (np.abs(left * x - y) < width / 2) & (np.abs(up * x - z) < height / 2)
    xyz = (slopes * np.where(person, x, WALL_M) * layout.fires).astype(np.float32)
    near, zeros = np.linalg.norm(xyz, axis=0), np.zeros(layout.shape, np.float32)
    on = (person * (1 / x - 1 / WALL_M)).astype(np.float32)
    image = RangeImage(near, near, zeros, layout.fires.copy(), xyz, True)
    view = View(image, Lamina(zeros, on, zeros.astype(np.uint8), zeros, zeros, zeros))
    return SimpleNamespace(
        layout=layout, view=view, fallback_reason=None, line=None, facing=facing and facings(facing, None)[0]
    )


def cloud():
    """The same returns, as a driver whose forward is +x would send them, and two slots that hold none."""
    image = pipeline().view.image
    xyz = np.c_[image.xyz[:, image.valid], np.zeros(3), np.full(3, np.nan)]
    return Cloud(np.rec.fromarrays([*xyz, np.full(xyz.shape[1], 9)], names="x,y,z,intensity"))


def result(level, frame=0, reason=None, **changes):
    stamp = 1000 + frame / 10
    if level == "blind":
        return replace(Result.blind(reason or "no_track", backend="cpu", frame=frame, stamp=stamp), **changes)
    alarm = level != "clear"
    decision = Decision(level, reason or ("intruder" if alarm else "clear"), 7 if alarm else None, 0, 129.4, 10.0)
    points = [(x, SLANT * x, RAIL_Z_M) for x in np.arange(0.0, 141, 5).tolist()]
    staged = Result(
        frame=frame,
        stamp=stamp,
        backend="cpu",
        forward="+x",
        decision=replace(decision, clear_m=PERSON.distance_m if alarm else 137.0),
        axis=AxisReport("walls", points, [0.05] * len(points), [0.0] * len(points)),
        motion=MotionReport(15.0, 0.1, 0.0),
        tracks=[POST, PERSON] if alarm else [POST],
    )
    return replace(staged, **changes)


def held_brake(frame=0, blind_for="covered"):
    """The person is only remembered, because the frame gave no evidence."""
    held = result("brake", frame, blind_for=blind_for, tracks=[replace(PERSON, returns=0)], axis=AxisReport())
    return replace(held, decision=replace(held.decision, clear_m=0.0, safe_speed_mps=0.0))


def drive(*levels):
    return [result(level, frame) for frame, level in enumerate(levels)]
