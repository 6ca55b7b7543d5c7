import json
from collections import defaultdict
from dataclasses import replace
from importlib import import_module

import jsonschema
import numpy as np
import pytest
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from mcap.reader import make_reader

from railsight.pipeline import Cloud, Config
from railsight.service.viewer.export import Export
from tests.service.viewer import staged


def export(path, results, cloud=None, config=None):
    """Each topic's (log time, message), read back by Foxglove's published classes."""
    with Export(path, config or Config()) as output:
        for result in results:
            output.add(cloud or staged.cloud(), result, staged.pipeline(config and config.sensor))
    topics = defaultdict(list)
    with path.open("rb") as file:
        for schema, channel, message in make_reader(file, validate_crcs=True).iter_messages(log_time_order=False):
            topics[channel.topic].append((message.log_time, decode(schema, message.data)))
    return topics


def decode(schema, data):
    if schema.encoding == "jsonschema":
        jsonschema.validate(json.loads(data), json.loads(schema.data) | {"additionalProperties": False})
        return json.loads(data)
    name = schema.name.removeprefix("foxglove.")
    published = getattr(import_module(f"foxglove_schemas_protobuf.{name}_pb2"), name)
    embedded = {file.name: file.SerializeToString() for file in FileDescriptorSet.FromString(schema.data).file}
    assert embedded[published.DESCRIPTOR.file.name] == published.DESCRIPTOR.file.serialized_pb
    assert all(needed.name in embedded for needed in published.DESCRIPTOR.file.dependencies)
    return published.FromString(data)


def points_of(message):
    assert {field.type for field in message.fields} == {message.fields[0].FLOAT32}
    return np.frombuffer(message.data, "<f4").reshape(-1, message.point_stride // 4)


def test_every_frame_is_there_in_published_schemas(tmp_path):
    topics = export(tmp_path / "e.mcap", staged.drive("blind", "clear", "clear", "brake"))
    assert {topic: len(messages) for topic, messages in topics.items()} == {
        "/points": 4,
        "/envelope": 4,
        "/tracks": 4,
        "/decision": 4,
        "/log": 3,
    }
    (_, blind), *_, (time_ns, brake) = topics["/decision"]
    assert "stopping_m" not in blind
    assert (brake["level"], brake["clear_m"], brake["speed_mps"], time_ns) == ("brake", 60, 15, 1_000_300_000_000)
    assert topics["/points"][-1][1].timestamp.ToNanoseconds() == time_ns
    assert [line.level for _, line in topics["/log"]] == [3, 2, 4]  # warning, info, error
    nothing = topics["/tracks"][0][1]
    assert (list(nothing.entities), nothing.deletions[0].type) == ([], nothing.deletions[0].ALL)


def test_the_envelope_ends_at_the_clear_distance(tmp_path):
    ((_, scene),) = export(tmp_path / "e.mcap", staged.drive("clear"))["/envelope"]
    end = np.array([(p.x, p.y, p.z) for p in scene.entities[0].lines[-1].points])
    assert end[:, 0] == pytest.approx(137, abs=0.1)
    assert np.unique(np.abs(end[:, 1] - staged.SLANT * 137).round(2)) == pytest.approx([0.95, 1.15, 1.35])
    assert np.unique(end[:, 2]) - staged.RAIL_Z_M == pytest.approx(Config().envelope.height_m)


@pytest.mark.parametrize(("forward", "turns"), [("+x", 0), ("+y", 1), ("-x", 2), ("-y", 3)])
def test_the_object_s_points_lie_in_its_cube_however_the_sensor_is_mounted(forward, turns, tmp_path):
    points, place = staged.cloud().points.copy(), (1.0, 2.0, 3.0)
    returned = points["x"] > 0
    ground = (points["x"] + 1j * points["y"]) * 1j**turns
    for name, values, shift in zip("xyz", (ground.real, ground.imag, points["z"]), place, strict=True):
        points[name] = values + shift * returned
    results, config = (
        [staged.result("brake", forward=forward)],
        Config(sensor={"position_m": place, "forward": forward}),
    )
    topics = export(tmp_path / "e.mcap", results, Cloud(points), config)
    cloud, scene = topics["/points"][0][1], topics["/tracks"][0][1]
    (person,) = (entity for entity in scene.entities if entity.id == "7")
    centre, size = ([v.x, v.y, v.z] for v in (person.cubes[0].pose.position, person.cubes[0].size))
    written = points_of(cloud)
    assert (len(written), set(written[:, 3]), person.frame_id) == (returned.sum(), {9}, cloud.frame_id)
    inside = (np.abs(written[:, :3] - centre) <= np.array(size) / 2 + 1e-3).all(axis=1)
    assert inside.sum() == (staged.cloud().points["x"] == 60).sum() > 20


@pytest.mark.parametrize("stamps", [(None, None, None), (0, 0, 0), (50.0, 50.1, 7.0), (1e18, 2e18, 3e18), (-5, -4, -3)])
def test_time_rises_whatever_the_stamps(stamps, tmp_path):
    results = [replace(staged.result("clear"), stamp=stamp) for stamp in stamps]
    first, second, third = (time_ns for time_ns, _ in export(tmp_path / "e.mcap", results)["/decision"])
    assert 0 <= first < second < third
