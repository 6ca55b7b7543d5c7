import subprocess
import sys

import pytest

from railsight.pipeline import Config
from railsight.pipeline.learning import learn
from railsight.recordings import DriveWriter
from railsight.service.live.warmup import rehearse
from railsight.service.rehearsal import LEARNING_RIDE, rehearsals
from railsight.simulation.drive import simulate
from railsight.simulation.scenario import Obstacle
from railsight.stages.tracks.tracker import Tracker

# In a process of its own, where no other test has run a kernel. Only the first call can compile or load one.
SCRIPT = """
import dataclasses, sys
from railsight.pipeline import Config, Line, Pipeline
from railsight.recordings import open_drive
import railsight.service.cli, railsight.service.live.service
from railsight.service.live.warmup import warm_up
from railsight.service.live.wire import decode_frame, encode_frame
from railsight.stages.core.compiled import KERNELS

def signatures():
    ours = (kernel for kernel in KERNELS if "simulation" not in kernel.__module__)
    return {(kernel.__module__, kernel.__name__, signature) for kernel in ours for signature in kernel.signatures}

warm_up(Config(), with_line=True)
warm = signatures()
assert not [name for name in sys.modules if name.startswith("railsight.simulation")]

from railsight.simulation.drive import simulate
from railsight.simulation.scenario import Haze, Obstacle, Scenario, Stretch
base = Scenario(duration_s=0.8, obstacles=[Obstacle(at_m=40), Obstacle(kind="cable", at_m=60, size_m=(0.02, 0.02, 3))])
levels = set()
for scenario, settings in [
    (base.but(hazes=[Haze(at_m=20)], line=[Stretch(radius_m=400, platform="left")]), ""),
    (base.but(line=[Stretch(shape="open", neighbour_m=4, switch="facing")]).with_sensor(model="ring64"), ""),
    (base.but(line=[Stretch(length_m=120, shape="box", neighbour_m=4.1, switch="facing")]), ""),
    (base.with_sensor(model="ringless"), "sensor.forward = '+x'\\ntrack.rails = false\\nsensor.max_range_m = 120"),
]:
    with Pipeline(Config.from_toml(settings)) as pipeline:
        for seq, (cloud, truth) in enumerate(simulate(scenario)):
            points = cloud.points
            if seq == 6:
                points = points[::-1][list("xyz")].astype([(name, ">f8") for name in "xyz"])
            if seq == 7:
                points = points[:0]
            sent = dataclasses.replace(cloud, points=points, speed_mps=15 if seq == 5 else None)
            received = decode_frame(memoryview(encode_frame(sent, seq)), 0.0).cloud
            levels.add(pipeline.step(received).decision.level)
assert "brake" in levels, levels
with Pipeline(line=Line.load(sys.argv[1])) as pipeline:
    assert [pipeline.step(cloud) for cloud in open_drive(sys.argv[2])][-1].line
assert warm and signatures() == warm, signatures() - warm
"""


@pytest.mark.slow
def test_the_warm_up_loads_no_simulator_and_after_it_real_frames_compile_nothing(tmp_path):
    post = Obstacle(kind="box", at_m=85, offset_m=1.15, size_m=(0.15, 0.15, 1.9))
    clouds = [
        cloud for cloud, _ in simulate(LEARNING_RIDE.but(duration_s=5, obstacles=[*LEARNING_RIDE.obstacles, post]))
    ]
    line, ride = tmp_path / "north.line", tmp_path / "ride.mcap"
    line.write_bytes(learn(clouds, Config()).line.with_approved().to_bytes())
    with DriveWriter(ride) as writer:
        for cloud in clouds[:20]:
            writer.write(cloud)
    run = subprocess.run([sys.executable, "-c", SCRIPT, line, ride], capture_output=True, text=True, timeout=400)
    assert run.returncode == 0, run.stderr


def test_a_warm_up_in_which_a_stage_fails_is_an_error(monkeypatch):
    monkeypatch.setattr(Tracker, "update", lambda *_: 1 / 0)
    with pytest.raises(RuntimeError, match="warm-up failed"):
        rehearse(rehearsals(Config()))
