"""The alarms' pictures. They wait in a temporary file, since a week of them would fill the memory."""

import base64
import functools
import tempfile
from typing import Any, Self

import numpy as np

from ...pipeline import Config, InputError
from ..journal import POINT_STEP_M, Picture
from ..journal_rows import cause_in
from ..viewer.document import script_json
from .alarms import Alarm


class Album:
    def __enter__(self) -> Self:
        self._file = tempfile.TemporaryFile()
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def add(self, alarm: Alarm, picture: Picture, settings_toml: str) -> None:
        """Keep the alarm's picture.

        A later one is nearer, so it replaces an earlier one, unless its object gave no return.
        """
        cause = cause_in(picture.result)
        if alarm.picture_at is not None and not (cause and cause["returns"]):
            return
        steps = np.rint(picture.points_m / POINT_STEP_M).astype("<i2")
        scene = {
            "result": picture.result,
            "settings": _drawn_settings(settings_toml),
            "step_m": POINT_STEP_M,
            "points": base64.b64encode(steps.tobytes()).decode(),
        }
        alarm.picture_at = self._file.seek(0, 2)
        self._file.write(script_json(scene).encode() + b"\n")

    def scene_json(self, alarm: Alarm) -> str | None:
        """The alarm's picture as the JSON that page/review.js draws, or None if it has none."""
        if alarm.picture_at is None:
            return None
        self._file.seek(alarm.picture_at)
        return self._file.readline().decode()


@functools.lru_cache(maxsize=16)
def _drawn_settings(settings_toml: str) -> dict[str, Any]:
    """The envelope and the gauge that the alarm was raised with. A newer release's settings may not open."""
    try:
        return Config.from_toml(settings_toml).model_dump(mode="json", include={"envelope", "track"})
    except InputError:
        return {}
