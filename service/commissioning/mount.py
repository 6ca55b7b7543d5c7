"""The sensor's orientation and the gauge, from the rails in a ride's first frames."""

from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from ...pipeline import Cloud, Config, Pipeline
from ...pipeline.diagnosis import returns_of, usual_gauge_m
from ...stages.axis.orientation import Orientation, find_orientations
from ...stages.core.arrays import F64
from ...stages.layout.facing import facing, facings
from ..replay.playback import of_one_sensor
from .description import Row

# The frames that vote are spread out, and empty ones are skipped, since a sensor may be covered or still starting.
TRIED_FRAMES = 8
EVERY_FRAMES = 4
MOST_FRAMES = 120
SAME_TURN_RAD = np.radians(8.0)
SAME_GAUGE_M = 0.05
RIVAL_SHARE = 0.5  # an orientation with this share of the best one's strength competes with it
MOVING_MPS = 0.5


class Finding(NamedTuple):
    config: Config | None  # None if the rails did not show it
    rows: list[Row]


def find_mount(drive: Iterable[Cloud], config: Config) -> Finding:
    """Find the orientation that most frames agree on.

    If rails show both ways, forward is the way that the vehicle moves.
    """
    sightings: list[list[Orientation]] = []
    given = None
    for cloud in islice(of_one_sensor(drive, config.sensor.frame_id), 0, MOST_FRAMES, EVERY_FRAMES):
        given = facings(config.sensor, cloud.pose)[0]
        if len(xyz := returns_of(cloud, given)):
            sightings.append(find_orientations(xyz))
        if len(sightings) == TRIED_FRAMES:
            break
    groups = _grouped([orientation for frame in sightings for orientation in frame])
    if not given or not groups or 2 * len(groups[0]) < len(sightings):
        advice = (
            "In a street, set track.rails = false and sensor.forward. "
            "For a cloud in the vehicle's frame, set sensor.position_m"
        )
        return Finding(None, [("Mount", "NOT FOUND: no rails showed steadily, whichever way up"), ("", advice)])

    def settings(group: list[Orientation]) -> Config:
        sensor = facing(_mean_turn(group).as_matrix(), given.position_m).settings(config.sensor)
        return config.but(sensor=sensor.model_dump(), track={"gauge_m": usual_gauge_m(_gauge_m(group))})

    best = groups[0]
    up = groups[0][0].to_track[2]
    rivals = [g for g in groups if _strength(g) > RIVAL_SHARE * _strength(best) and g[0].to_track[2] @ up > 0.9]
    if any(group[0].to_track[0] @ best[0].to_track[0] < 0 for group in rivals):
        if config.sensor.forward != "auto":
            best = max(rivals, key=lambda group: group[0].to_track[0] @ given.to_vehicle[0] > 0)
        elif not (best := next((g for g in rivals[:2] if _speed_mps(drive, settings(g)) > MOVING_MPS), [])):
            sides = " or ".join(dict.fromkeys(f'"{settings(group).sensor.forward}"' for group in rivals))
            cause = "NOT FOUND: rails show both ways, and the ride does not say which is ahead"
            return Finding(None, [("Mount", f"{cause}; set sensor.forward to {sides}")])
    found = settings(best)
    if abs(config.track.gauge_m - found.track.gauge_m) <= 0.02:  # such as 1.524 for 1.52
        found = found.but(track={"gauge_m": config.track.gauge_m})
    return Finding(found, _rows(best, len(sightings), found, config))


def _grouped(orientations: list[Orientation]) -> list[list[Orientation]]:
    """Group the orientations that agree with each other, with the strongest group first."""
    groups: list[list[Orientation]] = []
    for one in sorted(orientations, key=lambda orientation: -orientation.strength):
        same = (
            group
            for group in groups
            if Rotation.from_matrix(one.to_track @ group[0].to_track.T).magnitude() < SAME_TURN_RAD
            and abs(one.gauge_m - group[0].gauge_m) < 2 * SAME_GAUGE_M
        )
        group = next(same, None)
        if group:
            group.append(one)
        else:
            groups.append([one])
    return sorted(groups, key=_strength, reverse=True)


def _strength(group: list[Orientation]) -> float:
    return sum(one.strength**2 for one in group)


def _gauge_m(group: list[Orientation]) -> float:
    return float(np.median([one.gauge_m for one in group]))


def _turns(group: list[Orientation]) -> Rotation:
    return Rotation.from_matrix(np.array([one.to_track for one in group]))


def _mean_turn(group: list[Orientation]) -> Rotation:
    return _turns(group).mean()


def _speed_mps(drive: Iterable[Cloud], config: Config) -> float:
    with Pipeline(config) as pipeline:
        speeds = [pipeline.step(cloud).motion.speed_mps for cloud in islice(drive, MOST_FRAMES)]
    known = [speed for speed in speeds if speed is not None]
    return float(np.mean(known)) if known else 0.0


def _rows(group: list[Orientation], frames: int, found: Config, asked: Config) -> list[Row]:
    spread_deg: F64 = np.degrees((_turns(group) * _mean_turn(group).inv()).as_rotvec().std(axis=0))
    angles = ", ".join(
        f"{name} {angle:+.1f}° ± {max(spread, 0.1):.1f}°"
        for name, angle, spread in zip(("roll", "pitch", "yaw"), found.sensor.rotation_deg, spread_deg, strict=True)
    )
    gauge_sigma_m = max(float(np.std([one.gauge_m for one in group])), 0.01)
    gauge = f"{_gauge_m(group):.3f} ± {gauge_sigma_m:.3f} m as measured, so {found.track.gauge_m:g} m"
    differs = "gauge_m" in asked.track.model_fields_set and abs(asked.track.gauge_m - found.track.gauge_m) > 0.02
    sureness = "sure" if frames > 2 and len(group) >= 0.75 * frames else "NOT SURE: check it, or give a longer ride"
    return [
        ("Turn", f"forward is {found.sensor.forward}, {angles}"),
        ("Gauge", gauge + f", and not the {asked.track.gauge_m:g} m that was given" * differs),
        ("Rails", f"agreed in {min(len(group), frames)} of {frames} frames: {sureness}"),
    ]
