"""What a bag holds beside its clouds: an IMU, and the values that a PointCloud2 has no place for."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ...stages.core.arrays import F64
from ...stages.core.errors import InputError
from ..cdr import MessageReader
from ..imu import IMU_TYPE, MeanAcceleration, read_imu
from ..messages import NUMBER_TYPE, SIDE_FIELDS, VECTOR_TYPE
from ..source import Topic, losing, some
from ..transforms import Link, rotation_between
from .clouds import type_name
from .parts import Parts
from .storage import Message


class Imu(NamedTuple):
    topic: str
    to_cloud: F64  # (3, 3)


class Sides:
    """Collects the messages of `topics` until the next cloud takes them."""

    def __init__(self, listed: list[Topic], cloud_topic: str, imu: Imu | None) -> None:
        kinds = {f"{cloud_topic}/{name}": type_name(kind) for name, kind in SIDE_FIELDS.items()}
        self.topics = list(dict.fromkeys(t.name for t in listed if kinds.get(t.name) == type_name(t.type)))
        self.topics += [imu.topic] if imu else []
        self._imu = imu
        self._acceleration = MeanAcceleration()
        self._values: dict[str, Any] = {}
        self._frames = 0

    def add(self, message: Message, losses: list[str]) -> None:
        name = message.topic.rpartition("/")[2]
        with losing(losses, f"the {name.partition('_')[0]} before frame {self._frames}"):
            if self._imu and message.topic == self._imu.topic:
                self._acceleration.add(read_imu(message.unpacked(), message.encoding))
            else:
                self._values[name] = _value(message, SIDE_FIELDS[name])

    def take(self) -> dict[str, Any]:
        """The values that were collected for the next cloud, by the names of its fields."""
        values = self._values
        self._values = {}
        self._frames += 1
        if self._imu and (mean_mps2 := self._acceleration.take(self._imu.to_cloud)):
            values.setdefault("imu_mps2", mean_mps2)
        return values


def choose_imu(
    parts: Parts, wanted: str, cloud_frame: Callable[[], str], links: dict[str, Link], notes: list[str]
) -> Imu | None:
    """The bag's only IMU, or the `wanted` one.

    It is not used if its axes are unknown, since an IMU that is turned the wrong way takes a descent for a climb.
    """
    names = [topic.name for topic in parts.topics if type_name(topic.type) == type_name(IMU_TYPE) and topic.messages]
    if not names:
        return None
    chosen = [name for name in names if not wanted or name.lstrip("/") == wanted.lstrip("/")]
    if not chosen:
        raise InputError(f"sensor.imu_topic is {wanted!r}, but the bag's IMUs are {some(names)}; correct it")
    if len(chosen) > 1:
        notes.append(f"no IMU is used, since there are several; set sensor.imu_topic to one of {some(names)}")
        return None
    faults: list[str] = []
    for message in parts.first(chosen[0], 1):
        with losing(faults, message.topic):
            frame = read_imu(message.unpacked(), message.encoding).frame_id
            to_cloud = rotation_between(frame, cloud_frame(), links)
            if to_cloud is None and not wanted:
                raise InputError(
                    f"no fixed transform leads from its frame {frame!r} to the clouds'; record one, "
                    f'or set sensor.imu_topic = "{message.topic}" if both have the same axes'
                )
            return Imu(message.topic, np.eye(3) if to_cloud is None else to_cloud)
    notes += [f"the IMU is not used: {fault}" for fault in faults]
    return None


def _value(message: Message, kind: str) -> Any:
    reader = MessageReader(message.unpacked(), message.encoding, kind)
    if kind == VECTOR_TYPE:
        return reader.numbers("d", 3)
    if kind == NUMBER_TYPE:
        return value if math.isfinite(value := reader.number("d")) else None
    return reader.text()
