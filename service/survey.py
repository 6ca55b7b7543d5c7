"""What `railsight info` finds out about a drive: its timing, its sensor, and the sensor's mount."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import islice

import numpy as np

from ..pipeline import Cloud, Config, Pipeline, Result
from ..recordings import Drive
from ..recordings.clock import DriveClock
from ..recordings.source import Topic, some
from ..stages.core.scan_layout import ScanLayout
from .playback import play

MOUNT_FRAMES = 20  # two seconds, over which the car's sway averages out
MAX_TRIED_FRAMES = 100  # a sensor may start up covered or half awake
GAP_PERIODS = 1.5  # beyond this, a frame is missing and not merely late
GAUGES_M = (1.52, 1.435, 1.676, 1.067, 1.0)  # together, nearly all of the world's track
USUAL_FORWARD = "+x"  # REP 103; a road may look alike in all four directions

Row = tuple[str, str]


@dataclass(frozen=True)
class Sighting:
    """What the pipeline made of the first frames with one choice of settings."""

    config: Config
    layout: ScanLayout | None
    on_track: list[Result]


def topic_rows(topics: list[Topic], chosen: str | None) -> Iterator[Row]:
    for k, topic in enumerate(sorted(topics, key=lambda topic: (topic.name != chosen, topic.name))):
        mark = " (described here)" if topic.name == chosen else ""
        yield (
            "" if k else "Topics",
            f"{topic.name}  {topic.type}  {topic.messages} message{'s' * (topic.messages != 1)}{mark}",
        )


def timing_rows(stamps: Iterable[float | None], stamps_from: str) -> Iterator[Row]:
    clock = DriveClock()
    times = np.array([(clock.advance(stamp), np.nan if stamp is None else stamp) for stamp in stamps]).reshape(-1, 2)
    elapsed_s, known = times[:, 0], times[~np.isnan(times[:, 1]), 1]
    steps_s = np.diff(times[:, 1])
    yield "Frames", str(len(times))
    if not len(known):
        yield "Stamps", "none, so the frames count as 10 Hz"
        return
    missing = f"; {len(times) - len(known)} frames have none" if len(known) < len(times) else ""
    yield "Stamps", f"from {stamps_from}, beginning at {_date(known[0])}{missing}"
    if np.any(steps_s > 0):
        period_s = np.median(steps_s[steps_s > 0])
        gaps = [f"{steps_s[k]:.1f} s at {elapsed_s[k]:.1f} s" for k in np.flatnonzero(steps_s > GAP_PERIODS * period_s)]
        yield "Rate", f"{1 / period_s:.1f} Hz, for {elapsed_s[-1]:.1f} s"
        yield "Gaps", some(gaps) or "none"
    if stops := [f"at {elapsed_s[k]:.1f} s" for k in np.flatnonzero(steps_s <= 0)]:
        yield "Clock", f"stands still or jumps back {some(stops)}"


def cloud_rows(drive: Drive) -> Iterator[Row]:
    cloud = max(islice(drive, MOUNT_FRAMES // 4), key=Cloud.count_returns)
    kind = cloud.points.dtype
    fields = (f"{name} {kind[name].base.name}{list(kind[name].shape) or ''}" for name in kind.names or ())
    organised = f" in {cloud.height} rows" if cloud.height > 1 else ""
    frame = f", in the frame {cloud.frame_id}" if cloud.frame_id else ""
    yield "Fields", ", ".join(fields)
    yield "Points", f"{len(cloud.points)} a frame{organised}, of which {cloud.count_returns()} are returns{frame}"


def find_track(drive: Drive, config: Config) -> Sighting:
    """With the given settings, or else with another gauge, or else as street running."""
    first = _look(drive, config, MAX_TRIED_FRAMES)
    if first.on_track:
        return first
    facing = config if config.sensor.forward != "auto" else _changed(config, "sensor", forward=USUAL_FORWARD)
    others = [
        _changed(config, "track", gauge_m=m) for m in GAUGES_M if m != config.track.gauge_m and config.track.rails
    ]
    others += [_changed(config, "track", rails=False), _changed(facing, "track", rails=False)]
    for other in others:
        if (sighting := _look(drive, other, MOUNT_FRAMES)).on_track:
            return sighting
        first = replace(first, layout=first.layout or sighting.layout)
    return first


def sensor_rows(sighting: Sighting, asked: Config) -> Iterator[Row]:
    yield "Layout", _layout_text(sighting.layout) if sighting.layout else "not learned: too few returns ahead"
    if not sighting.on_track:
        yield "Mount", "not known: no track was found; if there is one, set sensor.forward and sensor.position_m"
        return
    planes = [(result.plane.height_m, result.plane.pitch_deg, result.plane.roll_deg) for result in sighting.on_track]
    height_m, pitch_deg, roll_deg = np.median(np.array(planes, float), axis=0)
    track = sighting.config.track
    mount = f"{height_m:.2f} m above the {'rails' if track.rails else 'ground'}"
    yield "Mount", f"forward is {_forward(sighting)}, {mount}, pitch {pitch_deg:+.1f}°, roll {roll_deg:+.1f}°"
    found, given = sighting.config.model_dump(), asked.model_dump()
    tried = [f"{key} = {json.dumps(v)}" for table in found for key, v in found[table].items() if v != given[table][key]]
    if tried:
        yield "Track", f"found only with {' and '.join(tried)}, which is a guess: check it"


def suggested_settings(sighting: Sighting) -> Config:
    return _changed(sighting.config, "sensor", forward=_forward(sighting)) if sighting.on_track else sighting.config


def _look(drive: Drive, config: Config, frames: int) -> Sighting:
    on_track: list[Result] = []
    with Pipeline(config, "cpu") as pipeline:
        for _, result in play(islice(drive, frames), pipeline):
            if result.plane.height_m is not None and result.forward and result.axis.source:
                on_track.append(result)
            if len(on_track) == MOUNT_FRAMES:
                break
        return Sighting(config, pipeline.layout, on_track)


def _changed(config: Config, table: str, **change: object) -> Config:
    return config.model_copy(update={table: getattr(config, table).model_copy(update=change)})


def _forward(sighting: Sighting) -> str | None:
    return Counter(result.forward for result in sighting.on_track).most_common(1)[0][0]


def _layout_text(layout: ScanLayout) -> str:
    rows, columns = layout.shape
    top_deg, bottom_deg = np.degrees(layout.elevation_rad[[0, -1]])
    text = f"{rows} rings" if layout.has_rings else f"no rings, so a grid of {rows} rows"
    text += (
        f" from {top_deg:+.1f}° to {bottom_deg:+.1f}°, {columns} columns of {np.degrees(layout.column_step_rad):.2f}°"
    )
    if layout.order is None:
        return f"{text}, placed by angle"
    return f"{text}, {'one echo' if np.array_equal(*layout.order.slots) else 'two echoes'}, placed by order"


def _date(stamp: float) -> str:
    is_date = 3e8 < stamp < 2**32  # from 1979; a smaller one counts from some start of its own
    return f"{datetime.fromtimestamp(stamp, UTC):%Y-%m-%d %H:%M:%S} UTC" if is_date else f"{stamp:.3f} s"
