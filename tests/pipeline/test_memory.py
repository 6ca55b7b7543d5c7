"""No restart or reload loses a brake, a turnout or the place on the line."""

import json
from dataclasses import replace
from functools import cache

import msgpack
import pytest

from railsight.pipeline import InputError, Memory, Pipeline
from railsight.simulation.drive import settings_for, simulate
from railsight.simulation.scenario import Obstacle
from tests.pipeline.drives import drive, intruder
from tests.pipeline.faults import ON_A_LINE, learned_line, recorded, restarted

BODY = Obstacle(kind="box", at_m=15.3, size_m=(0.5, 1.75, 0.3))
# The train stops after 5 s, with the body 2.8 m ahead and under the sensor's view.
STOP = drive(duration_s=7, speeds=[(0, 5), (5, 0)], obstacles=[BODY]).with_sensor(model="small", height_m=2.6)


@cache
def stopping():
    return settings_for(STOP), list(simulate(STOP))


def after(config, frames, line=None):
    pipeline = Pipeline(config, line=line)
    return pipeline, [pipeline.step(cloud) for cloud, _ in frames]


def steps(pipeline, frames):
    return [pipeline.step(cloud) for cloud, _ in frames]


@pytest.mark.parametrize(
    ("stopped", "started", "elapsed_s"), [(55, 57, 0.2), (55, 57, 3600), (55, 57, None), (6, 55, 4.9)]
)
def test_a_body_under_the_view_is_braked_for_after_a_restart_until_it_is_acknowledged(stopped, started, elapsed_s):
    config, frames = stopping()
    before, results = after(config, frames[:stopped])
    pipeline = restarted(before, elapsed_s)
    later = [pipeline.idle("starting"), *steps(pipeline, frames[started:-1])]
    assert {(r.decision.level, "restored" in r.warnings) for r in later} == {("brake", True)}
    assert pipeline.acknowledge() == [intruder(results[-1]).id]
    assert pipeline.step(frames[-1][0]).decision.level == "clear"


def test_a_restored_intruder_that_is_seen_again_keeps_its_id_and_gets_its_true_place():
    config, frames = recorded("person")
    before, results = after(config, frames[:6])
    later = steps(restarted(before, 1.0), frames[15:])
    assert {(r.decision.level, r.decision.track_id) for r in later} == {("brake", intruder(results[-1]).id)}
    assert intruder(later[-1]).distance_m == pytest.approx(frames[-1][1].objects[0].distance_m, abs=0.3)
    assert ["restored" in result.warnings for result in (later[0], later[-1])] == [True, False]


@pytest.mark.parametrize(("elapsed_s", "level"), [(1.0, "clear"), (None, "brake")])
def test_a_restored_intruder_that_has_gone_ends_only_if_all_of_its_stretch_is_seen_free(elapsed_s, level):
    config, frames = recorded("person")
    before, _ = after(config, frames[:6])
    empty = drive(start_m=15, duration_s=1.5, speeds=[(0, 10)]).with_sensor(model="small")
    assert steps(restarted(before, elapsed_s), simulate(empty))[-1].decision.level == level


@pytest.mark.parametrize("buffers", [1, 3])
def test_a_sensor_that_froze_before_the_restart_does_not_put_the_intruder_where_it_was(buffers):
    config, frames = recorded("person")
    pipeline = restarted(after(config, frames[:8])[0], 1.0)
    old = [replace(cloud, points=frames[7 - k % buffers][0].points) for k, (cloud, _) in enumerate(frames[17:23])]
    assert {(r.decision.level, r.decision.clear_m) for r in map(pipeline.step, old)} == {("brake", 0)}
    fresh, truth = frames[23]
    assert pipeline.step(fresh).decision.clear_m < truth.objects[0].distance_m + 0.5


