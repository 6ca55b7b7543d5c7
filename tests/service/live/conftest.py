import pytest

from railsight.simulation.drive import settings_for, simulate
from railsight.simulation.scenario import Obstacle, Scenario, Sensor

# At 8 m/s the train needs 51 m to stop, so the person calls for caution first, and then for the brake.
APPROACH = Scenario(duration_s=3.0, speeds=((0.0, 8.0),), sensor=Sensor(model="small"), obstacles=(Obstacle(at_m=66),))


@pytest.fixture(scope="session")
def approach():
    return [cloud for cloud, _ in simulate(APPROACH)]


@pytest.fixture(scope="session")
def settings(tmp_path_factory):
    path = tmp_path_factory.mktemp("settings") / "config.toml"
    path.write_text(settings_for(APPROACH).to_toml())
    return path


class MemoryLog:
    """Keeps the latest cause of each fault."""

    def __init__(self):
        self.faults = {}

    def change(self, event, **details):
        pass

    def fault(self, event, cause, **details):
        self.faults[event] = cause


@pytest.fixture
def log():
    return MemoryLog()
