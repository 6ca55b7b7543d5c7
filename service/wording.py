"""Codes and lists, put into a few words for people."""

from collections.abc import Sequence

# A reason or warning that is not here is shown as its code.
REASONS = {
    "intruder": "Intruder",
    "intruder_far": "Intruder",
    "unconfirmed": "Possible intruder",
    "entering": "Object about to enter",
    "other_route": "Object on the other route of a switch",
    "no_data": "No data from the sensor",
    "no_track": "No track found",
    "forward_ambiguous": "Track on two sides; set sensor.forward",
    "covered": "The sensor's window is covered",
    "no_input": "No frames are arriving",
    "bad_input": "The frames are malformed",
    "frozen": "The sensor repeats one frame",
    "bad_time": "The frames' times are not usable",
    "two_sensors": "Two sensors share the stream; set sensor.frame_id",
    "wrong_sensor": "The frames are another sensor's; check sensor.frame_id",
    "no_time": "No steady clock, so no speed",
    "odometer_wrong": "The odometer contradicts the LiDAR",
    "rays_missing": "Dead rings or lost packets shorten the view",
    "sensor_fault": "The sensor says that it cannot be trusted",
    "sensor_degraded": "The sensor reports a fault",
    "window_blocked": "The sensor reports a blocked window",
    "route_unknown": "The frames name a route that the line does not have",
    "late": "Frames arrive late against their stamps",
    "starting": "Starting",
    "stopping": "Stopping",
    "internal_error": "Internal error; see the log",
}
_LOSSES_NAMED = 3


def printable(text: str) -> str:
    """Without the control characters that a file's name may hold, and that a terminal would obey. Lines stay."""
    return "".join(letter if letter.isprintable() or letter == "\n" else ascii(letter)[1:-1] for letter in text)


def losses_in_brief(losses: Sequence[str]) -> str:
    more = [f"and {len(losses) - _LOSSES_NAMED} more"] if len(losses) > _LOSSES_NAMED else []
    return "; ".join([*losses[:_LOSSES_NAMED], *more])
