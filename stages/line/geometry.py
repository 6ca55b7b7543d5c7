"""The centre line as turns from metre to metre, which are the same from wherever they are seen."""

import numpy as np
from scipy.spatial.transform import Rotation

from ..core.arrays import F32, F64
from ..core.axis import AHEAD, LEFT, ORIGIN, UPWARD, X, Y, Z
from ..core.compiled import fast_kernel


def turns_of(frames: F64) -> F32:
    """From (n, 4, 3) frames at every metre, as `Axis.frames` has them."""
    steps = Rotation.from_matrix(frames[:-1, AHEAD:] @ frames[1:, AHEAD:].swapaxes(1, 2)).as_rotvec()
    return np.vstack([steps, steps[-1:]]).astype(np.float32)


@fast_kernel
def frames_along(turns: F32, phase: float) -> F64:
    """At every metre from `phase` into the first of `turns`, in the axes of the track there."""
    frames = np.zeros((len(turns) - 1, 4, 3))
    frames[0, AHEAD, X] = frames[0, LEFT, Y] = frames[0, UPWARD, Z] = 1.0
    for i in range(len(frames) - 1):
        x = turns[i, X] + phase * (turns[i + 1, X] - turns[i, X])
        y = turns[i, Y] + phase * (turns[i + 1, Y] - turns[i, Y])
        z = turns[i, Z] + phase * (turns[i + 1, Z] - turns[i, Z])
        scale = 1 / (1 + (x * x + y * y + z * z) / 4)  # Cayley's form of the rotation
        for k in range(3):
            a, b, c = frames[i, AHEAD, k], frames[i, LEFT, k], frames[i, UPWARD, k]
            da, db, dc = b * z - c * y, c * x - a * z, a * y - b * x
            frames[i + 1, AHEAD, k] = a + scale * (da + (db * z - dc * y) / 2)
            frames[i + 1, LEFT, k] = b + scale * (db + (dc * x - da * z) / 2)
            frames[i + 1, UPWARD, k] = c + scale * (dc + (da * y - db * x) / 2)
            frames[i + 1, ORIGIN, k] = frames[i, ORIGIN, k] + (a + frames[i + 1, AHEAD, k]) / 2
    return frames


def continued(frames: F64, by_m: int) -> F64:
    """`frames`, and so many more metres that turn as its last ones do."""
    turn = turns_of(frames[-by_m:]).mean(axis=0)
    return np.concatenate([frames[:-1], moved(frames_along(np.tile(turn, (by_m + 2, 1)), 0.0), frames[-1])])


def moved(frames: F64, onto: F64) -> F64:
    """`frames`, which are given in the axes of the frame `onto`, in the axes that it is given in."""
    placed = (frames.reshape(-1, 3) @ onto[AHEAD:]).reshape(frames.shape)
    placed[:, ORIGIN] += onto[ORIGIN]
    return placed


def seen_from(frames: F64, pose: F64) -> F64:
    """`frames` in the axes of a sensor. Its (4, 4) `pose` leads from those to the axes that they are given in."""
    return moved(frames, np.vstack([-pose[:3, 3] @ pose[:3, :3], pose[:3, :3]]))


def inverse(frame: F64) -> F64:
    return np.vstack([-frame[AHEAD:] @ frame[ORIGIN], frame[AHEAD:].T])


def roll_of(frames: F64) -> F64:
    """As `Axis.roll_rad` counts it."""
    return np.arctan2(frames[:, LEFT, Z], frames[:, UPWARD, Z])
