"""The live service, from binding its ports to its clean stop."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

import zmq

from ...pipeline import Result
from ..viewer.live import LiveView
from . import process, sockets
from .deployment import Deployment, DeploymentFiles, Reloader
from .evidence import Evidence, EvidenceOptions
from .health.http import HttpServer
from .health.log import EventLog
from .health.probes import probe_routes
from .health.systemd import Notifier
from .health.vitals import Vitals
from .inputs.choice import ROS2, UDP, open_input
from .inputs.inbox import Inbox
from .keys import ClientKeys, ServerKeys
from .outputs.outbox import Outbox
from .state import StateKeeper
from .stopping import SignalRequest, StopRequest
from .warmup import warm_up
from .watch import BLIND_PERIOD_S, Watch
from .wire import Frame

INPUT_BACKLOG = 1  # the inbox empties it at once; each place may cost 64 MiB


@dataclass(frozen=True, slots=True, kw_only=True)
class ServiceOptions:
    input: str
    odometry: str | None
    imu: str | None
    outputs: list[str]
    http: str
    http_hosts: list[str]
    backend: Literal["auto", "gpu", "cpu"]
    input_keys: ClientKeys | None
    output_keys: ServerKeys | None
    state: Path
    evidence: EvidenceOptions
    files: DeploymentFiles


class Signals(NamedTuple):
    stop: StopRequest
    acknowledge: SignalRequest
    button: SignalRequest
    reload: SignalRequest


def run_service(options: ServiceOptions, signals: Signals) -> None:
    deployment = options.files.read()
    process.prepare(frugal=options.evidence.incidents is not None)
    with ExitStack() as stack:
        Service(options, deployment, stack).run(signals)


class Service:
    """Binds its ports when made. `stack` closes all that it opens."""

    def __init__(self, options: ServiceOptions, deployment: Deployment, stack: ExitStack) -> None:
        own = stack.enter_context
        config = deployment.config
        self._vitals = vitals = Vitals()
        self._view = LiveView(config)
        self._systemd = Notifier()
        self._log = log = own(EventLog(held=True))
        own(log.taking_all_logs())
        output = self._open_outputs(options, stack)
        http = own(HttpServer(options.http, [*probe_routes(vitals), *self._view.routes], options.http_hosts))
        source = open_input(
            options.input,
            config.sensor,
            options.input_keys,
            log,
            backlog=INPUT_BACKLOG,
            sector_only=True,
            odometry=options.odometry,
            imu=options.imu,
        )
        self._inbox = own(Inbox(own(closing(source)), vitals, log, config.sensor.frame_id))
        self._evidence = Evidence(options.evidence, options.input, deployment, vitals, log, stack)
        self._state = own(StateKeeper(options.state, options.input, vitals, log))
        self._watch = own(Watch(deployment, options.backend, self._state.restored, self._inbox, vitals, log))
        self._warm_up = partial(warm_up, config, deployment.line is not None, options.input.startswith(UDP))
        self._reloader = Reloader(options.files, config if options.input.startswith(UDP) else None)
        places = {"input": options.input, "output": output, "http": http.url, "state": str(self._state.file.path)}
        log.begin_with("listening", **self._deployed(deployment), **places, run_id=vitals.run_id)

    def run(self, signals: Signals) -> None:
        if self._warm_up_while_blind(signals.stop):
            self._inbox.open()
            self._log.change("warm", version=self._vitals.version)
            self._systemd.announce("READY=1")
        for result, frame in self._watch.results(lambda: not signals.stop.made):
            self._publish(result, frame)
            del frame  # or it would be held all through the next step
            self._systemd.notify("WATCHDOG=1", f"STATUS={result.decision.level}: {result.decision.reason}")
            self._obey(signals)
            self._state.offer(self._watch.remember(), self._watch.stepped_at, result)
            process.stay_small()
        self._publish(self._watch.blind("stopping"))
        self._systemd.announce("STOPPING=1")

    def _open_outputs(self, options: ServiceOptions, stack: ExitStack) -> str:
        """Open the streams and topics for results. Returns the first one's address, with the port that it got."""
        streams = [name for name in options.outputs if not name.startswith(ROS2)]
        outlets = [
            stack.enter_context(sockets.bound(sockets.RESULTS, name, options.output_keys, self._log))
            for name in streams
        ]
        self._topics = []
        for name in (name for name in options.outputs if name not in streams):
            from ..ros2.output import TopicOutput

            self._topics.append(stack.enter_context(closing(TopicOutput(name))))
        self._outbox = Outbox(outlets, self._topics, self._vitals, self._log)
        return outlets[0].getsockopt_string(zmq.LAST_ENDPOINT) if outlets else options.outputs[0]

    def _warm_up_while_blind(self, stop: StopRequest) -> bool:
        """Compiling can take a minute, in which a restored brake must be heard and a stop obeyed."""
        compiler = ThreadPoolExecutor(1, "warm-up")
        warming = compiler.submit(self._warm_up)
        compiler.shutdown(wait=False)
        while not warming.done():
            if stop.made:
                return False
            self._publish(self._watch.blind("starting"))
            stop.sleep_until(time.monotonic() + BLIND_PERIOD_S)
        warming.result()
        process.settle()
        return True

    def _publish(self, result: Result, frame: Frame | None = None) -> None:
        """Send the result to its consumers first, and then to the pages and the records."""
        pipeline = self._watch.pipeline
        sent = self._outbox.send(result, frame)
        self._view.offer(result, pipeline, sent.fields["valid_for_ms"] / 1000)
        for topic in self._topics:
            topic.show(result, pipeline, self._vitals.status())
        self._evidence.add(result, sent, frame, self._watch.memory, pipeline.view)

    def _obey(self, signals: Signals) -> None:
        if signals.acknowledge.take():
            self._evidence.acknowledged(*self._watch.acknowledge())
        if signals.button.take():
            self._evidence.press_button()
        if signals.reload.take():
            self._reloader.start()
        self._take_reloaded()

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
            self._evidence.deploy(deployment)
            self._vitals.count("reloads")
            self._log.change("reloaded", **self._deployed(deployment))

    def _deployed(self, deployment: Deployment) -> dict[str, str | None]:
        """Note what runs from now on, and give it for the log."""
        vitals = self._vitals
        vitals.settings_digest = deployment.config.digest
        vitals.line_digest = deployment.line and deployment.line.digest
        vitals.reload_fault = None
        return {"version": vitals.version, "settings_digest": vitals.settings_digest, "line_digest": vitals.line_digest}
