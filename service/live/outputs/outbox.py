"""Publishes results, stamped so that a consumer can tell a restart, a loss and a stale result."""

import time
from typing import TYPE_CHECKING, Any, NamedTuple

import msgpack
import numpy as np
import zmq

from ....pipeline import Result
from ..health.log import EventLog
from ..health.vitals import FRESH_S, Vitals
from ..wire import Frame

if TYPE_CHECKING:
    from ...ros2.output import TopicOutput


class Sent(NamedTuple):
    fields: dict[str, Any]
    message: bytes


class Outbox:
    def __init__(self, sockets: list[zmq.Socket], topics: "list[TopicOutput]", vitals: Vitals, log: EventLog) -> None:
        self._sockets = sockets
        self._topics = topics
        self._vitals = vitals
        self._log = log
        self._packer = msgpack.Packer(default=np.generic.item)
        self._states: dict[str, object] = {}

    def send(self, result: Result, frame: Frame | None) -> Sent:
        """Publish the result of `frame`, or one that stands in for a frame."""
        fields = result.to_dict()
        age_s, late_s = (time.monotonic() - frame.arrived_at, frame.late_s) if frame else (0.0, 0.0)
        # A brake that is held while blind claims nothing about the track, so the frame's age takes nothing from it.
        is_held_brake = result.decision.level == "brake" and result.blind_for
        valid_for_s = FRESH_S if is_held_brake else max(0.0, FRESH_S - age_s - late_s)
        fields |= {
            "run_id": self._vitals.run_id,
            "count": self._vitals.counts["results"],
            "seq": frame.seq if frame else None,
            "sent_at": time.time(),
            "age_ms": round(1000 * age_s, 3),
            "valid_for_ms": round(1000 * valid_for_s),
        }
        message = self._packer.pack(fields)
        for socket in self._sockets:
            socket.send(message)
        for topic in self._topics:
            topic.send(fields)
        self._vitals.note(result, frame.arrived_at if frame else None, late_s)
        self._log_changes(result, fields["decision"])
        return Sent(fields, message)

    def _log_changes(self, result: Result, decision: dict[str, Any]) -> None:
        vitals = self._vitals
        status = vitals.status()
        if self._is_new("backend", (vitals.backend, vitals.fallback_reason)):
            self._log.change("backend", backend=vitals.backend, fallback_reason=vitals.fallback_reason)
        if self._is_new("decision", (result.decision.level, result.decision.reason)):
            self._log.change("decision", decision=decision, frame=result.frame, stamp=result.stamp)
        if self._is_new("status", status):
            self._log.change("status", status=status, warnings=vitals.warnings())

    def _is_new(self, name: str, state: object) -> bool:
        known = self._states.get(name)
        self._states[name] = state
        return state != known
