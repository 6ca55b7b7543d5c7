"""What an empty ride shows with the mount known: its height, the vehicle's own parts, and the room in the envelope."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ...pipeline import Cloud, Config, Pipeline
from ...pipeline.pipeline import Sight
from ...stages.core.axis import ABOVE, ACROSS, ALONG
from ...stages.core.envelope import Envelope
from ...stages.echoes.air import WINDOW_M
from ..replay.playback import play
from ..wording import in_words
from .description import Row, layout_rows

OWN_FRAMES = 100
LONGEST_NOSE_M = 8.0
NOSE_SLACK_M = 0.2
VOXEL_M = 0.1
OWN_SHARE = 0.5  # what stays at one place in this share of the frames is a part of the train
LEAST_RUN_M = 3.0  # but that is sure only if the train has moved at least this far
WIPER_M = 1.2
WIPER_RETURNS = 20
MEASURED_M = 20.0  # clearances are measured within this range, where the axis is good to 1 or 2 cm
ABOVE_THE_BED_M = 0.1
STRAYS = 5  # in each frame, this many of the returns closest to the envelope are ignored as possible strays
PLACES = 3
APART_M = 25.0


class Clearance(NamedTuple):
    gap_m: float
    run_m: float
    left_m: float
    up_m: float


def find_own_parts(clouds: Iterable[Cloud], config: Config) -> tuple[Config, list[Row]]:
    """Find the train's own parts and a wiper.

    Parts stay at one place in the envelope while the train runs, and a wiper comes close to the window.
    """
    envelope = Envelope(config.envelope)
    voxels = Counter()
    near_m = []
    frames = 0
    run_m = 0.0
    with Pipeline(config.but(vehicle={"nose_m": 0.0}, sensor={"min_range_m": 0.0})) as pipeline:
        for _ in play(clouds, pipeline):
            if view := pipeline.view:
                close = view.image.near[(view.image.near > WINDOW_M) & (view.image.near < WIPER_M)]
                near_m += [float(np.quantile(close, 0.98))] if len(close) >= WIPER_RETURNS else []
            if sight := pipeline.sight:
                frames = frames + 1
                run_m = run_m + abs(sight.run_m or 0.0)
                near = sight.image.valid & (sight.image.xyz[0] < LONGEST_NOSE_M)
                inside = envelope.outside_m(*sight.track_points[ACROSS:, near].astype(float)) < -VOXEL_M
                voxels.update(set(map(tuple, np.floor(sight.image.xyz[:, near][:, inside].T / VOXEL_M).tolist())))
            if frames == OWN_FRAMES:
                break
    if not frames:
        return config, []
    ends_m = [(voxel[0] + 1) * VOXEL_M for voxel, count in voxels.items() if count >= OWN_SHARE * frames]
    nose_m = round(max(ends_m) + NOSE_SLACK_M, 1) if ends_m else 0.0
    min_range_m = round(max(near_m) + VOXEL_M, 1) if len(near_m) > 1 and max(near_m) > nose_m else 0.0
    parts = [f"parts of the train reach {nose_m - NOSE_SLACK_M:.1f} ± {VOXEL_M} m ahead"] * bool(nose_m)
    parts += [f"something such as a wiper comes within {min_range_m} m in {len(near_m)} frames"] * bool(min_range_m)
    found = config.but(
        vehicle={"nose_m": max(nose_m, config.vehicle.nose_m)},
        sensor={"min_range_m": max(min_range_m, config.sensor.min_range_m)},
    )
    sureness = (
        f"seen over {run_m:.0f} m of running" if run_m > LEAST_RUN_M else "NOT SURE, since no running was measured"
    )
    return found, [("Own", f"{'; '.join(parts) or 'no part of the train is in the envelope'}; {sureness}")]


def survey_ride(clouds: Iterable[Cloud], config: Config) -> list[Row]:
    """Run the whole ride with the settings as they will be printed."""
    envelope = Envelope(config.envelope)
    planes = []
    closest = []
    levels: Counter[str] = Counter()
    warnings: Counter[str] = Counter()
    run_m = farthest_m = 0.0
    layout = hint = side = None
    with Pipeline(config) as pipeline:
        for _, result in play(clouds, pipeline):
            layout = pipeline.layout or layout
            hint = result.hint
            side = result.forward or side
            levels[result.decision.level] += 1
            warnings.update(result.warnings)
            if view := pipeline.view:
                farthest_m = max(farthest_m, float(view.image.far[view.image.valid].max(initial=0.0)))
            if sight := pipeline.sight:
                run_m += sight.run_m or 0.0
                planes.append((result.plane.height_m, result.plane.pitch_deg, result.plane.roll_deg))
                closest += _clearance(sight, envelope, run_m)
    rows = list(layout_rows(layout, farthest_m))
    if layout and layout.max_range_m < config.sensor.max_range_m:
        rows.append(("Far", f"points at {layout.max_range_m:.0f} m stand for no return, and are left out"))
    rows += [("Warning", f"{in_words(code)} ({code}, in {count} frames)") for code, count in warnings.most_common()]
    if not planes:
        return [*rows, ("Track", f"NOT FOUND with these settings{f': {hint}' if hint else ''}")]
    height_m, pitch_deg, roll_deg = np.median(np.array(planes), axis=0)
    sigma_m = np.std([plane[0] for plane in planes])
    ground = "rails" if config.track.rails else "ground"
    tilt = f"pitch {pitch_deg:+.1f}°, roll {roll_deg:+.1f}°"
    rows.append(("Mount", f"forward is {side}, {height_m:.2f} m above the {ground} (± {sigma_m:.2f}), {tilt}"))
    rows += [("" if k else "Envelope", _in_words(place)) for k, place in enumerate(_tightest(closest))]
    counted = ", ".join(f"{count} {level}" for level, count in levels.most_common())
    return [*rows, ("Trial", f"{counted} frames with these settings")]


def _clearance(sight: Sight, envelope: Envelope, run_m: float) -> list[Clearance]:
    along_m, left_m, up_m = sight.track_points.reshape(3, -1)[[ALONG, ACROSS, ABOVE]].astype(float)
    near = np.flatnonzero(
        (along_m < min(MEASURED_M, sight.axis.trusted_m)) & (along_m > 0) & (up_m > envelope.bottom_m + ABOVE_THE_BED_M)
    )
    if len(near) <= STRAYS:
        return []
    gap_m = envelope.outside_m(left_m[near], up_m[near]) - envelope.throw_m(sight.axis)[along_m[near].astype(int)]
    nearest = np.argpartition(gap_m, STRAYS)[STRAYS]
    at = near[nearest]
    return [Clearance(float(gap_m[nearest]), run_m + along_m[at], left_m[at], up_m[at])]


def _tightest(places: list[Clearance]) -> Iterator[Clearance]:
    for _ in range(PLACES):
        if places:
            yield (least := min(places))
            places = [place for place in places if abs(place.run_m - least.run_m) > APART_M]


def _in_words(place: Clearance) -> str:
    how = f"comes within {place.gap_m:.2f} m of it" if place.gap_m >= 0 else f"stands {-place.gap_m:.2f} m INSIDE it"
    side = f"{abs(place.left_m):.2f} m {'left' if place.left_m > 0 else 'right'}"
    return f"something {how}, {place.run_m:.0f} m into the ride, {side} and {place.up_m:.2f} m up"
