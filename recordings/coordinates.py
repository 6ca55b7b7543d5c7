"""Telling a sensor's sweep in metres from a cloud that would be misread as one."""

import numpy as np

from ..stages.core.cloud import Cloud

MAX_MEDIAN_RANGE_M = 300.0  # half of a sweep's returns lie within some tens of metres, even for a long-range sensor
_MIN_RANGE_SPREAD = 1.5  # a sweep's far returns are at least this many times as far as its near ones; a map's are not
_SAMPLE_POINTS = 5000
_MAP_ADVICE = "give each sweep in the sensor's own frame, as its driver publishes it"


def sample_returns(cloud: Cloud) -> np.ndarray:
    """Some thousands of the cloud's returns, as rows of x, y and z."""
    with np.errstate(all="ignore"):
        xyz = np.array([cloud.points[name] for name in "xyz"], np.float32)
        returns = np.flatnonzero(np.isfinite(xyz).all(axis=0) & xyz.any(axis=0))
    return xyz[:, returns[:: len(returns) // _SAMPLE_POINTS + 1]].T.astype(float)


def coordinates_fault(xyz: np.ndarray) -> str | None:
    """Why these returns cannot be metres from a sensor, if they cannot."""
    with np.errstate(all="ignore"):
        near, median, far = np.quantile(np.linalg.norm(xyz, axis=1), [0.02, 0.5, 0.98])
        extent = np.ptp(xyz, axis=0)
    if len(xyz) > 100 and 0 < max(extent[:2]) < 0.05 and extent[2] > 1 and min(abs(xyz[0, :2])) > 0.5:
        return f"the cloud is in map coordinates: x and y look like longitude and latitude; {_MAP_ADVICE}"
    if not median > MAX_MEDIAN_RANGE_M:
        return None
    if far > _MIN_RANGE_SPREAD * near and median < 1000 * MAX_MEDIAN_RANGE_M:
        return (
            f"the cloud looks to be in millimetres or centimetres: half of its points are over {median:,.0f} "
            "from the sensor; export it in metres"
        )
    return f"the cloud is in map coordinates: its points lie {median:,.7g} m from the origin; {_MAP_ADVICE}"
