"""What happened on a drive, gathered result by result, and told to people."""

import math
from collections import Counter

from ...pipeline import Result
from ...recordings.clock import DriveClock
from ...stages.core.errors import INTERNAL_ERROR
from ..wording import REASONS, printable
from .events import Event, cause_of, cause_text

MAX_GAP_S = 1.0  # over a longer gap in the recording, the distance run is not known
MAX_CHANGES = 50  # of an event's cause that are listed
UNSEEN_FRAMES = 5  # after so many without a return, an object counts as only remembered
MAX_BLIND_LINES = 10  # a flickering sensor must not bury the alarms
_BINS_AN_E_FOLD = 200  # step times are kept to 0.5 %, in a histogram that does not grow with the drive


class Summary:
    """`add` each result in order. `start_s` is where in the drive the first one lies."""

    def __init__(self, start_s: float = 0.0) -> None:
        self.frames = 0
        self.duration_s = 0.0
        self.distance_m = 0.0
        self.levels: Counter[str] = Counter()
        self.faults: Counter[str] = Counter()  # frames, by warning and by reason for having no evidence
        self.events: list[Event] = []
        self.hint: str | None = None  # the latest
        self._start_s = start_s
        self._clock = DriveClock()
        self._unmeasured_s = 0.0
        self._cause: tuple[object, ...] = ()
        self._unseen_frames = 0
        self._frames_with_speed = 0
        self._clear_sum_m = 0.0
        self._sides: Counter[str] = Counter()
        self._backends: Counter[str] = Counter()
        self._first_step_ms: float | None = None  # apart, as it loads or compiles the kernels
        self._step_bins: Counter[int] = Counter()

    def add(self, result: Result) -> Event | None:
        """Returns the event that this result begins, if it begins one."""
        elapsed_s = self._clock.advance(result.stamp)
        period_s, self.duration_s = elapsed_s - self.duration_s, elapsed_s
        speed_mps = result.motion.speed_mps
        self._frames_with_speed += speed_mps is not None
        if speed_mps is None or period_s > MAX_GAP_S:
            self._unmeasured_s += period_s
        else:
            self.distance_m += abs(speed_mps) * period_s
        self.levels[result.decision.level] += 1
        self.faults.update(filter(None, [result.blind_for, *result.warnings]))
        self.hint = result.hint or self.hint
        self._clear_sum_m += result.decision.clear_m
        self._backends[result.backend] += 1
        if result.forward:
            self._sides[result.forward] += 1
        total_ms = result.timing_ms.get("total")
        if not self.frames:
            self._first_step_ms = total_ms
        elif total_ms:
            self._step_bins[round(math.log(total_ms) * _BINS_AN_E_FOLD)] += 1
        self.frames += 1
        return self._follow_event(result)

    @property
    def failed_frames(self) -> int:
        return self.faults[INTERNAL_ERROR]

    @property
    def had_speed(self) -> bool:
        return self._frames_with_speed > 0

    def step_ms(self, quantile: float) -> float | None:
        """A quantile of the time that `step` took, after the first frame."""
        rank = quantile * self._step_bins.total()
        for step_bin, count in sorted(self._step_bins.items()):
            rank -= count
            if rank <= 0:
                return math.exp(step_bin / _BINS_AN_E_FOLD)
        return None

    def text(self) -> str:
        if not self.frames:
            return "No frames."
        levels = [f"{self.levels[level]} {level}" for level in ("clear", "caution", "brake", "blind")]
        rows = {
            "Frames": f"{self.frames} in {self.duration_s:.1f} s: {', '.join(levels)}",
            "Distance run": self._distance_text(),
            "Forward": ", then ".join(self._sides) or "not found",
        }
        if seeing := self.frames - self.levels["blind"]:
            rows["Seen clear"] = f"{self._clear_sum_m / seeing:.0f} m ahead on average"
        if self.faults:
            lines = [
                f"{REASONS.get(fault, fault)} ({fault}, {n} of the frames)" for fault, n in self.faults.most_common()
            ]
            rows["Faults"] = ("\n" + " " * 14).join(lines)
        if self.hint:
            rows["Likely cause"] = self.hint
        if self._first_step_ms:
            later = f"{self.step_ms(0.5):.1f} ms median, {self.step_ms(0.99):.1f} ms p99, " if self._step_bins else ""
            rows["Time a frame"] = f"{later}{self._first_step_ms:.0f} ms the first, on {', then '.join(self._backends)}"
        lines = [*(f"{name:<14}{value}" for name, value in rows.items()), "", *self._event_lines()]
        return printable("\n".join(lines))

    def _follow_event(self, result: Result) -> Event | None:
        decision, frame, now_s = result.decision, self.frames - 1, self._start_s + self.duration_s
        if decision.level == "clear":
            return None
        track, last = cause_of(result), self.events[-1] if self.events else None
        self._unseen_frames = self._unseen_frames + 1 if track and not track.returns else 0
        before, self._cause = self._cause, (decision.reason, decision.track_id, self._unseen_frames >= UNSEEN_FRAMES)
        goes_on = last is not None and last.last_frame == frame - 1 and last.level == decision.level
        event = last if last and goes_on else Event.begun_by(result, frame, now_s, self.distance_m)
        event.follow(result, frame, now_s)
        if not goes_on:
            self.events.append(event)
            return event
        if before != self._cause and len(event.changes) <= MAX_CHANGES:
            event.changes.append(
                f"{now_s:.1f} s: {cause_text(result)}" if len(event.changes) < MAX_CHANGES else "and more"
            )
        return None

    def _distance_text(self) -> str:
        if not self.had_speed:
            return "not known: the speed was never found"
        unmeasured = f", not counting {self._unmeasured_s:.1f} s without a speed" if self._unmeasured_s else ""
        return f"{self.distance_m:,.1f} m{unmeasured}"

    def _event_lines(self) -> list[str]:
        blind = sorted((e for e in self.events if e.level == "blind"), key=lambda e: e.first_frame - e.last_frame)
        left_out = {event.first_frame for event in blind[MAX_BLIND_LINES:]}
        lines = [_event_line(event) for event in self.events if event.first_frame not in left_out]
        if left_out:
            lines.append(f"And {len(left_out)} shorter blind spells.")
        if len(blind) == len(self.events) and not self.failed_frames:
            lines.append("No caution and no brake.")
        return lines


def _event_line(event: Event) -> str:
    line = f"{event.start_s:7.1f} s to {event.end_s:6.1f} s  {event.level:<8} {event.reason}"
    if event.range_m is not None:
        line += f" at {event.range_m:.1f} m"
    if event.nearest_m is not None and event.nearest_m != event.range_m:
        line += f", nearest {event.nearest_m:.1f} m"
    details = [] if event.level == "blind" else [*filter(None, [event.object_text()]), event.train_text()]
    return f"\n{'':>23}".join([line, *details, *(f"then at {change}" for change in event.changes)])