def test_someone_who_walks_through_the_stretch_is_not_taken_for_the_restored_body():
    config, frames = stopping()
    walker = Obstacle(at_m=22, offset_m=0.3, left_mps=2.0)
    standing = STOP.but(start_m=12.5, speeds=[(0, 0)], duration_s=2, obstacles=[BODY, walker])
    results = steps(restarted(after(config, frames[:6])[0], 4.9), simulate(standing))
    assert max(sum(track.intrudes for track in result.tracks) for result in results) == 2
    assert results[-1].decision.level == "brake"


def test_a_brake_for_the_doubt_of_a_restart_alone_ends_when_the_intruder_shows_far_away():
    config, frames = recorded("person")
    config = config.but(braking={"deceleration_mps2": 3.0})
    before, results = after(config, frames[:6])
    pipeline = restarted(before, None)
    reasons = [r.decision.reason for r in (results[-1], pipeline.idle("starting"), steps(pipeline, frames[6:12])[-1])]
    assert reasons == ["intruder_far", "intruder", "intruder_far"]


def test_a_reload_and_a_handover_keep_the_place_on_the_line():
    config, frames = recorded(ON_A_LINE)
    pipeline, _ = after(config, frames[:50], learned_line())
    heir = Pipeline(config, line=learned_line(), memory=Memory.from_dict(pipeline.remember().to_dict()))
    pipeline.reconfigure(config.but(braking={"margin_m": 12.0}), replace(learned_line()))
    own, inherited = (steps(one, frames[50:55]) for one in (pipeline, heir))
    assert [r.line.chainage_m for r in inherited] == pytest.approx([r.line.chainage_m for r in own], abs=0.3)


def test_a_reload_keeps_the_turnout_that_the_train_is_in():
    config, frames = recorded("person")
    memory = after(config, frames[:3])[0].remember()
    memory.routes.switch.turnout.remaining_m = 40.0
    pipeline = Pipeline(config, memory=memory)
    pipeline.reconfigure(config.but(envelope={"throw_m2": 10.0}))
    assert pipeline.step(frames[3][0]).decision.clear_m < 30


def test_a_copy_is_not_changed_by_later_frames_and_comes_back_whole():
    config, frames = recorded(ON_A_LINE)
    pipeline, _ = after(config, frames[:50], learned_line())
    copy = pipeline.remember()
    packed = msgpack.packb(copy.to_dict())
    steps(pipeline, frames[50:53])
    assert copy.holds and not Memory().holds
    assert msgpack.packb(copy.to_dict()) == packed == msgpack.packb(Memory.from_dict(msgpack.unpackb(packed)).to_dict())


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda saved: saved | {"version": 2}, "newer"),
        (lambda saved: [saved], "damaged"),
        (lambda saved: {"version": 1}, "damaged"),
        (lambda saved: saved | {"tracks": saved["tracks"] | {"axes": {}}}, "no place"),
        (lambda saved: saved | {"tracks": saved["tracks"] | {"objects": [{"id": 1}]}}, "damaged"),
        (lambda saved: json.loads(json.dumps(saved).replace('"roll_rad": [', '"roll_rad": [0, ')), "unequal"),
    ],
)
def test_a_damaged_or_newer_memory_is_refused(spoil, cause):
    config, frames = recorded("person")
    with pytest.raises(InputError, match=cause):
        Memory.from_dict(spoil(after(config, frames[:3])[0].remember().to_dict()))


def test_a_lost_memory_is_blind_with_its_cause_through_restarts_until_it_is_acknowledged():
    config, frames = stopping()
    pipeline = restarted(Pipeline(config, memory=Memory.lost("torn")), 5.0)
    results = [pipeline.idle("starting"), *steps(pipeline, frames[-4:-1])]
    assert {(r.decision.reason, r.decision.clear_m, r.hint) for r in results} == {("state_lost", 0, "torn")}
    pipeline.acknowledge()
    assert pipeline.step(frames[-1][0]).decision.level == "clear"
