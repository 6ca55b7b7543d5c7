"""Velodyne's sensors, through `velodyne-decoder`, which knows each model's usual angles."""

from importlib import import_module
from typing import Any

import numpy as np

from ...stages.core.arrays import F64, U8
from ...stages.core.cloud import Cloud
from ...stages.core.errors import InputError
from ..source import CalibrationError, library_reading
from .batch import numbers
from .calibration import Sources, find_calibration
from .cutter import USUAL_TURN_S
from .sensor import POINT, Headers, Sweep, Window

SIZE = 1206
BLOCKS = 12
BLOCK_BYTES = 100
TURN = 36_000
CLOCK_AT = BLOCKS * BLOCK_BYTES  # of the microseconds past the hour
BANKS = (0xEEFF, 0xDDFF, 0xCCFF, 0xBBFF)  # with which a block starts
MODELS = {0x21: "HDL-32E", 0x22: "VLP-16", 0x24: "Puck Hi-Res", 0x28: "VLP-32C", 0xA1: "VLS-128"}  # by the last byte
FARTHEST_M = 1000
REMEDY = "make the unit's .yaml file from its db.xml"


def _library() -> Any:
    return import_module("velodyne_decoder")


def is_velodyne(packet: U8) -> bool:
    return len(packet) == SIZE and bool(_are_sound(packet[None])[0])


class Velodyne:
    size = SIZE
    spread_turn = 10 / 360
    imu_size: int | None = None
    imu_port: int | None = None
    doubt = None

    def __init__(self, packet: U8, sources: Sources) -> None:
        self.name = f"Velodyne {MODELS.get(int(packet[-1]), 'sensor')}"
        own = find_calibration(sources, ".yaml", _parse, self.name, REMEDY) if sources.given else None
        self._decoder = _library().ScanDecoder(
            _library().Config(calibration=own, max_range=FARTHEST_M, timestamp_first_packet=True)
        )
        try:
            self.decode(Sweep(packet[None], Window(0.0), USUAL_TURN_S))
        except InputError as error:
            raise CalibrationError(
                f"this {self.name} needs another calibration ({error.__cause__}); {REMEDY}, "
                "and name it as sensor.calibration"
            ) from error

    def headers(self, rows: U8) -> Headers:
        turn = (numbers(rows, 2, "<u2") / TURN + 0.25) % 1  # its azimuth 0 is +x
        return Headers(_are_sound(rows), turn, numbers(rows, CLOCK_AT, "<u4") / 1e6, None)

    def accelerations_mps2(self, rows: U8) -> F64:
        return np.zeros((0, 3))

    def decode(self, sweep: Sweep) -> Cloud:
        """The library times each point from its packet's clock, so it is given one that runs with the azimuth."""
        turn = self.headers(sweep.rows).turn
        times_s = (turn - turn[0]) % 1 * sweep.turn_s
        rows = sweep.rows.copy()
        rows[:, CLOCK_AT : CLOCK_AT + 4] = np.rint(times_s * 1e6).astype("<u4")[:, None].view(np.uint8)
        with library_reading("a sweep"):
            packets = map(_library().VelodynePacket, times_s.tolist(), rows.tolist())
            table = self._decoder.decode(_library().PacketVector(list(packets)))[1]
        points = np.empty(len(table), POINT)
        for name in POINT.names or ():
            points[name] = table[:, _library().PointField[name]]
        return Cloud(points)  # its clock gives only the time past the hour


def _are_sound(rows: U8) -> np.ndarray:
    blocks = np.ascontiguousarray(rows[:, :CLOCK_AT]).view("<u2").reshape(len(rows), BLOCKS, BLOCK_BYTES // 2)
    used = blocks[:, :8]  # a VLS-128 with two echoes leaves the last four empty
    return np.asarray((np.isin(used[..., 0], BANKS) & (used[..., 1] <= TURN)).all(axis=1))


def _parse(text: str) -> Any:
    with library_reading("it"):
        return _library().Calibration.from_string(text)
