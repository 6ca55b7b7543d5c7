"""Printing figures beside their targets."""

import os
import platform
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np


def heading(text: str) -> None:
    print(f"\n{text}", flush=True)


def machine() -> str:
    names = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cores, load = len(os.sched_getaffinity(0)), os.getloadavg()[0]
    return f"{names[0] if names else platform.machine()}, {cores} cores, load {load:.1f}"


def times(name: str, ms: Sequence[float]) -> None:
    print(f"  {name:44} {np.median(ms):9.2f} ms   p99 {np.quantile(ms, 0.99):9.2f} ms")


def figure(name: str, value: float, unit: str, least: float | None = None, most: float | None = None) -> None:
    target = ""
    if least is not None:
        target = f"target ≥ {least:g}: {'met' if value >= least else 'MISSED'}"
    elif most is not None:
        target = f"target ≤ {most:g}: {'met' if value <= most else 'MISSED'}"
    print(f"  {name:44} {value:9.2f} {unit:4} {target}", flush=True)


def ratio(one: Sequence[float], other: Sequence[float]) -> float:
    return float(np.median(one) / np.median(other))


def require_agreement(what: str, differences: int) -> None:
    if differences:
        raise SystemExit(f"{what} differ in {differences} places, so no time is reported")
