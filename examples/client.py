"""The logic of the driver's page, /cab, for a vehicle's own display. Needs only pyzmq and msgpack.

python examples/client.py tcp://127.0.0.1:5556 [OWN.key_secret SERVICE.key]
python examples/client.py tcp://127.0.0.1:5556,tcp://127.0.0.1:5557    # the safer decision of two sensors
"""

import sys
import time
from collections.abc import Iterator
from typing import Any

import msgpack
import zmq
from zmq.auth.certs import load_certificate

STALE = {"level": "blind", "reason": "stale", "track_id": None, "clear_m": 0.0, "safe_speed_mps": 0.0}
LEVELS_BY_SEVERITY = ("clear", "caution", "blind", "brake")
TONES = {"caution": "caution", "brake": "brake", "blind": "loss of data"}

Message = dict[str, Any]


def advice(result: Message | None, is_valid: bool) -> Message:
    """The decision, with the `distance_m` to show. An expired result counts as blind, unless it was a brake."""
    if result and result["decision"]["level"] == "brake" and (not is_valid or result["blind_for"]):
        return STALE | {"level": "brake", "reason": "held_no_data", "distance_m": None}
    if not (result and is_valid):
        return STALE | {"distance_m": None}
    decision = result["decision"]
    to_cause_m = (track["distance_m"] for track in result["tracks"] if track["id"] == decision["track_id"])
    return decision | {"distance_m": None if decision["level"] == "blind" else next(to_cause_m, decision["clear_m"])}


def safer(decisions: list[Message]) -> Message:
    """The gravest level with its reason, and the shortest clear distance."""
    gravest = max(decisions, key=lambda decision: (LEVELS_BY_SEVERITY.index(decision["level"]), -decision["clear_m"]))
    return gravest | {key: min(decision[key] for decision in decisions) for key in ("clear_m", "safe_speed_mps")}


def decisions(*sockets: zmq.Socket) -> Iterator[Message]:
    """The advice in force: each time a result arrives or runs out, and ten times a second without one."""
    latest: dict[zmq.Socket, tuple[Message | None, float]] = dict.fromkeys(sockets, (None, 0.0))
    while True:
        left_s = [expires_at - time.monotonic() for _, expires_at in latest.values()]
        for socket in zmq.select(list(sockets), [], [], min((s + 0.001 for s in left_s if s > 0), default=0.1))[0]:
            result = msgpack.unpackb(socket.recv())
            # Time spent in queues counts too. Across machines, this needs clocks that agree (PTP or NTP).
            on_the_way_s = abs(time.time() - result["sent_at"])
            latest[socket] = result, time.monotonic() + result["valid_for_ms"] / 1000 - on_the_way_s
        yield safer([advice(result, time.monotonic() < expires_at) for result, expires_at in latest.values()])


def display(decision: Message, level_before: str | None) -> str:
    """One line for the driver. Figures are rounded down, and a tone is due when its level begins."""
    line = f"{decision['level']:8}{decision['reason']:16}"
    if decision["distance_m"] is not None:
        what = "clear for" if decision["track_id"] is None else "object at"
        line += f" {what} {int(decision['distance_m'])} m, keep under {int(decision['safe_speed_mps'] * 3.6)} km/h"
    if decision["level"] != level_before and decision["level"] in TONES:
        line += f" [{TONES[decision['level']]} tone]"
    return line


def subscribe(endpoint: str, own_key: str, service_key: str) -> zmq.Socket:
    socket = zmq.Context.instance().socket(zmq.SUB)
    socket.conflate = True  # only the newest result matters
    # A service that loses power sends no goodbye; without probes, this end would never connect again.
    socket.tcp_keepalive = 1
    socket.tcp_keepalive_idle = 1
    socket.tcp_keepalive_intvl = 1
    socket.connect_timeout = 1000  # or the kernel would wait ever longer between attempts, while a link is down
    if own_key:
        socket.curve_publickey, socket.curve_secretkey = load_certificate(own_key)
        socket.curve_serverkey = load_certificate(service_key)[0]
    socket.connect(endpoint)
    socket.subscribe(b"")
    return socket


def main(endpoints: str = "tcp://127.0.0.1:5556", own_key: str = "", service_key: str = "") -> None:
    level = None
    for decision in decisions(*(subscribe(endpoint, own_key, service_key) for endpoint in endpoints.split(","))):
        print(display(decision, level), flush=True)
        level = decision["level"]


if __name__ == "__main__":
    main(*sys.argv[1:])
