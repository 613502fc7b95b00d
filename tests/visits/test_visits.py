"""One visit, from import to its regions: the fovea, the sides, the tiles and the demo."""

import datetime as dt
from dataclasses import replace

import numpy as np
import pytest

from aocore.errors import InputError, StoreError
from aocore.io.images import png_bytes, read_picture
from aocore.montage.layout import PositionSource
from aocore.quality.status import WindowStatus, window_status
from aocore.services import demo
from aocore.services.analyse.analyses import resume
from aocore.services.auth.access import local_actor
from aocore.services.caches import clear_caches
from aocore.services.cohort.exports import export_tables
from aocore.services.jobs.job_queue import progress_of, visit_changed
from aocore.services.jobs.workers import drain
from aocore.services.patients.records import erase, move_visit
from aocore.services.patients.subjects import get_visit, list_visits
from aocore.services.visits import montage
from aocore.services.visits.cone_metrics import cohort_cone_metrics
from aocore.services.visits.protocol_windows import stored_windows
from aocore.services.visits.visit_state import visit_state
from aocore.services.visits.window_edits import EditArea, overrule_grade
from aocore.simulation.samples import simulated_tile
from aocore.store.tables import Image
from tests.fixtures.visits import (
    LATER,
    LEFT,
    RIGHT,
    STRIP,
    import_visit,
    regions_of,
    strip_retina,
    summary_of,
    write_visit,
)


def rebuild(actor, visit_id):
    visit_changed(actor, visit_id)
    drain(actor.store, workers=0)
    assert progress_of(actor).failures == ()


def lesion_loci(actor, visit_id):
    return (
        regions_of(actor, visit_id)
        .query("kind == 'protocol' and no_cones_share > 0.5")
        .index.tolist()
    )


@pytest.mark.parametrize("visit_id", [RIGHT, LEFT])
def test_a_temporal_lesion_is_temporal_in_either_eye(actor, visit_id):
    regions = regions_of(actor, visit_id)
    assert lesion_loci(actor, visit_id) == ["3T"]
    assert regions.loc["3T", "missing_reason"] == "no cones seen"
    assert regions.loc["3T", "overall_density_per_mm2"] == 0
    assert regions.loc["3N", "measured_share"] > 0.95
    assert regions.loc["3N", "density_per_mm2"] == pytest.approx(25_000, rel=0.15)
    assert regions.loc["No cones seen", "temporal_deg"] == pytest.approx(3, abs=0.15)


def test_every_window_has_a_density_or_a_reason_and_the_fovea_is_not_called_disease(actor):
    summary = summary_of(actor, RIGHT)
    windows = summary.windows
    assert len(windows) == 205
    assert (windows["density_per_mm2"].isna() == windows["missing_reason"].notna()).all()
    assert set(windows.query("locus == '9T'")["missing_reason"]) == {"not imaged"}
    assert windows.query("locus == '0'")["cone_count"].isna().all()
    assert WindowStatus.NO_CONES not in set(window_status(windows.query("locus == '0'")))
    assert "9T" not in set(summary.regions["region"])
    assert "not confirmed" in summary.fovea
    assert any("Orientation unconfirmed" in caution for caution in summary.cautions)


def test_a_moved_fovea_moves_the_loci_of_every_visit_and_outlives_a_new_stitching(actor):
    before = visit_state(actor, LATER).anatomy
    montage.confirm_fovea(actor, LATER, tuple(before.to_frame(np.array([-1.0, 0]))))
    assert stored_windows(actor, LATER).query("locus == '4T'")["cone_count"].isna().all()
    erase(actor, Image, visit_state(actor, LATER).tile_ids[0])
    rebuild(actor, LATER)
    assert f"confirmed by {actor.name}; 1.0° from fixation" in summary_of(actor, LATER).fovea
    assert lesion_loci(actor, LATER) == lesion_loci(actor, RIGHT) == ["4T"]
    assert stored_windows(actor, RIGHT).query("locus == '4T'")["cone_count"].isna().all()
    assert stored_windows(actor, LATER).dropna(subset="image_id")["lape"].notna().all()
    montage.reset_fovea(actor, LATER)
    assert lesion_loci(actor, RIGHT) == ["3T"]


