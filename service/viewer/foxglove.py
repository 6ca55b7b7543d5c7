"""A frame as messages of Foxglove's own schemas, all in the axes of the results."""

from collections.abc import Iterable
from dataclasses import asdict

import numpy as np
from foxglove_schemas_protobuf.Color_pb2 import Color
from foxglove_schemas_protobuf.CubePrimitive_pb2 import CubePrimitive
from foxglove_schemas_protobuf.KeyValuePair_pb2 import KeyValuePair
from foxglove_schemas_protobuf.LinePrimitive_pb2 import LinePrimitive
from foxglove_schemas_protobuf.Log_pb2 import Log
from foxglove_schemas_protobuf.PackedElementField_pb2 import PackedElementField
from foxglove_schemas_protobuf.Point3_pb2 import Point3
from foxglove_schemas_protobuf.PointCloud_pb2 import PointCloud
from foxglove_schemas_protobuf.Pose_pb2 import Pose
from foxglove_schemas_protobuf.Quaternion_pb2 import Quaternion
from foxglove_schemas_protobuf.SceneEntity_pb2 import SceneEntity
from foxglove_schemas_protobuf.SceneEntityDeletion_pb2 import SceneEntityDeletion
from foxglove_schemas_protobuf.SceneUpdate_pb2 import SceneUpdate
from foxglove_schemas_protobuf.TextPrimitive_pb2 import TextPrimitive
from foxglove_schemas_protobuf.Vector3_pb2 import Vector3
from google.protobuf.timestamp_pb2 import Timestamp

from ...pipeline import Cloud, Result
from ...pipeline.result import TrackReport, Vector
from ...stages.core.settings import EnvelopeSettings
from ...stages.layout.facing import Facing
from .shapes import COLOURS, SMALLEST_CUBE_M, colour_of, decision_text, hoops

FRAME_ID = "railsight"
_COLOURS = {name: Color(r=r, g=g, b=b, a=a) for name, (r, g, b, a) in COLOURS.items()}
_SEVERITY = {"clear": Log.INFO, "caution": Log.WARNING, "blind": Log.WARNING, "brake": Log.ERROR}


def point_cloud(cloud: Cloud, facing: Facing, time_ns: int) -> PointCloud:
    """The cloud's returns, from the sensor, with x forward."""
    names = ["x", "y", "z", *(["intensity"] if "intensity" in (cloud.points.dtype.names or ()) else [])]
    with np.errstate(over="ignore", invalid="ignore"):
        columns = np.array([cloud.points[name] for name in names], "<f4")
    columns = columns.compress(np.isfinite(columns[:3]).all(axis=0) & columns[:3].any(axis=0), axis=1)
    columns[:3] = facing.rotation @ (columns[:3] - np.array(facing.position_m)[:, None])
    return PointCloud(
        timestamp=_time(time_ns),
        frame_id=FRAME_ID,
        pose=_pose(),
        point_stride=4 * len(names),
        fields=[PackedElementField(name=n, offset=4 * i, type=PackedElementField.FLOAT32) for i, n in enumerate(names)],
        data=columns.T.tobytes(),
    )


def envelope(result: Result, settings: EnvelopeSettings, time_ns: int) -> SceneUpdate:
    """The axis as far as it is trusted, the envelope as far as it was seen clear, and the decision in words."""
    decision = result.decision
    lines = []
    if len(result.axis.points) > 1:
        lines.append(_line(result.axis.points, LinePrimitive.LINE_STRIP, "other"))
        outlines = hoops(result, settings)
        lines += [_line(run, LinePrimitive.LINE_STRIP, "clear") for run in outlines.swapaxes(0, 1)]
        lines += [_line(hoop, LinePrimitive.LINE_LOOP, "clear") for hoop in outlines]
    words = _text(decision_text(result), (10.0, 0.0, settings.height_m[-1]), decision.level)
    return _scene([SceneEntity(id="envelope", lines=lines), SceneEntity(id="decision", texts=[words])], time_ns)


def tracks(result: Result, time_ns: int) -> SceneUpdate:
    return _scene([_track(track, colour_of(track, result)) for track in result.tracks], time_ns)


def log(result: Result, time_ns: int) -> Log:
    severity = _SEVERITY[result.decision.level]
    return Log(timestamp=_time(time_ns), level=severity, message=decision_text(result), name="railsight")


def _track(track: TrackReport, colour: str) -> SceneEntity:
    x, y, z = track.position
    length, width, height = (max(side, SMALLEST_CUBE_M) for side in track.size)
    cube = CubePrimitive(
        pose=_pose((x + length / 2, y, z)), size=Vector3(x=length, y=width, z=height), color=_COLOURS[colour]
    )
    return SceneEntity(
        id=str(track.id),
        cubes=[cube],
        texts=[_text(f"#{track.id} at {track.distance_m:.0f} m", (x, y, z + height / 2 + 0.5), colour)],
        metadata=[KeyValuePair(key=key, value=str(value)) for key, value in asdict(track).items()],
    )


def _scene(entities: list[SceneEntity], time_ns: int) -> SceneUpdate:
    """These entities in place of all earlier ones on their topic."""
    for entity in entities:
        entity.MergeFrom(SceneEntity(timestamp=_time(time_ns), frame_id=FRAME_ID))
    everything = SceneEntityDeletion(timestamp=_time(time_ns), type=SceneEntityDeletion.ALL)
    return SceneUpdate(deletions=[everything], entities=entities)


def _line(points: Iterable[Iterable[float]], kind: "LinePrimitive.Type.ValueType", colour: str) -> LinePrimitive:
    corners = [Point3(x=x, y=y, z=z) for x, y, z in points]
    return LinePrimitive(
        type=kind, pose=_pose(), thickness=1.5, scale_invariant=True, points=corners, color=_COLOURS[colour]
    )


def _text(text: str, position: Vector, colour: str) -> TextPrimitive:
    return TextPrimitive(
        text=text, pose=_pose(position), billboard=True, font_size=14, scale_invariant=True, color=_COLOURS[colour]
    )


def _pose(position: Vector = (0.0, 0.0, 0.0)) -> Pose:
    x, y, z = position
    return Pose(position=Vector3(x=x, y=y, z=z), orientation=Quaternion(w=1))


def _time(time_ns: int) -> Timestamp:
    seconds, nanos = divmod(time_ns, 10**9)
    return Timestamp(seconds=seconds, nanos=nanos)
