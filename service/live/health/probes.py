"""The HTTP routes that report the service's vitals."""

from collections.abc import Iterator
from typing import get_args

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, InfoMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from ....stages.decision import Level
from .vitals import COUNTERS, Vitals

UNCACHED = {"Cache-Control": "no-store"}


def probe_routes(vitals: Vitals) -> list[Route]:
    registry = CollectorRegistry()
    registry.register(_Metrics(vitals))
    ProcessCollector(registry=registry)

    async def livez(_: Request) -> Response:
        return _verdict(vitals.is_live(), "live")

    async def readyz(_: Request) -> Response:
        return _verdict(vitals.status() != "unavailable", "ready")

    async def health(_: Request) -> Response:
        report = vitals.report()
        return JSONResponse(report, 503 if report["status"] == "unavailable" else 200, UNCACHED)

    async def metrics(_: Request) -> Response:
        return Response(generate_latest(registry), headers=UNCACHED, media_type=CONTENT_TYPE_LATEST)

    return [Route(f"/{probe.__name__}", probe) for probe in (livez, readyz, health, metrics)]


def _verdict(holds: bool, claim: str) -> Response:
    return PlainTextResponse(f"{claim}\n" if holds else f"not {claim}\n", 200 if holds else 503, UNCACHED)


class _Metrics(Collector):
    def __init__(self, vitals: Vitals) -> None:
        self._vitals = vitals

    def collect(self) -> Iterator[Metric]:
        report = self._vitals.report()
        result = self._vitals.result()
        deployed = {name: report[name] or "" for name in ("version", "backend", "settings_digest", "line_digest")}
        yield InfoMetricFamily("railsight", "What runs", deployed)
        for name, meaning in COUNTERS.items():
            yield CounterMetricFamily(f"railsight_{name}", meaning, report[name])
        for name, meaning, value in (
            ("ready", "1 while results are fresh and not blind", report["status"] != "unavailable"),
            ("degraded", "1 while it works, with a fault", report["status"] == "degraded"),
            ("fallback", "1 once the CPU has taken over from the GPU", report["fallback_reason"] is not None),
            ("frame_age_seconds", "Since the last processed frame arrived", report["frame_age_s"]),
            ("clear_meters", "How far the envelope was seen to be free", result.decision.clear_m),
            ("speed_meters_per_second", "The vehicle's speed", result.motion.speed_mps),
        ):
            if value is not None:
                yield GaugeMetricFamily(f"railsight_{name}", meaning, float(value))
        levels = GaugeMetricFamily("railsight_level", "1 for the level of the latest decision", labels=["level"])
        for level in get_args(Level):
            levels.add_metric([level], float(level == result.decision.level))
        yield levels
        yield from self._vitals.latency.collect()
