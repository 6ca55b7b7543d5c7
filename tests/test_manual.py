"""The manual against the code: its links lead somewhere, its commands exist, and its lists are complete."""

import re
import shlex
from dataclasses import fields
from pathlib import Path

import pytest
import typer.main
from typer.testing import CliRunner

from railsight.service.cli import app
from railsight.service.live.health.vitals import Vitals
from railsight.service.live.wire import OPTIONAL, REQUIRED
from railsight.service.replay.events import Event
from railsight.simulation.truth import TrueObject, Truth

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
COMMANDS = typer.main.get_command(app).commands
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", re.sub(r"```.*?```", "", page.read_text(), flags=re.S), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def missing_from(page, names):
    text = (ROOT / "docs" / page).read_text()
    return [name for name in names if f"`{name}`" not in text]


@each_page
def test_every_link_leads_to_a_file_and_a_heading(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text()):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_links_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme] == []


@each_page
def test_every_printed_command_has_its_options(page):
    for line in re.findall(r"(?:^ {4}|`|&& |bin/)railsight ([a-z][^`&|\n]*)", page.read_text(), re.M):
        name, *words = shlex.split(line, comments=True)
        options = {"--help", *(option for parameter in COMMANDS[name].params for option in parameter.opts)}
        assert {word for word in words if word.startswith("--")} <= options, line


def test_it_names_every_key_of_a_frame_and_of_health():
    assert missing_from("stream.md", REQUIRED + OPTIONAL) == []
    assert missing_from("operations.md", Vitals().report()) == []


def test_it_names_every_event_of_the_services_log():
    sources = [path for folder in ("live", "ros2") for path in (ROOT / "service" / folder).rglob("*.py")]
    logged = r'log\.(?:fault|change|begin_with)\(\s*"(\w+)"'
    events = {event for path in sources for event in re.findall(logged, path.read_text())}
    assert "listening" in events
    assert missing_from("operations.md", events) == []


@pytest.mark.parametrize(
    ("command", "names"),
    [("batch", [field.name for field in fields(Event)]), ("simulate", [*Truth.model_fields, *TrueObject.model_fields])],
)
def test_a_commands_help_names_every_field_that_it_writes(command, names):
    words = re.findall(r"\w+", CliRunner().invoke(app, [command, "--help"]).stdout)
    assert [name for name in names if name not in words] == []
