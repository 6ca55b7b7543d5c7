"""Hand-made detections through the tracker, the model of the train and the decision."""

from dataclasses import replace
from functools import cache

import numpy as np

from railsight.stages.core.cloud import Cloud
from railsight.stages.core.motion import Motion
from railsight.stages.core.settings import BrakingSettings, VehicleSettings
from railsight.stages.decision import HeldBrake, decide
from railsight.stages.routes.corridor import EXPECTED, Corridor
from railsight.stages.scene import Scene
from railsight.stages.tracks.detector import MOST_PER_FRAME, Detection
from railsight.stages.tracks.lookout import CorridorView
from railsight.stages.tracks.objects import Tracks
from railsight.stages.tracks.tracker import Tracker
from railsight.stages.train.model import TrainMemory, TrainModel
from railsight.stages.visibility.visibility import VisibilityMeter
from tests.stages.scenes import ENVELOPE, TUNNEL, image_of, measure, silenced, straight

BRAKING = BrakingSettings()
SPEED_MPS = 10.0  # a metre a frame; stops in 70 m
NO_EVIDENCE = None  # in place of a frame's detections
NO_READINGS = Cloud(np.zeros((1, 3)))
NO_POINTS = np.full((3, 1, 1), np.nan, np.float32)


@cache
def view(sigma_m, hidden=False, trusted_m=190.0):
    image = silenced(image_of(TUNNEL), azimuth_deg=(-15, 15) if hidden else (0, 0))
    axis = straight(sigma_m, trusted_m)
    return measure(VisibilityMeter(ENVELOPE, True), image, axis)


def thing(distance_m, offset_m=0.0, evidence=MOST_PER_FRAME, returns=20, top_m=1.7):
    return Detection(
        distance_m, 0.2, offset_m - 0.2, offset_m + 0.2, 0.1, top_m, returns, returns * (evidence > 0), evidence
    )


def looked(visibility, detections, name=EXPECTED, points=NO_POINTS, **more):
    more = {"confirmed_m": visibility.axis.trusted_m} | more
    return CorridorView(Corridor(name, visibility.axis, points, points, **more), visibility, detections)


def bent(visibility, left_per_m):
    """The same rays, along an axis that leaves the straight one."""
    axis = visibility.axis
    points = axis.points + np.outer(np.arange(len(axis.points)), (0, left_per_m, 0))
    return replace(visibility, axis=replace(axis, points=points))


class Follower:
    def __init__(self, braking=BRAKING, over_frames=True):
        self.braking, self.tracker = braking, Tracker(ENVELOPE, braking.top_speed_mps, over_frames)
        self.tracks, self.brake = Tracks(), HeldBrake()
        self.since_s = 0.0
        self.model, self.known = TrainModel(braking, VehicleSettings()), TrainMemory(watched_s=60.0)

    def step(self, views, motion, **train):
        """`train` overrides what the model makes of the train."""
        self.model.hear(self.known, NO_READINGS, 0.1)
        self.since_s += 0.1
        if views:
            self.tracker.update(self.tracks, views, motion, 0.1, self.since_s)
            self.since_s = 0.0
            seen = {"free_m": min(view.free_m for view in views), "blind_for": views[0].blind_for}
        else:
            self.tracker.coast(self.tracks, motion := motion.carried(0.1), 0.1)
            seen = {"blind_for": "no_data"}
        modelled = self.model.update(self.known, NO_READINGS, np.eye(4, 3), np.zeros(0), motion, 0.1)
        scene = Scene(replace(modelled, **train), **seen)
        decision, self.brake = decide(scene, self.tracks.relevant, self.brake)
        return decision


def follow(frames, speed_mps=SPEED_MPS, sigma_m=0.02, over_frames=True, hidden=False, source="lidar"):
    follower, decisions = Follower(over_frames=over_frames), []
    for detections, speed in zip(frames, np.broadcast_to(speed_mps, len(frames)).tolist(), strict=True):
        views = [] if detections is NO_EVIDENCE else [looked(view(sigma_m, hidden), detections)]
        decisions.append(follower.step(views, Motion(speed, 0.03, 0.0, source)))
    return follower.tracks, decisions


def levels(*args, **kwargs):
    return [decision.level for decision in follow(*args, **kwargs)[1]]
