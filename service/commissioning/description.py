"""A drive in words: its topics, timing, fields and scan layout."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import islice

import numpy as np

from ...pipeline import Cloud
from ...recordings import Drive
from ...recordings.clock import DriveClock
from ...recordings.messages import SIDE_FIELDS
from ...recordings.source import Topic, some
from ...stages.core.scan_layout import ScanLayout

DESCRIBED_FRAMES = 5
GAP_PERIODS = 1.5  # beyond this, a frame is missing and not merely late

Row = tuple[str, str]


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
    elapsed_s = times[:, 0]
    known = times[~np.isnan(times[:, 1]), 1]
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
    clouds = list(islice(drive, DESCRIBED_FRAMES))
    cloud = max(clouds, key=Cloud.count_returns)
    kind = cloud.points.dtype
    fields = (f"{name} {kind[name].base.name}{list(kind[name].shape) or ''}" for name in kind.names or ())
    organised = f" in {cloud.height} rows" if cloud.height > 1 else ""
    frame = f", in the frame {cloud.frame_id}" if cloud.frame_id else ""
    yield "Fields", ", ".join(fields)
    yield "Points", f"{len(cloud.points)} a frame{organised}, of which {cloud.count_returns()} are returns{frame}"
    if beside := [name for name in SIDE_FIELDS if any(getattr(one, name) is not None for one in clouds)]:
        yield "Beside", ", ".join(beside)


def layout_rows(layout: ScanLayout | None, farthest_m: float) -> Iterator[Row]:
    """`farthest_m` is the range of the farthest return ahead in the ride."""
    if layout is None:
        yield "Layout", "not learned: too few returns ahead"
        return
    rows, columns = layout.shape
    top_deg, bottom_deg = np.degrees(layout.elevation_rad[[0, -1]])
    text = layout.pattern + ("" if layout.has_rings else f", so a grid of {rows} rows")
    text += f" from {top_deg:+.1f}° to {bottom_deg:+.1f}°"
    text += f", {columns} columns of {np.degrees(layout.column_step_rad):.2f}°"
    if layout.order is None:
        yield "Layout", f"{text}, placed by angle"
    else:
        yield (
            "Layout",
            f"{text}, {'one echo' if np.array_equal(*layout.order.slots) else 'two echoes'}, placed by order",
        )
    reach = f"the rays are dense enough to show a person to {layout.person_range_m:.0f} m"
    if farthest_m < layout.person_range_m:
        reach += f", but nothing in this ride answered from beyond {farthest_m:.0f} m"
    yield "Reach", reach


def _date(stamp: float) -> str:
    is_date = 3e8 < stamp < 2**32  # from 1979; smaller stamps count from power-on or the like
    return f"{datetime.fromtimestamp(stamp, UTC):%Y-%m-%d %H:%M:%S} UTC" if is_date else f"{stamp:.3f} s"
