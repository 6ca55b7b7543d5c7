import re

import pytest
from typer.testing import CliRunner

from railsight.pipeline import InputError
from railsight.pipeline.backends import choice, gpu_process
from railsight.recordings import DriveWriter
from railsight.service.cli import app
from railsight.stages.core.cloud import Cloud
from tests.gpu.faults import FAULTS, Saboteur
from tests.scans import Scanner, filtered

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


@pytest.fixture
def verify(tmp_path, monkeypatch):
    def run(saboteur, frames=None, device="cpu"):
        scanner = Scanner(sweep_deg=70, start_deg=35)
        with DriveWriter(tmp_path / "drive.mcap") as writer:
            for frame, points in enumerate(frames or [scanner.frame(), scanner.frame(1), filtered(scanner.frame(2))]):
                writer.write(Cloud(points, 1 + frame / 10))
        saboteur.arm()
        monkeypatch.setattr(gpu_process.subprocess, "Popen", saboteur)
        return CliRunner().invoke(app, ["verify", str(tmp_path / "drive.mcap"), "--device", device])

    return run


def differing(output):
    return dict(re.findall(r"^(project|lamina|cluster) +(\d+) ", output, re.MULTILINE))


def test_backends_that_agree(verify):
    result = verify(Saboteur())
    assert result.exit_code == 0 and "3 frames gave 3 images, 2 by order" in result.output
    assert differing(result.output) == {"project": "0", "lamina": "0", "cluster": "0"}


@pytest.mark.parametrize(
    ("stage", "where", "byte"), [("project", "see", 64), ("lamina", "see", -2), ("cluster", "cluster", 0)]
)
def test_one_wrong_bit_is_found_in_its_stage(verify, stage, where, byte):
    result = verify(Saboteur(f"{where} output", lambda program: program.output[byte].bitwise_xor_(1)))
    assert result.exit_code == 1
    assert differing(result.output) == {"project": "0", "lamina": "0", "cluster": "0"} | {stage: "3"}


def test_a_failing_gpu_is_no_agreement(verify):
    result = verify(Saboteur("cluster", FAULTS["out of memory"][0]))
    assert result.exit_code == 1 and "out of memory" in result.output


def test_nothing_to_compare_is_no_agreement(verify):
    error = verify(Saboteur(), [filtered(Scanner().frame())[:50]]).exception
    assert isinstance(error, InputError) and "enough returns" in str(error)


def test_no_device(verify, monkeypatch):
    monkeypatch.setattr(choice, "DRIVER_FILES", ())
    error = verify(Saboteur(), device="cuda").exception
    assert isinstance(error, InputError) and "--device cpu" in str(error)
