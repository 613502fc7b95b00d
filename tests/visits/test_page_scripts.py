"""The parts of Visit, Follow-up and Analyse that the browser test does not reach."""

import re
from io import BytesIO

import pandas as pd
import pytest
from sqlalchemy import update

from aocore.services.cohort.sign_off import sign_off_visit
from aocore.services.jobs.workers import drain
from aocore.services.visits import aligning, drawn_regions
from aocore.services.visits.eyes import eye_of
from aocore.services.visits.protocols import list_protocols
from aocore.services.visits.saving import eye_changed
from aocore.services.visits.visit_state import visit_state
from aocore.store.region_tables import TileMatch
from aocore.ui.common.viewer import Click
from aocore.ui.visits import (
    close_up_view,
    follow_up_view,
    image_regions_view,
    landmarks_view,
    region_view,
)
from aocore.visit.shapes import Region, centre_of_area, square
from tests.fixtures.pages import ScriptedPage
from tests.fixtures.visits import LATER, RIGHT, regions_of


@pytest.fixture
def gestures(monkeypatch):
    """Stand in for the viewer, which draws its layers and then acts out the next gesture."""
    waiting = []

    def viewer(panes, *, key, on_draw=None, **_):
        for pane in panes:
            for source in (pane.picture, *pane.layers):
                assert source.tile(0, 0, 1 / 8).size == (512, 512)
        if waiting and waiting[0][0] == key:
            gesture = waiting.pop(0)[1]
            return Click(*gesture) if isinstance(gesture, tuple) else on_draw(gesture)
        return None

    for module in (close_up_view, follow_up_view, image_regions_view, landmarks_view, region_view):
        monkeypatch.setattr(module, "viewer", viewer)
    return waiting


def open_page(actor, name, **query):
    page = ScriptedPage(actor, name)
    page.app.query_params.update({name: str(value) for name, value in query.items()})
    return run(page)


def run(page):
    """Run the page, then the jobs that it queued, then the page again."""
    for _ in range(2):
        assert not page.run().app.exception
        drain(page.actor.store, workers=0)
    return page


def widget(widgets, label):
    return next(each for each in widgets if each.label.startswith(label))


def test_an_outline_is_cut_and_confirmed_and_a_cause_overruled(actor, gestures):
    lesion = regions_of(actor, RIGHT).loc["No cones seen"]
    gestures.append(("montage", tuple(centre_of_area(lesion["shape"]) + 110)))
    page = open_page(actor, "visit", visit=RIGHT)
    widget(page.app.segmented_control, "To correct it").set_value("Cuts from it")
    gestures.append(("montage", square(centre_of_area(lesion["shape"]), 100)))
    widget(run(page).app.button, "Confirm the outline").click()
    assert "Confirmed by" in run(page).text
    cut_mm2 = lesion["area_mm2"] - regions_of(actor, RIGHT).loc["No cones seen", "area_mm2"]
    assert cut_mm2 == pytest.approx(0.07726**2, rel=0.05)

    page = open_page(actor, "visit", visit=RIGHT, region="3T")
    widget(page.app.toggle, "Close up").set_value(True)
    widget(page.run().app.selectbox, "Overrule the model").set_value("blur")
    assert "**No density:** blur" in run(page).text
    widget(page.app.button, "Undo").click()
    assert "**No density:** no cones seen" in run(page).text


def test_the_fovea_is_moved_a_protocol_saved_and_a_signed_visit_offers_no_edit(actor, gestures):
    x, y = visit_state(actor, RIGHT).anatomy.fovea_xy.tolist()
    drawn_regions.add_regions(actor, RIGHT, [Region("FAKE spot", square((x + 1300, y), 100))])
    page = open_page(actor, "visit", visit=RIGHT)
    widget(page.app.pills, "What a click does").set_value("Move the fovea")
    gestures.append(("montage", (x + 50, y)))
    assert "Fovea confirmed by" in run(page).text
    assert visit_state(actor, RIGHT).anatomy.fovea_xy == pytest.approx([x + 50, y])
    widget(page.app.text_input, "Its name").set_value("FAKE trial")
    widget(page.app.button, "Save the protocol").click()
    page.run()
    assert [r.name for r in list_protocols(actor)["FAKE trial"].regions] == ["FAKE spot"]
    sign_off_visit(actor, RIGHT)
    assert not page.run().app.pills


def test_visits_that_do_not_match_are_aligned_by_clicks(actor, gestures, monkeypatch):
    to_later = eye_of(actor, RIGHT).alignment(RIGHT, LATER)
    monkeypatch.setattr(aligning, "register", lambda *_: None)
    with actor.store.write() as db:
        db.execute(update(TileMatch).values(points=[]))
    eye_changed(actor, RIGHT)
    page = open_page(actor, "follow_up", visit=RIGHT)
    assert "not compared: 2025-01-01" in page.app.warning[0].value
    for spot in (square((300, 200), 2), square((3000, 400), 2)):
        gestures.append(("landmarks False", tuple(centre_of_area(spot))))
        gestures.append(("landmarks True", tuple(centre_of_area(to_later.carry(spot)))))
    widget(page.app.toggle, "Pair landmarks").set_value(True)
    widget(page.run().app.button, "Align").click()
    assert "aligned by landmarks" in run(page).text
    table = page.app.dataframe[0].value.set_index("Region")
    assert (
        table.loc["4° nasal", "Latest"]
        == f"{regions_of(actor, LATER).loc['4N', 'density_per_mm2']:,.0f}"
    )


def test_a_region_drawn_on_one_image_is_measured_there_and_at_the_next_visit(actor, gestures):
    state = visit_state(actor, RIGHT)
    image_id = max(state.tiles, key=lambda n: state.tiles[n].centre[0])
    page = ScriptedPage(actor, "analyse")
    page.app.query_params["image"] = str(image_id)
    page.app.session_state["analyse tab"] = "Regions"
    gestures.append(("image regions", square((300, 300), 150)))
    assert not page.run().app.exception
    on_image = pd.read_csv(BytesIO(page.download("Download regions.csv"))).iloc[0]
    assert f"{on_image['density_per_mm2']:,.0f} cones per mm²" in page.text
    later = regions_of(actor, LATER).loc["Region 1"]
    assert later["density_per_mm2"] == pytest.approx(on_image["density_per_mm2"], rel=0.06)


def test_a_bare_region_leads_with_its_loss_and_a_refused_name_leaves_the_page_whole(
    actor, gestures
):
    lesion_xy = centre_of_area(regions_of(actor, LATER).loc["No cones seen", "shape"])
    gestures.append(("montage", square(lesion_xy, 500)))
    page = open_page(actor, "visit", visit=LATER)
    assert re.search(r"\*\*No cones seen in \d\d%:\*\* .* overall  \nWhere measured", page.text)
    widget(page.app.text_input, "Name").set_value("4T")
    assert "already has a region" in page.run().app.toast[0].value
    assert widget(page.app.text_input, "Name").value == "Region 1"
    widget(page.app.button, "← Whole visit").click()
    assert re.search(r"not yet confirmed.  \nSince the first visit: \+\d+%", page.run().text)
    for finding in ("quarter or more of:** Region 1 and 3° temporal", "Lower than at first"):
        assert finding in page.text
