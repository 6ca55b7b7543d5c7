"""From any packets to the sweeps of one sensor."""

import math
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from ...stages.core.arrays import F64, I8, I64, U8
from ...stages.core.cloud import Cloud, Vector
from ...stages.core.errors import InputError
from ...stages.core.scan_layout import HALF_SECTOR_RAD
from ...stages.core.settings import SensorSettings
from ...stages.layout.facing import facings
from .batch import Batch, Sender
from .calibration import Sources
from .cutter import FIRST, INSIDE, LAST, STALE, Cutter, seconds_a_turn
from .makers import known_model, open_sensor, unknown_model
from .senders import RollCall, Twins
from .sensor import Headers, Sensor, Sweep, Window

MOST_SWEEP_BYTES = 2**25  # ten times the densest sensor's
LONGEST_LOSS = 100_000  # a jump of the sequence by more packets than this is a restart, and not a loss
MARGIN_TURN = 1 / 360
REVERSED_AFTER = 50  # after this many packets in a row that step backward, the head is taken to spin the other way
MOST_IMU_BATCHES = 4096  # more than a turn has packets; an IMU may go on while the LiDAR is silent
UNUSED = {
    "lost": "lost",
    "foreign": "from other senders or to other ports",
    "malformed": "short, damaged or of another kind",
    "stale": "repeated or out of order",
}


@dataclass
class _Pending:
    """The sweep that has begun."""

    rows: list[U8] = field(default_factory=list)
    headers: list[Headers] = field(default_factory=list)
    size: int = 0  # in bytes
    clock_steps_s: float = 0.0  # until its first packet
    arrived_s: float = 0.0  # its latest packet


