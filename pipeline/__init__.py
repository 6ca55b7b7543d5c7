"""From one frame's points to a decision: `Pipeline(Config()).step(cloud)`."""

from ..stages.core.cloud import Cloud
from ..stages.core.errors import InputError
from ..stages.line.line import Line
from .config import Config
from .memory import Memory
from .pipeline import Pipeline
from .result import Result

__all__ = ["Cloud", "Config", "InputError", "Line", "Memory", "Pipeline", "Result"]
