"""Follows detections from frame to frame, and adds up the evidence that each object intrudes."""

import math

from ..core.envelope import Envelope
from ..core.motion import Motion
from ..core.physics import WALKING_MPS
from ..core.timing import timed
from ..routes.corridor import OUR_WAY
from ..routes.switches import STANDING_M, Switch
from .association import associate
from .corridors import follow_corridors
from .detector import TALL_M, Detection
from .end import has_ended, note_absence, note_leaving
from .lookout import CorridorView
from .objects import CONFIRMED, DOUBTFUL, POSSIBLE, TrackedObject, Tracks, sigma_at
from .prediction import predict
from .start import first_gap, is_worth_following, start
from .update import update, update_course

EVIDENCE_MEMORY_S = 0.7  # the axis's error changes within this time, so older evidence is of another place


class Tracker:
    """Holds only settings. What it knows is in the `Tracks` that it is given."""

    def __init__(self, envelope: Envelope, top_speed_mps: float, over_frames: bool) -> None:
        self._envelope = envelope
        self._top_speed_mps = top_speed_mps
        self._over_frames = over_frames

    @timed("tracks")
    def update(self, tracks: Tracks, views: list[CorridorView], motion: Motion, dt_s: float, since_s: float) -> None:
        """`dt_s` is the time since the last frame, and `since_s` since the last that showed the track."""
        self._predict(tracks, motion, dt_s)
        follow_corridors(tracks, [view.corridor for view in views], self._envelope, motion, since_s)
        for view in views:
            self._look(tracks, view, motion, dt_s)
        tracks.objects = [tracked for tracked in tracks.objects if not has_ended(tracked)]
        for view in views:
            for tracked in tracks.in_corridor(view.corridor.name):
                self._place_at_switch(tracked, view.corridor.switch)

    def coast(self, tracks: Tracks, motion: Motion, dt_s: float) -> None:
        """Carry the objects through a frame that shows nothing."""
        self._predict(tracks, motion, dt_s)
        tracks.objects = [tracked for tracked in tracks.objects if not has_ended(tracked)]

    def _predict(self, tracks: Tracks, motion: Motion, dt_s: float) -> None:
        speed_mps = motion.known_mps
        gain_mps = 0.0 if speed_mps is None or tracks.speed_mps is None else speed_mps - tracks.speed_mps
        tracks.speed_mps = speed_mps
        for tracked in tracks.objects:
            predict(tracked, motion, gain_mps, dt_s)
            tracked.evidence *= math.exp(-dt_s / EVIDENCE_MEMORY_S) if self._over_frames else 0.0

    def _look(self, tracks: Tracks, view: CorridorView, motion: Motion, dt_s: float) -> None:
        name = view.corridor.name
        objects = tracks.in_corridor(name)
        sightings: dict[int, Detection] = {}
        for seen in view.detections:
            tracked = associate(seen, objects, sigma_at(view.corridor.axis, seen.distance_m), sightings)
            if not tracked and is_worth_following(seen):
                tracked = start(tracks.new_id(), name, seen, motion, self._top_speed_mps)
                objects.append(tracked)
                tracks.objects.append(tracked)
            if tracked:
                sightings[tracked.id] = sightings[tracked.id].joined(seen) if tracked.id in sightings else seen
        for tracked in objects:
            if seen := sightings.get(tracked.id):
                self._update(tracked, seen, view, objects, motion, dt_s)
        note_absence(objects, view, self._envelope)

    def _update(
        self,
        tracked: TrackedObject,
        seen: Detection,
        view: CorridorView,
        objects: list[TrackedObject],
        motion: Motion,
        dt_s: float,
    ) -> None:
        axis = view.corridor.axis
        if tracked.is_held:  # its place was only dead-reckoned, so its error says nothing of its speed
            tracked.along = first_gap(seen, motion, WALKING_MPS, self._top_speed_mps)
        evidence = update(tracked, seen, axis, objects)
        tracked.evidence += evidence if self._over_frames else evidence * CONFIRMED / DOUBTFUL
        tracked.confirmed |= tracked.evidence >= CONFIRMED
        if evidence >= POSSIBLE:  # it stands in this corridor, whichever it stood in before
            tracked.adopt_corridor()
            tracked.on_our_way |= tracked.corridor in OUR_WAY
        tracked.on_learned_route = view.corridor.location is not None
        tracked.restored_s = max(tracked.restored_s - dt_s, 0.0)
        note_leaving(tracked, axis, self._envelope, dt_s)
        update_course(tracked, seen, view, self._envelope, dt_s)

    def _place_at_switch(self, tracked: TrackedObject, switch: Switch) -> None:
        """Mark what stands on the other route, and acquit what stands on the one that the train has left."""
        if tracked.distance_m > switch.axis_ends_m and not tracked.on_learned_route:
            tracked.acquit()
        stands = tracked.listed and STANDING_M < tracked.seen.top_m < TALL_M
        tracked.past_switch = stands and switch.is_on_other(
            tracked.distance_m, tracked.seen.offset_m, self._envelope.widest_m
        )
