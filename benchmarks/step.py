"""`Pipeline.step` beside the oracle, the peers and a plain copy: frame by frame in turn, on one core."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from railsight.cpu.backend import CpuBackend
from railsight.pipeline import Cloud, Config, Pipeline, Result
from railsight.pipeline.backends.agreement import differing_rays
from railsight.stages.core.scan_layout import ScanLayout
from tests import oracle

from . import report, scenes
from .peers import Peers

WARM_UP_FRAMES = 10  # kernels load, the layout is learned and the speed settles
STANDS_OUT = 0.01  # 1/m of contrast: a mask of a few thousand rays in a tunnel, for clustering alone
MAIN, SHUFFLED, SIMULATED, FULL = "as recorded", "shuffled", "the simulated tunnel", "921,600 slots"


class Race:
    def __init__(self) -> None:
        self.ms: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        self.levels: dict[str, Counter[str]] = defaultdict(Counter)
        self.counting = False

    def note(self, runner: str, parts_ms: dict[str, float]) -> None:
        if self.counting:
            for part, ms in ({"total": sum(parts_ms.values())} | parts_ms).items():
                self.ms[runner][part].append(ms)

    def step(self, runner: str, pipeline: Pipeline, cloud: Cloud) -> Result:
        result = pipeline.step(cloud)
        self.note(runner, result.timing_ms)
        self.levels[runner][result.decision.level] += self.counting
        return result

    def dense(self, runner: str, see: Callable[..., Any], cluster: Callable[..., Any], *frame: Any) -> tuple[Any, Any]:
        view, see_ms = timed(see, *frame)
        labels, cluster_ms = timed(cluster, view.lamina.on > STANDS_OUT, view.image.near)
        self.note(runner, {"project and lamina": see_ms, "cluster": cluster_ms})
        return view, labels

    def total(self, runner: str) -> list[float]:
        return self.ms[runner]["total"]


def timed(work: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    started = perf_counter()
    return work(*arguments), (perf_counter() - started) * 1e3


def run(drive: Path | None, config: Config, frames: int) -> None:
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    try:
        race = _race(drive, config, frames + WARM_UP_FRAMES)
    finally:
        os.sched_setaffinity(0, cores)
    if not race.ms:
        raise SystemExit(f"{drive} has no more than the {WARM_UP_FRAMES} frames that are left out as warm-up")
    _report(race)


def _race(drive: Path | None, config: Config, frames: int) -> Race:
    main, tunnel = scenes.main_scene(drive, config, frames), scenes.tunnel(frames)
    scenarios = {FULL: tunnel.with_sensor(model="pandar128_full"), **scenes.hard_scenes(frames)}
    others = {
        name: scenes.simulated(scenario, frames)
        for name, scenario in (scenarios | ({SIMULATED: tunnel} if drive else {})).items()
    }
    pipelines = {name: Pipeline(scene.config) for name, scene in ({MAIN: main, SHUFFLED: main} | others).items()}
    race, backend, rng = Race(), CpuBackend(), np.random.default_rng(0)
    peers: Peers | ImportError | None = None
    for frame, cloud in enumerate(main.clouds):
        race.counting = frame >= WARM_UP_FRAMES
        # Each runner meets a frame that has just been written, as it would after a receive or a decompression.
        result = race.step(MAIN, pipelines[MAIN], cloud)
        race.step(SHUFFLED, pipelines[SHUFFLED], scenes.shuffled(cloud, rng))
        for name, scene in others.items():
            race.step(name, pipelines[name], next(scene.clouds))
        if layout := pipelines[MAIN].layout:
            _race_dense_stages(race, backend, cloud, layout)
            if peers is None and result.plane.height_m is not None:
                peers = _peers(result.plane.height_m)
            if isinstance(peers, Peers):
                race.note("peers", peers.step(cloud, layout))
    return race


def _peers(height_m: float) -> Peers | ImportError:
    try:
        return Peers(height_m)
    except ImportError as error:
        print(f"The peers are left out ({error}); install railsight[peers].")
        return error


def _race_dense_stages(race: Race, backend: CpuBackend, cloud: Cloud, layout: ScanLayout) -> None:
    raw = np.frombuffer(cloud.points.tobytes(), np.uint8)
    race.note("copy", {"total": timed(np.copyto, np.ones_like(raw), raw)[1]})
    fresh = Cloud(raw.view(cloud.points.dtype))
    view, labels = race.dense("dense", backend.see, backend.cluster, fresh, layout)
    expected, expected_labels = race.dense("oracle", oracle.see, oracle.cluster, fresh, layout)
    differences = differing_rays(view.image, expected.image) + differing_rays(view.lamina, expected.lamina)
    report.require_agreement("railsight and the oracle", differences + int(np.sum(labels != expected_labels)))


def _report(race: Race) -> None:
    total, titles = race.total(MAIN), {"dense": "Dense stages", "oracle": "The oracle", "peers": "The peers"}
    for runner, title in ({MAIN: f"railsight, {len(total)} frames on one core"} | titles).items():
        if runner in race.ms:
            report.heading(title)
            for part, ms in sorted(race.ms[runner].items(), key=lambda item: item[0] == "total"):
                report.times(part, ms)
    report.heading("The whole step on other frames, and the levels that it gave")
    for runner, levels in race.levels.items():
        report.times(f"{runner} ({', '.join(f'{n} {level}' for level, n in (+levels).items())})", race.total(runner))
    if "copy" in race.ms:
        report.times("a plain copy of the frame", race.total("copy"))

    report.heading("Ratios of medians")
    if "peers" in race.ms:
        report.figure("the peers over the step", report.ratio(race.total("peers"), total), "×", least=20)
    if "oracle" in race.ms:
        report.figure("the oracle over the dense stages", report.ratio(*map(race.total, ("oracle", "dense"))), "×", 5)
    report.figure("p99 over the median", float(np.quantile(total, 0.99) / np.median(total)), "×", most=2)
    report.figure(SHUFFLED, report.ratio(race.total(SHUFFLED), total), "×", most=1.3)
    plain = race.total(SIMULATED if SIMULATED in race.levels else MAIN)
    for name, most in {FULL: 1.3, **dict.fromkeys(scenes.hard_scenes(1), 4)}.items():
        report.figure(name, report.ratio(race.total(name), plain), "×", most=most)
