"""The live service, from binding its ports to its clean stop."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import zmq

from ...pipeline import Config
from ..viewer.live import LiveView
from . import process, sockets, systemd
from .http import HttpServer
from .inbox import Inbox
from .incidents import IncidentRecorder
from .journal import Journal
from .keys import ClientKeys, ServerKeys
from .outbox import Outbox
from .probes import probe_routes
from .stopping import SignalRequest, StopRequest
from .subscription import Subscription
from .vitals import Vitals
from .warmup import warm_up
from .watch import BLIND_PERIOD_S, Watch

INPUT_BACKLOG = 1  # the inbox empties it at once; each place may cost 64 MiB


@dataclass(frozen=True, slots=True, kw_only=True)
class ServiceOptions:
    input: str
    output: str
    http: str
    backend: Literal["auto", "gpu", "cpu"]
    input_keys: ClientKeys | None
    output_keys: ServerKeys | None
    incidents: Path | None
    quota_bytes: int


def run_service(options: ServiceOptions, config: Config, stop: StopRequest, acknowledge: SignalRequest) -> None:
    process.prepare(frugal=options.incidents is not None)
    vitals, view = Vitals(), LiveView(config)
    with ExitStack() as stack:
        own = stack.enter_context
        journal = own(Journal())
        own(journal.taking_all_logs())
        output = own(sockets.bound(sockets.RESULTS, options.output, options.output_keys, journal))
        http = own(HttpServer(options.http, [*probe_routes(vitals), *view.routes]))
        subscription = own(Subscription(options.input, options.input_keys, journal, backlog=INPUT_BACKLOG))
        inbox = own(Inbox(subscription, vitals, journal, config.sensor.frame_id))
        watch = own(Watch(config, options.backend, inbox, vitals, journal))
        incidents = options.incidents and own(
            IncidentRecorder(options.incidents, options.quota_bytes, config, vitals, journal)
        )
        outbox = Outbox(output, vitals, journal)
        endpoint = output.getsockopt_string(zmq.LAST_ENDPOINT)
        journal.change("listening", input=options.input, output=endpoint, http=http.url, run_id=vitals.run_id)

        if _warm_up_while_blind(config, watch, outbox, stop):
            inbox.open()
            journal.change("warm", version=vitals.version)
            systemd.notify("READY=1")
        for result, frame in watch.results(lambda: not stop.made):
            message = outbox.send(result, frame)
            systemd.notify("WATCHDOG=1", f"STATUS={result.decision.level}: {result.decision.reason}")
            view.offer(result, watch.pipeline)
            if incidents and frame:
                incidents.offer(frame.cloud, result, message)
            del frame  # or it would be held all through the next step
            if acknowledge.take():
                watch.acknowledge()
            process.stay_small()
        outbox.send(watch.blind("stopping"), None)
        systemd.notify("STOPPING=1")


def _warm_up_while_blind(config: Config, watch: Watch, outbox: Outbox, stop: StopRequest) -> bool:
    """Compiling can take a minute, in which the service must be heard, and can be stopped."""
    compiler = ThreadPoolExecutor(1, "warm-up")
    warming = compiler.submit(warm_up, config)
    compiler.shutdown(wait=False)
    while not warming.done():
        if stop.made:
            return False
        outbox.send(watch.blind("starting"), None)
        stop.sleep_until(time.monotonic() + BLIND_PERIOD_S)
    warming.result()
    process.settle()
    return True
