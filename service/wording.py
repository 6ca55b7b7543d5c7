"""Codes and lists, put into a few words for people."""

import re
from collections.abc import Sequence

REASONS = {
    # For a caution or a brake
    "intruder": "Intruder",
    "intruder_far": "Intruder",
    "unconfirmed": "Possible intruder",
    "entering": "Object about to enter",
    "crossing": "Object crossing ahead",
    "braking": "Keep braking for the intruder",
    "other_route": "Object on the other route of a switch",
    "short_sight": "Too little of the track is in sight",
    "end_of_track": "Too fast for the end of the track",
    # For being blind
    "no_data": "No data from the sensor",
    "no_track": "No track found",
    "forward_ambiguous": "Track on two sides; set sensor.forward",
    "covered": "The sensor's window is covered",
    "reversing": "Reversing: the sensor looks the other way",
    "no_input": "No frames from the sensor",
    "bad_input": "The frames are malformed",
    "frozen": "The sensor repeats one frame",
    "late": "Frames arrive late",
    "bad_time": "The frames' times are not usable",
    "two_sensors": "Two sensors share the stream; set sensor.frame_id",
    "wrong_sensor": "The frames are another sensor's; check sensor.frame_id",
    "sensor_fault": "The sensor says that it cannot be trusted",
    "state_lost": "The restart lost what was held; check the track, then acknowledge",
    "starting": "Starting",
    "stopping": "Stopping",
    "internal_error": "Internal error; see the log",
    # Warnings
    "no_time": "No steady clock, so no speed",
    "odometer_wrong": "The odometer contradicts the LiDAR",
    "gradient_wrong": "The gradient that is sent is not plausible; the safer one is used",
    "deceleration_wrong": "The brake power that is sent is not plausible; the safer one is used",
    "imu_wrong": "The IMU's readings are not plausible; the safer gradient is used",
    "range_cut": "The setting sensor.max_range_m shortens the view",
    "rays_missing": "Dead rings or lost packets shorten the view",
    "poor_visibility": "Fog, snow or a dim window shortens the view",
    "mount_moved": "The sensor has moved on its mount",
    "sensor_degraded": "The sensor reports a fault",
    "window_blocked": "The sensor reports a blocked window",
    "route_unknown": "The frames name a route that the line does not have",
    "fixtures_unapproved": "The line has fixtures that wait for approval",
    "restored": "An intruder from before the restart is still held",
}
GRADIENT_SOURCES = {"frame": "as sent", "imu": "from the IMU", "line": "from the line", "setting": "assumed"}
CANNOT_STOP = "the brakes cannot hold the gradient"  # what a result with no stopping distance means
_LOSSES_NAMED = 3


def in_words(code: str) -> str:
    """A reason or a warning. One that this release does not know is shown as its code."""
    return REASONS.get(code, code)


def as_sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:].rstrip('.')}."


def clock_text(seconds: float) -> str:
    """Minutes and seconds, as in 1:02.5."""
    minutes, tenths = divmod(round(seconds * 10), 600)
    return f"{minutes}:{tenths / 10:04.1f}"


def printable(text: str) -> str:
    """Without the control characters that a file's name may hold, and that a terminal would obey. Lines stay."""
    return "".join(letter if letter.isprintable() or letter == "\n" else ascii(letter)[1:-1] for letter in text)


def with_lists_on_one_line(toml: str) -> str:
    """`tomli_w` gives each number of a list a line of its own, which makes an envelope hard to read and edit."""
    return re.sub(r"\[\n(.*?),\n\]", lambda found: f"[{' '.join(found[1].split())}]", toml, flags=re.DOTALL)


def losses_in_brief(losses: Sequence[str]) -> str:
    more = [f"and {len(losses) - _LOSSES_NAMED} more"] if len(losses) > _LOSSES_NAMED else []
    return "; ".join([*losses[:_LOSSES_NAMED], *more])
