"""The live service, from binding its ports to its clean stop."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

import zmq

from ..viewer.live import LiveView
from . import process, sockets
from .deployment import Deployment, DeploymentFiles, Reloader
from .health.http import HttpServer
from .health.log import EventLog
from .health.probes import probe_routes
from .health.systemd import Notifier
from .health.vitals import Vitals
from .incidents.recorder import IncidentRecorder
from .inputs.choice import ROS2, UDP, open_input
from .inputs.inbox import Inbox
from .keys import ClientKeys, ServerKeys
from .outputs.outbox import Outbox
from .stopping import SignalRequest, StopRequest
from .warmup import warm_up
from .watch import BLIND_PERIOD_S, Watch

INPUT_BACKLOG = 1  # the inbox empties it at once; each place may cost 64 MiB


@dataclass(frozen=True, slots=True, kw_only=True)
class ServiceOptions:
    input: str
    odometry: str | None
    outputs: list[str]
    http: str
    http_hosts: list[str]
    backend: Literal["auto", "gpu", "cpu"]
    input_keys: ClientKeys | None
    output_keys: ServerKeys | None
    incidents: Path | None
    quota_bytes: int
    files: DeploymentFiles


class Signals(NamedTuple):
    stop: StopRequest
    acknowledge: SignalRequest
    reload: SignalRequest


def run_service(options: ServiceOptions, signals: Signals) -> None:
    deployment = options.files.read()
    process.prepare(frugal=options.incidents is not None)
    with ExitStack() as stack:
        Service(options, deployment, stack).run(signals)


class Service:
    """Binds its ports when made. `stack` closes all that it opens."""

    def __init__(self, options: ServiceOptions, deployment: Deployment, stack: ExitStack) -> None:
        own, config = stack.enter_context, deployment.config
        self._vitals = vitals = Vitals()
        self._view, self._systemd = LiveView(config), Notifier()
        self._log = log = own(EventLog(held=True))
        own(log.taking_all_logs())
        streams = [name for name in options.outputs if not name.startswith(ROS2)]
        outlets = [own(sockets.bound(sockets.RESULTS, name, options.output_keys, log)) for name in streams]
        self._topics = []
        for name in (name for name in options.outputs if name not in streams):
            from ..ros2.output import TopicOutput

            self._topics.append(own(closing(TopicOutput(name))))
        self._outbox = Outbox(outlets, self._topics, vitals, log)
        http = own(HttpServer(options.http, [*probe_routes(vitals), *self._view.routes], options.http_hosts))
        source = open_input(
            options.input,
            config.sensor,
            options.input_keys,
            log,
            backlog=INPUT_BACKLOG,
            sector_only=True,
            odometry=options.odometry,
        )
        self._inbox = own(Inbox(own(closing(source)), vitals, log, config.sensor.frame_id))
        self._watch = own(Watch(config, options.backend, self._inbox, vitals, log, deployment.line))
        self._incidents = options.incidents and own(
            IncidentRecorder(options.incidents, options.quota_bytes, config, vitals, log)
        )
        self._warm_up = partial(warm_up, config, deployment.line is not None, options.input.startswith(UDP))
        self._reloader = Reloader(options.files, config if options.input.startswith(UDP) else None)
        output = outlets[0].getsockopt_string(zmq.LAST_ENDPOINT) if outlets else options.outputs[0]
        ports = {"input": options.input, "output": output, "http": http.url}
        log.begin_with("listening", **self._deployed(deployment), **ports, run_id=vitals.run_id)

    def run(self, signals: Signals) -> None:
        watch, outbox, systemd = self._watch, self._outbox, self._systemd
        if _warm_up_while_blind(self._warm_up, watch, outbox, signals.stop):
            self._inbox.open()
            self._log.change("warm", version=self._vitals.version)
            systemd.announce("READY=1")
        for result, frame in watch.results(lambda: not signals.stop.made):
            message = outbox.send(result, frame)
            systemd.notify("WATCHDOG=1", f"STATUS={result.decision.level}: {result.decision.reason}")
            self._view.offer(result, watch.pipeline)
            for topic in self._topics:
                topic.show(result, watch.pipeline, self._vitals.status())
            if self._incidents and frame:
                self._incidents.offer(frame.cloud, result, message)
            del frame  # or it would be held all through the next step
            if signals.acknowledge.take():
                watch.acknowledge()
            if signals.reload.take():
                self._reloader.start()
            self._take_reloaded()
            process.stay_small()
        outbox.send(watch.blind("stopping"), None)
        systemd.announce("STOPPING=1")

    def _take_reloaded(self) -> None:
        try:
            deployment = self._reloader.take()
        except Exception as error:  # no file may end the service
            self._vitals.reload_fault = str(error)
            self._vitals.count("reloads_refused")
            self._log.fault("reload_refused", f"{error}; the old settings stay")
            return
        if deployment:
            config = deployment.config
            self._watch.pipeline.reconfigure(config, deployment.line)
            self._inbox.frame_id = config.sensor.frame_id
            self._view.page.configure(config)
            if self._incidents:
                self._incidents.config = config
            self._vitals.count("reloads")
            self._log.change("reloaded", **self._deployed(deployment))

    def _deployed(self, deployment: Deployment) -> dict[str, str | None]:
        """Note what runs from now on, and give it for the log."""
        vitals = self._vitals
        vitals.settings_digest, vitals.reload_fault = deployment.config.digest, None
        vitals.line_digest = deployment.line and deployment.line.digest
        return {"version": vitals.version, "settings_digest": vitals.settings_digest, "line_digest": vitals.line_digest}


def _warm_up_while_blind(rehearsal: Callable[[], None], watch: Watch, outbox: Outbox, stop: StopRequest) -> bool:
    """Compiling can take a minute, in which the service must be heard, and can be stopped."""
    compiler = ThreadPoolExecutor(1, "warm-up")
    warming = compiler.submit(rehearsal)
    compiler.shutdown(wait=False)
    while not warming.done():
        if stop.made:
            return False
        outbox.send(watch.blind("starting"), None)
        stop.sleep_until(time.monotonic() + BLIND_PERIOD_S)
    warming.result()
    process.settle()
    return True
