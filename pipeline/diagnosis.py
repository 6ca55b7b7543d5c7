"""The likely cause of finding no track, in words."""

import numpy as np

from ..stages.core.arrays import F64
from ..stages.core.cloud import Cloud
from ..stages.layout.facing import Facing, facing, facings
from ..stages.plane.orientation import GAUGES_M, Orientation, find_orientations
from .config import Config

FIRST_FRAMES, EVERY_FRAMES = (1, 10), 300  # at which it looks: that takes as long as several frames
SAME_GAUGE_M = 0.035
SAME_MOUNT = np.cos(np.radians(5.0))


class Diagnosis:
    """For a mount or settings that have never worked. A track that was found and then lost gets no hint."""

    def __init__(self, config: Config) -> None:
        self._config, self._frames, self._has_worked = config, 0, False
        self._hint: str | None = None

    def note_track(self) -> None:
        self._has_worked = True

    def hint(self, cloud: Cloud) -> str | None:
        if self._has_worked:
            return None
        self._frames += 1
        if self._frames in FIRST_FRAMES or self._frames % EVERY_FRAMES == 0:
            self._hint = self._diagnose(cloud)
        return self._hint

    def _diagnose(self, cloud: Cloud) -> str | None:
        sensor, track = self._config.sensor, self._config.track
        given = facings(sensor, cloud.pose)
        if not track.rails:
            return "no road is in view; check sensor.forward, sensor.rotation_deg and sensor.position_m"
        if not len(xyz := returns_of(cloud, given[0])):
            return None
        if not (found := find_orientations(xyz)):
            return (
                "no rails are in view, whichever way up; set sensor.position_m if the cloud is in the vehicle's frame, "
                "or track.rails = false in a street"
            )
        return _remedy(found[0], given, self._config)


def returns_of(cloud: Cloud, given: Facing) -> F64:
    """(n, 3) from the sensor, in the cloud's axes."""
    with np.errstate(all="ignore"):
        xyz = np.column_stack([cloud.points[name] for name in "xyz"]).astype(float)
        return xyz[(np.abs(xyz).sum(axis=1) < 1e6) & xyz.any(axis=1)] - given.position_m


def usual_gauge_m(measured_m: float) -> float:
    usual_m = min(GAUGES_M, key=lambda gauge_m: abs(gauge_m - measured_m))
    return usual_m if abs(usual_m - measured_m) < SAME_GAUGE_M else round(measured_m, 2)


def _remedy(found: Orientation, given: list[Facing], config: Config) -> str | None:
    causes = []
    if all((one.to_vehicle * found.to_track).sum(axis=1).min() < SAME_MOUNT for one in given):
        upside_down = given[0].to_vehicle[2] @ found.to_track[2] < -0.5
        sensor = facing(found.to_track, given[0].position_m).settings(config.sensor)
        causes.append(
            f"the sensor is {'upside down' if upside_down else 'turned against the track'}: set sensor.forward = "
            f'"{sensor.forward}" and sensor.rotation_deg = {[round(angle) for angle in sensor.rotation_deg]}'
        )
    if abs(found.gauge_m - config.track.gauge_m) > 2 * SAME_GAUGE_M:
        causes.append(f"the rails have another gauge: set track.gauge_m = {usual_gauge_m(found.gauge_m)}")
    return "; ".join([*causes, "`railsight info` measures it over a ride"]) if causes else None
