"""Groups the returns of faces into patches about a metre wide, and keeps those that are spread best over the view."""

import math

import numpy as np

from ..core.arrays import F64, I32, Record, Records
from ..core.axis import ABOVE, ACROSS, ALONG, X, Y, Z
from ..core.compiled import fast_kernel
from .face_returns import FARTHEST_M, MOST_PROBES, SLANT, Picture, face_returns
from .zones import LANE_HALF_WIDTH_M, ZONES, is_in_lane, zone_of

SPLIT_ECHO_M = 0.3  # a ray with two echoes this far apart met dust or an edge
HALF_SIZE_M = 0.4  # of a face, along the track and across it. It is twice as tall
HALF_SIZE_RAD = 0.006  # far faces are larger, so that a bush with few returns is one
FEW_RETURNS = 3  # fewer cannot show that a face is narrow
MOST_BY_SLANT = 0.8  # if a slant explains more than this share of its scatter, it is a piece of a wall
STONES_UNDER_M = 0.3  # a face with few returns is only rough ground if it is this low,
STONES_WITHIN_M = 60.0  # and this near
USUAL_SCATTER_M = 0.08  # of a face's returns along the track, until it has enough to show its own
USUAL_SCATTER_RAD = 0.001  # what each metre of range adds to that
USUAL_RETURNS = 2.0  # the weight of that guess
LEAST_SIGMA_M = 0.008  # no number of returns averages a face's unevenness away,
LASTING_SHARE = 0.15  # nor this share of their scatter
KEPT_FACES = 128
SAMPLED_RETURNS = 1, 2, 3, 5, 9  # the first, second and so on of each face, so that a large one counts little more
MOST_SAMPLES = 500

FACE = np.dtype(
    [
        *((name, "f8") for name in ("x", "y", "z")),  # the mean of its returns, in the sensor's axes
        *((name, "f8") for name in ("dx", "dy", "dz")),  # the direction of the track there
        *((name, "f8") for name in ("along_m", "left_m", "up_m")),  # the same mean, in the track frame
        *((name, "f8") for name in ("along_m2", "left_m2", "slant_m2")),  # the returns' variances and covariance
        ("time_s", "f8"),  # when it was scanned, from the middle of the frame
        ("variance_m2", "f8"),  # of its place along the track
        ("returns", "i8"),
        ("zone", "i8"),
        ("is_wide", "i8"),  # it is part of a surface that goes on to the side
        ("earlier", "i8"),  # the face that was begun in the same metre before it, or -1
    ]
)


