"""What the pipeline says of one frame. docs/result.md describes each field."""

from dataclasses import dataclass, field
from typing import Any, Self

from ..stages.decision import Decision

SCHEMA = 1

Vector = tuple[float, float, float]


@dataclass(frozen=True, slots=True)
class PlaneReport:
    height_m: float | None = None
    pitch_deg: float | None = None
    roll_deg: float | None = None


@dataclass(frozen=True, slots=True)
class AxisReport:
    source: str | None = None
    points: list[Vector] = field(default_factory=list)
    sigma_m: list[float] = field(default_factory=list)
    roll_deg: list[float] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class MotionReport:
    speed_mps: float | None = None
    sigma_mps: float | None = None
    yaw_rate_dps: float | None = None
    source: str | None = None
    acceleration_mps2: float | None = None
    gradient_percent: float | None = None
    gradient_source: str | None = None


@dataclass(frozen=True, slots=True)
class TrackReport:
    id: int
    intrudes: bool
    distance_m: float
    offset_m: float
    position: Vector
    size: Vector
    speed_mps: float | None
    ttc_s: float | None
    returns: int
    depth_m: float | None = None
    confidence: float | None = None
    sideways_mps: float | None = None


@dataclass(frozen=True, slots=True)
class LineReport:
    route: str
    chainage_m: float
    sigma_m: float


@dataclass(frozen=True, slots=True, kw_only=True)
class Result:
    frame: int | None
    stamp: float | None
    backend: str
    decision: Decision
    points: int | None = None  # counted outside `step`, which touches only the sector ahead
    sensor: str | None = None
    forward: str | None = None
    plane: PlaneReport = PlaneReport()
    axis: AxisReport = field(default_factory=AxisReport)
    motion: MotionReport = MotionReport()
    line: LineReport | None = None
    tracks: list[TrackReport] = field(default_factory=list)
    blind_for: str | None = None  # why the frame gave no evidence, also while a brake outranks `blind`
    hint: str | None = None  # the likely cause of finding no track
    warnings: list[str] = field(default_factory=list)
    timing_ms: dict[str, float] = field(default_factory=dict)

    @classmethod
    def blind(cls, reason: str, *, backend: str, frame: int | None = None, stamp: float | None = None) -> Self:
        """A result that rests on no evidence at all."""
        decision = Decision("blind", reason, None, 0.0, None, 0.0, 0.0)
        return cls(frame=frame, stamp=stamp, backend=backend, decision=decision, blind_for=reason)

    def to_dict(self) -> dict[str, Any]:
        """Plain values, ready for JSON or msgpack."""
        nested: dict[str, Any] = {
            name: _fields(getattr(self, name)) for name in ("decision", "plane", "axis", "motion")
        }
        nested["line"] = self.line and _fields(self.line)
        return {"schema": SCHEMA} | _fields(self) | nested | {"tracks": [_fields(track) for track in self.tracks]}


def _fields(record: Any) -> dict[str, Any]:
    return {name: getattr(record, name) for name in record.__slots__}
