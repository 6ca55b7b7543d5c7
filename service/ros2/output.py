"""Results as standard ROS 2 messages: JSON text, diagnostics and markers."""

import json
from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from ...pipeline import Pipeline, Result
from ...recordings.messages import TEXT_TYPE
from ...recordings.pointcloud2 import stamp_ns
from ...stages.core.arrays import F64
from ..live.health.vitals import FRESH_S
from ..viewer.shapes import COLOURS, SMALLEST_CUBE_M, colour_of, decision_text, hoops
from .dds import TYPESTORE, Writer, topic_name

DIAGNOSTICS_TYPE = "diagnostic_msgs/msg/DiagnosticArray"
MARKERS_TYPE = "visualization_msgs/msg/MarkerArray"
COMMON_DIAGNOSTICS = "/diagnostics"  # where ROS's own tools listen
SEVERITY = {"clear": 0, "caution": 1, "brake": 2, "blind": 2}  # OK, WARN and ERROR
CUBE = 1
LINE_LIST = 5
TEXT = 9
DELETE_ALL = 3
RESULTS_KEPT = 10
EVERY_HOOPS = 3


class TopicOutput:
    def __init__(self, endpoint: str) -> None:
        name = topic_name(endpoint)
        self._results = Writer(f"{name}/result", TEXT_TYPE, RESULTS_KEPT)
        self._diagnostics = [Writer(topic, DIAGNOSTICS_TYPE) for topic in (f"{name}/diagnostics", COMMON_DIAGNOSTICS)]
        self._markers = Writer(f"{name}/markers", MARKERS_TYPE)
        self._frame_id = ""

    def send(self, fields: dict[str, Any]) -> None:
        self._write(self._results, self._new("std_msgs", "String", json.dumps(fields, default=np.generic.item)))

    def show(self, result: Result, pipeline: Pipeline, status: str) -> None:
        """Publish the diagnostics and the markers, but only if they have readers, since it takes milliseconds."""
        self._frame_id = result.sensor or self._frame_id
        stamp = self._new("builtin_interfaces", "Time", *divmod(stamp_ns(result.stamp), 10**9))
        header = self._new("std_msgs", "Header", stamp, self._frame_id or "railsight")
        for writer in self._diagnostics:
            if writer.readers:
                self._write(writer, self._diagnosis(header, result, status))
        if self._markers.readers:
            markers = [self._marker(header, "", 0, DELETE_ALL), *self._scene(header, result, pipeline)]
            self._write(self._markers, self._new("visualization_msgs", "MarkerArray", markers))

    def close(self) -> None:
        self._results.flush(0.1)

    def _diagnosis(self, header: Any, result: Result, status: str) -> Any:
        decision = result.decision
        values = {"status": status, "warnings": ", ".join(result.warnings), **result.to_dict()["decision"]}
        pairs = [self._new("diagnostic_msgs", "KeyValue", key, str(value)) for key, value in values.items()]
        severity = max(SEVERITY[decision.level], int(status != "ok"))
        own = self._new(
            "diagnostic_msgs", "DiagnosticStatus", severity, "railsight", decision_text(result), self._frame_id, pairs
        )
        return self._new("diagnostic_msgs", "DiagnosticArray", header, [own])

    def _scene(self, header: Any, result: Result, pipeline: Pipeline) -> Iterable[Any]:
        """Each shape is given in the result's axes, and its pose turns it into the cloud's."""
        facing = pipeline.facing
        envelope = pipeline.config.envelope
        level = result.decision.level
        to_cloud = facing.rotation.T if facing else np.eye(3)
        turn = self._new("geometry_msgs", "Quaternion", *Rotation.from_matrix(to_cloud).as_quat().tolist())

        def shape(name: str, number: int, kind: int, colour: str, at: Any, size: Iterable[float]) -> Any:
            marker = self._marker(header, name, number, 0)
            place = to_cloud @ at + (facing.position_m if facing else 0.0)
            marker.type, marker.pose = kind, self._new("geometry_msgs", "Pose", self._point(place), turn)
            marker.color = self._new("std_msgs", "ColorRGBA", *COLOURS[colour])
            marker.scale = self._new("geometry_msgs", "Vector3", *size)
            return marker

        words = shape("decision", 0, TEXT, level, (10.0, 0.0, envelope.height_m[-1]), (0.0, 0.0, 0.6))
        words.text = decision_text(result)
        yield words
        if len(outlines := hoops(result, envelope)):
            outlines = outlines[::-EVERY_HOOPS]
            corridor = shape("envelope", 0, LINE_LIST, "clear", np.zeros(3), (0.04, 0.0, 0.0))
            corridor.points = [
                self._point(end) for end in np.stack([outlines, np.roll(outlines, 1, 1)], 2).reshape(-1, 3)
            ]
            yield corridor
        for track in result.tracks:
            size = [max(side, SMALLEST_CUBE_M) for side in track.size]
            yield shape(
                "tracks", track.id, CUBE, colour_of(track, result), np.add(track.position, (size[0] / 2, 0, 0)), size
            )

    def _marker(self, header: Any, name: str, number: int, action: int) -> Any:
        new = self._new
        no_bytes = np.zeros(0, np.uint8)
        return new(
            "visualization_msgs",
            "Marker",
            header=header,
            ns=name,
            id=number % 2**31,
            type=0,
            action=action,
            pose=new("geometry_msgs", "Pose", self._point(np.zeros(3)), new("geometry_msgs", "Quaternion", 0, 0, 0, 1)),
            scale=new("geometry_msgs", "Vector3", 1, 1, 1),
            color=new("std_msgs", "ColorRGBA", 1, 1, 1, 1),
            lifetime=new("builtin_interfaces", "Duration", 0, round(FRESH_S * 1e9)),  # a dead service shows nothing
            frame_locked=False,
            points=[],
            colors=[],
            texture_resource="",
            texture=new("sensor_msgs", "CompressedImage", header, "", no_bytes),
            uv_coordinates=[],
            text="",
            mesh_resource="",
            mesh_file=new("visualization_msgs", "MeshFile", "", no_bytes),
            mesh_use_embedded_materials=False,
        )

    def _point(self, xyz: F64) -> Any:
        return self._new("geometry_msgs", "Point", *xyz.tolist())

    def _new(self, package: str, name: str, /, *values: Any, **named: Any) -> Any:
        return TYPESTORE.types[f"{package}/msg/{name}"](*values, **named)

    def _write(self, writer: Writer, message: Any) -> None:
        writer.write(bytes(TYPESTORE.serialize_cdr(message, message.__msgtype__)))