class PacketStream:
    """It reads the one sensor that sends, or the one that `sensor.frame_id` names.

    With `sector_only` and a known forward axis, a sweep is only the sector ahead, and ends as soon as that has passed.
    """

    def __init__(self, settings: SensorSettings, sources: Sources, sector_only: bool = False) -> None:
        self.counts: Counter[str] = Counter()  # of packets, by the keys of UNUSED
        self.roll_call = RollCall(settings.frame_id)
        self.sensor: Sensor | None = None
        self.sender = Sender(0, 0)
        self.unknown: str | None = None  # what the packets seem to be, while none is known
        self._settings = settings
        self._sources = sources._replace(firing_times=settings.firing_times)
        self._sector_only = sector_only
        self._twins = Twins(self.sender)
        self._cutter = Cutter(Window(0.0), 1)
        self._pending = _Pending()
        self._turns = np.zeros(0)  # of the latest packets, to tell which way the head spins
        self._sequence: int | None = None
        self._imu_mps2: deque[F64] = deque(maxlen=MOST_IMU_BATCHES)  # the readings since the last sweep

    @property
    def turn_left(self) -> float:
        """The part of a turn from the latest packet to the one that ends a sweep."""
        return self._cutter.turn_left

    def feed(self, batch: Batch) -> Iterator[Cloud]:
        """The sweeps that these packets complete. Raises `CalibrationError` and `TwoSensorsError`."""
        self.roll_call.hear(batch)
        self.roll_call.require_one()
        if not (sensor := self.sensor or self._identify(batch)):
            self.counts["foreign"] += len(batch.sizes)
            return
        which, rows, headers, imu_packets = self._sort_out(batch, sensor)
        self._twins.follow(headers)
        self._follow_direction(sensor, headers.turn)
        arrivals_s = batch.times_s[which]
        marks, clock_steps_s = self._cutter.mark(headers, arrivals_s)
        self._count_stale_and_lost(marks, headers.sequence)

        for run in _runs(marks):
            first = int(run[0])
            last = int(run[-1])
            if marks[first] & FIRST:
                yield from self.finish()
            imu_packets = self._read_imu(sensor, batch, imu_packets, until=which[last])
            self._add(rows[run], headers.only(run), clock_steps_s[first], arrivals_s[last])
            if marks[last] & LAST or self._pending.size > MOST_SWEEP_BYTES:
                yield from self.finish()
        self._read_imu(sensor, batch, imu_packets, until=len(batch.sizes))

    def finish(self) -> Iterator[Cloud]:
        """The sweep so far, if one has begun."""
        pending = self._pending
        self._pending = _Pending()
        if not (pending.rows and self.sensor):
            return
        rows = np.concatenate(pending.rows)
        turn_s = seconds_a_turn(
            np.concatenate([headers.turn for headers in pending.headers]),
            np.concatenate([headers.time_s for headers in pending.headers]),
        )
        try:
            cloud = self.sensor.decode(Sweep(rows, self._cutter.window, turn_s))
        except InputError:
            self.counts["malformed"] += len(rows)
            return
        if cloud.stamp:
            stamp = cloud.stamp - pending.clock_steps_s
        else:
            stamp = pending.arrived_s - float(cloud.points["time"].max(initial=0.0))
        name = self.sender.frame_id or self._settings.frame_id or self.sender.name
        yield replace(cloud, stamp=stamp, frame_id=name, received_at=pending.arrived_s, imu_mps2=self._take_imu_mean())

    def _identify(self, batch: Batch) -> Sensor | None:
        for index in range(len(batch.sizes)):
            sender = batch.sender(index)
            if not sender.answers_to(self._settings.frame_id):
                continue
            if model := known_model(packet := batch.packet(index)):
                self.roll_call.add(sender, model)
                self.roll_call.require_one()
                self.sensor = open_sensor(packet, self._sources)
                self.sender = sender
                self._twins = Twins(sender)
                self._cutter = self._cutter_for(self.sensor, direction=1)
                return self.sensor
            self.unknown = unknown_model(packet) or self.unknown
        return None

    def _sort_out(self, batch: Batch, sensor: Sensor) -> tuple[I64, U8, Headers, I64]:
        """The sensor's sound packets: their places in the batch, bytes and headers. And the places of its IMU's."""
        ours = batch.is_from(self.sender)
        which = np.flatnonzero(ours & (batch.sizes == sensor.size))
        rows = batch.rows(which, sensor.size)
        headers = sensor.headers(rows)
        if not headers.sound.all():
            sound = np.flatnonzero(headers.sound)
            which = which[sound]
            rows = rows[sound]
            headers = headers.only(sound)

        imu_packets = which if sensor.imu_size == sensor.size else which[:0]
        if sensor.imu_port is not None:
            beside = ours | batch.is_from(self.sender._replace(port=sensor.imu_port))
            imu_packets = np.flatnonzero(beside & (batch.sizes == sensor.imu_size))
        unused = np.ones(len(ours), bool)
        unused[which] = unused[imu_packets] = False
        self.counts["foreign"] += int(np.count_nonzero(unused & ~ours))
        self.counts["malformed"] += int(np.count_nonzero(unused & ours))
        return which, rows, headers, imu_packets

    def _add(self, rows: U8, headers: Headers, clock_steps_s: float, arrived_s: float) -> None:
        pending = self._pending
        if not pending.rows:
            pending.clock_steps_s = float(clock_steps_s)
        pending.rows.append(rows)
        pending.headers.append(headers)
        pending.size += rows.nbytes
        pending.arrived_s = float(arrived_s)

    def _read_imu(self, sensor: Sensor, batch: Batch, packets: I64, until: int) -> I64:
        """Keep the readings until that place in the batch. Returns the packets that come after it."""
        if sensor.imu_size and len(due := packets[packets <= until]):
            self._imu_mps2.append(sensor.accelerations_mps2(batch.rows(due, sensor.imu_size)))
        return packets[packets > until]

    def _take_imu_mean(self) -> Vector | None:
        readings_mps2 = np.concatenate([np.zeros((0, 3)), *self._imu_mps2])
        self._imu_mps2.clear()
        return tuple(readings_mps2.mean(axis=0).tolist()) if len(readings_mps2) else None

    def _cutter_for(self, sensor: Sensor, direction: int) -> Cutter:
        """A whole turn is cut behind the vehicle, or at Hesai's own seam while the forward axis is unknown."""
        if self._settings.forward == "auto":
            return Cutter(Window(0.0), direction)
        x, y, up = facings(self._settings, None)[0].to_vehicle[0].tolist()
        ahead = direction * math.atan2(x, y) / (2 * math.pi)
        half = HALF_SECTOR_RAD / (2 * math.pi) / max(1 - abs(up), 0.1) + sensor.spread_turn + MARGIN_TURN
        is_sector = self._sector_only and half < 0.4
        return Cutter(Window((ahead - half) % 1, 2 * half) if is_sector else Window((ahead + 0.5) % 1), direction)

    def _follow_direction(self, sensor: Sensor, turn: F64) -> None:
        direction = self._cutter.direction
        self._turns = np.concatenate([self._turns, direction * turn])[-REVERSED_AFTER:]
        steps = np.diff(self._turns) % 1
        if len(self._turns) == REVERSED_AFTER and steps.any() and (steps[steps > 0] > 0.9).all():
            self._turns = np.zeros(0)
            self._pending = _Pending()
            self._cutter = self._cutter_for(sensor, -direction)

    def _count_stale_and_lost(self, marks: I8, sequence: I64 | None) -> None:
        self.counts["stale"] += int(np.count_nonzero(marks == STALE))
        if sequence is not None and len(sequence := sequence[marks != STALE]):
            gaps = np.diff(sequence, prepend=sequence[0] if self._sequence is None else self._sequence) - 1
            self.counts["lost"] += int(gaps[(gaps > 0) & (gaps < LONGEST_LOSS)].sum())
            self._sequence = int(sequence[-1])


def _runs(marks: I8) -> Iterator[I64]:
    """The packets that belong to sweeps, split wherever a sweep begins or ends."""
    inside = np.flatnonzero(marks >= INSIDE)
    firsts = np.flatnonzero(marks[inside] & FIRST)
    lasts = np.flatnonzero(marks[inside] & LAST)
    cuts = sorted({0, len(inside), *firsts.tolist(), *(lasts + 1).tolist()})
    return (inside[start:end] for start, end in pairwise(cuts))
