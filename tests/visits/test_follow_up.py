"""Regions, outlines and protocols over an eye's visits."""

import datetime as dt
from dataclasses import replace

import numpy as np
import pytest
import shapely
from sqlalchemy import update

from aocore.errors import InputError
from aocore.services.patients.records import erase, move_visit
from aocore.services.patients.subjects import get_visit
from aocore.services.visits import aligning, drawn_regions, protocol_changes
from aocore.services.visits.edited_images import edited_image
from aocore.services.visits.eyes import eye_of
from aocore.services.visits.follow_up import change_between, follow_up
from aocore.services.visits.protocols import chosen_protocol
from aocore.services.visits.saving import eye_changed
from aocore.services.visits.visit_state import visit_state
from aocore.simulation.sitting import UM_PER_DEG
from aocore.store.region_queries import progression_rows, region_rows, visits_with_loss
from aocore.store.region_tables import TileMatch
from aocore.store.tables import Image, Visit
from aocore.visit.outlines import OutlineName
from aocore.visit.protocol import PlaceUnit
from aocore.visit.shapes import Region, centre_of_area, ring, square
from tests.fixtures.visits import (
    LATER,
    LEFT,
    RIGHT,
    STRIP,
    import_visit,
    regions_of,
    strip_retina,
    write_visit,
)


def box_at(actor, visit_id, temporal_deg, side_px=200):
    return square(
        visit_state(actor, visit_id).anatomy.to_frame(np.array([temporal_deg, 0])), side_px
    )


def test_follow_up_finds_the_thinned_locus_and_the_growing_lesion_and_exports_the_same(actor):
    changes = follow_up(actor, LATER)
    loci = changes.latest.query("kind == 'protocol' and visit_id == @LATER")
    assert loci.query("change_beyond_noise == 1").index.tolist() == ["3N"]
    assert loci.loc["3N", "change"] == pytest.approx(-0.3, abs=0.07)
    assert loci.loc[["4N", "4T"], "change_beyond_noise"].tolist() == [0, 0]
    areas_mm2 = changes.measurements.query("region == 'No cones seen'")["area_mm2"]
    assert areas_mm2.tolist() == pytest.approx(np.pi * np.array([0.13, 0.17]) ** 2, rel=0.15)
    growth = changes.rate_of("No cones seen")
    assert growth["ci_low"] < np.pi * (0.17**2 - 0.13**2) < growth["ci_high"]
    assert changes.findings[0].startswith("No cones seen: 0.0")
    assert "Lower than at first, beyond noise: 3° nasal" in changes.findings[1]

    with actor.store.read() as db:
        exported = region_rows(db, [LATER]).set_index("region").loc[loci.index]
        assert progression_rows(db, [LEFT]).empty
        assert len(progression_rows(db, [LATER])) == len(changes.rates)
        assert db.scalars(visits_with_loss()).all() == [LATER]
    for column in ("density_per_mm2", "change"):
        np.testing.assert_array_equal(exported[column], loci[column])
    first = regions_of(actor, RIGHT).loc["4N", "density_per_mm2"]
    assert loci.loc["4N", "change"] == pytest.approx(
        loci.loc["4N", "density_per_mm2"] / first - 1, abs=0.01
    )
    assert follow_up(actor, LATER, until=dt.date(2024, 6, 1)).findings == []

    retina, change = change_between(actor, eye_of(actor, RIGHT), RIGHT, LATER)
    at_3n, at_4n = (
        np.nanmean(change[retina.cells_in(box_at(actor, RIGHT, x, 100))]) for x in (-3, -4)
    )
    assert (at_3n, at_4n) == pytest.approx((-0.3, 0), abs=0.08)


def test_a_region_over_several_tiles_counts_each_true_cone_once(actor):
    state = visit_state(actor, RIGHT)
    middle_xy = state.anatomy.to_frame(np.array([-3.6, 0]))
    drawn_regions.add_regions(actor, RIGHT, [Region("FAKE ring", ring(middle_xy, 100, 250))])
    row = regions_of(actor, RIGHT).loc["FAKE ring"]
    distances_px = np.hypot(*(strip_retina(-3).cones_um - (3.6 * UM_PER_DEG, 0)).T) / 0.7726
    true_count = np.count_nonzero((distances_px > 100) & (distances_px < 250))
    assert row["imaged_share"] == pytest.approx(1, abs=0.01)
    assert row["cone_count"] / row["measured_share"] == pytest.approx(true_count, rel=0.04)
    assert row["eccentricity_deg"] == pytest.approx(3.63, abs=0.05)
    assert row["intercell_distance_um"] == pytest.approx(row["spacing_um"], rel=0.08)


