"""What an incident holds besides its frames, and a pipeline that decides on it as the service did.

An incident is an MCAP drive with these attachments:

    incident.json   the format's version, the trigger, the `run_id`, and the line and route in use
    version.txt     the release of railsight that wrote it
    config.toml     the settings at the first frame
    memory.json     the pipeline's memory just before the first frame
    *.line          each learned line that was in use
    events.jsonl    what happened between frames: acknowledgements, reloads, the button, late frames
    results.jsonl   the results that were published

The last two are written at the end, so a file that a loss of power cut short lacks them.

A replay learns the sensor's layout and the axis's uncertainty anew. So a close call can begin a frame sooner or later,
and a scanner that does not spin can differ for longer. `results.jsonl` is the record of what the service said.
"""

import json
from collections import deque
from typing import Any, Literal, NamedTuple

from numpy.typing import ArrayLike

from ..pipeline import Cloud, Config, InputError, Line, Memory, Pipeline, Result
from ..recordings import Drive
from .live.inputs.lateness import as_late

VERSION = 1
SETTINGS = "config.toml"
ABOUT = "incident.json"
MEMORY = "memory.json"
EVENTS = "events.jsonl"
RESULTS = "results.jsonl"
SAME_TIME_S = 1e-4  # a log time is rounded to a float, and those of two frames are at least a millisecond apart


class Happening(NamedTuple):
    """Something besides the frames that a replay must know, or that its reader would want to."""

    event: Literal["acknowledged", "reloaded", "button", "late"]
    details: dict[str, Any]


class _Due(NamedTuple):
    before_s: float  # the log time of the frame that it came before
    event: str
    arguments: tuple[Any, ...]


class IncidentPipeline(Pipeline):
    """Starts from the service's memory, and repeats its acknowledgements and reloads at their frames.

    Other settings than its own, or a given line, replace the recorded ones throughout. Raises `InputError`.
    """

    def __init__(self, drive: Drive, config: Config, backend: Literal["auto", "gpu", "cpu"], line: Line | None) -> None:
        attachments = drive.attachments

        def line_in(record: dict[str, Any]) -> Line | None:
            if line or record["line"] is None:
                return line
            return Line.from_bytes(attachments[record["line"]], "its line").with_route(record["route"])

        def due(record: dict[str, Any]) -> _Due:
            arguments = ()
            if record["event"] == "acknowledged":
                arguments = (float(record["idle_s"]),)
            elif record["event"] == "reloaded":
                arguments = (Config.from_toml(record["settings"]) if has_own_settings else config, line_in(record))
            return _Due(float(record["before_s"]), record["event"], arguments)

        try:
            about = json.loads(attachments[ABOUT])
            if about["version"] > VERSION:
                raise InputError(f"it is an incident of version {about['version']}; upgrade railsight to replay it")
            self._start_s = float(about["start_s"])
            self._start_memory = Memory.from_dict(json.loads(attachments[MEMORY]))
            has_own_settings = config == Config.from_toml(attachments[SETTINGS].decode())
            self._due = deque(due(json.loads(text)) for text in attachments.get(EVENTS, b"").splitlines())
            first_line = line_in(about)
        except InputError as error:
            raise InputError(f"{drive.path}: {error}") from error
        except (ValueError, TypeError, LookupError, RecursionError) as error:
            raise InputError(f"{drive.path}: the incident's attachments are damaged; copy it again") from error
        super().__init__(config, backend, first_line)

    def step(self, cloud: Cloud | ArrayLike) -> Result:
        logged_s = (cloud.received_at if isinstance(cloud, Cloud) else None) or 0.0
        if abs(logged_s - self._start_s) < SAME_TIME_S:  # an excerpt begins later, when the memory no longer fits
            self.recall(self._start_memory)
        was_late = False
        while self._due and self._due[0].before_s < logged_s + SAME_TIME_S:
            before_s, event, arguments = self._due.popleft()
            if event == "acknowledged":
                self.acknowledge(*arguments)
            elif event == "reloaded":
                self.reconfigure(*arguments)
            elif event == "late":
                was_late = before_s > logged_s - SAME_TIME_S
        result = super().step(cloud)
        return as_late(result) if was_late else result
