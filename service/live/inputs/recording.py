"""Every good frame of a stream, in order, for `railsight record`."""

import time
from collections.abc import Iterator

from ....recordings.packets.senders import TwoSensorsError
from ....recordings.source import CalibrationError
from ....stages.core.cloud import Cloud
from ....stages.core.errors import InputError
from ..health.log import EventLog
from ..stopping import LOOK_S, StopRequest
from .choice import FrameInput

BACKLOG = 16  # rides out a pause of the disk
DRAIN_S = 1.0  # after a stop, for the frames that have arrived already


def every_cloud(subscription: FrameInput, log: EventLog, stop: StopRequest, duration_s: float) -> Iterator[Cloud]:
    subscription.subscribe()
    ends_at = time.monotonic() + duration_s
    while time.monotonic() < ends_at:
        if stop.made:
            ends_at = min(ends_at, time.monotonic() + DRAIN_S)
        try:
            frame = subscription.receive(0 if stop.made else LOOK_S)
        except (CalibrationError, TwoSensorsError):
            raise
        except InputError as error:
            log.fault("frame_rejected", str(error))
            continue
        if frame:
            yield frame.cloud
        elif stop.made and not subscription.has_message():
            return