def test_a_drawn_region_holds_the_same_cones_at_each_visit_and_outlives_its_images(actor):
    def cones_about_its_centre(visit_id):
        state, shape = (
            visit_state(actor, visit_id),
            regions_of(actor, visit_id).loc["FAKE b", "shape"],
        )
        image_id = state.tile_to_pin(centre_of_area(shape))
        cones_xy = state.tiles[image_id].to_frame(edited_image(actor, state, image_id).marks())
        return cones_xy[shapely.contains_xy(shape, cones_xy)] - centre_of_area(shape)

    [region_id] = drawn_regions.add_regions(
        actor, RIGHT, [Region("FAKE a", box_at(actor, RIGHT, -4.2, 90))]
    )
    for taken in ("fake A", "4T", "No cones seen"):
        with pytest.raises(InputError, match="already has a region"):
            drawn_regions.add_regions(actor, LATER, [Region(taken, box_at(actor, LATER, 1))])
    drawn_regions.rename_region(actor, region_id, " FAKE  b ")
    drawn_regions.move_region(actor, region_id, (0.0, 40.0), RIGHT)
    first, second = cones_about_its_centre(RIGHT), cones_about_its_centre(LATER)
    assert np.median(np.linalg.norm(first[:, None] - second, axis=2).min(axis=1)) < 1.5
    before = regions_of(actor, LATER).loc["FAKE b"]
    assert before["superior_deg"] == pytest.approx(-40 / 375, abs=0.01)
    assert "FAKE b" not in regions_of(actor, LEFT).index

    state = visit_state(actor, RIGHT)
    erase(actor, Image, state.tile_to_pin(state.anatomy.to_frame(np.array([-4.2, -0.1]))))
    erase(actor, Visit, RIGHT)
    after = regions_of(actor, LATER).loc["FAKE b"]
    assert after["cone_count"] == pytest.approx(before["cone_count"], abs=2)
    assert np.isnan(after["change"])
    drawn_regions.delete_region(actor, region_id)
    assert "FAKE b" not in regions_of(actor, LATER).index


def test_a_saved_protocol_finds_the_same_side_of_another_eye(actor):
    regions = [Region("FAKE spot", box_at(actor, RIGHT, 3, 120))]
    drawn_regions.add_regions(actor, RIGHT, regions)
    protocol_changes.save_protocol(actor, RIGHT, "FAKE trial", ["FAKE spot", "4N"], PlaceUnit.MM)
    protocol_changes.use_protocol(actor, "FAKE trial")
    targets = {t.name: t.retinal_deg.tolist() for t in chosen_protocol(actor).targets()}
    assert targets == {"FAKE spot": pytest.approx([3, 0]), "4N": pytest.approx([-4, 0])}
    left = regions_of(actor, LEFT).query("kind == 'protocol'")
    assert left["no_cones_share"].round().to_dict() == {"FAKE spot": 1, "4N": 0}
    assert {"FAKE spot", "FAKE spot (drawn)"} < set(regions_of(actor, RIGHT).index)
    with pytest.raises(InputError, match="not in use"):
        protocol_changes.delete_protocol(actor, "FAKE trial")


def test_a_corrected_outline_is_measured_and_stays_at_its_own_visit(actor):
    proposed = regions_of(actor, LATER).loc[OutlineName.NO_CONES]
    disc = ring(centre_of_area(proposed["shape"]), 0, 200 / 0.7726)
    drawn_regions.save_outline(actor, LATER, OutlineName.NO_CONES, disc, confirmed=True)
    first, last = (regions_of(actor, n).loc[OutlineName.NO_CONES] for n in (RIGHT, LATER))
    assert last["area_mm2"] == pytest.approx(np.pi * 0.2**2, rel=0.01)
    assert (first["confirmed_by"], last["confirmed_by"]) == (None, actor.name)
    assert last["change"] == pytest.approx(last["common_area_mm2"] / first["common_area_mm2"] - 1)
    drawn_regions.reset_outline(actor, LATER, OutlineName.NO_CONES)
    assert regions_of(actor, LATER).loc[OutlineName.NO_CONES, "area_mm2"] == proposed["area_mm2"]


def test_landmarks_align_visits_that_do_not_match_and_other_retina_is_not_compared(
    actor, monkeypatch
):
    true = eye_of(actor, RIGHT).alignment(LATER, RIGHT)
    move_visit(actor, LEFT, get_visit(actor, RIGHT).subject_id, "OD", dt.date(2026, 1, 1), True)
    assert regions_of(actor, LEFT)["change"].isna().all()
    assert list(eye_of(actor, RIGHT).to_baseline) == [RIGHT, LATER]

    monkeypatch.setattr(aligning, "register", lambda *_: None)
    with actor.store.write() as db:
        db.execute(update(TileMatch).values(points=[]))
    eye_changed(actor, RIGHT)
    assert regions_of(actor, LATER)["change"].isna().all()
    assert follow_up(actor, RIGHT).findings == []

    spots_xy = np.array([(300.0, 200), (1800, 400), (3200, 250)])
    clicked_xy = true(spots_xy) + np.array([(4, -3), (-5, 2), (1, 3)])
    with pytest.raises(InputError, match="disagree by"):
        aligning.pair_landmarks(
            actor, LATER, RIGHT, list(zip(spots_xy, clicked_xy[[1, 0, 2]], strict=True))
        )
    aligning.pair_landmarks(actor, LATER, RIGHT, list(zip(spots_xy, clicked_xy, strict=True)))
    assert regions_of(actor, LATER).loc["3N", "change"] == pytest.approx(-0.3, abs=0.08)


def test_separate_shots_are_each_followed_on_their_own_retina(actor, tmp_path):
    plan = replace(STRIP, aims_deg=[(-4.0, 0.0), (4.0, 0.0)], gaze_sd_deg=0.15)
    retina = strip_retina(0)
    ids = [
        import_visit(
            actor, write_visit(tmp_path / str(year), retina, year=year, patient=7, sitting=plan)
        )
        for year in (2024, 2025)
    ]
    assert regions_of(actor, ids[1]).loc[["4N", "4T"], "change_beyond_noise"].tolist() == [0, 0]
    eye = eye_of(actor, ids[0])
    matches = eye.matches_between(*ids)
    assert len(matches) == 2
    assert all(eye.alignment(*ids).misfit_px(pairs) < 2 for *_, pairs in matches)
