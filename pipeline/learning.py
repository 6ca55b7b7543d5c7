"""Learning a line from an empty ride."""

from collections.abc import Iterable
from typing import NamedTuple

from ..stages.core.cloud import Cloud
from ..stages.core.errors import InputError
from ..stages.line.line import Line
from ..stages.line.merging import merge
from .config import Config
from .pipeline import Pipeline
from .surveyor import Surveyor

SHORTEST_M = 60  # of a stretch: on a shorter one, the place cannot be found and proven


class Learned(NamedTuple):
    line: Line
    stretches: list[tuple[str, int]]  # the route and the metres of each unbroken part of the ride


def learn(clouds: Iterable[Cloud], config: Config, line: Line | None = None, route: str | None = None) -> Learned:
    """`line` with this ride added. Without `route`, the ride's own course decides. Raises `InputError`."""
    if line:
        line.check_gauge(config.track)
    return add_ride(line, survey(clouds, config), route)


def add_ride(line: Line | None, stretches: list[Line], route: str | None) -> Learned:
    """`line` with the stretches that `survey` gave for one ride. Only the first can be known to lie on `route`."""
    added = []
    for stretch in stretches:
        line, name = merge(line, stretch, None if added else route)
        added.append((name, len(stretch.metres.turns)))
    assert line
    return Learned(line, added)


def survey(clouds: Iterable[Cloud], config: Config) -> list[Line]:
    """Each unbroken stretch of a ride, as a line of its own. Raises `InputError` if none is long enough."""
    stretches = []
    had_speed = False
    hint = None
    with Pipeline(config) as pipeline:
        surveyor = Surveyor(pipeline)
        for cloud in clouds:
            result = pipeline.step(cloud)
            if pipeline.failed_frames:
                raise RuntimeError("a stage failed on the ride, so it cannot be learned; see frame_failed in the log")
            stretches.append(surveyor.add(result))
            had_speed |= surveyor.is_following
            hint = result.hint
        stretches.append(surveyor.finish())
    if lines := [stretch.line for stretch in stretches if stretch and len(stretch.course.centre) >= SHORTEST_M]:
        return lines
    if had_speed:
        raise InputError(
            f"no unbroken {SHORTEST_M} m were run forward ({surveyor.run_m:.0f} m in all); give a longer ride"
        )
    raise InputError(
        f"the ride has no usable speed{f', and no track: {hint}' if hint else ''}; "
        "check it with `railsight replay`, or record the odometer's speed with it"
    )
