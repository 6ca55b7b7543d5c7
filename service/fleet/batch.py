"""`railsight batch`: many drives, replayed side by side, resumable."""

from collections import Counter
from collections.abc import Sequence

import structlog

from .cluster import connect, run_jobs
from .folder import BatchFolder
from .job import Job, Outcome


def run_batch(jobs: Sequence[Job], folder: BatchFolder, scheduler: str | None, workers: int | None) -> list[Outcome]:
    """Each job's outcome, in the jobs' order. Each is on disk as soon as it is known."""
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
    in_order = [outcomes[job] for job in earlier]
    folder.write_tables(in_order)
    return in_order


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
