"""Learning a line from an empty ride."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ..stages.core.cloud import Cloud
from ..stages.core.errors import InputError
from ..stages.core.physics import LONGEST_GAP_S
from ..stages.line.line import Line
from ..stages.line.merging import merge
from ..stages.line.ride import SHORTEST_M, Ride
from .config import Config
from .pipeline import Pipeline


class Learned(NamedTuple):
    line: Line
    stretches: list[tuple[str, int]]  # the route and the metres of each unbroken part of the ride


def learn(clouds: Iterable[Cloud], config: Config, line: Line | None = None, route: str | None = None) -> Learned:
    """`line` with this ride added. Without `route`, the ride's own course decides. Raises `InputError`."""
    if line:
        line.check_gauge(config.track)
    return add_ride(line, list(survey(clouds, config)), route)


def add_ride(line: Line | None, stretches: list[Line], route: str | None) -> Learned:
    """`line` with the stretches that `survey` gave for one ride. Only the first can be known to lie on `route`."""
    added = []
    for stretch in stretches:
        line, name = merge(line, stretch, None if added else route)
        added.append((name, len(stretch.metres.turns)))
    assert line
    return Learned(line, added)


def survey(clouds: Iterable[Cloud], config: Config) -> Iterator[Line]:
    """Each unbroken stretch of a ride, as a line of its own. It breaks where the track or the speed is lost."""
    gauge_m = config.track.gauge_m if config.track.rails else None
    envelope = config.envelope
    ride = Ride()
    before_mps = hint = None
    found = speeds = 0
    run_m = 0.0
    with Pipeline(config) as pipeline:
        for cloud in clouds:
            result = pipeline.step(cloud)
            hint = result.hint
            if pipeline.failed_frames:
                raise RuntimeError("a stage failed on the ride, so it cannot be learned; see frame_failed in the log")
            if not (sight := pipeline.sight) or not pipeline.layout:
                continue
            speed_mps = sight.motion.known_mps if sight.dt_s <= LONGEST_GAP_S else None
            if speed_mps is None and before_mps is not None:
                if learned := ride.finish(gauge_m, envelope):
                    found += 1
                    yield learned
                ride = Ride()
            if speed_mps is not None:
                step_m = 0.0 if before_mps is None else (before_mps + speed_mps) / 2 * sight.dt_s
                gradient_percent = cloud.gradient_percent
                ride.add(sight.image, pipeline.layout, sight.axis, step_m, gradient_percent)
                run_m += step_m
                speeds += 1
            before_mps = speed_mps
    if learned := ride.finish(gauge_m, envelope):
        yield learned
    elif not found:
        raise InputError(
            f"no unbroken {SHORTEST_M} m were run forward ({run_m:.0f} m in all); give a longer ride"
            if speeds
            else f"the ride has no usable speed{f', and no track: {hint}' if hint else ''}; "
            "check it with `railsight replay`, or record the odometer's speed with it"
        )
