"""Simulated drives that between them reach every kernel, for the warm-up and for `railsight compile`.

`serve` runs this module as a child process, so that the simulator is never loaded into the service. The child reads a
pickled request from stdin, and writes the pickled drives to stdout.
"""

import os
import pickle
import sys
import threading

from ..pipeline import Cloud, Config
from ..pipeline.learning import learn
from ..simulation.drive import settings_for, simulate
from ..simulation.scenario import Haze, Obstacle, Scenario, Sensor, Stretch
from .live.warmup import Rehearsal, rehearse

# Long enough to learn the layout, find the speed and confirm the person. Dust, switches and signs have own kernels.
REHEARSAL = Scenario(
    duration_s=1.0,
    start_m=10,
    speeds=((0.0, 12.0),),
    sensor=Sensor(model="small"),
    line=(Stretch(length_m=120, shape="box", neighbour_m=4.1, switch="facing"),),
    obstacles=(Obstacle(at_m=55), Obstacle(kind="box", at_m=35, size_m=(0.3, 0.3, 0.3), reflectivity=2.4)),
    hazes=(Haze(at_m=30),),
)
LEARNING_RIDE = REHEARSAL.but(
    duration_s=4.0,
    speeds=((0.0, 20.0),),
    line=(Stretch(length_m=30), Stretch(shape="box", length_m=20), Stretch(shape="horseshoe")),
    hazes=(),
)
SHUFFLED_FRAMES = 2
ON_LINE_FRAMES = 22  # until the place is confirmed, and the person who was learned as a fixture is excused


def rehearsals(config: Config, with_line: bool = False, with_packets: bool = False) -> list[Rehearsal]:
    """One for each path through the pipeline: rails, a street, the user's own settings, and a learned line."""
    ordered = _clouds(REHEARSAL)
    shuffled = _clouds(REHEARSAL.with_sensor(shuffled=True))
    rails = settings_for(REHEARSAL)
    tilted_street = rails.but(track={"rails": False}, sensor={"rotation_deg": (10.0, 0.0, 0.0)})
    drives = [
        Rehearsal(rails, ordered[:-SHUFFLED_FRAMES] + shuffled[-SHUFFLED_FRAMES:], as_packets=with_packets),
        Rehearsal(tilted_street, shuffled),
        Rehearsal(config, ordered),
        Rehearsal(rails.but(track={"gauge_m": 0.6}), ordered[:1]),  # blind, so that the cause is sought for a hint
    ]
    if with_line:
        ride = _clouds(LEARNING_RIDE)
        drives.append(Rehearsal(rails, ride[:ON_LINE_FRAMES], learn(ride, rails).line.with_approved()))
    return drives


def _clouds(scenario: Scenario) -> list[Cloud]:
    return [cloud for cloud, _ in simulate(scenario)]


def _end_with_the_service() -> None:
    os.read(sys.stdin.fileno(), 1)  # returns when the pipe's other end closes, however the service ended
    os._exit(0)


def _answer_the_service() -> None:
    answer = sys.stdout.buffer
    sys.stdout = sys.stderr  # nothing else may write into the answer
    needs, compiles = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_end_with_the_service, daemon=True).start()
    drives = rehearsals(*needs)
    if compiles:
        rehearse(drives)
    pickle.dump(drives, answer)
    answer.flush()
    os._exit(0)  # the interpreter's own exit would first walk all of Numba's objects


if __name__ == "__main__":
    _answer_the_service()
