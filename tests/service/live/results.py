from dataclasses import replace

from railsight.pipeline import Result
from railsight.pipeline.result import MotionReport


def result_at(level, frame, **motion):
    """A result of this level, with nothing in it but the given motion."""
    blind = Result.blind("test", backend="cpu", frame=frame)
    return replace(
        blind,
        decision=replace(blind.decision, level=level),
        motion=MotionReport(**motion),
        blind_for="test" if level == "blind" else None,
    )
