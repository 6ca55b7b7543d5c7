"""`railsight publish`."""

from pathlib import Path
from typing import Annotated

import typer

from ...stages.core.errors import InputError
from ..live.options import AllowOption, KeyOption
from ..live.stopping import StopRequest
from ..options import ConfigOption, DriveArgument, TopicOption, load_config


def publish(
    path: DriveArgument,
    to: Annotated[
        str, typer.Option(metavar="ENDPOINT", help="As in tcp://127.0.0.1:5555, udp://127.0.0.1:2368 or ros2:/points.")
    ],
    rate: Annotated[float, typer.Option(help="Times as fast as it was recorded.")] = 1.0,
    loop: Annotated[bool, typer.Option("--loop", help="Start again at the end.")] = False,
    topic: TopicOption = None,
    hz: Annotated[float, typer.Option(metavar="HZ", help="Frames a second, for files without stamps.")] = 10.0,
    cdr: Annotated[bool, typer.Option("--cdr", help="Send ROS 2 PointCloud2 messages, not msgpack.")] = False,
    subscribers: Annotated[int, typer.Option(min=0, metavar="N", help="Wait for so many before starting.")] = 1,
    key: KeyOption = None,
    allow: AllowOption = None,
    config: ConfigOption = None,
    settings: Annotated[
        Path | None, typer.Option(metavar="FILE", help="For udp://: write the settings that read these packets.")
    ] = None,
) -> None:
    """Play a recorded drive as a sensor would: onto a stream, as UDP packets or as a ROS 2 topic.

    Each frame is sent when its stamp says, with pauses cut to 10 s. With --loop, the stamps jump back at each lap.
    Under a --rate of 1, frames fall behind their stamps, and `serve` finds them late.

    To udp://, a packet capture is sent as it was recorded. Any other drive is sent as a Pandar128's packets, and
    needs --settings.
    """
    stop = StopRequest()
    import zmq

    from ...recordings import open_drive
    from ...recordings.packets.playing import Capture
    from ..live import keys, sockets
    from ..live.health.log import EventLog
    from ..live.inputs.choice import ROS2, UDP
    from ..live.outputs import publisher
    from ..live.outputs.stand_in import StandIn
    from ..logs import configure_logging
    from ..replay.outputs import refuse_overwriting
    from ..replay.playback import announce_compiling, finish, log_notes, settings_for

    if not rate > 0:
        raise InputError(f"--rate is {rate}; give a number above 0, such as 1 for real time")
    configure_logging(json=False)
    own_keys = keys.server_keys(key, allow)
    given = load_config(config) if config else None
    keys.refuse_idle_key(key, own_keys, needs="--allow")
    if own_keys and to.startswith((UDP, ROS2)):
        raise InputError(f"{to} cannot be authenticated; --allow is for a ZeroMQ stream")
    drive = open_drive(path, topic, hz, given and given.sensor)
    needs_encoding = to.startswith(UDP) and not isinstance(drive.source, Capture)
    if needs_encoding and not settings:
        raise InputError("this drive is sent as a Pandar128's packets; add --settings FILE.toml for `serve` to read")
    if settings and not needs_encoding:
        raise InputError("--settings is only for playing a drive of clouds to udp://; leave it out")
    log_notes(drive)
    clouds = publisher.repeated(drive.frames) if loop else drive
    with EventLog() as log:
        if settings:
            outputs = {"--settings": settings, "its calibration": settings.with_suffix(".csv")}
            refuse_overwriting(outputs, filter(None, [*drive.files, config]))
            with announce_compiling():
                stand_in = StandIn(drive, settings_for(drive, given))
            stand_in.save_settings(settings)
            log.change("publishing", drive=str(path), settings=str(settings))
            sent = {"packets": publisher.send_packets(publisher.encoded_bursts(clouds, stand_in), to, stop, rate=rate)}
        elif to.startswith(UDP) and isinstance(capture := drive.source, Capture):
            log.change("publishing", drive=str(path))
            batches = publisher.repeated(lambda: capture.batches([])) if loop else capture.batches(drive.losses)
            sent = {"packets": publisher.send_packets(publisher.captured_bursts(batches), to, stop, rate=rate)}
        elif to.startswith(ROS2):
            log.change("waiting", subscribers=subscribers, endpoint=to)
            sent = {"frames": publisher.send_to_topic(clouds, to, stop, rate=rate, subscribers=subscribers)}
        else:
            with sockets.bound(sockets.FRAMES, to, own_keys, log) as socket:
                log.change("waiting", subscribers=subscribers, endpoint=socket.getsockopt_string(zmq.LAST_ENDPOINT))
                publisher.await_subscribers(socket, subscribers, stop)
                log.change("publishing", drive=str(path))
                sent = {"frames": publisher.send_frames(clouds, socket, stop, rate=rate, cdr=cdr)}
        log.change("published", **sent)
    finish(drive)
