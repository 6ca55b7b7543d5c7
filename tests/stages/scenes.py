"""Hand-made scenes: boxes in the track's frame, seen by a level sensor over a straight track."""

from dataclasses import replace

import numpy as np

from railsight.cpu.lamina import LaminaFilter
from railsight.stages.core.axis import Axis
from railsight.stages.core.envelope import Envelope
from railsight.stages.core.images import RangeImage
from railsight.stages.core.settings import EnvelopeSettings
from railsight.stages.echoes.solids import Solids
from railsight.stages.layout import ScanLayout

HEIGHT_M, RANGE_M, GAUGE_M = 1.5, 200.0, 1.435
ENVELOPE = Envelope(EnvelopeSettings())
ELEVATION_DEG = np.r_[np.arange(10, 2, -0.5), np.arange(2, -6, -0.125), np.arange(-6, -20, -0.5)]
LAYOUT = ScanLayout(
    forward="+x",
    position_m=(0.0, 0.0, 0.0),
    max_range_m=300.0,
    elevation_rad=np.radians(ELEVATION_DEG),
    azimuth_offset_rad=np.zeros(len(ELEVATION_DEG)),
    column_step_rad=np.radians(0.1),
    fires=np.ones((len(ELEVATION_DEG), 600), bool),
    has_rings=True,
)


def box(along, left, up):
    return np.array([along, left, up], float)


def person(along_m, left_m=0.0):
    return box((along_m, along_m + 0.3), (left_m - 0.25, left_m + 0.25), (-0.2, 1.6))


def rails(gauge_m=GAUGE_M, left_m=0.0):
    inner = left_m + gauge_m / 2, left_m - gauge_m / 2 - 0.07
    return [box((0, 400), (edge, edge + 0.07), (-0.2, 0)) for edge in inner]


BED = box((0, 400), (-60, 60), (-1, -0.2))
TUNNEL = [BED, box((0, 400), (2.4, 3), (-1, 5)), box((0, 400), (-3, -2.4), (-1, 5)), box((0, 400), (-3, 3), (4.4, 5))]


def image_of(boxes):
    rays = LAYOUT.directions.astype(float)[..., None] + 1e-12
    faces = (np.stack(boxes, axis=-1) - np.array([0, 0, HEIGHT_M])[:, None, None]).transpose(1, 0, 2)
    ranges = faces[:, :, None, None] / rays
    enters, leaves = ranges.min(axis=0).max(axis=0), ranges.max(axis=0).min(axis=0)
    near = np.where((enters > 0) & (enters <= leaves), enters, np.inf).min(axis=-1)
    near = np.where(near < RANGE_M, near, 0).astype(np.float32)
    return RangeImage(near, near, np.zeros_like(near), near > 0, LAYOUT.directions * near, by_order=True)


def answering(image, heard):
    """The image with only these rays answered."""
    near = image.near * heard
    return replace(image, near=near, far=near, valid=near > 0, xyz=image.xyz * heard)


def silenced(image, azimuth_deg=(-90, 90), elevation_deg=(-90, 90)):
    azimuth, elevation = np.degrees(LAYOUT.azimuth_rad), ELEVATION_DEG[:, None]
    heard = (azimuth < azimuth_deg[0]) | (azimuth > azimuth_deg[1])
    heard |= (elevation < elevation_deg[0]) | (elevation > elevation_deg[1])
    return answering(image, heard)


def lamina_of(image):
    return LaminaFilter(*LAYOUT.shape).filter(image)


def straight(sigma_m=0.02, trusted_m=190.0):
    points = np.column_stack([np.arange(220.0), np.zeros(220), np.full(220, -HEIGHT_M)])
    return Axis(points, np.zeros(220), np.full(220, sigma_m), np.full(220, sigma_m), trusted_m, "walls")


def measure(meter, image, axis, air_share=0.0):
    """One frame of a train that runs at 10 m/s."""
    solids = Solids(image, air_share)
    return meter.measure(solids, lamina_of(image), LAYOUT, axis, axis.to_track_frame(image), 1.0, 0.1)
