"""`serve` on a Pandar128's full rate, 36,000 UDP packets a second, over loopback.

python -m benchmarks.live_packets [--seconds 600]
"""

import itertools
import os
import socket
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import typer

from railsight.recordings.packets.encoder import restamp
from railsight.service.live.inputs.datagrams import udp_address
from railsight.service.live.outputs.stand_in import TURN_S, StandIn
from railsight.simulation.drive import settings_for, simulate
from railsight.stages.core.arrays import U8

from . import report, scenes
from .live_rig import Service

BURSTS = 200  # a turn; so half a millisecond each
SECTOR_ENDS = 0.5 + 30 / 360  # of a turn, which begins behind the vehicle
SETTLING_TURNS = 20


def main(seconds: float = 600) -> None:
    scenario = scenes.there_and_back()
    stand_in = StandIn((cloud for cloud, _ in simulate(scenario)), settings_for(scenario))
    turns = [stand_in.packets(cloud, 0.0) for cloud, _ in simulate(scenario)]
    with tempfile.TemporaryDirectory() as folder:
        stand_in.save_settings(settings := Path(folder) / "settings.toml")
        with Service(Path(folder), "udp://127.0.0.1:0", "--backend", "cpu", "--config", settings) as service:
            service.await_warm()
            address, results, ends = udp_address(service.await_log("udp_bound")["address"]), [], []
            cpu_s, started = _cpu_s(service), time.monotonic()
            for ended_at in _send(turns, round(seconds / TURN_S), address):
                ends.append(ended_at)
                while service.results.poll(0):
                    results.append(service.receive())
            cores, health = (_cpu_s(service) - cpu_s) / (time.monotonic() - started), service.health()
    _report([result for result in results if result["frame"] is not None], np.array(ends), health)
    report.figure("the whole service", cores, "core", most=0.5)


def _send(turns: list[U8], count: int, address: tuple[str, int]) -> Iterator[float]:
    """After each turn, the Unix time at which the last packet of its sector left."""
    started = time.time()
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as link:
        link.connect(address)
        for turn, packets in enumerate(itertools.islice(itertools.cycle(turns), count)):
            due = started + TURN_S * (turn + np.arange(len(packets)) / len(packets))
            restamp(packets, due, turn * len(packets))
            step, last, ended_at = len(packets) // BURSTS, round(SECTOR_ENDS * len(packets)), 0.0
            for first in range(0, len(packets), step):
                time.sleep(max(due[first] - time.time(), 0))
                for index in range(first, min(first + step, len(packets))):
                    link.send(packets[index].data)
                    ended_at = time.time() if index == last else ended_at
            yield ended_at


def _cpu_s(service: Service) -> float:
    user, system = Path(f"/proc/{service.process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def _report(results: list[dict[str, Any]], ends: np.ndarray, health: dict[str, Any]) -> None:
    report.heading(f"{report.machine()}; {len(ends)} simulated turns, {health['frames']} frames")
    sent_at = np.array([result["sent_at"] for result in results[SETTLING_TURNS:]])
    step_ms = np.array([result["timing_ms"]["total"] for result in results[SETTLING_TURNS:]])
    late_ms = (sent_at - ends[np.searchsorted(ends, sent_at) - 1]) * 1e3
    report.times("the step", step_ms.tolist())
    report.times("the sector's last packet to the result", late_ms.tolist())
    report.figure("beyond the step, median", float(np.median(late_ms - step_ms)), "ms", most=3)
    report.figure("beyond the step, p99", float(np.quantile(late_ms - step_ms, 0.99)), "ms", most=8)
    report.figure("packets lost", health["packets_lost"], "", most=0)


if __name__ == "__main__":
    typer.run(main)
