"""Frames straight from a sensor's packets."""

import select
import time
from collections import deque

from ....recordings.packets.batch import Batch
from ....recordings.packets.calibration import Sources
from ....recordings.packets.stream import UNUSED, PacketStream
from ....stages.core.errors import InputError
from ....stages.core.settings import SensorSettings
from ..health.log import EventLog
from ..wire import Frame
from .datagrams import SLOTS, Datagrams

FASTEST_TURN_S = 0.05
SHORTEST_NAP_S = 0.0003
LONGEST_NAP_S = 0.01
FASTEST_BYTES_PER_S = 90e6  # as the kernel counts a Pandar128's 36,000 packets
ENOUGH_BUFFER_S = 0.05
UNKNOWN_PACKETS = 200  # it is a fault if this many arrive and none is from a known sensor


class PacketInput:
    """It sleeps while packets gather in the kernel, and looks ever more often as the sweep's end comes near."""

    def __init__(self, endpoint: str, sensor: SensorSettings, log: EventLog, sector_only: bool) -> None:
        self._datagrams = Datagrams(endpoint)
        self._imu_datagrams: Datagrams | None = None
        self._log = log
        self._stream = PacketStream(sensor, Sources(sensor.calibration), sector_only)
        self._frames: deque[Frame] = deque()
        buffer_s = self._datagrams.buffer_bytes / FASTEST_BYTES_PER_S
        self._longest_nap_s = min(LONGEST_NAP_S, buffer_s / 4)
        log.change("udp_bound", address="udp://{}:{}".format(*self._datagrams.address))
        if buffer_s < ENOUGH_BUFFER_S:
            log.fault("buffer_small", "packets may be lost; run `sysctl net.core.rmem_max=16777216`")
        if sector_only and sensor.forward == "auto":
            log.fault("whole_sweeps", "each decision waits for the whole sweep; set sensor.forward")

    @property
    def counts(self) -> dict[str, int]:
        counts = self._stream.counts
        return {"packets_lost": counts["lost"], "packets_skipped": counts.total() - counts["lost"]}

    def subscribe(self) -> None:
        while len(self._datagrams.take().sizes) == SLOTS:  # what has waited is stale
            pass

    def receive(self, timeout_s: float) -> Frame | None:
        """Raises `CalibrationError` at the first packet that needs one, and `TwoSensorsError` while two send."""
        deadline = time.monotonic() + timeout_s
        while not self._frames and select.select([self._datagrams.socket], [], [], timeout_s)[0]:
            more_wait = self._decode() == SLOTS
            if self._frames or (timeout_s := deadline - time.monotonic()) <= 0:
                break
            if not more_wait:
                time.sleep(min(max(self._stream.turn_left * FASTEST_TURN_S, SHORTEST_NAP_S), self._longest_nap_s))
        return self._frames.popleft() if self._frames else None

    def has_message(self) -> bool:
        return bool(self._frames)

    def close(self) -> None:
        for datagrams in filter(None, (self._datagrams, self._imu_datagrams)):
            datagrams.socket.close()

    def _decode(self) -> int:
        stream = self._stream
        was_known = stream.sensor is not None
        before = stream.counts.copy()
        batch = self._datagrams.take()
        if self._imu_datagrams and len((readings := self._imu_datagrams.take()).sizes):
            self._feed(readings)
        self._feed(batch)
        if not stream.sensor:
            if stream.counts["foreign"] > UNKNOWN_PACKETS:
                raise InputError(
                    f"the packets are of {stream.unknown}, which is not known; use its driver and --input ros2:/TOPIC"
                    if stream.unknown
                    else stream.roll_call.why_none_is_chosen()
                    or "no packet is a known Hesai, Ouster or Velodyne sensor's; check the port"
                )
        elif not was_known:
            self._log.change("sensor_found", sensor=stream.sensor.name, sender=stream.sender.name)
            self._listen_to_imu(stream.sensor.imu_port)
        elif stream.counts != before:
            for kind in stream.counts - before:
                self._log.fault("packets_unused", f"packets are {UNUSED[kind]}")
        return len(batch.sizes)

    def _feed(self, batch: Batch) -> None:
        stream = self._stream
        for cloud in stream.feed(batch):
            self._frames.append(Frame(cloud, cloud.received_at or time.monotonic()))
            if stream.sensor and stream.sensor.doubt:
                self._log.fault("packets_unchecked", stream.sensor.doubt)

    def _listen_to_imu(self, port: int | None) -> None:
        """An Ouster sends its IMU's packets to a second port."""
        host, lidar_port = self._datagrams.address
        if port not in (None, lidar_port):
            try:
                self._imu_datagrams = Datagrams(f"udp://{host}:{port}")
            except InputError as error:
                self._log.fault("imu_ignored", str(error).partition(";")[0])
