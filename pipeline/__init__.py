"""From one frame's points to a decision: `Pipeline(Config()).step(cloud)`."""

from ..stages.core.cloud import Cloud
from ..stages.core.errors import InputError
from .config import Config
from .pipeline import Pipeline
from .result import Result

__all__ = ["Cloud", "Config", "InputError", "Pipeline", "Result"]
