"""What the service keeps for those who review it later: incidents, and the journal."""

import math
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from ...pipeline import Memory, Result
from ...recordings.clock import DriveClock
from ...stages.core.images import View
from ..incident import Happening
from ..journal import Run
from .deployment import Deployment
from .health.log import EventLog
from .health.vitals import Vitals
from .incidents.history import Moment
from .incidents.recorder import IncidentRecorder
from .incidents.triggers import Trigger, Triggers
from .outputs.journal_writer import JournalWriter
from .outputs.outbox import Sent
from .wire import Frame

SHORTEST_PERIOD_S = 0.01  # stamps that barely move must not make an incident's seconds endless
SHORTEST_ARRIVAL_STEP_NS = 10**6  # so that a replay can tell two frames apart by their log times


@dataclass(frozen=True, slots=True)
class EvidenceOptions:
    incidents: Path | None
    incidents_bytes: int
    journal: Path | None
    journal_bytes: int


class Evidence:
    """Call it from the frame loop, which it never holds up. `stack` closes what it opens."""

    def __init__(
        self,
        options: EvidenceOptions,
        endpoint: str,
        deployment: Deployment,
        vitals: Vitals,
        log: EventLog,
        stack: ExitStack,
    ) -> None:
        self._endpoint = endpoint
        self._vitals = vitals
        self._log = log
        self._journal = options.journal and stack.enter_context(
            JournalWriter(options.journal, options.journal_bytes, vitals, log)
        )
        self._incidents = options.incidents and stack.enter_context(
            IncidentRecorder(options.incidents, options.incidents_bytes, vitals, log, self._note_saved)
        )
        self._triggers = Triggers()
        self._clock = DriveClock()
        self._time_s = -math.inf
        self._arrived_ns = 0
        self._boot_ns = time.time_ns() - time.monotonic_ns()  # taken once, so that setting the clock moves no frame
        self._happenings: list[Happening] = []  # these wait for the next frame that is kept
        self._unsaved: Trigger | None = None  # and so does this
        self.deploy(deployment)

    def add(self, result: Result, sent: Sent, frame: Frame | None, before: Memory, view: View | None) -> None:
        """Each published result, with its frame if it has one, and the memory from just before that."""
        if self._journal:
            self._journal.add(sent.fields, view)
        if frame:
            self._add_frame(result, sent, frame, before)
        elif self._incidents and self._unsaved:
            self._incidents.save_last_frames()
            self._unsaved = None

    def press_button(self) -> None:
        self._note_trigger("button")
        self._happen(Happening("button", {}))
        if not self._incidents:
            self._log.fault("incident_not_saved", "the button was pressed, but there is no --incidents folder")

    def acknowledged(self, track_ids: list[int], idle_s: float) -> None:
        self._happen(Happening("acknowledged", {"track_ids": track_ids, "idle_s": idle_s}))
        if self._journal:
            self._journal.note("acknowledged", track_ids=track_ids)

    def deploy(self, deployment: Deployment) -> None:
        """Once at the start, and after each reload."""
        self._deployment = deployment
        if self._journal:
            config = deployment.config
            line = deployment.line
            vitals = self._vitals
            run = vitals.run_id, vitals.version, self._endpoint
            self._journal.begin(Run(time.time(), *run, config.to_toml(), config.digest, line and line.digest))

    def _add_frame(self, result: Result, sent: Sent, frame: Frame, before: Memory) -> None:
        self._time_s = max(self._clock.advance(frame.cloud.stamp), self._time_s + SHORTEST_PERIOD_S)
        arrived_ns = self._boot_ns + round(1e9 * frame.arrived_at)
        self._arrived_ns = max(arrived_ns, self._arrived_ns + SHORTEST_ARRIVAL_STEP_NS)
        if trigger := self._triggers.update(result, self._time_s, self._deployment.config.braking.deceleration_mps2):
            self._note_trigger(trigger)
        moment = Moment(
            time_s=self._time_s,
            arrived_ns=self._arrived_ns,
            memory=before,
            deployment=self._deployment,
            happenings=tuple(self._happenings),
            result=sent.message,
            trigger=self._unsaved,
            is_ongoing=self._triggers.is_ongoing,
        )
        if self._incidents and self._incidents.offer(moment, frame.cloud):
            self._happenings.clear()
            self._unsaved = None

    def _happen(self, happening: Happening) -> None:
        if self._incidents:
            self._happenings.append(happening)

    def _note_trigger(self, trigger: Trigger) -> None:
        self._unsaved = trigger
        if self._journal:
            self._journal.note("incident", trigger=trigger)

    def _note_saved(self, path: Path) -> None:
        if self._journal:
            self._journal.note("incident_saved", path=str(path))
