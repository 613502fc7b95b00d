import datetime as dt
import io
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pypdf import PdfReader

from aocore.errors import InputError, NotAllowedError
from aocore.quality.status import WindowStatus
from aocore.reports.close_ups import choose_close_ups
from aocore.reports.contents import ReportContents
from aocore.reports.trends import trend_charts
from aocore.reports.visit_report import visit_pdf
from aocore.services.cohort.sign_off import sign_off_visit
from aocore.services.context.pictures import PictureKind, add_picture
from aocore.services.context.reports import visit_report
from aocore.services.jobs.workers import drain
from aocore.services.patients.subjects import set_factors
from aocore.services.visits.follow_up import follow_up
from aocore.services.visits.montage import confirm_fovea
from aocore.services.visits.visit_state import visit_state
from aocore.services.visits.visit_summaries import read_visit
from aocore.visit.progression import FollowUp
from aocore.visit.summary import percent
from tests.fixtures.fundus import in_montage, infrared_png


def only_page(pdf):
    [page] = PdfReader(io.BytesIO(pdf)).pages
    return page


def text_of(pdf):
    return " ".join(only_page(pdf).extract_text().split())


def test_it_leads_with_the_pages_shares_and_lists_only_imaged_regions(actor, visit_id):
    summary = read_visit(actor, visit_state(actor, visit_id))
    text = text_of(visit_report(actor, visit_id))
    assert f"Cones measured in {percent(summary.whole['measured_share'])}" in text[:200]
    assert f"No cones seen: {percent(summary.whole['no_cones_share'])}" in text
    region = summary.regions.set_index("region").loc["4N"]
    assert (
        f"4° nasal {region['density_per_mm2']:,.0f} ({region['density_low_per_mm2']:,.0f}" in text
    )
    for words in ("first visit", "Legras 2018", "not been validated", "Not signed off"):
        assert words in text
    assert not re.search(r"° temporal|not imaged|\d/\d|DEMO", text)


def test_close_ups_show_the_lesion_and_measured_cones(actor, visit_id):
    summary = read_visit(actor, visit_state(actor, visit_id))
    lesion, *others = choose_close_ups(summary, summary.overview)
    assert lesion.centre_xy == pytest.approx(in_montage((4.7, 1.7)), abs=130 / 0.7726)
    spots_xy = np.array([close_up.centre_xy for close_up in others])
    assert len(spots_xy) >= 2
    assert summary.retina.look_up(summary.retina.has(WindowStatus.MEASURED), spots_xy).all()

    statuses = np.full_like(summary.retina.statuses, WindowStatus.MEASURED.code)
    statuses[20:22, 20:23] = WindowStatus.NO_CONES.code
    with_speck = replace(summary, retina=replace(summary.retina, statuses=statuses))
    assert not any("No cones" in c.caption for c in choose_close_ups(with_speck, summary.overview))


def test_name_comment_and_sign_off_print_as_typed_and_no_fundus_picture_does(actor, visit_id):
    add_picture(actor, visit_id, infrared_png(), PictureKind.INFRARED)
    confirm_fovea(actor, visit_id)
    drain(actor.store, workers=0)
    sign_off_visit(actor, visit_id)
    comment = '王小明 한국어 Müller *x* $y$ #read("a") <b>'
    pdf = visit_report(actor, visit_id, comment, with_name=True)
    for words in (comment, "ID DEMO01", "Signed off by FAKE administrator"):
        assert words.replace(" ", "") in text_of(pdf).replace(" ", "")
    sizes = {picture.image.size for picture in only_page(pdf).images}
    assert (155, 155) in sizes
    assert (256, 256) not in sizes


def test_it_is_refused_with_a_cause_rather_than_printed_wrong(actor, actor_as, visit_id):
    with pytest.raises(NotAllowedError):
        visit_report(actor_as("researcher"), visit_id, with_name=True)
    with pytest.raises(InputError, match="No font"):
        visit_report(actor, visit_id, "\U0010fffd")
    set_factors(actor, visit_id, {"axial_length_mm": 26})
    with pytest.raises(InputError, match="not up to date"):
        visit_report(actor, visit_id)


def test_a_visit_with_no_montage_a_lost_region_or_hundreds_of_regions_prints(actor, visit_id):
    summary, no_history = (
        read_visit(actor, visit_state(actor, visit_id)),
        follow_up(actor, visit_id),
    )

    def pdf_of(**changes):
        return visit_pdf(ReportContents(replace(summary, **changes), no_history, 2, "", "FAKE"))

    bare = text_of(pdf_of(overview=None, retina=None, regions=summary.regions[:0]))
    assert "No retina has been measured" in bare
    assert "could not be aligned with the eye's 2 earlier visits" in bare
    lost = summary.regions.query("region == '4N'").assign(no_cones_share=0.9, z_score=np.nan)
    assert "No cones seen in a quarter or more of: 4° nasal" in text_of(pdf_of(regions=lost))
    many = summary.regions.query("region == '4N'").iloc[[0] * 110].reset_index(drop=True)
    pages = PdfReader(io.BytesIO(pdf_of(regions=many))).pages
    assert sum(page.extract_text().count("µm") for page in pages) >= 110


def test_a_trend_starts_at_zero_and_keeps_a_visit_with_no_cones_left():
    measurements = pd.DataFrame(
        {
            "date": [dt.date(2021, 1, 1), dt.date(2022, 1, 1), dt.date(2023, 1, 1)],
            "density_per_mm2": [18000, 18000, np.nan],
            "overall_density_per_mm2": [18000, 9000, 0],
        }
    ).assign(region="A", label="A", kind="drawn", area_mm2=1, area_deg2=1)
    measurements = measurements.assign(density_low_per_mm2=16000, density_high_per_mm2=20000)
    rate = {"change_per_year": -9000, "ci_low": -9900, "ci_high": -8100, "share_per_year": np.nan}
    rates = pd.DataFrame([{"region": "A", "measure": "overall_density_per_mm2", **rate}])
    [chart] = trend_charts(FollowUp(measurements, rates))
    points = pd.DataFrame(chart["points"])
    assert points[["x", "y", "high"]].to_numpy() == pytest.approx(
        np.array([(0, 0.9, 1), (0.5, 0.45, 0.5), (1, 0, 0)])
    )
