import zipfile

import numpy as np
import pandas as pd
from playwright.sync_api import expect
from sqlalchemy import update

from aocore.store.tables import Visit
from benchmarks.large_store import fill_store
from tests.fixtures.browser import go_to, settle

ODD_GROUP = "<b>*HCQ*</b> & co's"


def downloaded(page, button):
    with page.expect_download() as download:
        button.click()
    return download.value.path()


def open_section(page, name):
    page.get_by_role("radio", name=name, exact=True).click()
    settle(page)


def choose(page, box, option):
    page.get_by_role("combobox", name=box).click()
    page.get_by_role("option", name=option).click()
    settle(page)


def test_a_researcher_filters_fits_and_downloads(actor, browse):
    page = browse("statistics")
    expect(page.get_by_text("There are none yet")).to_be_visible()
    fill_store(actor.store, 40, np.random.default_rng(0), visits_each=3)
    with actor.store.write() as db:
        db.execute(update(Visit).filter_by(group="HCQ").values(group=ODD_GROUP))
    page.reload()
    expect(page.get_by_text(f"{ODD_GROUP} is lower than Healthy")).to_be_visible()

    open_section(page, "Over time")
    expect(page.get_by_text(f"In {ODD_GROUP} it falls by")).to_be_visible()
    page.get_by_text("Methods paragraph").click()
    expect(page.get_by_test_id("stCode")).to_contain_text("Satterthwaite")
    open_section(page, "By eccentricity")
    expect(page.get_by_test_id("stPlotlyChart").first).to_contain_text(ODD_GROUP)
    open_section(page, "Image quality")
    for view, title in {
        "LAPE": "LAPE by category",
        "Poor windows": "Poor windows by subject",
    }.items():
        choose(page, "Show", view)
        figure = page.get_by_test_id("stPlotlyChart").filter(has_text=title)
        expect(figure).to_contain_text(ODD_GROUP)

    choose(page, "Show", "What affects quality")
    page.get_by_role("button", name="Acuity").click()
    open_section(page, "Demographics")
    expect(page.get_by_role("columnheader", name=ODD_GROUP)).to_be_visible()
    open_section(page, "Image quality")
    expect(page.get_by_text("This is a fit on model grades")).to_be_visible()
    table = pd.read_csv(downloaded(page, page.get_by_role("button", name="Download odds ratios")))
    assert "Age (years)" in set(table.term)
    assert "Acuity (letters)" not in set(table.term)
    assert table.ci_low[0] < 0.19 < table.ci_high[0] < 1
    printed = downloaded(page, page.locator(".modebar-btn")).read_text(encoding="utf-8")
    assert printed.startswith("<svg")
    assert "Simulated data. Model grades" in printed

    page.get_by_role("combobox", name="Groups", exact=True).click()
    page.get_by_role("option", name="DSM").click()
    page.keyboard.press("Escape")
    expect(page.get_by_text("No estimate.")).to_be_visible()
    choose(page, "Source of grades", "Human reference")
    open_section(page, "Demographics")
    open_section(page, "Image quality")
    expect(page.get_by_text("settled human grade")).to_be_visible()

    go_to(page, "Cohort")
    button = page.get_by_role("button", name="Download this table")
    assert set(pd.read_csv(downloaded(page, button)).group) == {"DSM"}
    everything = downloaded(page, page.get_by_role("button", name="All tables (CSV)"))
    with zipfile.ZipFile(everything) as archive:
        assert {"windows.csv", "codebook.csv", "provenance.csv", "methods.txt"} <= set(
            archive.namelist()
        )
