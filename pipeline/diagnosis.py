"""The likely cause of finding no track, in words."""

import numpy as np

from ..stages.axis.orientation import GAUGES_M, Orientation, find_orientations
from ..stages.core.arrays import F64
from ..stages.core.cloud import Cloud
from ..stages.core.scan_layout import ScanLayout
from ..stages.layout.facing import Facing, facing, facings
from .config import Config

# Looking for the cause takes as long as several frames, so it is done only in these frames, and then now and again.
FIRST_FRAMES = 1, 10
EVERY_FRAMES = 300
SAME_GAUGE_M = 0.035
SPARSE_UNDER_M = 60.0  # rays that show a person no farther meet the rails only a few times
SAME_MOUNT = np.cos(np.radians(5.0))


class Diagnosis:
    """For a mount or settings that have never worked. A track that was found and then lost gets no hint."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._frames = 0
        self._has_worked = False
        self._hint: str | None = None

    def note_track(self) -> None:
        self._has_worked = True

    def hint(self, cloud: Cloud, layout: ScanLayout | None) -> str | None:
        if self._has_worked:
            return None
        self._frames += 1
        if self._frames in FIRST_FRAMES or self._frames % EVERY_FRAMES == 0:
            self._hint = self._diagnose(cloud, layout)
        return self._hint

    def _diagnose(self, cloud: Cloud, layout: ScanLayout | None) -> str | None:
        sensor, track = self._config.sensor, self._config.track
        given = facings(sensor, cloud.pose)
        if not track.rails:
            return "no road is in view; check sensor.forward, sensor.rotation_deg and sensor.position_m"
        if not len(xyz := returns_of(cloud, given[0])):
            return None
        found = find_orientations(xyz)
        turned = _turned(found[0], given, self._config) if found else None
        # Much passes for rails in a thin picture, so there only rails of the right gauge show that it is turned.
        is_plainly_turned = turned and not _other_gauge(found[0], self._config)
        if layout and not is_plainly_turned and (thin := _too_thin(layout)):
            return thin
        if not found:
            return (
                "no rails are in view, whichever way up; set sensor.position_m if the cloud is in the vehicle's frame, "
                "or track.rails = false in a street"
            )
        causes = [cause for cause in (turned, _other_gauge(found[0], self._config)) if cause]
        return "; ".join([*causes, "`railsight info` measures it over a ride"]) if causes else None


def returns_of(cloud: Cloud, given: Facing) -> F64:
    """(n, 3) from the sensor, in the cloud's axes."""
    with np.errstate(all="ignore"):
        xyz = np.column_stack([cloud.points[name] for name in "xyz"]).astype(float)
        return xyz[(np.abs(xyz).sum(axis=1) < 1e6) & xyz.any(axis=1)] - given.position_m


def usual_gauge_m(measured_m: float) -> float:
    usual_m = min(GAUGES_M, key=lambda gauge_m: abs(gauge_m - measured_m))
    return usual_m if abs(usual_m - measured_m) < SAME_GAUGE_M else round(measured_m, 2)


def _too_thin(layout: ScanLayout) -> str | None:
    if layout.person_range_m < SPARSE_UNDER_M:
        return (
            f"the sensor is too sparse to show the rails: it has {layout.pattern}, on which a person would show to "
            f"about {layout.person_range_m:.0f} m; use a denser sensor, or tilt this one down"
        )
    if layout.revisits:
        return (
            "no rails show between the petals of the sensor's rosette; "
            "mount it lower or tilt it down, so that it sees the bed within 15 m"
        )
    return None


def _turned(found: Orientation, given: list[Facing], config: Config) -> str | None:
    if any((one.to_vehicle * found.to_track).sum(axis=1).min() >= SAME_MOUNT for one in given):
        return None
    upside_down = given[0].to_vehicle[2] @ found.to_track[2] < -0.5
    sensor = facing(found.to_track, given[0].position_m).settings(config.sensor)
    return (
        f"the sensor is {'upside down' if upside_down else 'turned against the track'}: set sensor.forward = "
        f'"{sensor.forward}" and sensor.rotation_deg = {[round(angle) for angle in sensor.rotation_deg]}'
    )


def _other_gauge(found: Orientation, config: Config) -> str | None:
    if abs(found.gauge_m - config.track.gauge_m) <= 2 * SAME_GAUGE_M:
        return None
    return f"the rails have another gauge: set track.gauge_m = {usual_gauge_m(found.gauge_m)}"
