"""A scenario, driven: one cloud and its truth for each frame."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ..pipeline import Cloud, Config
from ..stages.core.arrays import F32, F64, I64
from ..stages.core.settings import EnvelopeSettings, SensorSettings, TrackSettings
from .alignment import Alignment
from .car import RATE_HZ, Pose, coupler, sensor_pose, timetable
from .echoes import BEYOND_RATED, HALF_SEEN, Echoes, listen, pack, plain, smeared
from .flaws import spoil, transmission
from .railway import build_railway
from .raster import Hits, cast
from .scenario import Fault, Obstacle, Scenario
from .sensors import Rays, lidar
from .shapes import Material, body_material, solid
from .truth import AXIS_STEP_M, TrueObject, Truth, gap_m, outside_m
from .weather import behind, through_haze, through_window

FIRST_STAMP = 946_684_800.0  # an unset sensor clock starts in the year 2000
LEAST_AHEAD_M = 230.0  # the line is built, and the true axis given, at least this far ahead
BEYOND_RANGE_M = 20.0
BEHIND_M = 60.0
BEAM_RAD = 0.001  # a beam this wide clips a thin cable, and goes on to what is behind
SIGHT_HEIGHTS_M = (1.0, 2.0)
STREET_ENVELOPE = EnvelopeSettings(height_m=(0.3, 3.3), half_width_m=(1.3, 1.3))  # a tram's, above the kerbs
SIGHT_GAP_M = 8  # a mast or a lamp hides less of the centre line than this


def settings_for(scenario: Scenario) -> Config:
    """What an installer would tell the pipeline: the forward axis and the gauge."""
    forward = lidar(scenario.sensor.model).forward
    if scenario.line[0].shape == "street":
        return Config(
            sensor=SensorSettings(forward=forward), track=TrackSettings(rails=False), envelope=STREET_ENVELOPE
        )
    return Config(sensor=SensorSettings(forward=forward), track=TrackSettings(gauge_m=scenario.gauge_m))


def simulate(scenario: Scenario, envelope: EnvelopeSettings | None = None) -> Iterator[tuple[Cloud, Truth]]:
    """The same scenario always gives the same bytes. `envelope` only decides what the truth calls an intruder."""
    times_s, places_m, speeds_mps = timetable(scenario)
    world = _World(scenario, envelope or EnvelopeSettings(), places_m.min() - BEHIND_M, places_m.max())
    for frame, (time_s, at_m, speed_mps) in enumerate(zip(times_s, places_m, speeds_mps, strict=True)):
        faults = [fault for fault in scenario.faults if fault.during_s[0] <= time_s < fault.during_s[1]]
        if not any(fault.kind == "gap" for fault in faults):
            yield world.scan(np.random.default_rng([scenario.seed, frame]), time_s, at_m, speed_mps, faults)


@dataclass(frozen=True, slots=True)
class _Body:
    """An obstacle, where it is in one frame."""

    id: int
    obstacle: Obstacle
    foot: F64  # along, left and up
    moving: bool
    quads: F64
    material: Material


class _World:
    def __init__(self, scenario: Scenario, envelope: EnvelopeSettings, from_m: float, to_m: float) -> None:
        self.scenario = scenario
        self.envelope = envelope
        self.lidar = lidar(scenario.sensor.model)
        self.ahead_m = max(LEAST_AHEAD_M, self.lidar.range_m * BEYOND_RATED + BEYOND_RANGE_M)
        self.alignment = Alignment(scenario.line, from_m, to_m + self.ahead_m)
        self.railway = build_railway(self.alignment, scenario.gauge_m, scenario.seed, scenario.flaws.wander_m)
        self.behind_m = BEHIND_M if self.lidar.column_rad[0] > np.pi / 2 else 10.0

    def scan(
        self, rng: np.random.Generator, time_s: float, at_m: float, speed_mps: float, faults: Sequence[Fault]
    ) -> tuple[Cloud, Truth]:
        scenario = self.scenario
        sensor = self.lidar
        pose = sensor_pose(scenario, self.alignment, at_m)
        rays, firing = sensor.fire(time_s, rng)
        skew_mps = speed_mps if sensor.has_rings else 0.0

        def hear(hits: Hits, materials: F32) -> Echoes:
            noise_m = scenario.sensor.range_noise_m
            seed = int(rng.integers(2**62))
            return listen(hits, materials, rays, pose, gain, sensor.range_m, noise_m, seed)

        fixed = self.railway.between(at_m - self.behind_m, at_m + sensor.range_m * BEYOND_RATED)
        if scenario.sensor.nose_m:
            nose = coupler(scenario.sensor, pose)
            materials = np.vstack([fixed.materials, np.tile(np.array(body_material(0.2), np.float32), (len(nose), 1))])
            fixed = replace(fixed, quads=np.concatenate([fixed.quads, nose]), materials=materials)
        railway = cast(fixed.quads, rays, pose, skew_mps)
        bodies = [(body, cast(body.quads, rays, pose, skew_mps)) for body in self._bodies(time_s, at_m)]
        solid_m = np.minimum.reduce([railway.range_m, *(h.range_m for b, h in bodies if b.obstacle.kind != "cable")])

        near = Echoes(np.zeros_like(solid_m), np.zeros_like(solid_m))  # from dust, cables and the like
        gain = through_window(faults, rays, near, rng) * transmission(scenario.flaws, solid_m)
        for haze in scenario.hazes:
            ahead_m = haze.at_m if haze.follows else haze.at_m - at_m
            if -haze.size_m[0] / 2 < ahead_m < self.ahead_m:
                centre = self.alignment.place(np.array([at_m + ahead_m, 0, haze.centre_height_m]))
                through_haze(haze, pose.to_sensor(centre), rays, solid_m, gain, near, rng)

        far = hear(railway, fixed.materials)
        objects = []
        for body, hits in bodies:
            met = np.flatnonzero((hits.range_m <= solid_m) & np.isfinite(hits.range_m))
            echoes = hear(hits, np.tile(np.array(body.material, np.float32), (len(body.quads), 1)))
            if body.obstacle.answers < 1:
                echoes.range_m[rng.random(len(solid_m)) > body.obstacle.answers] = 0
            layer = near if body.obstacle.kind == "cable" else far
            layer.range_m[met] = echoes.range_m[met]
            layer.intensity[met] = echoes.intensity[met]
            if not body.obstacle.harmless:
                objects.append(self._describe(body, at_m, pose, rays, met, hits, echoes, faults))
        spoil(scenario.flaws, sensor, rays, scenario.sensor.height_m, near, far, rng)

        stamp = FIRST_STAMP + time_s
        ahead_m = np.arange(0, self.ahead_m, AXIS_STEP_M)
        axis, beside = (self._parallel(pose, at_m + ahead_m, left_m, 0.0) for left_m in (0.0, 1.0))
        truth = Truth(
            stamp=stamp,
            objects=tuple(objects),
            at_m=at_m,
            speed_mps=speed_mps,
            height_m=self.alignment.locate(pose.origin[None], at_m)[0, 2],
            axis=axis.round(4).tolist(),
            roll_deg=np.degrees(np.arcsin(beside[:, 2] - axis[:, 2])).round(3).tolist(),
            sight_m=self._sight_m(pose, at_m, rays, railway.range_m, faults),
            in_tunnel=all(self.alignment.stretch_at(at_m + ahead).is_tunnel for ahead in range(0, 201, 20)),
            window="clean" if not faults else "impaired" if gain.any() else "covered",
        )
        _report_lone_echoes_twice(near, far)
        if firing is None:
            points = self._swept(rays, near, far, stamp, faults, rng)
        else:
            start, end = (sensor_pose(scenario, self.alignment, at_m + s * speed_mps / RATE_HZ) for s in (-0.5, 0.5))
            points = smeared(rays, near, firing, (start, pose, end), stamp, scenario.mirrored)
        return Cloud(points, stamp, frame_id="lidar"), truth.mirror() if scenario.mirrored else truth

    def _bodies(self, time_s: float, at_m: float) -> Iterator[_Body]:
        for index, obstacle in enumerate(self.scenario.obstacles):
            velocity = np.array([obstacle.along_mps, obstacle.left_mps, 0])
            moved_s = np.clip(time_s, *obstacle.moves_s) - obstacle.moves_s[0]
            foot = np.array([obstacle.at_m, obstacle.offset_m, obstacle.base_m]) + velocity * moved_s
            ahead_m = foot[0] - at_m
            if not -obstacle.size_m[0] < ahead_m < self.ahead_m:
                continue
            along_m, across_m, up_m = obstacle.size_m
            lit_m = across_m + BEAM_RAD * ahead_m * (obstacle.kind == "cable")
            quads = self.alignment.place(solid(obstacle.kind, (along_m, lit_m, up_m)) + foot)
            moving = bool(velocity.any() and obstacle.moves_s[0] <= time_s < obstacle.moves_s[1])
            material = body_material(obstacle.reflectivity * across_m / lit_m)
            yield _Body(index, obstacle, foot, moving, quads, material)

    def _describe(
        self,
        body: _Body,
        at_m: float,
        pose: Pose,
        rays: Rays,
        met: I64,
        hits: Hits,
        echoes: Echoes,
        faults: Sequence[Fault],
    ) -> TrueObject:
        along_m, offset_m, base_m = body.foot
        size_m = body.obstacle.size_m
        on_track = self.alignment.locate(pose.to_world((rays.directions[:, met] * hits.range_m[met]).T), along_m)
        inside = met[outside_m(self.envelope, on_track[:, 1], on_track[:, 2]) < 0]
        swept = np.isin(inside, self.lidar.slots[: self._columns_swept(faults)]) if faults else True
        centre = self.alignment.place(body.foot + np.array([size_m[0] / 2, 0, size_m[2] / 2]))
        return TrueObject(
            id=body.id,
            label=body.obstacle.label or body.obstacle.kind,
            scene=self.alignment.stretch_at(along_m).scene,
            distance_m=along_m - at_m,
            offset_m=offset_m,
            position=pose.to_sensor(centre).tolist(),
            size=size_m,
            gap_m=gap_m(self.envelope, offset_m, base_m, size_m),
            moving=body.moving,
            returns=int(np.count_nonzero((echoes.range_m[inside] > 0) & swept)),
            rays=len(inside),
        )

    def _parallel(self, pose: Pose, along_m: F64, left_m: float, up_m: float) -> F64:
        """A line beside or above the centre line, in the sensor's axes."""
        return pose.to_sensor(self.alignment.place(np.column_stack(np.broadcast_arrays(along_m, left_m, up_m))))

    def _sight_m(self, pose: Pose, at_m: float, rays: Rays, railway_m: F32, faults: Sequence[Fault]) -> float:
        ahead_m = np.arange(5.0, self.lidar.range_m * BEYOND_RATED + 1)
        points = np.stack([self._parallel(pose, at_m + ahead_m, 0.0, up_m) for up_m in SIGHT_HEIGHTS_M])
        seen = railway_m[rays.nearest(points)] > np.linalg.norm(points, axis=-1)
        # The air ends the sight where a 10 % target loses half its echoes.
        seen &= (
            transmission(self.scenario.flaws, ahead_m.astype(np.float32)) * (self.lidar.range_m / ahead_m) ** 2
            > HALF_SEEN
        )
        for fault in faults:
            if fault.kind != "dirty":
                seen &= ~behind(fault, np.arctan2(points[..., 1], points[..., 0]))
        seen_m = np.concatenate([[0.0], ahead_m[seen.any(axis=0)], [np.inf]])
        return float(seen_m[np.argmax(np.diff(seen_m) > SIGHT_GAP_M)])

    def _columns_swept(self, faults: Sequence[Fault]) -> int:
        cuts = (fault for fault in faults if fault.kind == "cut_short")
        return min((int((~behind(cut, self.lidar.column_rad)).sum()) for cut in cuts), default=len(self.lidar.slots))

    def _swept(
        self, rays: Rays, near: Echoes, far: Echoes, stamp: float, faults: Sequence[Fault], rng: np.random.Generator
    ) -> NDArray[np.void]:
        sensor = self.lidar
        points = pack(sensor, rays, near, far, stamp, self.scenario.mirrored)
        points = points[: self._columns_swept(faults) * sensor.echoes * sensor.slots.shape[1]]
        return plain(points, rng) if self.scenario.sensor.shuffled or not sensor.has_rings else points


def _report_lone_echoes_twice(near: Echoes, far: Echoes) -> None:
    for echoes, other in ((near, far), (far, near)):
        lone = echoes.range_m == 0
        np.copyto(echoes.range_m, other.range_m, where=lone)
        np.copyto(echoes.intensity, other.intensity, where=lone)
