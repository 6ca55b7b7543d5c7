"""Finds faces again from frame to frame, and hands each sighting to the speed filter."""

import math

import numpy as np

from ..core.arrays import F64, I32, I64, Record, Records
from ..core.compiled import fast_kernel
from .costs import Scan
from .faces import FACE, apart, carried
from .pose import inverse
from .speed_filter import LANDMARKS, SIGHTING, SpeedFilter
from .zones import BANDS

ASIDE_M = 0.5  # a face may be found again this far to the side, or above or below,
ASIDE_RAD = 0.004  # and farther by the error of the pose
GATE_SIGMAS = 3.0  # along the track
GATE_M = 0.25, 0.7  # the least and the most that this comes to
UNSEEN_S = 0.35  # then a near landmark is given up. A far one, which few rays meet, lasts longer
UNSEEN_S_PER_M = 0.005
UNEVEN = 0.1  # metres along the track for each metre aside, between two parts of one face
BAND_FACES = 3  # all the faces in one band of traffic together count as this many
YAW_SIGMA_RAD = 0.001  # of the pose,
TURN_SIGMA_SHARE = 0.5  # and this share of its turn
FACING_SIGMA_RAD = 0.15  # of the direction in which a wide face looks


class Landmarks:
    def __init__(self, speed: SpeedFilter) -> None:
        self._speed = speed
        self._faces = np.zeros(LANDMARKS, FACE)  # as each was last seen, in the axes of the latest frame
        self._unseen_s = np.full(LANDMARKS, np.inf)

    def start(self, scan: Scan, speed_mps: float) -> None:
        """Begin anew at about this speed, with the faces of this frame."""
        self._speed.start(speed_mps)
        self._unseen_s[:] = np.inf
        self._speed.adopt(_adopt(self._faces, self._unseen_s, scan.faces, np.full(LANDMARKS, -1)), scan.deskewed_mps)

    def follow(self, scan: Scan, pose: F64, run_m: float, dt_s: float, bands: I32) -> bool:
        """Whether any was found in this frame. `pose` (4, 4) takes it into the last one, if the train ran `run_m`."""
        speed = self._speed
        speed.predict(dt_s, run_m)
        self._faces = carried(self._faces, inverse(pose))
        self._unseen_s += dt_s
        _move(self._faces, speed.corrections_m)
        smear_mps = (speed.expected_mps(0.0) or 0.0) - scan.deskewed_mps
        partners = _partners(self._faces, self._unseen_s, speed.variances_m2(), scan.faces, smear_mps)
        yaw_sigma_rad = YAW_SIGMA_RAD + TURN_SIGMA_SHARE * abs(pose[1, 0])
        sightings = _sightings(self._faces, scan.faces, partners, yaw_sigma_rad, bands)
        speed.correct(sightings, scan.deskewed_mps, dt_s)
        speed.adopt(_adopt(self._faces, self._unseen_s, scan.faces, partners), scan.deskewed_mps)
        return len(sightings) > 0


@fast_kernel
def _move(landmarks: Records, corrections_m: F64) -> None:
    for k, landmark in enumerate(landmarks):
        landmark.x += corrections_m[k] * landmark.dx
        landmark.y += corrections_m[k] * landmark.dy
        landmark.z += corrections_m[k] * landmark.dz
        corrections_m[k] = 0.0


@fast_kernel
def _partners(landmarks: Records, unseen_s: F64, variances_m2: F64, faces: Records, smear_mps: float) -> I64:
    """For each landmark, the face that is nearest to it, or -1. No face serves two."""
    partners = np.full(len(landmarks), -1)
    is_taken = np.zeros(len(faces), np.bool_)
    for k, landmark in enumerate(landmarks):
        aside_m = ASIDE_M + ASIDE_RAD * landmark.x
        least = 1.0
        for i, face in enumerate(faces):
            beyond_m, left_m, up_m = apart(landmark, face)
            beyond_m += smear_mps * face.time_s
            if abs(beyond_m) < GATE_M[1] and unseen_s[k] < UNSEEN_S + UNSEEN_S_PER_M * landmark.x and not is_taken[i]:
                gate_m = min(max(GATE_SIGMAS * math.sqrt(variances_m2[k] + face.variance_m2), GATE_M[0]), GATE_M[1])
                distance = (beyond_m / gate_m) ** 2 + (left_m**2 + up_m**2 / 2) / aside_m**2
                if distance < least:
                    partners[k] = i
                    least = distance
        if partners[k] >= 0:
            is_taken[partners[k]] = True
    return partners


@fast_kernel
def _sightings(landmarks: Records, faces: Records, partners: I64, yaw_sigma_rad: float, bands: I32) -> Records:
    """A narrow face is measured by its range, which no error in the turn can change. A wide one has no one range."""
    found = np.flatnonzero(partners >= 0)
    in_band = np.zeros(BANDS)
    for k in found:
        in_band[bands[faces[partners[k]].zone]] += 1
    in_band[0] = 0
    sightings = np.zeros(len(found), SIGHTING)
    for i, k in enumerate(found):
        sighting, landmark, face = sightings[i], landmarks[k], faces[partners[k]]
        beyond_m, left_m, up_m = apart(landmark, face)
        lever_m = face.x * face.dy - face.y * face.dx
        _describe(sighting, int(k), face)
        sighting.variance_m2 += (UNEVEN * up_m) ** 2
        if face.is_wide or landmark.is_wide:
            sighting.beyond_m = beyond_m
            sighting.by_turn_m = yaw_sigma_rad * lever_m
            sighting.by_facing_m = yaw_sigma_rad * FACING_SIGMA_RAD * face.x
            sighting.variance_m2 += (UNEVEN * left_m) ** 2
        else:
            sighting.beyond_m = math.hypot(face.x, face.y) - math.hypot(landmark.x, landmark.y)
            sighting.variance_m2 += (lever_m / face.x) ** 2 * (face.left_m2 + landmark.left_m2) / 4
        sighting.variance_m2 *= max(in_band[bands[face.zone]] / BAND_FACES, 1)
    return sightings


@fast_kernel
def _adopt(landmarks: Records, unseen_s: F64, faces: Records, partners: I64) -> Records:
    """Each landmark becomes the face as which it was found. New faces replace those that were unseen for longest.

    Gives the first sightings of the new ones.
    """
    is_new = np.ones(len(faces), np.bool_)
    for k, partner in enumerate(partners):
        if partner >= 0:
            landmarks[k] = faces[partner]
            unseen_s[k] = 0.0
            is_new[partner] = False
    new = np.flatnonzero(is_new)[: np.count_nonzero(unseen_s)]
    sightings = np.zeros(len(new), SIGHTING)
    for i, partner in enumerate(new):
        k = unseen_s.argmax()
        landmarks[k] = faces[partner]
        unseen_s[k] = 0.0
        _describe(sightings[i], int(k), landmarks[k])
    return sightings


@fast_kernel
def _describe(sighting: Record, landmark: int, face: Record) -> None:
    sighting.landmark = landmark
    sighting.variance_m2 = face.variance_m2
    sighting.time_s = face.time_s
    sighting.bearing_rad = math.atan2(face.y, face.x)
