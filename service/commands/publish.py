"""`railsight publish`."""

from typing import Annotated

import typer

from ...stages.core.errors import InputError
from ..live.options import AllowOption, KeyOption
from ..live.stopping import StopRequest
from ..options import DriveArgument, TopicOption


def publish(
    path: DriveArgument,
    to: Annotated[str, typer.Option(metavar="ENDPOINT", help="Where to bind, as in tcp://127.0.0.1:5555.")],
    rate: Annotated[float, typer.Option(help="Times as fast as it was recorded.")] = 1.0,
    loop: Annotated[bool, typer.Option("--loop", help="Start again at the end.")] = False,
    topic: TopicOption = None,
    hz: Annotated[float, typer.Option(metavar="HZ", help="Frames a second, for files without stamps.")] = 10.0,
    cdr: Annotated[bool, typer.Option("--cdr", help="Send ROS 2 PointCloud2 messages, not msgpack.")] = False,
    subscribers: Annotated[int, typer.Option(min=0, metavar="N", help="Wait for so many before starting.")] = 1,
    key: KeyOption = None,
    allow: AllowOption = None,
) -> None:
    """Play a recorded drive onto a stream, as a sensor would."""
    stop = StopRequest()
    import zmq

    from ...recordings import open_drive
    from ..live import keys, publisher, sockets
    from ..live.journal import Journal
    from ..logs import configure_logging
    from ..playback import finish, log_notes

    if not rate > 0:
        raise InputError(f"--rate is {rate}; give a number above 0, such as 1 for real time")
    configure_logging(json=False)
    own_keys = keys.server_keys(key, allow)
    keys.refuse_idle_key(key, own_keys, needs="--allow")
    drive = open_drive(path, topic, hz)
    log_notes(drive)
    with Journal() as journal, sockets.bound(sockets.FRAMES, to, own_keys, journal) as socket:
        journal.change("waiting", subscribers=subscribers, endpoint=socket.getsockopt_string(zmq.LAST_ENDPOINT))
        publisher.await_subscribers(socket, subscribers, stop)
        journal.change("publishing", drive=str(path))
        sent = publisher.send_frames(publisher.repeated(drive) if loop else drive, socket, stop, rate=rate, cdr=cdr)
        journal.change("published", frames=sent)
    finish(drive)
