"""`railsight batch`: many drives, replayed side by side and resumable, and their review."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import structlog

from ...simulation.figures import CONFIDENCE
from ...simulation.verdicts import load_verdicts
from ..replay.summary import percent
from .album import Album
from .folder import BatchFolder
from .job import Job, Outcome
from .judging import add_blanks, blank_for, judge, verdict_text
from .review import Review
from .review_page import alarms_to_show, review_page


def run_batch(jobs: Sequence[Job], folder: BatchFolder, scheduler: str | None, workers: int | None) -> list[Outcome]:
    """Each job's outcome, in the jobs' order. Each is on disk as soon as it is known."""
    from .cluster import connect, run_jobs  # journals alone need no Dask

    earlier = {job: folder.earlier(job.drive) for job in jobs}
    outcomes: dict[Job, Outcome] = {}
    with connect(scheduler, workers, len(earlier)) as client:
        for job, fresh in run_jobs(client, {job: done and done.fingerprint for job, done in earlier.items()}):
            if fresh:
                folder.keep(*fresh)
            outcome = fresh[0] if fresh else earlier[job]
            assert outcome, "a job is skipped only if it was done earlier"
            outcomes[job] = outcome
            news = outcome.status if fresh else "done earlier"
            structlog.get_logger().info(f"{len(outcomes)}/{len(earlier)} {news}", drive=outcome.drive)
    return [outcomes[job] for job in earlier]


def write_review(
    journals: Sequence[Path], outcomes: Sequence[Outcome], folder: BatchFolder, verdicts_path: Path
) -> dict[str, Any]:
    """Writes the page and its tables, adds the new alarms to the verdicts, and returns the figures."""
    with Album() as album:
        review = Review(album)
        review.add_journals(journals)
        for outcome in outcomes:
            review.add_drive(outcome, folder.logbook_of(Path(outcome.drive)))
        verdicts = load_verdicts(verdicts_path) if verdicts_path.exists() else []
        verdict_of, unmatched = judge(review.alarms, verdicts)
        new = [alarm for alarm in alarms_to_show(review) if alarm not in verdict_of]
        blanks = [blank_for(alarm) for alarm in new]
        add_blanks(verdicts_path, blanks)
        verdict_of |= {alarm: index for index, alarm in enumerate(new, len(verdicts))}
        figures = review.figures() | {"unmatched_verdicts": [verdict_text(verdict) for verdict in unmatched]}
        page = review_page(review, verdicts + blanks, verdict_of, unmatched, str(verdicts_path.resolve()))
        folder.write_review(page, review.alarms, figures)
    return figures


def review_text(figures: dict[str, Any]) -> str:
    blind = "" if figures["blind_share"] is None else f", blind for {percent(figures['blind_share'])} % of the time"
    lines = [f"Watched {figures['watched_km']:,.2f} km in {figures['hours']:,.2f} h{blind}"]
    for name, rates in (("Brakes ", figures["brake"]), ("Caution", figures["caution"])):
        marks = ", ".join(f"{rates[mark]} {mark}" for mark in ("true", "false", "unsure", "unmarked"))
        bound = rates["false_per_100_km_at_most"]
        rate = "" if bound is None else f"; under {bound:,.2f} false in 100 km, with {CONFIDENCE:.0%} confidence"
        lines.append(f"{name} {marks}{rate}")
    lines += [f"Missed? {miss}" for miss in figures["possible_misses"]]
    lines += [f"A verdict matches no alarm: {text}" for text in figures["unmatched_verdicts"]]
    return "\n".join([*lines, *(f"damaged: {problem}" for problem in figures["damage"])])


def batch_text(outcomes: Sequence[Outcome]) -> str:
    """One table of the alarms, then the drives that need a look, then the totals."""
    alarms = [(outcome, event) for outcome in outcomes for event in outcome.events if event["level"] != "blind"]
    placed = any(event.get("route") for _, event in alarms)
    lines = (
        [f"{'From':>9} {'To':>9}  {'Level':<8}{'Reason':<16}{'Range':>8}{'   Chainage' * placed}  Drive"]
        if alarms
        else []
    )
    for outcome, event in alarms:
        range_m = "" if event["range_m"] is None else f"{event['range_m']:.1f} m"
        at_m = event.get("object_chainage_m") or event.get("chainage_m")
        place = ("" if at_m is None else f"{at_m:,.0f} m").rjust(11 * placed)
        times = f"{event['start_s']:7.1f} s {event['end_s']:7.1f} s"
        lines.append(f"{times}  {event['level']:<8}{event['reason']:<16}{range_m:>8}{place}  {outcome.drive}")
    lines += [f"{outcome.status}: {outcome.drive}: {outcome.problem}" for outcome in outcomes if outcome.problem]
    statuses = Counter(outcome.status for outcome in outcomes)
    levels = Counter(event["level"] for _, event in alarms)
    frames = sum(outcome.frames or 0 for outcome in outcomes)
    blind = sum(outcome.blind_frames or 0 for outcome in outcomes)
    distance_km = sum(outcome.distance_m or 0 for outcome in outcomes) / 1000
    totals = [
        f"Drives  {statuses['ok']} ok, {statuses['damaged']} damaged, {statuses['failed']} failed",
        f"Frames  {frames:,} over {distance_km:,.2f} km, {blind:,} of them blind",
        f"Events  {levels['brake']} brake, {levels['caution']} caution",
    ]
    return "\n".join([*lines, *[""] * bool(lines), *totals])
