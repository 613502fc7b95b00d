"""The Cohort and Statistics pages' scripts, on simulated rows."""

import io

import numpy as np
import pandas as pd
import pytest
from sqlalchemy import delete, update

from aocore.cohort.cone_outcomes import LESION_AREA, SEEN_PER_MM2
from aocore.services.cohort.study_columns import mark_columns
from aocore.store.own_column_tables import OwnColumn, SubjectValue
from aocore.store.region_tables import RegionMeasurement
from aocore.store.tables import Image, StoredAnalysis, Visit
from aocore.store.visit_tables import ProtocolWindow
from benchmarks.large_store import YEARLY_LOSS, fill_store
from tests.fixtures.pages import ScriptedPage

FINDINGS = "Download the findings (CSV)"


@pytest.fixture(autouse=True)
def _a_small_trial(store):
    fill_store(store, 20, np.random.default_rng(0), visits_each=4)


def table_of(page, label):
    assert not page.app.exception, page.text
    return pd.read_csv(io.BytesIO(page.download(label)))


def change(store, *statements):
    with store.write() as db:
        for statement in statements:
            db.execute(statement)


def test_lost_retina_counts_and_visits_are_not_pooled_unless_asked(actor):
    page = ScriptedPage(actor, "statistics").run({"place": "4°, all meridians"})
    found = table_of(page, FINDINGS).set_index("finding").loc["HCQ minus Healthy"]
    assert found.visits == 2 * 20
    assert (found.filters, found.models) == ("none", "simulated rows (00000000)")

    page.run({"measure": SEEN_PER_MM2.label})
    survivors = table_of(page, FINDINGS).set_index("finding").loc["HCQ minus Healthy"]
    assert survivors.estimate - found.estimate == pytest.approx(3 * YEARLY_LOSS["HCQ"], rel=0.3)

    page.run({"pool visits": True, "eye": "OD"})
    found = table_of(page, FINDINGS).set_index("finding").loc["HCQ minus Healthy"]
    assert (found.visits, found.filters) == (2 * 20, "eye OD")

    page.run({"section": "Over time", "measure": LESION_AREA.label})
    found = table_of(page, FINDINGS).set_index("finding").loc["HCQ: change per year"]
    assert found.estimate == pytest.approx(3 * YEARLY_LOSS["HCQ"] / 19_000, rel=0.3)


def test_an_eye_with_no_cones_left_does_not_equal_the_controls(actor, store):
    lost = {"overall_density_per_mm2": 0, "density_per_mm2": None, "no_cones_share": 1}
    change(
        store,
        update(Visit).filter_by(subject_id=1).values(group="Atrophy"),
        update(RegionMeasurement)
        .where(RegionMeasurement.visit_id <= 4, RegionMeasurement.eccentricity_deg == 5)
        .values(lost),
    )
    page = ScriptedPage(actor, "statistics").run({"section": "By eccentricity"})
    table = table_of(page, "Download means by eccentricity (CSV)")
    at_5 = table[table.eccentricity_deg == 5].set_index("group")
    assert at_5.loc["Atrophy", ["mean", "no_cones_share"]].tolist() == [0, 1]
    assert at_5["mean"]["Healthy"] > 15_000


def test_repeatability_of_visits_eyes_and_shots(actor, store):
    # Each visit's second tile becomes a repeat of its first.
    change(
        store,
        update(Image)
        .where(Image.id % 20 < 3, Image.id % 20 > 0)
        .values(temporal_deg=3, superior_deg=0.1),
    )
    page = ScriptedPage(actor, "statistics").run({"section": "Repeatability"})
    assert "at most 90 days apart" in page.app.warning[0].value.replace("\\", "")
    for choices, measurements, lowest_icc, highest_icc in (
        ({"days apart": 400}, 80, 0.8, 1),
        ({"repeats": "Fellow eyes"}, 40, 0.8, 1),
        ({"repeats": "Repeated shots"}, 160, -0.3, 0.3),  # Their densities are unrelated.
    ):
        icc = table_of(page.run(choices), "Download repeatability (CSV)").iloc[0]
        assert icc.measurements == measurements
        assert lowest_icc < icc.value < highest_icc


def test_a_study_s_column_enters_a_model_and_leaves_only_once_marked(actor, actor_as, store):
    with store.write() as db:
        db.add(OwnColumn(id=1, name="arm", is_number=False))
        db.flush()
        arms = ["FAKE sham", "FAKE treated"]
        db.add_all(SubjectValue(subject_id=n, column_id=1, value=arms[n % 2]) for n in range(1, 21))
    assert "arm" not in ScriptedPage(actor_as("researcher"), "statistics").run().text.split('"')
    page = ScriptedPage(actor, "statistics").run({"grouping": "own 1"})
    assert "FAKE treated" in page.text
    assert FINDINGS not in page.downloads
    mark_columns(actor, ["own 1"], free_of_identity=True)
    assert "FAKE treated minus FAKE sham" in set(table_of(page.run(), FINDINGS).finding)


def test_windows_show_although_the_first_visits_have_none_that_far_out(actor, store):
    far = ProtocolWindow.eccentricity_deg > 8
    change(store, delete(ProtocolWindow).where(far, ProtocolWindow.visit_id <= 70))
    page = ScriptedPage(actor, "cohort").run()
    next(box for box in page.app.number_input if box.label.startswith("Ecc")).set_value(9)
    assert "eccentricity filter does not apply" in page.run().text
    assert set(table_of(page, "Download this table").filters) == {"none"}
    page.run({"table": "windows"})
    table = table_of(page, "Download this table")
    assert len(page.app.dataframe[0].value) == len(table) == 10 * 40
    assert set(table.filters) == {"eccentricity (°) from 9"}


def test_a_model_switch_shows_as_work_in_progress(actor, store):
    change(store, update(StoredAnalysis).values(stale=True))
    text = ScriptedPage(actor, "statistics").run().text
    assert "80 visits. Statistics will show here" in text
    assert "none yet" not in text


@pytest.mark.parametrize(
    "lack",
    [
        update(Visit).values(group=None),
        update(Visit).where(Visit.subject_id > 1).values(subject_id=None),
        delete(RegionMeasurement).where(RegionMeasurement.visit_id > 1),
        update(RegionMeasurement).values(overall_density_per_mm2=None, area_mm2=None),
    ],
    ids=["no groups", "one subject", "one measured visit", "no values"],
)
def test_a_thin_cohort_gets_a_finding_or_an_explanation(actor, store, lack):
    change(store, lack)
    page = ScriptedPage(actor, "statistics")
    for choices in (
        {},
        {"section": "By eccentricity"},
        {"section": "Repeatability", "repeats": "Repeated shots"},
        {"repeats": "Fellow eyes"},
        {"section": "Over time", "measure": LESION_AREA.label},
    ):
        assert not page.run(choices).app.exception, choices
        assert page.downloads or page.app.warning or page.app.info
