"""The Visit and Follow-up pages, in a browser."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from aocore.services.visits.visit_state import visit_state
from tests.fixtures.browser import settle
from tests.fixtures.visits import LATER, RIGHT, regions_of


def on_screen(page, state, retinal_deg):
    """Return where a spot of retina is on the page, while the montage is fitted to its pane."""
    pane = page.locator(".pane").first
    expect(pane.locator("img.leaflet-tile-loaded").first).to_be_visible()
    box, zoom = pane.bounding_box(), 2 ** float(pane.get_attribute("data-zoom"))
    from_middle_px = (
        state.anatomy.to_frame(np.array(retinal_deg)) - np.array(state.layout.shape[::-1]) / 2
    )
    return (
        np.array([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2])
        + from_middle_px * zoom
    ).tolist()


def drag(page, tool, start_xy, end_xy):
    page.get_by_role("button", name=tool, exact=True).click()
    page.mouse.move(*start_xy)
    page.mouse.down()
    page.mouse.move(*end_xy, steps=3)
    page.mouse.up()


def test_draw_a_region_restart_find_it_at_the_next_visit_and_correct_it(browse, server, actor):
    state = visit_state(actor, RIGHT)
    page = browse(f"visit?visit={RIGHT}")
    expect(page.get_by_text("cones were measured in")).to_be_visible()
    expect(page.get_by_text("Proposed, not yet confirmed")).to_be_visible()
    drag(page, "Ruler", on_screen(page, state, (3, 0.5)), on_screen(page, state, (-3, 0.5)))
    expect(page.get_by_text(re.compile(r"1\.7\d mm \((5\.9|6\.0)\d°\)"))).to_be_visible()

    drag(page, "Box", on_screen(page, state, (-2.75, 0.25)), on_screen(page, state, (-3.25, -0.25)))
    name = page.get_by_label("Name (it is exported")
    expect(page.get_by_text("cones counted")).to_be_visible()
    settle(page)
    name.fill("FAKE *edge*")
    name.press("Enter")
    expect(page.get_by_role("combobox", name="Region")).to_have_value("FAKE *edge*")
    assert "FAKE" not in page.url

    server.restart()
    drawn = regions_of(actor, LATER).loc["FAKE *edge*"]
    assert [drawn["temporal_deg"], drawn["superior_deg"]] == pytest.approx([-3, 0], abs=0.05)
    assert drawn["area_deg2"] == pytest.approx(0.25, rel=0.15)
    page = browse(f"visit?visit={LATER}")
    page.mouse.click(*on_screen(page, visit_state(actor, LATER), (-3.21, 0.21)))
    expect(page.get_by_role("combobox", name="Region")).to_have_value("FAKE *edge*")
    density = f"{drawn['density_per_mm2']:,.0f} cones per mm²"
    expect(page.get_by_text(density)).to_be_visible()
    expect(page.get_by_text(re.compile("Since the first visit: .*beyond noise"))).to_be_visible()

    page.get_by_text("Close up and correct").click()
    page.get_by_text("Edit cones").click()
    settle(page)
    page.locator(".pane").click()
    expect(page.get_by_text(re.compile("UTC · .* a cone"))).to_be_visible()
    counts = (f"{drawn['cone_count'] + step:,.0f} cones counted" for step in (-1, 1))
    expect(page.get_by_text(re.compile("|".join(counts)))).to_be_visible()

    page.get_by_text("Follow-up →").click()
    expect(page.get_by_text(re.compile(r"beyond noise: .*FAKE \*edge\*"))).to_be_visible()
    expect(page.get_by_text("On retina judged at every visit, +0.0")).to_be_visible()
    settle(page)
    page.get_by_role("button", name="Flicker").click()
    for date in ("2024-01-01", "2025-01-01"):
        expect(page.locator(".pane .title")).to_have_text(date)

    page = browse("follow_up?visit=3")  # Someone else's only visit.
    expect(page.get_by_text("This eye has only one visit")).to_be_visible()
    page = browse("follow_up?visit=99")
    expect(page.get_by_text("no longer here")).to_be_visible()
    check_that_the_montage_survives_a_change_while_its_script_loads(page)


def check_that_the_montage_survives_a_change_while_its_script_loads(page):
    held = []
    page.route("**/leaflet-src.esm.js", lambda route: held.append(route))
    page.goto(f"/visit?visit={RIGHT}")
    settle(page)
    page.get_by_text("Restored", exact=True).click()
    settle(page)
    (route,) = held
    route.continue_()
    expect(page.locator("img.leaflet-tile-loaded").first).to_be_visible()
