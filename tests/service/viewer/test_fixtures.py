import numpy as np
import pytest
from playwright.sync_api import expect

from railsight.pipeline import Config
from railsight.service.viewer.fixtures import fixture_text, fixtures_page
from railsight.stages.line.line import FixtureReport
from tests.service.viewer import staged
from tests.service.viewer.browser import PHONE, cut_off

MAST_M = np.array([(0.5, 1.15, up) for up in np.arange(0, 4.5, 0.1)])  # it goes on above the envelope


def fixture(number, chainage_m, width_m, height_m, **states):
    voxels_m = np.array(
        [(0, 1.1 - y / 20, z / 20) for y in range(int(20 * width_m)) for z in range(int(20 * height_m))]
    )
    states = {"approved": False, "could_hold_person": False, "ends_track": False} | states
    return FixtureReport(number, "up", chainage_m, voxels_m, surroundings_m=MAST_M, **states)


FIXTURES = [
    fixture(1, 20, 0.1, 3, approved=True),
    *(fixture(number, 40 + number / 10, 0.1, 0.1) for number in range(2, 12)),
    fixture(12, 90, 0.5, 1.75, could_hold_person=True),
]


def test_what_could_hold_a_person_comes_first_and_weeds_share_a_picture(page):
    page.set_content(fixtures_page(staged.MARKUP, FIXTURES, Config()))
    expect(page.locator(".fixture h2")).to_contain_text(
        [
            "waits for approvalcould hold a personFixture 12: up at 90.0 m",
            "waits for approval10 small fixtures: up at 40.2 mNumbers 2,3,4,5,6,7,8,9,10,11",
            "approvedFixture 1: up at 20.0 m",
        ]
    )
    expect(page.locator(".warning")).to_contain_text("Could hold a person: fixture 12.")
    expect(page.locator(".status b")).to_have_text(["11", "1", "1"])
    assert page.locator("#smuggled, img").count() == 0


def test_a_fixture_is_drawn_in_the_given_envelope_with_what_stands_around_it(page):
    narrow = Config(envelope={"height_m": (0.1, 3.1), "half_width_m": (1.2, 1.2)})
    page.set_content(fixtures_page("a.line", FIXTURES[:1], narrow))
    sizes = "all => all.map((shape) => [shape.getBBox().width, shape.getBBox().height])"
    mast, envelope, own = page.locator("[aria-label='From the cab'] :is(.near, polygon, .own)").evaluate_all(sizes)
    assert (*envelope, own[1], mast[1]) == pytest.approx((2.4, 3.0, 2.95, 4.4), abs=0.01)


def test_the_page_reads_on_a_phone(page):
    page.set_viewport_size(PHONE)
    page.set_content(fixtures_page("a_long_name_" * 5, FIXTURES, Config()))
    assert cut_off(page, "html, h2, dl, p, svg") == []
    assert min(page.locator("text").evaluate_all("all => all.map((one) => one.getBoundingClientRect().height)")) >= 11


def test_the_text_says_what_a_fixture_is_and_whether_it_is_approved():
    assert fixture_text(fixture(3, 57.9, 0.5, 1.0, approved=True, ends_track=True)).endswith(
        "0.25 m long, 0.50 m wide, 1.00 m high; approved, ends the track"
    )
    assert fixture_text(FIXTURES[-1]).endswith("waits for approval, could hold a person")
