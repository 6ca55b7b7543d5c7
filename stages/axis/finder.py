"""The plane and the axis: from the rails and on along the bed and the walls or, on a road, from the vehicle's path."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ..core.axis import Axis, Plane, Source
from ..core.errors import NoEvidence
from ..core.images import RangeImage
from ..core.motion import Motion
from ..core.settings import TrackSettings
from ..core.timing import timed
from ..plane.ground import find_ground
from .consensus import agree
from .curve import doubted, trusted_up_to
from .march import Trace, Y
from .marks import RAILS_REACH_M
from .memory import AxisMemory
from .mount import CHORD_M, MOUNT_PLAY_M, Pose, has_jumped, mount_after, plane_of, pose_of, seed_of
from .path import own_path
from .search import ARCS, MOST_OFFSET_M, USUAL_YAW_RAD
from .slices import MIDDLES_M, cut_into_slices
from .tracer import PLAIN, USUAL_MPS, Tracer, is_plain

CLEAR = 20.0  # the log-odds of rails that show too well to be covered within one frame
KNOCKED_RAD = 0.42  # how far a mount may have turned
CARRIED_M = 200.0  # without rails: longer than a level crossing, a washing plant or a flooded stretch
FAST_MPS = 25.0  # by which that run is counted while the speed is unknown
SLOWEST_MPS = 6.0  # no track is laid out for less
WALLS_FROM_M = 45.0  # trusted this far, it was the bed and the walls that showed the way
PARTED_WITHIN_M = 20.0  # a turnout of 190 m radius leads a metre aside in this length
CHORD_END = int(np.searchsorted(MIDDLES_M, CHORD_M))  # a station


@dataclass(frozen=True, slots=True)
class Course:
    plane: Plane
    axis: Axis
    strength: float  # how clearly this side shows a track
    mount_moved: bool = False  # the sensor has just turned against the track, or the rails have vanished at once


class AxisFinder:
    def __init__(self, settings: TrackSettings, use_walls: bool, memory: AxisMemory | None = None) -> None:
        self._on_rails = settings.rails
        self._use_walls = use_walls
        self._memory = memory or AxisMemory()
        self._tracer = Tracer(settings.gauge_m, not use_walls, self._memory)
        self._road: Plane | None = None

    @timed("axis")
    def update(self, image: RangeImage, motion: Motion, dt_s: float, slope: float = 0.0) -> Course:
        """Raises `NoEvidence`.

        `motion` is that of the frame before, `dt_s` the time since the last course, and `slope` the mount's, about.
        """
        if not self._on_rails:
            return self._on_road(image, motion)
        memory = self._memory
        run_m = motion.travelled_m(dt_s)
        self._tracer.speed_mps = USUAL_MPS if motion.known_mps is None else max(abs(motion.known_mps), SLOWEST_MPS)
        if memory.mount and memory.last:
            trace = self._from_the_last(image, memory.mount, memory.last, self._tracer.speed_mps * dt_s)
        else:
            trace, memory.last = self._from_nothing(image, slope), None
        axis, scatter_m2 = agree(trace.stations, memory.last, memory.scatter_m2, run_m or 0.0, dt_s)
        axis = trusted_up_to(axis, max(trace.yard_m, RAILS_REACH_M) + PARTED_WITHIN_M)
        pose = pose_of(axis)
        moved = self._note_rails(trace, pose, FAST_MPS * dt_s if run_m is None else abs(run_m), dt_s)
        if memory.vanished:
            axis = doubted(axis, np.arange(len(axis.points), dtype=np.float64) * USUAL_YAW_RAD)
            return Course(plane_of(pose), replace(axis, trusted_m=0.0, source="path"), 0.0, mount_moved=True)
        if memory.railless_m and axis.sigma_y_m[: CHORD_M + 1].max() > MOUNT_PLAY_M:
            memory.mount = None  # the line is lost, and only plain rails start the next
        source: Source = "path" if memory.railless_m else "rails"
        memory.last = replace(axis, source="walls" if axis.trusted_m > WALLS_FROM_M and self._use_walls else source)
        memory.scatter_m2 = scatter_m2
        return Course(plane_of(pose), memory.last, trace.pair, moved)

    def _from_nothing(self, image: RangeImage, slope: float) -> Trace:
        about = Pose(0.0, 0.0, 0.0, 0.0, slope, 0.0)
        trace = self._tracer.search(cut_into_slices(image, slope), about, MOST_OFFSET_M, USUAL_YAW_RAD, ARCS)
        if trace is None:
            raise NoEvidence("no_track")
        return trace

    def _from_the_last(self, image: RangeImage, mount: Pose, last: Axis, run_m: float) -> Trace:
        """If that shows no plain rails under the sensor, or far fainter ones than before, they are sought."""
        slices = cut_into_slices(image, mount.grade)
        seed = seed_of(last, mount, run_m, self._memory.railless_m)
        trace = self._tracer.follow(seed, slices)
        about = seed.pose._replace(left_m=mount.left_m)
        # A knock turns the sensor, and does not carry it to another track. Only a curve swings it far aside.
        play_m = min(MOUNT_PLAY_M + abs(seed.pose.left_m - mount.left_m) + 3 * seed.sigma.left_m, MOST_OFFSET_M)
        if self._memory.vanished or (self._memory.pair > CLEAR and trace.pair < self._memory.pair / 2):
            if ground := find_ground(image, None):  # the mount may have been knocked
                about = about._replace(grade=math.tan(math.radians(ground.pitch_deg)))
            other = self._tracer.search(cut_into_slices(image, about.grade), about, play_m, KNOCKED_RAD, 0)
            return other if other and other.pair > trace.pair + PLAIN else trace
        if not is_plain(trace):
            return self._tracer.search(slices, about, play_m, USUAL_YAW_RAD, 1) or trace
        if abs(trace.stations[0, Y] - mount.left_m) > MOUNT_PLAY_M:
            # In a turnout, the straight road stays plain long after the train has left it.
            other = self._tracer.search(slices, about, MOUNT_PLAY_M / 2, USUAL_YAW_RAD, 0)
            return other if other and _is_another_pair(other, trace) else trace
        return trace

    def _note_rails(self, trace: Trace, pose: Pose, run_m: float, dt_s: float) -> bool:
        """Returns whether the mount has moved. Raises `NoEvidence` once no track may be claimed."""
        memory = self._memory
        memory.mount_age_s += dt_s
        memory.railless_m += run_m
        shown = trace.rail > PLAIN
        # Snow, water or a train cover rails little by little. If they vanish at once, the sensor may have turned.
        memory.vanished = not is_plain(trace) and (memory.vanished or (memory.pair > CLEAR and not shown))
        memory.pair = trace.pair
        if memory.vanished or not shown:
            if memory.railless_m > CARRIED_M:
                raise NoEvidence("no_track")
            return False
        moved = memory.mount is not None and has_jumped(memory.mount, pose, memory.mount_age_s)
        memory.mount = mount_after(None if moved else memory.mount, pose, dt_s)
        memory.mount_age_s = memory.railless_m = 0.0
        self._tracer.learn(trace, run_m)
        return moved

    def _on_road(self, image: RangeImage, motion: Motion) -> Course:
        plane = find_ground(image, self._road)
        if plane is None:
            raise NoEvidence("no_track")
        self._road = plane
        return Course(plane, own_path(image, plane, motion), 1.0)


def _is_another_pair(one: Trace, other: Trace) -> bool:
    """Whether the first runs on other rails than the second, and they show at least half as clearly."""
    apart_m = abs(one.stations[CHORD_END, Y] - other.stations[CHORD_END, Y])
    return apart_m > MOUNT_PLAY_M and one.pair > other.pair / 2
