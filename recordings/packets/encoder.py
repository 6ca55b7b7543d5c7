"""Range images as the packets of a Pandar128, so that a drive can stand in for the sensor."""

from datetime import UTC, datetime

import numpy as np

from ...stages.core.arrays import F32, F64, U8
from .hesai_crc import parts_of, write_crcs
from .hesai_models import layout_of

CHANNELS = 128
UNIT_M = 0.004
VIEW_DEG = 40.0
LAST_AND_FIRST = 0x3B
NORMAL_STATE = 1 << 5
SEQUENCE_IMU_AND_SAFETY = 0x07
_BLOCK = np.dtype([("azimuth", "<u2"), ("channels", [("distance", "<u2"), ("reflectivity", "u1")], CHANNELS)])
_PACKET = np.dtype(
    {
        "names": ["header", "blocks", "state", "return_mode", "rpm", "utc", "microseconds", "sequence"],
        "formats": [("u1", 12), (_BLOCK, 2), "u1", "u1", "<u2", ("u1", 6), "<u4", "<u4"],
        "offsets": [0, 12, 789, 817, 818, 820, 826, 831],
        "itemsize": 861,
    }
)


def encode(azimuth_rad: F64, ranges_m: F32, intensity: F32, times_s: F64, first_sequence: int) -> U8:
    """A packet for each firing. `ranges_m` is (firings, 2 echoes, channels), and the azimuth runs clockwise from +y."""
    packets = np.zeros(len(azimuth_rad), _PACKET)
    channels = ranges_m.shape[2]
    packets["header"] = 0xEE, 0xFF, 1, 4, 0, 0, CHANNELS, 2, 1, round(UNIT_M * 1000), 2, SEQUENCE_IMU_AND_SAFETY
    packets["blocks"]["azimuth"] = (np.rint(np.degrees(azimuth_rad) * 100) % 36_000)[:, None]
    packets["blocks"]["channels"]["distance"][..., :channels] = np.rint(ranges_m / UNIT_M) * (
        ranges_m < 2**16 * UNIT_M - 1
    )
    packets["blocks"]["channels"]["reflectivity"][..., :channels] = intensity.clip(0, 255)[:, None]
    packets["state"] = NORMAL_STATE
    packets["return_mode"] = LAST_AND_FIRST
    packets["rpm"] = 600
    data = packets.view(np.uint8).reshape(len(packets), -1)
    restamp(data, times_s, first_sequence)
    return data


def restamp(data: U8, times_s: F64, first_sequence: int) -> None:
    """Give the packets their times and numbers, and the CRCs that go with them."""
    packets = data.view(_PACKET)[:, 0]
    seconds, packets["microseconds"] = np.divmod(np.rint(times_s * 1e6).astype(np.int64), 10**6)
    for second in np.unique(seconds).tolist():
        year, *rest = datetime.fromtimestamp(second, UTC).timetuple()[:6]
        packets["utc"][seconds == second] = year - 1900, *rest
    packets["sequence"] = (first_sequence + np.arange(len(packets))) % 2**32
    layout = layout_of(data[0])
    assert layout
    write_crcs(data, parts_of(layout))


def angles_csv(elevation_rad: F64, offset_rad: F64) -> str:
    """The calibration of those packets. Channels that are not used look at the sky, and never answer."""
    spare = np.radians(
        np.linspace(max(VIEW_DEG - np.ptp(np.degrees(elevation_rad)), 2), 1, CHANNELS - len(elevation_rad))
    )
    elevation_deg = np.degrees(np.concatenate([elevation_rad, elevation_rad[0] + spare]))
    offset_deg = np.degrees(np.pad(offset_rad, (0, len(spare))))
    rows = (f"{k + 1},{elevation_deg[k]:.4f},{offset_deg[k]:.4f}\n" for k in range(CHANNELS))
    return "Channel,Elevation,Azimuth\n" + "".join(rows)