def test_rebuilding_changes_nothing(actor):
    def results():
        tables = (stored_windows(actor, RIGHT), regions_of(actor, RIGHT))
        return [table.drop(columns="id") for table in tables]

    before = results()
    rebuild(actor, RIGHT)
    assert all(now.equals(then) for now, then in zip(results(), before, strict=True))


def test_the_sides_follow_a_corrected_eye_and_can_be_swapped(actor):
    # The camera was set to OS, but this was a right eye: its lesion, on the right, is nasal.
    edited = regions_of(actor, LEFT).loc["4N", "shape"]
    overrule_grade(actor, EditArea.in_montage(visit_state(actor, LEFT), edited, "4N"), 2)
    move_visit(actor, LEFT, get_visit(actor, LEFT).subject_id, eye="OD", keep_factors=True)
    assert lesion_loci(actor, LEFT) == ["3N"]
    assert regions_of(actor, LEFT).loc["4T", "status"] == WindowStatus.GRADED_POOR
    assert not any("overlaps run against" in c for c in summary_of(actor, LEFT).cautions)
    montage.swap_sides(actor, LATER)
    assert lesion_loci(actor, LATER) == lesion_loci(actor, RIGHT) == ["3N"]
    assert stored_windows(actor, RIGHT).query("locus == '3N'")["cone_count"].isna().all()


def test_a_damaged_file_harms_no_other_tile(actor):
    state = visit_state(actor, RIGHT)
    original = actor.store.files.path(state.tile(9).image.sha256)
    data = original.read_bytes()
    for path in (original, actor.store.files.path(state.previews[state.tile_ids[0]].sha256)):
        path.write_bytes(b"damaged")
    clear_caches()
    with pytest.raises(StoreError, match="being made again"):
        summary_of(actor, RIGHT)
    drain(actor.store, workers=0)
    assert any("left out of the montage: 1" in c for c in summary_of(actor, RIGHT).cautions)
    original.write_bytes(data)
    montage.rebuild_again(actor, RIGHT)
    drain(actor.store, workers=0)
    assert visit_state(actor, RIGHT).tile_ids == state.tile_ids


def test_swapping_the_sites_labels_swaps_the_sides(actor):
    for visit_id in (LATER, LEFT):
        for image_id in visit_state(actor, visit_id).tile_ids:
            erase(actor, Image, image_id)
    montage.confirm_orientation(actor, False, True)
    drain(actor.store, workers=0)
    summary = summary_of(actor, RIGHT)
    assert lesion_loci(actor, RIGHT) == ["3N"]
    assert [caution[:24] for caution in summary.cautions] == ["The overlaps run against"]
    assert stored_windows(actor, LEFT).empty


def test_an_unmatched_tile_is_flagged_and_stays_where_it_is_nudged(actor, tmp_path):
    def add_stranger(x_deg):
        sitting = replace(STRIP, aims_deg=[(x_deg, 0.0)])
        [file] = write_visit(tmp_path / str(x_deg), strip_retina(0), sitting=sitting).iterdir()
        file.write_bytes(
            png_bytes(simulated_tile(np.random.default_rng(int(x_deg)), size_px=600).pixels)
        )
        import_visit(actor, file.parent)

    def place_deg():
        state = visit_state(actor, RIGHT)
        tile = state.layout.tiles[10]
        return tile.placement, (tile.centre - state.fixation_xy) / 375

    add_stranger(6.0)
    assert place_deg() == (PositionSource.NOMINAL, pytest.approx((6, 0), abs=0.1))
    said = "1 of 11. Measured on them, so at approximate places: 6N."
    assert any(said in caution for caution in summary_of(actor, RIGHT).cautions)
    tile_ids = visit_state(actor, RIGHT).tile_ids
    montage.nudge_tile(actor, RIGHT, tile_ids[10], (375, -375))
    add_stranger(9.0)
    assert place_deg() == (PositionSource.NUDGED, pytest.approx((7, -1), abs=0.1))
    with pytest.raises(InputError, match="did not match"):
        montage.nudge_tile(actor, RIGHT, tile_ids[0], (1, 1))


