"""Learning a line from an empty ride."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ..stages.core.cloud import Cloud
from ..stages.core.envelope import Envelope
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
    stretches = []
    for ride in _unbroken_rides(clouds, config):
        line, name = merge(line, ride, None if stretches else route)
        stretches.append((name, len(ride.metres.turns)))
    assert line
    return Learned(line, stretches)


def _unbroken_rides(clouds: Iterable[Cloud], config: Config) -> Iterator[Line]:
    """The path is lost where the track or the speed is, for longer than two frames can bridge."""
    gauge_m, envelope = config.track.gauge_m if config.track.rails else None, Envelope(config.envelope)
    ride, before_mps, found, run_m, speeds, hint = Ride(), None, 0, 0.0, 0, None
    with Pipeline(config) as pipeline:
        for cloud in clouds:
            hint = pipeline.step(cloud).hint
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
                ride.add(sight.image, pipeline.layout, sight.axis, step_m)
                run_m, speeds = run_m + step_m, speeds + 1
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
