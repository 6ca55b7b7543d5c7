"""From any packets to the sweeps of one sensor."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from ipaddress import IPv4Address
from itertools import pairwise

import numpy as np

from ...stages.core.arrays import F64, I64, U8
from ...stages.core.cloud import Cloud
from ...stages.core.errors import InputError
from ...stages.core.scan_layout import HALF_SECTOR_RAD
from ...stages.core.settings import SensorSettings
from ...stages.layout.facing import facings
from .batch import Batch
from .calibration import Sources
from .cutter import FIRST, INSIDE, LAST, STALE, Cutter
from .hesai import Hesai
from .hesai_models import describe_unknown, layout_of
from .ouster import Ouster, is_ouster
from .sensor import Sensor, Window
from .velodyne import Velodyne, is_velodyne

MOST_SWEEP_BYTES = 2**25  # ten times the densest sensor's
LONGEST_LOSS = 100_000  # packets; a longer jump of the sequence is a restart
MARGIN_TURN = 1 / 360
REVERSED_AFTER = 50  # packets in a row, each a little behind the last
UNUSED = {
    "lost": "lost",
    "foreign": "from other senders",
    "malformed": "short or of another kind",
    "stale": "repeated or out of order",
}
OTHER_MAKERS = {b"\x55\xaa": "a RoboSense sensor", b"\x6a\x17": "a Seyond sensor", b"STDV": "a Cepton sensor"}


class PacketStream:
    """It keeps to the sender that `sensor.frame_id` names, or else to the first one whose packets it knows.

    With `sector_only` and a known forward axis, a sweep is only the sector ahead, and ends as soon as that has passed.
    """

    def __init__(self, settings: SensorSettings, sources: Sources, sector_only: bool = False) -> None:
        self.counts: Counter[str] = Counter()  # of packets, by the keys of UNUSED
        self.sensor: Sensor | None = None
        self.unknown: str | None = None  # what the packets seem to be, while none is known
        self._settings, self._sources, self._sector_only = settings, sources, sector_only
        self._sender, self._name = _address(settings.frame_id), ""
        self._window, self._cutter, self._direction = Window(0.0), Cutter(), 1
        self._turns, self._sequence = np.zeros(0), None
        self._pending: list[U8] = []
        self._pending_bytes, self._arrived_s = 0, 0.0

    @property
    def sender(self) -> str:
        return self._name

    @property
    def turn_left(self) -> float:
        """From the latest packet to the one that ends a sweep."""
        return self._cutter.turn_left(self._window)

    def feed(self, batch: Batch) -> Iterator[Cloud]:
        """The sweeps that these packets complete. Raises `CalibrationError`."""
        if not (sensor := self.sensor or self._identify(batch)):
            self.counts["foreign"] += len(batch.sizes)
            return
        ours = batch.senders == self._sender if not batch.name else batch.sizes >= 0
        which = np.flatnonzero(ours & (batch.sizes == sensor.size))
        rows = batch.rows(which, sensor.size)
        sound, turn, time_s, sequence = sensor.headers(rows)
        kept = np.flatnonzero(sound)
        self._follow_direction(turn[kept])
        marks = self._cutter.mark(self._direction * turn[kept], time_s[kept], self._window)
        self.counts["foreign"] += len(ours) - int(np.count_nonzero(ours))
        self.counts["malformed"] += int(np.count_nonzero(ours)) - len(kept)
        self.counts["stale"] += int(np.count_nonzero(marks == STALE))
        if sequence is not None:
            self._count_lost(sequence[kept[marks != STALE]])
        kept, marks = kept[marks >= INSIDE], marks[marks >= INSIDE]
        cuts = sorted(
            {0, len(kept), *np.flatnonzero(marks & FIRST).tolist(), *(np.flatnonzero(marks & LAST) + 1).tolist()}
        )
        for start, end in pairwise(cuts):
            if marks[start] & FIRST:
                yield from self.finish()
            self._pending.append(rows[kept[start:end]])
            self._pending_bytes += self._pending[-1].nbytes
            self._arrived_s = float(batch.times_s[which[kept[end - 1]]])
            if marks[end - 1] & LAST or self._pending_bytes > MOST_SWEEP_BYTES:
                yield from self.finish()

    def finish(self) -> Iterator[Cloud]:
        """The sweep so far, if one has begun."""
        pending, self._pending, self._pending_bytes = self._pending, [], 0
        if pending and self.sensor:
            try:
                cloud = self.sensor.decode(np.concatenate(pending), self._window)
            except InputError:
                self.counts["malformed"] += sum(map(len, pending))
                return
            yield replace(cloud, stamp=cloud.stamp or self._arrived_s, frame_id=self._name, received_at=self._arrived_s)

    def _identify(self, batch: Batch) -> Sensor | None:
        for index, sender in enumerate(batch.senders.tolist()):
            if batch.name or self._sender in (None, sender):
                self.sensor = _sensor_of(packet := batch.packet(index), self._sources)
                if self.sensor:
                    self._sender, self._name = sender, batch.name or str(IPv4Address(sender))
                    if not batch.name and self._settings.frame_id:
                        self._name = self._settings.frame_id
                    self._window = self._window_for(self.sensor)
                    return self.sensor
                start = packet[:4].tobytes()
                makers = (name for mark, name in OTHER_MAKERS.items() if start.startswith(mark))
                self.unknown = describe_unknown(packet) or next(makers, self.unknown)
        return None

    def _window_for(self, sensor: Sensor) -> Window:
        """A whole turn is cut behind the vehicle, or at Hesai's own seam while the forward axis is unknown."""
        if self._settings.forward == "auto":
            return Window(0.0)
        x, y, up = facings(self._settings, None)[0].to_vehicle[0].tolist()
        ahead = self._direction * math.atan2(x, y) / (2 * math.pi)
        half = HALF_SECTOR_RAD / (2 * math.pi) / max(1 - abs(up), 0.1) + sensor.spread_turn + MARGIN_TURN
        return Window((ahead - half) % 1, 2 * half) if self._sector_only and half < 0.4 else Window((ahead + 0.5) % 1)

    def _follow_direction(self, turn: F64) -> None:
        self._turns = np.concatenate([self._turns, self._direction * turn])[-REVERSED_AFTER:]
        if self.sensor and len(self._turns) == REVERSED_AFTER and (np.diff(self._turns) % 1 > 0.9).all():
            self._direction, self._turns, self._pending = -self._direction, np.zeros(0), []
            self._window, self._cutter = self._window_for(self.sensor), Cutter()

    def _count_lost(self, sequence: I64) -> None:
        if len(sequence):
            gaps = np.diff(sequence, prepend=sequence[0] if self._sequence is None else self._sequence) - 1
            self.counts["lost"] += int(gaps[(gaps > 0) & (gaps < LONGEST_LOSS)].sum())
            self._sequence = sequence[-1]


def _sensor_of(packet: U8, sources: Sources) -> Sensor | None:
    if layout := layout_of(packet):
        return Hesai(layout, packet, sources)
    if is_velodyne(packet):
        return Velodyne(packet, sources)
    return Ouster(packet, sources) if is_ouster(packet) else None


def _address(frame_id: str) -> int | None:
    try:
        return int(IPv4Address(frame_id))
    except ValueError:
        return None
