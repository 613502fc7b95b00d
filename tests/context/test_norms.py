import datetime as dt

import numpy as np
import pandas as pd
import pytest
from streamlit.testing.v1 import AppTest

from aocore.errors import InputError, NotAllowedError
from aocore.io.norm_table import read_norm_table
from aocore.services.context import norms
from aocore.store.tables import Subject, Visit
from aocore.store.visit_tables import ProtocolWindow
from aocore.visit.norms import NOMINAL_MM2_PER_DEG2, Norm, describe_z, published_norm, site_norm
from aocore.visit.protocol import Meridian

TABLE = b"eccentricity_deg,meridian,mean_per_deg2,sd_per_deg2\n2,nasal,2000,200\n4,nasal,500,50\n"


def test_the_published_norm_gives_back_legras_values():
    bands = [published_norm().band(m, 289.74).set_index("eccentricity_deg") for m in Meridian]
    pooled = sum(bands) / 4
    assert pooled.loc[[2, 6], "mean"].tolist() == pytest.approx([28884, 15843], rel=1e-3)
    assert pooled.loc[6, "high"] - pooled.loc[6, "mean"] == pytest.approx(2 * 1598, rel=0.02)
    assert bands[0].loc[4, "mean"] / bands[2].loc[4, "mean"] == pytest.approx(1.14)


@pytest.mark.parametrize("meridian", Meridian)
def test_a_loss_of_thirty_percent_at_six_degrees_is_below_the_range(meridian):
    healthy = published_norm().band(meridian)["mean"].iloc[-1]
    place = 6 * np.array(meridian.direction)
    assert published_norm().z_score(healthy, place) == pytest.approx(0, abs=1e-6)
    assert published_norm().z_score(0.7 * healthy, place) < -2.5


def test_the_bands_edge_is_a_z_of_two():
    edge = published_norm().band(Meridian.NASAL).iloc[5]
    z_score = published_norm().z_score(edge["low"], (-edge["eccentricity_deg"], 0))
    assert z_score == pytest.approx(-2)


@pytest.mark.parametrize(
    "place", [(0, 0), (1.5, 0), (0, -7), (np.nan, np.nan), [(5, 0), (6, 0), (7, 0)], []]
)
def test_there_is_no_score_where_the_norm_has_no_data(place):
    assert np.isnan(published_norm().z_score(1500, place))


def test_one_in_twenty_new_normals_lies_beyond_two_of_a_small_sites_norm():
    rng = np.random.default_rng(0)
    beyond = []
    for _ in range(80):
        densities = {"density_per_deg2": rng.normal(1800, 200, 20)}
        norm = site_norm(pd.DataFrame({"meridian": "temporal", "eccentricity_deg": 4, **densities}))
        beyond += [abs(norm.z_score(new, (4, 0))) > 2 for new in rng.normal(1800, 200, 25)]
    assert np.mean(beyond) == pytest.approx(0.0455, abs=0.012)


def test_an_imported_table_is_interpolated_and_speaks_only_for_its_meridians(actor):
    norms.use_imported_norm(actor, TABLE, "FAKE 2020")
    norm = norms.norm_for(actor, None)
    assert norm.source == "FAKE 2020"
    assert norm.z_score(900, (-3, 0)) == pytest.approx(-1)
    assert np.isnan([norm.z_score(900, place) for place in [(3, 0), (-2, 2)]]).all()
    assert norm.band(Meridian.SUPERIOR).empty
    norms.use_published_norm(actor)
    assert "Legras" in norms.norm_for(actor, None).source


def test_a_table_per_mm2_without_meridians_holds_all_round():
    values, _ = read_norm_table(b"Ecc (deg);Mean per mm2;SD per mm2\n2,5;20000;2000\n")
    z_score = Norm("", values).z_score(22000 * NOMINAL_MM2_PER_DEG2, (1.5, -2))
    assert z_score == pytest.approx(1)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (TABLE + b"2,horizontal,1900,100\n", "Row 4.*same place"),
        (TABLE.replace(b"200\n", b"0\n"), "not possible"),
        (TABLE.replace(b"sd_per_deg2", b"sd"), "needs the columns"),
    ],
)
def test_a_faulty_table_is_refused_with_its_cause(table, cause):
    with pytest.raises(InputError, match=cause):
        read_norm_table(table)


def test_a_sites_norm_counts_each_subject_once_and_leaves_the_judged_one_out(actor, actor_as):
    with actor.store.write() as db:
        for number in range(1, 22):
            db.add(Subject(id=number))
            db.flush()
            for year, density in ((2024, 1000 + number), (2025, 5000)):
                visit = Visit(subject_id=number, eye="OD", date=dt.date(year, 1, 1))
                visit.group = "Healthy" if number < 21 else "Diseased"
                db.add(visit)
                db.flush()
                place = {"meridian": "nasal", "eccentricity_deg": 4}
                db.add(ProtocolWindow(visit_id=visit.id, density_per_deg2=density, **place))
    with pytest.raises(InputError, match="20 of their subjects"):
        norms.use_site_norm(actor, ["Diseased"])
    with pytest.raises(NotAllowedError):
        norms.use_site_norm(actor_as("researcher"), ["Healthy"])
    norms.use_site_norm(actor, ["Healthy"])
    assert norms.norm_for(actor, 21).z_score(1010.5, (-4, 0)) == pytest.approx(0, abs=1e-6)
    assert np.isnan(norms.norm_for(actor, 1).z_score(1010.5, (-4, 0)))


def test_the_page_names_the_norm_and_says_why_a_choice_is_refused(actor):
    def page(actor):
        from aocore.ui.context.norm_view import show_norm_choice

        show_norm_choice(actor)

    norms.use_imported_norm(actor, TABLE, "FAKE")
    app = AppTest.from_function(page, args=(actor,), default_timeout=60).run()
    assert app.markdown[0].value.endswith("FAKE")
    app.radio[0].set_value(norms.NormKind.SITE).run().button[0].click().run()
    assert "Choose the groups" in app.error[0].value
    app.radio[0].set_value(norms.NormKind.PUBLISHED).run().button[0].click().run()
    assert "Legras" in app.markdown[0].value


def test_a_score_is_worded_as_it_is_printed():
    assert describe_z(-2.04).startswith("within")
    assert describe_z(-2.06) == "below the normal range (z \N{MINUS SIGN}2.1)"
    assert describe_z(np.nan) == "no norm here"
