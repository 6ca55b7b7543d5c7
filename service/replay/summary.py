"""What happened on a drive, gathered result by result, and told to people."""

import math
from collections import Counter, defaultdict

from ...pipeline import Result
from ...recordings.clock import NOMINAL_PERIOD_S, DriveClock
from ...stages.core.errors import INTERNAL_ERROR
from ..wording import as_sentence, clock_text, in_words, printable
from .episodes import GAP_REASON, Episodes, blind_reason
from .events import Event, Moment

# A step between two frames is a gap if it is twice the last ordinary one, but within these limits.
SHORTEST_GAP_S = 0.5  # as long as a live result stays valid
LONGEST_STEP_S = 1.0  # the pipeline follows no slower sensor
MOSTLY_BLIND_SHARE = 0.5  # from here on, "no caution and no brake" would mislead
MAX_BLIND_LINES = 10  # a flickering sensor must not bury the alarms
_BINS_AN_E_FOLD = 200  # step times are kept to 0.5 %, in a histogram that does not grow with the drive


class Summary:
    """`add` each result in order. `start_s` and `end_s` are the part of the drive that was asked for."""

    def __init__(self, start_s: float = 0.0, end_s: float | None = None) -> None:
        self.frames = 0
        self.blind_frames = 0  # also those under a held brake
        self.duration_s = 0.0
        self.distance_m = 0.0
        self.levels: Counter[str] = Counter()
        self.faults: Counter[str] = Counter()  # frames, by warning and by reason for having no evidence
        self.episodes = Episodes()
        self.hint: str | None = None  # the latest
        self._start_s = start_s
        self._is_excerpt = start_s > 0 or end_s is not None
        self._clock = DriveClock()
        self._period_s: float | None = None
        self._gaps_s = 0.0
        self._watched_s = 0.0
        self._unwatched_s: defaultdict[str, float] = defaultdict(float)  # by reason
        self._unmeasured_s = 0.0
        self._frames_with_speed = 0
        self._clear_sum_m = 0.0
        self._clear_low_sum_m = 0.0
        self._sides: Counter[str] = Counter()
        self._backends: Counter[str] = Counter()
        self._first_step_ms: float | None = None  # apart, as it loads or compiles the kernels
        self._step_bins: Counter[int] = Counter()

    def add(self, result: Result) -> list[Event]:
        """Returns the events that this result is part of."""
        self.frames += 1
        self._advance(result)
        if blind_for := blind_reason(result):
            self.blind_frames += 1
            self._unwatched_s[blind_for] += self.period_s
        else:
            self._watched_s += self.period_s
            self._clear_sum_m += result.decision.clear_m
            self._clear_low_sum_m += result.decision.clear_low_m or 0.0
        self.levels[result.decision.level] += 1
        self.faults.update(dict.fromkeys(filter(None, [blind_for, *result.warnings]), 1))
        self.hint = result.hint or self.hint
        self._backends[result.backend] += 1
        if result.forward:
            self._sides[result.forward] += 1
        total_ms = result.timing_ms.get("total")
        if self.frames == 1:
            self._first_step_ms = total_ms
        elif total_ms:
            self._step_bins[round(math.log(total_ms) * _BINS_AN_E_FOLD)] += 1
        return self.episodes.add(result, self.now)

    def _advance(self, result: Result) -> None:
        """Moves the time and the distance on to this result, and notes a gap before it."""
        elapsed_s = self._clock.advance(result.stamp)
        step_s = elapsed_s - self.duration_s
        self.duration_s = elapsed_s
        is_gap = step_s > min(max(2 * (self._period_s or math.inf), SHORTEST_GAP_S), LONGEST_STEP_S)
        speed_mps = result.motion.speed_mps
        self._frames_with_speed += speed_mps is not None
        if speed_mps is None or step_s > LONGEST_STEP_S:
            self._unmeasured_s += step_s
        else:
            self.distance_m += abs(speed_mps) * step_s
        if is_gap:
            missing_s = step_s - self.period_s
            self._gaps_s += missing_s
            self._unwatched_s[GAP_REASON] += missing_s
            self.episodes.add_gap(self.now.time_s - missing_s, result, self.now)
        elif step_s:
            self._period_s = step_s

    @property
    def now(self) -> Moment:
        """Of the latest result."""
        return Moment(self.frames - 1, self._start_s + self.duration_s, self.distance_m)

    @property
    def period_s(self) -> float:
        """The time that one frame stands for."""
        return self._period_s or NOMINAL_PERIOD_S

    @property
    def events(self) -> list[Event]:
        return self.episodes.events

    @property
    def unwatched_s(self) -> float:
        return sum(self._unwatched_s.values())

    @property
    def unwatched_share(self) -> float:
        return self.unwatched_s / (self.unwatched_s + self._watched_s) if self.frames else 1.0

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

    def notices(self) -> list[str]:
        """What must be read before any figure is believed."""
        notices = []
        if self._is_excerpt:
            span = f"{clock_text(self._start_s)} to {clock_text(self.now.time_s)}"
            notices.append(f"This is an excerpt, from {span}. It says nothing of the rest of the drive.")
        if self.frames and self.unwatched_share >= MOSTLY_BLIND_SHARE:
            cause = as_sentence(in_words(max(self._unwatched_s, key=self._unwatched_s.__getitem__)))
            notices.append(f"The track was not watched for {percent(self.unwatched_share)} % of the time. {cause}")
            if self.hint:
                notices.append(f"Likely cause: {self.hint}.")
        return notices

    def _fault_lines(self) -> list[str]:
        gaps = [f"Gaps in the recording ({self._gaps_s:.1f} s)"] if self._gaps_s else []
        return [*gaps, *(f"{in_words(code)} ({code}, {n} of the frames)" for code, n in self.faults.most_common())]

    def without_alarm_text(self) -> str | None:
        """None if there was an alarm, or if too little was watched for the lack of one to mean anything."""
        has_alarm = any(event.level != "blind" for event in self.events)
        if has_alarm or self.failed_frames or self.unwatched_share >= MOSTLY_BLIND_SHARE:
            return None
        return f"No caution and no brake{' while the track was watched' * bool(self.unwatched_s)}."

    def facts(self) -> dict[str, list[str]]:
        """Lines of text, by heading."""
        levels = [f"{self.levels[level]} {level}" for level in ("clear", "caution", "brake", "blind")]
        if held := self.blind_frames - self.levels["blind"]:
            levels.append(f"and {held} of the alarms held while blind")
        facts = {
            "Frames": [f"{self.frames} in {self.duration_s:.1f} s: {', '.join(levels)}"],
            "Distance run": [self._distance_text()],
            "Forward": [", then ".join(self._sides) or "not found"],
        }
        if seeing := self.frames - self.blind_frames:
            low = f", and {self._clear_low_sum_m / seeing:.0f} m low down" if self._clear_low_sum_m else ""
            facts["Seen clear"] = [f"{self._clear_sum_m / seeing:.0f} m ahead on average{low}"]
        if self.unwatched_s:
            facts["Not watched"] = [f"{self.unwatched_s:.1f} s, or {percent(self.unwatched_share)} % of the time"]
        if faults := self._fault_lines():
            facts["Faults"] = faults
        if self.hint:
            facts["Likely cause"] = [self.hint]
        if self._first_step_ms:
            later = f"{self.step_ms(0.5):.1f} ms median, {self.step_ms(0.99):.1f} ms p99, " if self._step_bins else ""
            backends = ", then ".join(self._backends)
            facts["Time a frame"] = [f"{later}{self._first_step_ms:.0f} ms the first, on {backends}"]
        return facts

    def text(self) -> str:
        if not self.frames:
            return "No frames."
        facts = [f"{name:<14}" + f"\n{'':14}".join(lines) for name, lines in self.facts().items()]
        notices = [notice for notice in self.notices() if not (self.hint and self.hint in notice)]
        return printable("\n".join([*notices, *facts, "", *self._event_lines()]))

    def _distance_text(self) -> str:
        if not self.had_speed:
            return "not known: the speed was never found"
        unmeasured = f", not counting {self._unmeasured_s:.1f} s without a speed" if self._unmeasured_s else ""
        return f"{self.distance_m:,.1f} m{unmeasured}"

    def _event_lines(self) -> list[str]:
        blind = sorted((e for e in self.events if e.level == "blind"), key=lambda e: e.start_s - e.end_s)
        left_out = {event.episode for event in blind[MAX_BLIND_LINES:]}
        lines = [
            _event_line(event, is_first=event is events[0])
            for events in self.episodes.grouped()
            for event in events
            if event.episode not in left_out
        ]
        if left_out:
            lines.append(f"And {len(left_out)} shorter blind spells.")
        return [*lines, *filter(None, [self.without_alarm_text()])]


def percent(share: float) -> str:
    """Rounded up, so that a short blind spell in a long drive never reads as none."""
    return f"{math.ceil(round(1000 * share, 6)) / 10:.1f}"


def _event_line(event: Event, is_first: bool) -> str:
    line = f"{event.start_s:7.1f} s to {event.end_s:6.1f} s  {event.level:<8} {event.reason}"
    if event.range_m is not None:
        line += f" at {event.range_m:.1f} m"
    if event.nearest_m is not None and event.nearest_m != event.range_m:
        line += f", nearest {event.nearest_m:.1f} m"
    if not is_first:
        line += " (the same episode)"
    details = [f"then at {change}" for change in event.changes] if event.level == "blind" else event.details()
    return f"\n{'':>23}".join([line, *details])
