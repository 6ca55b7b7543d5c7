"""Noticing a second sensor. It may be the one at the train's other end, so neither is picked for the user."""

from collections import Counter, deque

import numpy as np

from ...stages.core.arrays import F64, U8, Mask
from ...stages.core.errors import InputError
from ..source import some
from .batch import Batch, Sender
from .cutter import FASTEST_TURN_S
from .makers import known_model, unknown_model
from .sensor import Headers

LOOKED_AT = 16  # packets that are examined, for each sender and packet size
ENOUGH_PACKETS = 8  # so many of those must look like a LiDAR's, since other traffic does now and then
MOST_SENDERS = 10_000  # these two bound the memory that a busy network can take
MOST_SENSORS = 100
# One sensor's packets that overtake each other are closer than this, in time and in azimuth.
NEAR_S = 0.02
NEAR_TURN = 0.05
ENOUGH_RETURNS = 6  # jumps back and forth in a row that prove two sensors; a glitch makes one at most
BATCHES_KEPT = 64  # recent batches that are searched for a repeated packet


class TwoSensorsError(InputError):
    """The message names the sensors, and says how to choose."""


class RollCall:
    """The sensors that have been heard.

    One that falls silent stays listed, since the remaining one may be the one that looks backward.
    """

    def __init__(self, frame_id: str) -> None:
        self._frame_id = frame_id
        self._looks: dict[tuple[Sender, int], list[str | None]] = {}
        self._known: dict[tuple[Sender, str], None] = {}  # with their models, in the order of being heard
        self._unknown: dict[Sender, str] = {}

    def hear(self, batch: Batch) -> None:
        groups = (batch.addresses << 16 | batch.ports) * 2**17 + batch.sizes  # may overflow, and stays distinct enough
        for first in np.sort(np.unique(groups, return_index=True)[1]).tolist():
            sender = batch.sender(first)
            looks = self._looks.setdefault((sender, int(batch.sizes[first])), [])
            for index in np.flatnonzero(groups == groups[first])[: LOOKED_AT - len(looks)].tolist():
                self._look(sender, batch.packet(index), looks)
        if len(self._looks) > MOST_SENDERS:
            self._looks.clear()

    def add(self, sender: Sender, model: str) -> None:
        self._known[sender, model] = None

    @property
    def sensors(self) -> list[tuple[Sender, str]]:
        """A known sensor's cut packets look like an unknown one's, so those count only from other senders."""
        senders = {sender for sender, _ in self._known}
        return [*self._known, *(heard for heard in self._unknown.items() if heard[0] not in senders)]

    def why_none_is_chosen(self) -> str | None:
        """The error's text if sensors are heard, but `sensor.frame_id` names none of them."""
        if self.sensors and not any(sender.answers_to(self._frame_id) for sender, _ in self.sensors):
            return f"sensor.frame_id is {self._frame_id!r}, but the packets are of {_listed(self.sensors)}; correct it"
        return None

    def require_one(self) -> None:
        """Raises `TwoSensorsError` unless `sensor.frame_id` leaves at most one."""
        left = [(sender, model) for sender, model in self.sensors if sender.answers_to(self._frame_id)]
        if len(left) < 2:
            return
        if len({sender for sender, _ in left}) == 1:
            raise _inseparable(left[0][0])
        raise TwoSensorsError(
            f"the packets are of {len(left)} sensors: {_listed(left)}; "
            "set sensor.frame_id to the name of the one that looks ahead"
        )

    def _look(self, sender: Sender, packet: U8, looks: list[str | None]) -> None:
        known = known_model(packet)
        looks.append(model := known or unknown_model(packet))
        if model and Counter(looks)[model] == ENOUGH_PACKETS and len(self.sensors) < MOST_SENSORS:
            if known:
                self.add(sender, model)
            else:
                self._unknown[sender] = model


def _listed(sensors: list[tuple[Sender, str]]) -> str:
    """The sensors in words, each with the shortest `sensor.frame_id` that would choose it."""
    namesakes = Counter(sender.name for sender, _ in sensors)
    return some([f'"{one.full_name if namesakes[one.name] > 1 else one.name}" ({model})' for one, model in sensors])


class Twins:
    """Two units that left the factory with one address, and send to one port over two network cards.

    Their packets jump back and forth between two heads and two clocks, and each jump ends where the last began.
    """

    def __init__(self, sender: Sender) -> None:
        self._sender = sender
        self._recent: deque[F64] = deque(maxlen=BATCHES_KEPT)  # each packet's turn, time and number
        self._left_from = np.full(3, np.nan)
        self._returns = 0

    def follow(self, headers: Headers) -> None:
        """Raises `TwoSensorsError` from the moment that there are two."""
        if len(headers.turn) and self._returns < ENOUGH_RETURNS:
            numbers = np.full(len(headers.turn), np.nan) if headers.sequence is None else headers.sequence
            packets = np.column_stack([headers.turn, headers.time_s, numbers])
            before = np.vstack([self._recent[-1][-1] if self._recent else packets[0], packets[:-1]])
            for jump in np.flatnonzero(_are_apart(before, packets)).tolist():
                self._count_jump(before[jump], packets[jump], [*self._recent, packets[:jump]])
            self._recent.append(packets)
        if self._returns >= ENOUGH_RETURNS:
            raise _inseparable(self._sender)

    def _count_jump(self, start: F64, end: F64, earlier: list[F64]) -> None:
        if self._returns < ENOUGH_RETURNS:
            is_repeat = any((packets[:, :2] == end[:2]).all(axis=1).any() for packets in reversed(earlier))
            has_returned = np.isfinite(self._left_from[0]) and not _are_apart(self._left_from, end)
            self._returns = self._returns + 1 if has_returned and not is_repeat else 0
            self._left_from = start


def _are_apart(one: F64, other: F64) -> Mask:
    turn, time_s, number = (other - one).T
    is_far = (np.abs(time_s) > NEAR_S) | (np.abs((turn + 0.5) % 1 - 0.5) > NEAR_TURN + np.abs(time_s) / FASTEST_TURN_S)
    return is_far & (number != 1)


def _inseparable(sender: Sender) -> TwoSensorsError:
    return TwoSensorsError(
        f"two sensors both send as {sender.full_name}, so their packets cannot be told apart; "
        "give each an address or a port of its own, and set sensor.frame_id to the one that looks ahead"
    )
