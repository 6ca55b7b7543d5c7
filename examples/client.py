"""Follow railsight's decisions, and treat a stale result as `blind`. Needs only pyzmq and msgpack.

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

STALE = {"level": "blind", "reason": "stale", "clear_m": 0.0, "safe_speed_mps": 0.0}
GRAVITY = ("clear", "caution", "blind", "brake")


def safer(decisions: list[dict[str, Any]]) -> dict[str, Any]:
    """The gravest level with its reason, and the shortest clear distance."""
    gravest = max(decisions, key=lambda decision: GRAVITY.index(decision["level"]))
    return gravest | {key: min(decision[key] for decision in decisions) for key in ("clear_m", "safe_speed_mps")}


def decisions(*sockets: zmq.Socket) -> Iterator[dict[str, Any]]:
    """The decision in force: each time one arrives or runs out, and ten times a second without one."""
    latest = dict.fromkeys(sockets, (STALE, 0.0))
    while True:
        left_s = [expires_at - time.monotonic() for _, expires_at in latest.values()]
        for socket in zmq.select(list(sockets), [], [], min((s + 0.001 for s in left_s if s > 0), default=0.1))[0]:
            result = msgpack.unpackb(socket.recv())
            # Time spent in queues counts too. Across machines, this needs clocks that agree (PTP or NTP).
            on_the_way_s = abs(time.time() - result["sent_at"])
            latest[socket] = result["decision"], time.monotonic() + result["valid_for_ms"] / 1000 - on_the_way_s
        yield safer([decision if time.monotonic() < expires_at else STALE for decision, expires_at in latest.values()])


def subscribe(endpoint: str, own_key: str, service_key: str) -> zmq.Socket:
    socket = zmq.Context.instance().socket(zmq.SUB)
    socket.conflate = True  # only the newest result matters
    # A service that loses power sends no goodbye; without probes, this end would never connect again.
    socket.tcp_keepalive, socket.tcp_keepalive_idle, socket.tcp_keepalive_intvl = 1, 1, 1
    socket.connect_timeout = 1000  # or the kernel would wait ever longer between attempts, while a link is down
    if own_key:
        socket.curve_publickey, socket.curve_secretkey = load_certificate(own_key)
        socket.curve_serverkey = load_certificate(service_key)[0]
    socket.connect(endpoint)
    socket.subscribe(b"")
    return socket


def main(endpoints: str = "tcp://127.0.0.1:5556", own_key: str = "", service_key: str = "") -> None:
    for decision in decisions(*(subscribe(endpoint, own_key, service_key) for endpoint in endpoints.split(","))):
        print("{level:8}{reason:16} clear for {clear_m:.0f} m".format(**decision), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
