"""`railsight simulate`."""

from pathlib import Path
from typing import Annotated

import typer

OutOption = Annotated[Path | None, typer.Option(metavar="FILE.mcap", help="The drive, with its settings and truth.")]
TruthOption = Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the truth, as JSON lines.")]
SettingsOption = Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the settings, as TOML.")]
MirrorOption = Annotated[bool, typer.Option("--mirror", help="Mirror the scenario left to right.")]


def simulate(
    scenario: Annotated[str | None, typer.Argument(metavar="SCENARIO", help="A name, or a TOML file.")] = None,
    out: OutOption = None,
    seed: Annotated[int | None, typer.Option(min=0, help="Draws the curves, obstacles, mount and noise.")] = None,
    duration: Annotated[float | None, typer.Option(metavar="S", min=0.1, max=7200, help="Seconds to drive.")] = None,
    mirror: MirrorOption = False,
    truth: TruthOption = None,
    settings: SettingsOption = None,
    names: Annotated[bool, typer.Option("--list", help="Name the built-in scenarios.")] = False,
    show: Annotated[bool, typer.Option("--print", help="Print the scenario as TOML, to start your own from.")] = False,
) -> None:
    """Ray-cast a drive, and write it with its settings and exact truth.

    The MCAP file holds ROS 2 PointCloud2 messages, with config.toml and truth.jsonl attached.

    \b
    The truth has one line for each frame, in the axes of the results:
      stamp, at_m, speed_mps  the time, the place on the line and the speed
      height_m                the sensor's height above the rail tops
      axis, roll_deg          the centre line and its cant, every 5 m
      sight_m, in_tunnel      how far the centre line is in view, and whether
                              the next 200 m are in a tunnel
      window                  clean, impaired or covered
      objects                 each with its id, label, scene, distance_m,
                              offset_m, position, size and moving; its gap_m to
                              the envelope, negative inside; the rays that met
                              it inside the envelope, and their returns
    """
    from ...pipeline import InputError
    from ...simulation import drive
    from ...simulation.car import RATE_HZ
    from ...simulation.files import load_scenario
    from ...simulation.scenarios import SCENARIOS
    from ..labelled import save
    from ..logs import configure_logging
    from ..progress import with_progress
    from ..replay.outputs import refuse_overwriting
    from ..replay.playback import announce_compiling

    if names:
        print("\n".join(sorted(SCENARIOS)))
        return
    if scenario is None:
        raise InputError("give a scenario's name or TOML file; `railsight simulate --list` names the built-in ones")
    chosen = load_scenario(scenario, seed)
    chosen = chosen.but(duration_s=duration or chosen.duration_s, mirrored=chosen.mirrored != mirror)
    if show:
        print(chosen.to_toml(), end="")
        return
    if out is None:
        raise InputError("say where the drive goes, with --out FILE.mcap")
    refuse_overwriting({"--out": out, "--truth": truth, "--settings": settings}, [Path(scenario)])
    configure_logging(json=False)
    with announce_compiling():
        frames = with_progress(drive.simulate(chosen), round(chosen.duration_s * RATE_HZ), "ray-casting")
        print(save(frames, drive.settings_for(chosen), out, truth, settings))
