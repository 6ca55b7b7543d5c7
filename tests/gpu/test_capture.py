"""The graph bodies can be captured, and the checks that say so can fail."""

import numpy as np
import pytest
import torch

from railsight.gpu.exchange import ClusterPlan
from railsight.gpu.programs import ClusterProgram, SeeProgram
from railsight.stages.core.cloud import Cloud
from tests.gpu.stand_ins import CaptureGuard, local_backend, record
from tests.scans import POINT_TYPES, Scanner, retyped

META, CPU = torch.device("meta"), torch.device("cpu")


def refuses(body, device):
    values = torch.arange(8.0).to(device)
    try:
        with CaptureGuard(device):
            body(values)
    except (RuntimeError, TypeError, IndexError):
        return True
    return False


@pytest.mark.parametrize("device", [META, CPU], ids=str)
def test_the_bodies_pass_the_guard(device):
    scanner, client = Scanner(), local_backend().client
    layout = scanner.learner().update(Cloud(scanner.frame()))
    clouds = [Cloud(retyped(scanner.frame(), kind)) for kind in POINT_TYPES.values()]
    plans = [call.plan() for cloud in clouds for call in client.ways_to_see(cloud, layout)]
    assert {plan.slots is None for plan in plans} == {True, False}
    for program in [*(SeeProgram(plan, device) for plan in plans), ClusterProgram(ClusterPlan(16, 120), device)]:
        with CaptureGuard(device):
            program.body()


@pytest.mark.parametrize(
    "planted",
    [
        lambda t: t.sum().item(),
        lambda t: t + 1 if t.any() else t,
        lambda t: t.nonzero(),
        lambda t: t[t > 2],
        lambda t: t.unique(),
        lambda t: t.masked_select(t > 2),
        lambda t: t.repeat_interleave(t.long()),
        lambda t: t + torch.tensor([1.0]),
        lambda t: t / 3,
        lambda t: t.sqrt(),
        lambda t: t.sub(t, alpha=3),
    ],
)
def test_the_guard_catches_planted_faults(planted):
    assert refuses(planted, META) and refuses(planted, CPU)


def test_each_device_catches_what_the_other_misses():
    for on_the_host in (lambda t: t.tolist(), lambda t: t.cpu(), lambda t: t + torch.ones(8)):
        assert refuses(on_the_host, META)
    assert not refuses(lambda t: t.cpu(), CPU)
    assert [refuses(lambda t: t.index_select(0, t.long() + 1), device) for device in (META, CPU)] == [False, True]
    assert not any(refuses(lambda t: (t * 2 / t).cumsum(0), device) for device in (META, CPU))


@pytest.mark.parametrize("fault", [None, "baked-in scalar", "rebound input"])
def test_the_recorder_catches_planted_faults(fault):
    state = {"values": torch.ones(4), "gain": torch.ones(()), "host gain": 1.0}
    out = torch.zeros(4)
    replay = record(lambda: out.copy_(state["values"] * state["host gain" if fault == "baked-in scalar" else "gain"]))
    state["gain"].fill_(3)
    state["host gain"] = 3.0
    state["values"] = torch.full((4,), 2.0) if fault == "rebound input" else state["values"].fill_(2)
    replay()
    assert np.array_equal(out, [6] * 4) == (fault is None)
