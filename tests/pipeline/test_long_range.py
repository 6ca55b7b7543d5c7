import pytest

from railsight.pipeline import Pipeline
from railsight.pipeline.learning import learn
from railsight.simulation.drive import settings_for, simulate
from railsight.simulation.scenario import Scenario, Sensor, Stretch
from tests.pipeline.drives import intruder, person

SECTIONS = ("box", 45), ("tube", 30), ("horseshoe", 55), ("box", 400)
STRAIGHT = Scenario(
    seed=5,
    sensor=Sensor(model="narrow_rosette", height_m=1.6),
    line=[Stretch(shape=shape, length_m=length_m, cabinets=0.15) for shape, length_m in SECTIONS],
)


@pytest.mark.slow
def test_on_a_learned_straight_line_a_narrow_rosette_holds_a_person_from_300_m():
    config = settings_for(STRAIGHT)
    ride = simulate(STRAIGHT.but(duration_s=20, speeds=[(0, 22)]))
    pipeline = Pipeline(config, line=learn((cloud for cloud, _ in ride), config).line)
    approach = simulate(STRAIGHT.but(duration_s=7.5, speeds=[(0, 18)], obstacles=[person(420)]))
    results = [(pipeline.step(cloud), truth.objects) for cloud, truth in approach]
    held = [(result, objects[0]) for result, objects in results if objects and objects[0].distance_m < 310]
    assert len(held) > 10
    for result, true in held:
        assert intruder(result).distance_m == pytest.approx(true.distance_m, abs=1)
