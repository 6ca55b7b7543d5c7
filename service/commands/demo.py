"""`railsight demo`."""

from pathlib import Path
from typing import Annotated

import typer

from ..options import BackendChoice, BackendOption

LINE_EVERY_FRAMES = 20
COLOURS = {"clear": "green", "caution": "yellow", "brake": "red", "blind": "magenta"}


def demo(
    backend: BackendOption = BackendChoice.auto,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write one JSON line for each frame.")] = None,
    view: Annotated[bool, typer.Option("--view", help="Play the drive in a browser.")] = False,
    http: Annotated[str, typer.Option(metavar="HOST:PORT", help="Where --view serves the page.")] = "127.0.0.1:8080",
) -> None:
    """Drive through a simulated tunnel, round a curve and up to a person. It needs no files."""
    from contextlib import nullcontext
    from functools import partial

    from ...pipeline import InputError, Pipeline
    from ...simulation.drive import settings_for, simulate
    from ...simulation.scenarios import SCENARIOS
    from ..logs import configure_logging
    from ..replay.outputs import STDOUT, ResultLines
    from ..replay.playback import exit_if_failed, play
    from ..replay.summary import Summary

    if view and out:
        raise InputError("--view writes no results; run the demo once with --view and once with --out")
    configure_logging(json=False)
    scenario = SCENARIOS["demo"](0)
    clouds = (cloud for cloud, _ in simulate(scenario))
    settings = settings_for(scenario)
    if view:
        from ..viewer.player import Player

        player = Player(settings, name="A simulated drive through a metro tunnel")
        player.serve(clouds, Pipeline(settings, backend.value), http)
        print(player.summary.text())
        return

    summary = Summary()
    shown = None
    say = partial(typer.echo, err=out == STDOUT)
    with ResultLines(out) if out else nullcontext() as lines, Pipeline(settings, backend.value) as pipeline:
        say(f"A simulated metro tunnel. A person stands {scenario.obstacles[0].at_m:.0f} m ahead, beyond a curve.")
        say("railsight gets only the LiDAR's points, its forward side and the track gauge.\n")
        for cloud, result in play(clouds, pipeline):
            summary.add(result)
            if lines:
                lines.add(cloud, result, pipeline)
            decision = result.decision
            speed_mps = result.motion.speed_mps
            if decision.level != shown or summary.frames % LINE_EVERY_FRAMES == 1:
                shown = decision.level
                speed = "speed unknown" if speed_mps is None else f"{speed_mps * 3.6:z.0f} km/h"
                stopping = "" if decision.stopping_m is None else f", stops in {decision.stopping_m:3.0f} m"
                ahead = [f", intruder at {track.distance_m:.1f} m" for track in result.tracks if track.intrudes]
                level = typer.style(f"{shown:<8}", fg=COLOURS[shown], bold=True)
                seen = f"free for {decision.clear_m:3.0f} m{stopping}{''.join(ahead)}"
                say(f"{summary.duration_s:5.1f} s {speed:>14}  {level} {seen}")
    say(f"\n{summary.text()}")
    exit_if_failed(summary.failed_frames)
