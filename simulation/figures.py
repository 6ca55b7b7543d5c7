"""The scores of many drives as one set of figures, for programs and for people."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
from scipy.special import gammaincinv

from .hindsight import Alarm, Findings
from .scoring import FAULTS, ONE_ALARM_FRAMES, Reach, Score, spells
from .truth import AXIS_LOST_M, AXIS_RANGES_M

CONFIDENCE = 0.95
MOST_SPELLS_SHOWN = 12


def most_per_km(events: int, km: float) -> float | None:
    """The exact one-sided Poisson bound: a higher rate would give this few events in under 5 % of such trials."""
    return float(gammaincinv(events + 1, CONFIDENCE)) / km if km > 0 else None


def figures(scores: Sequence[Score]) -> dict[str, Any]:
    """The figures as plain values.

    A figure is None where nothing was measured, and an error is "infinite" where too many frames gave no answer.
    """
    km = sum(score.watched_m for score in scores) / 1000
    alarms = sum(score.false_alarms for score in scores)
    reaches = [reach for score in scores for reach in score.reaches]
    over_sight = [share for score in scores for share in score.clear_over_sight]
    judged = any(score.has_truth for score in scores)
    return {
        "frames": sum(score.frames for score in scores),
        "blind_frames": sum(score.blind_frames for score in scores),
        "watched_km": km,
        "false_alarms": alarms,
        "true_alarms": sum(len(spells(score.true_alarms, ONE_ALARM_FRAMES)) for score in scores),
        "false_alarms_per_km": alarms / km if km else None,
        "false_alarms_per_km_at_most": most_per_km(alarms, km),
        **{
            f"{fault}_frames": sum(len(score.faults[fault]) for score in scores) if judged else None
            for fault in FAULTS[1:]
        },
        "unsafe_clear_low_frames": sum(len(score.passed_low) for score in scores) if judged else None,
        "episodes": _episodes(scores),
        "clear_share": _clear_share(scores),
        "clear_m": _spread([clear_m for score in scores for clear_m in score.clear_m]),
        "clear_low_m": _spread([low_m for score in scores for low_m in score.clear_low_m]),
        "clear_over_sight": _spread(over_sight),
        "speed_error_p95_mps": _quantile([error for score in scores for error in score.speed_errors_mps], 0.95),
        "axis_error_p90_m": {
            str(at_m): _quantile([error for score in scores for error in score.axis_errors_m[at_m]], 0.9)
            for at_m in AXIS_RANGES_M
        },
        "axis_within_2_sigma": {
            str(at_m): _share([inside for score in scores for inside in score.within_2_sigma[at_m]])
            for at_m in AXIS_RANGES_M
        },
        "hindsight": _hindsight_figures([score.hindsight for score in scores if score.hindsight]),
        "reach": _reach_figures(reaches),
        "reach_by_object_and_scene": [
            {"object": label, "scene": scene}
            | _reach_figures([reach for reach in reaches if (reach.label, reach.scene) == (label, scene)])
            for label, scene in sorted({(reach.label, reach.scene) for reach in reaches})
        ],
        "drives": [
            {
                "name": score.name,
                "has_truth": score.has_truth,
                "frames": score.frames,
                "blind_frames": score.blind_frames,
                "watched_km": score.watched_m / 1000,
                "false_alarms": score.false_alarms,
                "intruders": [asdict(reach) | {"reach": reach.share} for reach in score.reaches],
                "fault_frames": score.faults,
                "unsafe_clear_low_frames": score.passed_low,
                "empty_but_not_clear_frames": score.not_clear,
                "hindsight": score.hindsight
                and {
                    "alarms": [asdict(alarm) for alarm in score.hindsight.alarms],
                    "strayed_frames": score.hindsight.strayed_frames,
                },
            }
            for score in scores
        ],
    }


def drive_text(score: Score) -> str:
    """One drive: its intruders, and the frames of each fault."""
    notes = [f"{score.frames} frames", f"{score.watched_m:,.0f} m watched"]
    if score.blind_frames:
        notes.append(f"{score.blind_frames} blind")
    if speedless := score.speed_errors_mps.count(math.inf):
        notes.append(f"{speedless} without a speed")
    if score.empty_frames:
        notes.append(f"{_clear_share([score]):.1%} clear when empty")
    if not score.has_truth:
        notes.append("no truth, so taken as empty")
    lines = [f"{score.name}: {', '.join(notes)}"]
    for reach in score.reaches:
        held = "never held" if reach.held_m is None else f"held from {reach.held_m:.0f} m"
        limit = "never visible" if reach.limit_m is None else f"visible from {reach.limit_m:.0f} m"
        lines.append(f"  {reach.label}, {reach.scene}: {held}, {limit}")
    listed = score.faults | {
        "unsafe clear low": score.passed_low,
        "alarm for a known object": score.true_alarms,
        "empty but not clear": score.not_clear,
        "clear where the train did not go": score.hindsight.strayed_frames if score.hindsight else [],
    }
    for fault, frames in listed.items():
        if runs := [f"{first}" if first == last else f"{first}-{last}" for first, last in spells(frames)]:
            more = ", …" if len(runs) > MOST_SPELLS_SHOWN else ""
            lines.append(f"  {fault.replace('_', ' ')} in frames {', '.join(runs[:MOST_SPELLS_SHOWN])}{more}")
    lines += map(_alarm_text, score.hindsight.alarms if score.hindsight else [])
    return "\n".join(lines)


def _alarm_text(alarm: Alarm) -> str:
    later = {
        True: "the train then passed through that place",
        False: f"the train then passed it, {alarm.gap_m} m outside the envelope",
        None: "the ride does not show the train reaching that place",
    }
    frames = f"frames {alarm.first_frame}-{alarm.last_frame}"
    return f"  intruder {alarm.track_id} from {alarm.distance_m:.0f} m in {frames}: {later[alarm.passed_through]}"


def figures_text(total: dict[str, Any]) -> str:
    rate, bound = (_show(total[f"false_alarms_per_km{key}"]) for key in ("", "_at_most"))
    reach = total["reach"]
    sight = total["clear_over_sight"]
    axis = total["axis_error_p90_m"]
    rows = {
        "Watched": f"{total['watched_km']:.2f} km; {total['blind_frames']} of {total['frames']} frames were blind",
        "False alarms": f"{total['false_alarms']}"
        + (f": {rate} a km, and under {bound} with {CONFIDENCE:.0%} confidence" if total["watched_km"] else ""),
        **{
            fault.replace("_", " ").capitalize(): _show(total[f"{fault}_frames"], "d", " frames")
            for fault in FAULTS[1:]
        },
        "Unsafe clear low": _show(total["unsafe_clear_low_frames"], "d", " frames"),
        "Episodes": ", ".join(f"{count} {reason}" for reason, count in total["episodes"].items()) or "none",
        "Clear when empty": _show(total["clear_share"], ".1%"),
        **{
            name: ", ".join(f"{which} {_show(value, '.0f', ' m')}" for which, value in total[name].items())
            for name in ("clear_m", "clear_low_m")
        },
        "clear_m over sight": f"median {_show(sight['median'])}, p10 {_show(sight['p10'])}",
        "Speed error, p95": _show(total["speed_error_p95_mps"], ".3f", " m/s"),
        "Axis error, p90": ", ".join(f"{_show(error, '.3f', ' m')} at {at_m} m" for at_m, error in axis.items()),
        "Within 2 sigma": ", ".join(
            f"{_show(share)} at {at_m} m" for at_m, share in total["axis_within_2_sigma"].items()
        ),
        "Reach": f"mean {_show(reach['mean'])}, worst {_show(reach['worst'])}; {reach['new_ids']} new ids",
    }
    if total["hindsight"]:
        rows |= _hindsight_rows(total["hindsight"])
    lines = [f"{name:<20}{value}" for name, value in rows.items()]
    if table := total["reach_by_object_and_scene"]:
        lines += ["", f"{'Object':<16}{'Scene':<17}{'Runs':>5}{'Held from':>11}{'Limit':>8}{'Reach':>7}{'Worst':>7}"]
        lines += [
            f"{row['object']:<16}{row['scene']:<17}{row['intruders']:>5}{_show(row['held_m'], '.0f', ' m'):>11}"
            f"{_show(row['limit_m'], '.0f', ' m'):>8}{_show(row['mean']):>7}{_show(row['worst']):>7}"
            for row in table
        ]
    return "\n".join(lines)


def _hindsight_figures(findings: Sequence[Findings]) -> dict[str, Any] | None:
    if not findings:
        return None
    passed = [alarm.passed_through for found in findings for alarm in found.alarms]
    checked = sum(found.checked_frames for found in findings)
    samples = {at_m: [sample for found in findings for sample in found.axis[at_m]] for at_m in AXIS_RANGES_M}
    known = {at_m: sum(found.known_frames[at_m] for found in findings) for at_m in AXIS_RANGES_M}
    return {
        "followed_km": sum(found.followed_m for found in findings) / 1000,
        "axis_frames": {str(at_m): len(samples[at_m]) for at_m in AXIS_RANGES_M},
        "axis_reaches": {str(at_m): len(samples[at_m]) / known[at_m] if known[at_m] else None for at_m in known},
        "own_sigma_m": {str(at_m): _quantile([one.own_sigma_m for one in samples[at_m]], 0.5) for at_m in samples},
        "checked_frames": checked,
        "strayed_frames": sum(len(found.strayed_frames) for found in findings) if checked else None,
        "alarms_passed_through": passed.count(True),
        "alarms_passed_beside": passed.count(False),
        "alarms_not_reached": passed.count(None),
    }


def _hindsight_rows(found: dict[str, Any]) -> dict[str, str]:
    measured = [at_m for at_m, share in found["axis_reaches"].items() if share is not None]
    unmeasured = [at_m for at_m in found["axis_reaches"] if at_m not in measured]
    rows = {"Hindsight": f"the axis is judged against the {found['followed_km']:.2f} km whose course was followed"}
    if measured:
        rows["  Own sigma"] = ", ".join(
            f"{_show(found['own_sigma_m'][at_m], '.3f', ' m')} at {at_m} m" for at_m in measured
        )
        rows["  Axis reaches"] = ", ".join(f"{found['axis_reaches'][at_m]:.0%} at {at_m} m" for at_m in measured)
    if unmeasured:
        rows["  Not measured"] = (
            f"at {', '.join(unmeasured)} m: in too few frames did the axis reach that far, "
            "with the train then running there without a break"
        )
    strayed = _show(found["strayed_frames"], "d", f" of {found['checked_frames']} frames")
    rows["  Strayed"] = f"{strayed} (clear_m ran over {AXIS_LOST_M:g} m off the track that was taken)"
    rows["  Intruders"] = (
        f"{found['alarms_passed_through']} then passed through, {found['alarms_passed_beside']} passed beside, "
        f"{found['alarms_not_reached']} not reached"
    )
    return rows


def _episodes(scores: Sequence[Score]) -> dict[str, int]:
    """The number of episodes of each level and reason."""
    reasons = sorted({reason for score in scores for reason in score.reasons})
    return {
        reason: sum(len(spells(score.reasons.get(reason, []), ONE_ALARM_FRAMES)) for score in scores)
        for reason in reasons
    }


def _spread(values: Sequence[float]) -> dict[str, float | str | None]:
    return {"median": _quantile(values, 0.5), "p10": _quantile(values, 0.1)}


def _reach_figures(reaches: Sequence[Reach]) -> dict[str, Any]:
    visible = [reach for reach in reaches if reach.limit_m]
    shares = [reach.share or 0.0 for reach in visible]
    return {
        "intruders": len(reaches),
        "never_visible": len(reaches) - len(visible),
        "held_m": _mean(reach.held_m or 0.0 for reach in visible),
        "limit_m": _mean(reach.limit_m or 0.0 for reach in visible),
        "mean": _mean(shares),
        "worst": min(shares, default=None),
        "new_ids": sum(reach.new_ids for reach in reaches),
    }


def _clear_share(scores: Sequence[Score]) -> float | None:
    empty = sum(score.empty_frames for score in scores)
    return 1 - sum(len(score.not_clear) for score in scores) / empty if empty else None


def _mean(values: Iterable[float]) -> float | None:
    listed = list(values)
    return sum(listed) / len(listed) if listed else None


def _share(holds: list[bool]) -> float | None:
    return sum(holds) / len(holds) if holds else None


def _quantile(values: Sequence[float], share: float) -> float | str | None:
    if not values:
        return None
    value = float(np.quantile(values, share, method="inverted_cdf"))
    return value if math.isfinite(value) else "infinite"


def _show(value: float | str | None, form: str = ".2f", unit: str = "") -> str:
    return "n/a" if value is None else value if isinstance(value, str) else f"{value:{form}}{unit}"
