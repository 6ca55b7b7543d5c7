"""`replay --export`: an MCAP file that Foxglove shows with no plug-in."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

from google.protobuf.message import Message
from mcap.writer import Writer
from mcap_protobuf.schema import register_schema

from ...pipeline import Cloud, Config, Pipeline, Result
from ...recordings.clock import DriveClock
from ...stages.layout.facing import Facing, facings
from ..drafts import Draft
from . import foxglove

# Foxglove plots any JSON that has a schema. Its schemas know no null, so what is not known is left out.
_DECISION_FIELDS = {
    "frame": "integer",
    "level": "string",
    "reason": "string",
    "track_id": "integer",
    "clear_m": "number",
    "clear_low_m": "number",
    "stopping_m": "number",
    "safe_speed_mps": "number",
    "speed_mps": "number",
}
_DECISION_SCHEMA = {"type": "object", "properties": {name: {"type": kind} for name, kind in _DECISION_FIELDS.items()}}
_LATEST_STAMP_S = 2**32 - 2**20  # Foxglove counts seconds in 32 bits; this leaves twelve days for the drive


class Export:
    """`add` each frame in order. The file appears at the end, and only if there was a frame."""

    def __init__(self, path: Path, config: Config) -> None:
        self._path = Path(path)
        self._config = config
        self._facing: Facing | None = None
        self._clock = DriveClock()
        self._channels: dict[str, int] = {}
        self._frames = self._start_ns = 0
        self._verdict: tuple[str, str] | None = None

    def __enter__(self) -> Self:
        self._draft = Draft(self._path)
        self._mcap = Writer(self._draft.file)
        self._mcap.start(library="railsight")
        self._mcap.add_metadata("railsight", {"config.toml": self._config.to_toml()})
        schema = self._mcap.register_schema("railsight.Decision", "jsonschema", json.dumps(_DECISION_SCHEMA).encode())
        self._channels["/decision"] = self._mcap.register_channel("/decision", "json", schema)
        return self

    def add(self, cloud: Cloud, result: Result, pipeline: Pipeline) -> None:
        if not self._frames and result.stamp and 0 < result.stamp < _LATEST_STAMP_S:
            self._start_ns = round(result.stamp * 1e6) * 1000
        # Players sort by time, so it must rise even where the sensor's clock stops or jumps back.
        time_ns = self._start_ns + round(self._clock.advance(result.stamp) * 1e6) * 1000
        self._facing = pipeline.facing or self._facing or facings(self._config.sensor, cloud.pose)[0]
        messages: dict[str, Message] = {
            "/points": foxglove.point_cloud(cloud, self._facing, time_ns),
            "/envelope": foxglove.envelope(result, self._config.envelope, time_ns),
            "/tracks": foxglove.tracks(result, time_ns),
        }
        verdict = result.decision.level, result.decision.reason
        if verdict != self._verdict:
            messages["/log"] = foxglove.log(result, time_ns)
            self._verdict = verdict
        with self._draft.explaining_errors():
            for topic, message in messages.items():
                if topic not in self._channels:
                    schema = register_schema(self._mcap, type(message))
                    self._channels[topic] = self._mcap.register_channel(topic, "protobuf", schema)
                self._write(topic, message.SerializeToString(), time_ns)
            self._write("/decision", json.dumps(_decision(result)).encode(), time_ns)
        self._frames += 1

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        try:
            if self._frames:
                with self._draft.explaining_errors():
                    self._mcap.finish()
                (self._draft.keep_if_alone if error else self._draft.keep)()
        finally:
            self._draft.discard()

    def _write(self, topic: str, data: bytes, time_ns: int) -> None:
        self._mcap.add_message(self._channels[topic], time_ns, data, time_ns, self._frames)


def _decision(result: Result) -> dict[str, Any]:
    values = asdict(result.decision) | {"frame": result.frame, "speed_mps": result.motion.speed_mps}
    return {name: values[name] for name in _DECISION_FIELDS if values[name] is not None}