def test_tiles_with_no_match_and_no_position_give_no_numbers(actor, tmp_path):
    (tmp_path / "in").mkdir()
    for seed in (1, 2):
        pixels = simulated_tile(np.random.default_rng(seed), size_px=300).pixels
        (tmp_path / "in" / f"{seed}.png").write_bytes(png_bytes(pixels))
    form = {"patient_id": "DEMO01", "eye": "OD", "visit_date": dt.date(2026, 1, 1)}
    visit_id = import_visit(actor, tmp_path / "in", **form)
    montage.confirm_fovea(actor, visit_id, (-600.0, 150.0))
    summary = summary_of(actor, visit_id)
    assert set(summary.windows["missing_reason"]) == {"not imaged"}
    assert summary.regions[["kind", "aligned"]].to_numpy().tolist() == [["whole", 0]]


def test_a_ready_made_montage_is_measured_once_its_fovea_is_clicked(actor, tmp_path, monkeypatch):
    monkeypatch.setattr(montage, "propose_fovea", lambda *_: None)
    overview = summary_of(actor, RIGHT).overview
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "montage.png").write_bytes(png_bytes(overview.picture()))
    form = {"patient_id": "FAKE9", "eye": "OD", "visit_date": dt.date(2024, 1, 1)}
    visit_id = import_visit(actor, tmp_path / "in", **form)
    assert summary_of(actor, visit_id).fovea == "The fovea has not been placed."
    montage.confirm_fovea(actor, visit_id, tuple(overview.anatomy.fovea_xy))
    summary = summary_of(actor, visit_id)
    assert summary.overview.layout.shape == read_picture(tmp_path / "in" / "montage.png").shape
    assert lesion_loci(actor, visit_id) == ["3T"]
    on_montage, on_tiles = (
        regions_of(actor, n).loc["3N", "density_per_mm2"] for n in (visit_id, RIGHT)
    )
    assert on_montage == pytest.approx(on_tiles, rel=0.06)


def test_the_demo_fills_its_own_store_once_and_never_a_real_one(actor, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="real visits"):
        demo.start_demo(actor)
    small = replace(STRIP, aims_deg=[(3.0, 0.0)], size_px=1500)
    monkeypatch.setattr(demo, "_WHOLE_VISITS", [replace(demo._WHOLE_VISITS[0], sitting=small)])
    monkeypatch.setattr(demo, "_CROPPED_SUBJECTS", ["Healthy"])
    assert demo.demo_folder() == tmp_path / "data-demo"
    visitor = local_actor(demo.demo_folder())
    for _ in range(2):
        demo.start_demo(visitor)
        drain(visitor.store, workers=0)
    assert list_visits(visitor)["images"].tolist() == [1, 16]
    whole, cropped = summary_of(visitor, 1), summary_of(visitor, 2)
    assert whole.simulated
    assert "3N" in set(whole.regions["region"])
    assert cropped.overview is None
    assert (cropped.regions["kind"] == "protocol").sum() == 16
    visitor.store.close()


def test_a_failed_rebuild_leaves_nothing_stale_on_show_and_is_tried_again(actor, monkeypatch):
    def fail(*_, **__):
        raise StoreError("The disk is full.")

    with monkeypatch.context() as patch:
        patch.setattr(montage, "revise_visit", fail)
        visit_changed(actor, RIGHT)
        drain(actor.store, workers=0)
    assert not visit_state(actor, RIGHT).is_current
    assert RIGHT not in set(export_tables(actor)["windows"].visit_id)
    resume(actor)
    drain(actor.store, workers=0)
    assert visit_state(actor, RIGHT).is_current
    assert RIGHT in set(export_tables(actor)["windows"].visit_id)


def test_cone_metrics_are_exported_for_the_windows_with_a_density(actor):
    table = cohort_cone_metrics(actor, [RIGHT], lambda *_: None)
    windows = stored_windows(actor, RIGHT).dropna(subset="cone_count")
    assert table.query("metric == 'Cones'").value.sum() == windows.cone_count.sum()
    spacing_deg = table.query("metric == 'Inter-cell distance' and unit == 'arcmin'").value / 60
    hexagonal_deg = (2 / np.sqrt(3) / windows.density_per_deg2) ** 0.5
    assert spacing_deg.mean() == pytest.approx(hexagonal_deg.mean(), rel=0.08)


def test_joining_visits_keeps_the_confirmed_fovea(actor):
    montage.confirm_fovea(actor, LATER)
    kept = get_visit(actor, RIGHT)
    assert move_visit(actor, LATER, kept.subject_id, date=kept.date) == RIGHT
    drain(actor.store, workers=0)
    assert visit_state(actor, RIGHT).fovea.by == actor.name
