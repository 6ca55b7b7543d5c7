"""A drive to be scored, from a file or straight from a scenario."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ..pipeline import Cloud, Config
from ..recordings import Drive
from .car import RATE_HZ
from .drive import settings_for, simulate
from .files import SETTINGS, with_truth
from .scenario import Scenario
from .truth import Truth


@dataclass(frozen=True, slots=True)
class Trial:
    name: str
    config: Config
    frames: Callable[[], Iterator[tuple[Cloud, Truth | None]]]  # each call starts from the first
    frame_count: int | None


def simulated_trial(scenario: Scenario, changes: Config) -> Trial:
    config = _overlay(settings_for(scenario), changes)
    name = f"{scenario.name} (simulated, seed {scenario.seed}{', mirrored' * scenario.mirrored})"
    return Trial(name, config, lambda: simulate(scenario, config.envelope), round(scenario.duration_s * RATE_HZ))


def recorded_trial(name: str, drive: Drive, changes: Config) -> Trial:
    attached = Config.from_toml(drive.attachments.get(SETTINGS, b"").decode(errors="replace"))
    return Trial(name, _overlay(attached, changes), lambda: with_truth(drive), drive.frame_count)


def _overlay(config: Config, changes: Config) -> Config:
    """Only what the user wrote is changed, so that one ablation serves drives of any sensor and gauge."""
    return config.but(**changes.model_dump(exclude_unset=True))
