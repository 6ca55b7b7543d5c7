"""Follow railsight's decisions, and treat a stale result as `blind`. Needs only pyzmq and msgpack.

python examples/client.py tcp://127.0.0.1:5556 [OWN.key_secret SERVICE.key]
"""

import math
import sys
import time
from collections.abc import Iterator
from typing import Any

import msgpack
import zmq
from zmq.auth.certs import load_certificate

STALE = {"level": "blind", "reason": "stale", "clear_m": 0.0, "safe_speed_mps": 0.0}


def decisions(socket: zmq.Socket) -> Iterator[dict[str, Any]]:
    """The decision in force: each time one arrives or runs out, and ten times a second without one."""
    decision, expires_at = STALE, 0.0
    while True:
        left_s = expires_at - time.monotonic()
        if socket.poll(math.ceil(1000 * left_s) if left_s > 0 else 100):
            result = msgpack.unpackb(socket.recv())
            # Time spent in queues counts too. Across machines, this needs clocks that agree (PTP or NTP).
            on_the_way_s = abs(time.time() - result["sent_at"])
            decision = result["decision"]
            expires_at = time.monotonic() + result["valid_for_ms"] / 1000 - on_the_way_s
        yield decision if time.monotonic() < expires_at else STALE


def main(endpoint: str = "tcp://127.0.0.1:5556", own_key: str = "", service_key: str = "") -> None:
    socket = zmq.Context().socket(zmq.SUB)
    socket.conflate = True  # only the newest result matters
    # A service that loses power sends no goodbye; without probes, this end would never connect again.
    socket.tcp_keepalive, socket.tcp_keepalive_idle, socket.tcp_keepalive_intvl = 1, 1, 1
    socket.connect_timeout = 1000  # or the kernel would wait ever longer between attempts, while a link is down
    if own_key:
        socket.curve_publickey, socket.curve_secretkey = load_certificate(own_key)
        socket.curve_serverkey = load_certificate(service_key)[0]
    socket.connect(endpoint)
    socket.subscribe(b"")
    for decision in decisions(socket):
        print("{level:8}{reason:16} clear for {clear_m:.0f} m".format(**decision), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
