"""Laying a second ride on a route."""

import pytest

from railsight.pipeline.learning import learn
from railsight.simulation.drive import settings_for, simulate
from railsight.simulation.scenario import Obstacle, Scenario, Sensor


@pytest.mark.slow
def test_a_ride_that_starts_earlier_in_a_tunnel_that_repeats_is_merged_in_the_right_place():
    ride = Scenario(seed=4, duration_s=22, speeds=[(0, 15)], sensor=Sensor(model="small"))
    config = settings_for(ride)
    first = learn((cloud for cloud, truth in simulate(ride) if truth.at_m >= 45), config).line
    with_a_person = ride.but(obstacles=[Obstacle(at_m=300, offset_m=0.3)])
    line = learn((cloud for cloud, _ in simulate(with_a_person)), config, first).line
    (route,) = line.routes
    assert (route.start_m, len(route.metres)) == pytest.approx((-45, 327), abs=2)
    assert line.fixture_reports() == []
