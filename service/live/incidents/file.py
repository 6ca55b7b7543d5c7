"""Writing one incident, with all that `service/incident.py` needs to replay it alone."""

import json
import time
from typing import Any

import msgpack

from ....recordings import DriveWriter
from ... import incident
from ...incident import Happening
from ..archive import Archive
from ..deployment import Deployment
from ..health.vitals import Vitals
from .history import Kept, Moment
from .triggers import Trigger

OVERHEAD_BYTES = 20_000  # of a file besides its frames and attachments: schemas and indexes
FRAME_OVERHEAD_BYTES = 200


class IncidentFile:
    def __init__(self, writer: DriveWriter, archive: Archive, trigger: Trigger | None, vitals: Vitals) -> None:
        self._writer = writer
        self._archive = archive
        self._about = {"version": incident.VERSION, "trigger": trigger, "run_id": vitals.run_id, "at": time.time()}
        self._release = vitals.version
        self._size_bytes = OVERHEAD_BYTES
        self._deployment: Deployment | None = None
        self._results: list[bytes] = []
        self._events: list[bytes] = []

    def add(self, kept: Kept) -> bool:
        """Write one frame. Returns False if the quota has no room for it."""
        moment = kept.moment
        result = msgpack.unpackb(moment.result)
        attachments, happenings = self._news(moment)
        if result["blind_for"] == "late":
            happenings.append(Happening("late", {}))
        when = {"before_s": moment.arrived_ns / 1e9, "frame": result["frame"]}
        events = [_json(when | {"event": event} | details) for event, details in happenings]
        result_text = _json(result)

        texts = [*attachments.values(), *events, result_text]
        self._size_bytes += kept.frame.nbytes + FRAME_OVERHEAD_BYTES + sum(map(len, texts))
        if not self._archive.make_room(self._size_bytes):
            return False
        # Attachments come before their frame, so that a file that a loss of power cuts short still has them.
        for name, content in attachments.items():
            self._writer.attach(name, content)
        self._writer.write_packed(kept.frame)
        self._deployment = moment.deployment
        self._results.append(result_text)
        self._events += events
        return True

    def finish(self) -> None:
        self._writer.attach(incident.EVENTS, b"".join(self._events))
        self._writer.attach(incident.RESULTS, b"".join(self._results))

    def _news(self, moment: Moment) -> tuple[dict[str, bytes], list[Happening]]:
        """What a replay must be told before this frame."""
        if moment.deployment is self._deployment:
            return {}, list(moment.happenings)
        settings = moment.deployment.config.to_toml()
        line = moment.deployment.line
        line_name = f"from-frame-{len(self._results)}.line"
        attachments = {line_name: line.to_bytes()} if line else {}
        on_line = {"line": line and line_name, "route": line and line.route}
        if self._deployment:
            return attachments, [*moment.happenings, Happening("reloaded", {"settings": settings} | on_line)]
        opening = {
            incident.SETTINGS: settings.encode(),
            "version.txt": f"railsight {self._release}\n".encode(),
            incident.ABOUT: _json(self._about | {"start_s": moment.arrived_ns / 1e9} | on_line),
            incident.MEMORY: _json(moment.memory.to_dict()),
        }
        return opening | attachments, []  # what happened before the first frame is in its memory


def _json(values: dict[str, Any]) -> bytes:
    return json.dumps(values).encode() + b"\n"