@fast_kernel
def find_faces(picture: Picture) -> tuple[Records, Records]:
    """The faces, with the best first; and a sample of their returns, each as a face of its own."""
    xyz, near, far, time_s, _, track_points, ahead, _ = picture
    faces = np.empty(MOST_PROBES, FACE)
    samples = np.empty(MOST_PROBES, FACE)
    blank = np.zeros(1, FACE)
    latest = np.full(int(FARTHEST_M) + 2, -1, np.int32)  # by metre: the last face that was begun there
    count = sampled = 0
    for probe in face_returns(picture):
        r, c = probe.row, probe.column
        place = float(track_points[ALONG, r, c]), float(track_points[ACROSS, r, c]), float(track_points[ABOVE, r, c])
        if is_in_lane(place[ACROSS], place[ABOVE]) or far[r, c] - near[r, c] > SPLIT_ECHO_M:
            continue
        k = _face_at(faces, latest, *place)
        if k < 0:
            k = count
            faces[k] = blank[0]
            faces[k].dx, faces[k].dy, faces[k].dz = ahead[probe.metre]
            faces[k].earlier = latest[int(place[ALONG])]
            latest[int(place[ALONG])] = k
            count += 1
        point = xyz[X, r, c], xyz[Y, r, c], xyz[Z, r, c]
        when_s = float(time_s[r, c]) if time_s.size else 0.0
        _add_return(faces[k], point, place, when_s)
        if faces[k].returns in SAMPLED_RETURNS:
            samples[sampled] = faces[k]
            samples[sampled].x, samples[sampled].y, samples[sampled].z = point
            samples[sampled].time_s = when_s
            samples[sampled].zone = zone_of(place[ACROSS], place[ABOVE])
            sampled += 1
    for face in faces[:count]:
        face.is_wide = face.returns < FEW_RETURNS
        for aside_m in (-1.75 * _half_size_m(face.along_m), 1.75 * _half_size_m(face.along_m)):
            face.is_wide |= _face_at(faces, latest, face.along_m, face.left_m + aside_m, face.up_m) >= 0
        usual_m2 = (USUAL_SCATTER_M + USUAL_SCATTER_RAD * face.along_m) ** 2
        scatter_m2 = (face.returns * face.along_m2 + USUAL_RETURNS * usual_m2) / (face.returns - 1 + USUAL_RETURNS)
        face.variance_m2 = LEAST_SIGMA_M**2 + scatter_m2 * (LASTING_SHARE**2 + 1 / face.returns)
        face.zone = zone_of(face.left_m, face.up_m)
    return _best(faces[:count]), samples[: sampled : sampled // MOST_SAMPLES + 1].copy()


@fast_kernel
def _half_size_m(along_m: float) -> float:
    return math.hypot(HALF_SIZE_M, HALF_SIZE_RAD * along_m)


@fast_kernel
def _face_at(faces: Records, latest: I32, along_m: float, left_m: float, up_m: float) -> int:
    """The face to which a return in this place belongs, or -1."""
    half_m = _half_size_m(along_m)
    for metre in range(int(along_m - half_m), min(int(along_m + half_m) + 1, len(latest))):
        k = latest[metre]
        while k >= 0:
            face = faces[k]
            if max(abs(face.along_m - along_m), abs(face.left_m - left_m), abs(face.up_m - up_m) / 2) < half_m:
                return k
            k = face.earlier
    return -1


@fast_kernel
def _add_return(face: Record, point: tuple[float, ...], place: tuple[float, ...], time_s: float) -> None:
    """Running means and variances, by Welford's method."""
    face.returns += 1
    share = 1 / face.returns
    along_m = place[ALONG] - face.along_m
    left_m = place[ACROSS] - face.left_m
    face.along_m2 = (1 - share) * (face.along_m2 + share * along_m**2)
    face.left_m2 = (1 - share) * (face.left_m2 + share * left_m**2)
    face.slant_m2 = (1 - share) * (face.slant_m2 + share * along_m * left_m)
    face.along_m += share * along_m
    face.left_m += share * left_m
    face.up_m += share * (place[ABOVE] - face.up_m)
    face.x += share * (point[X] - face.x)
    face.y += share * (point[Y] - face.y)
    face.z += share * (point[Z] - face.z)
    face.time_s += share * (time_s - face.time_s)


@fast_kernel
def _best(faces: Records) -> Records:
    """The largest faces of each zone and each metre first, so that one bridge does not take every place."""
    in_zone = np.zeros(ZONES)
    in_metre = np.zeros(int(FARTHEST_M) + 1)
    ranks = np.empty(len(faces))
    for k, face in enumerate(faces):
        ranks[k] = -face.returns * face.along_m**2
    for k in np.argsort(ranks):
        face = faces[k]
        is_stone = face.returns < FEW_RETURNS and face.up_m < STONES_UNDER_M and face.along_m < STONES_WITHIN_M
        is_wall = abs(face.slant_m2) > SLANT * face.left_m2
        is_wall &= face.slant_m2**2 > MOST_BY_SLANT * face.along_m2 * face.left_m2
        is_rail = face.up_m < STONES_UNDER_M and abs(face.left_m) < LANE_HALF_WIDTH_M  # its edge may pass for a face
        if is_stone or is_wall or is_rail:
            ranks[k] = np.inf
        else:
            ranks[k] = in_zone[face.zone] + in_metre[int(face.along_m)] + face.variance_m2
            in_zone[face.zone] += 1
            in_metre[int(face.along_m)] += 1
    return faces[np.argsort(ranks)[: min(int(in_zone.sum()), KEPT_FACES)]]


@fast_kernel
def carried(faces: Records, pose: F64) -> Records:
    """The faces in the axes of another frame. `pose` (4, 4) takes points there."""
    moved = faces.copy()
    for face in moved:
        face.x, face.y, face.z = _transformed(pose, face.x, face.y, face.z, 1.0)
        face.dx, face.dy, face.dz = _transformed(pose, face.dx, face.dy, face.dz, 0.0)
    return moved


@fast_kernel
def _transformed(pose: F64, x: float, y: float, z: float, w: float) -> tuple[float, float, float]:
    return (
        pose[X, X] * x + pose[X, Y] * y + pose[X, Z] * z + pose[X, 3] * w,
        pose[Y, X] * x + pose[Y, Y] * y + pose[Y, Z] * z + pose[Y, 3] * w,
        pose[Z, X] * x + pose[Z, Y] * y + pose[Z, Z] * z + pose[Z, 3] * w,
    )


@fast_kernel
def apart(origin: Record, face: Record) -> tuple[float, float, float]:
    """How far a face lies beyond another along the track, to its left, and above it."""
    x, y, z = face.x - origin.x, face.y - origin.y, face.z - origin.z
    return x * face.dx + y * face.dy + z * face.dz, y * face.dx - x * face.dy, z
