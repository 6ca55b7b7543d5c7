import pytest
from playwright.sync_api import expect

from railsight.service.viewer.range_profile import range_page
from railsight.simulation.range_profile import RangeRow, profile_text
from tests.service.viewer import staged
from tests.service.viewer.browser import PHONE, cut_off, marked


def row(chainage_m, person_m, stopping_m=130.0):
    return RangeRow(chainage_m, person_m, None, stopping_m, 15.0)


def test_it_shows_where_the_train_outruns_its_sensor_and_where_nothing_was_measured(page):
    rows = [row(100 * k, person_m) for k, person_m in enumerate([150, 150, 90, 0, 150, None])]
    page.set_viewport_size(PHONE)
    page.set_content(range_page(staged.MARKUP, rows[::-1]))
    assert (marked(page, ".plot .outrun"), marked(page, ".plot .unmeasured")) == ([[0.3, 0.7]], [[0.9, 1]])
    expect(page.locator("td")).to_have_text(["150 to 350 m", "0 m", "130 m"])
    expect(page.locator(".status dd")).to_have_text(["0 m", "2 of 6 places", "1 of 6 places"])
    expect(page.locator("#source")).to_have_text(staged.MARKUP)
    assert cut_off(page, "html, h2, dl, table, .chart span:visible") == []


@pytest.mark.parametrize(("rows", "words"), [([], "No place was measured"), ([row(5, None)], "Not known")])
def test_no_measurement_is_not_a_range(rows, words):
    assert words in range_page("ride", rows)


def test_a_train_whose_brakes_cannot_hold_the_gradient_outruns_any_sensor():
    rows = [row(0, 150), row(100, 150, stopping_m=None)]
    assert "could not have stopped for a person at 1 of 2 places" in profile_text(rows)
    assert "<td>50 to 100 m</td><td>150 m</td><td>cannot stop</td>" in range_page("ride", rows)
