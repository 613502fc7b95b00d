"""A visit from import to report, on a store that is built once and copied for each test."""

import datetime as dt
import io
from dataclasses import replace

import numpy as np
import pytest
from pypdf import PdfReader
from sqlalchemy import select

from aocore import palette
from aocore.errors import InputError, StoreError
from aocore.io.images import png_bytes, read_picture
from aocore.montage.layout import PositionSource
from aocore.services import demo
from aocore.services.analyse.analyses import resume
from aocore.services.auth.access import local_actor
from aocore.services.cohort.exports import export_tables
from aocore.services.jobs.job_queue import progress_of, visit_changed
from aocore.services.jobs.workers import drain
from aocore.services.patients.records import erase, move_visit
from aocore.services.patients.subjects import get_visit, list_visits, set_factors
from aocore.services.visits import montage, window_edits
from aocore.services.visits.cone_metrics import cohort_cone_metrics
from aocore.services.visits.follow_up import compare_visits, followed_visits
from aocore.services.visits.protocol_windows import stored_windows
from aocore.services.visits.visit_state import visit_state
from aocore.services.visits.visit_summaries import healthy_band, read_visit, visit_report
from aocore.services.visits.window_edits import Box
from aocore.simulation.samples import simulated_tile
from aocore.simulation.sitting import lose_cones
from aocore.store.tables import AuditEntry, Image
from aocore.visit.bands import published_band
from aocore.visit.change import Outcome
from aocore.visit.findings import PER_MM2, WindowStatus, looks
from tests.fixtures.visits import STRIP, import_visit, strip_retina, write_visit

RIGHT, LATER, LEFT = 1, 2, 3


@pytest.fixture(scope="module")
def empty_store_folder(tmp_path_factory):
    """The temporal retina is on the left of a right eye's picture. The later visit has lost a
    third of its cones at 3 degrees nasal, and the left eye is someone else's."""
    folder = tmp_path_factory.mktemp("visits")
    actor = local_actor(folder / "store")
    right = strip_retina(-3)
    thinned = lose_cones(right, (3, 0), 0.4, 0.3, np.random.default_rng(0))
    import_visit(actor, write_visit(folder / "right", right))
    import_visit(actor, write_visit(folder / "later", thinned, year=2025))
    import_visit(actor, write_visit(folder / "left", strip_retina(3, seed=1), "OS", patient=2))
    actor.store.close()
    return actor.store.folder


def reading_of(actor, visit_id):
    return read_visit(actor, visit_state(actor, visit_id))


def window_of(actor, locus, visit_id=RIGHT):
    return stored_windows(actor, visit_id).set_index(["locus", "position"]).loc[locus, "Mid"]


def rebuild(actor, visit_id):
    visit_changed(actor, visit_id)
    drain(actor.store, workers=0)
    assert progress_of(actor).failures == ()


@pytest.mark.parametrize("visit_id", [RIGHT, LEFT])
def test_a_temporal_lesion_is_temporal_in_either_eye(actor, visit_id):
    summary = reading_of(actor, visit_id)
    assert summary.loci.loc["3T", "measurable"] == 0
    assert summary.loci.loc["3T", "no_cones"] >= 3
    assert summary.loci.loc["3N", ["measurable", "no_cones"]].tolist() == [5, 0]
    assert summary.loci.loc["3N", "density"] == pytest.approx(25_000, rel=0.15)
    shares = summary.quadrants[WindowStatus.NO_CONES.value]
    assert shares["temporal"] > 0.1 > 2 * shares["nasal"]


def test_every_window_has_a_density_or_a_reason_and_the_fovea_is_not_called_disease(actor):
    summary = reading_of(actor, RIGHT)
    windows = summary.windows
    assert len(windows) == 205
    assert (windows["density_per_mm2"].isna() == windows["missing_reason"].notna()).all()
    assert windows.query("eccentricity_deg < 2")["cone_count"].isna().all()
    assert set(windows.query("locus == '9T'")["missing_reason"]) == {"not imaged"}
    assert summary.loci.loc["0", ["imaged", "no_cones"]].tolist() == [5, 0]
    assert "not confirmed" in summary.fovea
    assert any("Orientation unconfirmed" in caution for caution in summary.cautions)


def test_the_report_is_one_page_that_shows_the_lesion_and_no_identity(actor):
    set_factors(actor, RIGHT, {"group": r"$\frac$ **x**"})
    [page] = PdfReader(io.BytesIO(visit_report(actor, RIGHT, published_band(PER_MM2)))).pages
    text = page.extract_text()
    for said in ("S0001", r"$\frac$ **x**", "not a medical device", "Orientation unconfirmed"):
        assert said in text
    assert "DEMO01" not in text
    purple = palette.rgb(WindowStatus.NO_CONES.colour)
    pictures = [np.asarray(picture.image.convert("RGB")) for picture in page.images]
    assert max((picture == purple).all(axis=-1).sum() for picture in pictures) > 1000


def test_a_moved_fovea_moves_the_windows_and_outlives_a_new_stitching(actor):
    before = visit_state(actor, RIGHT).anatomy
    montage.confirm_fovea(actor, RIGHT, tuple(before.to_frame(np.array([-1.0, 0]))))
    assert window_of(actor, "4T")["cause"] == "no-cones"
    erase(actor, Image, visit_state(actor, RIGHT).tile_ids[0])
    rebuild(actor, RIGHT)
    summary = reading_of(actor, RIGHT)
    assert f"confirmed by {actor.name}; 1.0° from fixation" in summary.fovea
    assert summary.loci.loc["4T", "no_cones"] >= 3
    montage.reset_fovea(actor, RIGHT)
    assert reading_of(actor, RIGHT).loci.loc["3T", "no_cones"] >= 3


def test_cone_edits_count_are_attributed_and_undo(actor_as):
    actor = actor_as("clinician", "FAKE Doctor")
    window = window_of(actor, "3N")
    box, state = Box.of(window), visit_state(actor, RIGHT)
    cones_xy = window_edits.edited_survey(actor, state, box.image_id).cones_xy
    x, y = cones_xy[np.hypot(*(cones_xy - box.centre_xy).T).argmin()]

    def count_after(action, *arguments):
        action(actor, *arguments)
        return window_of(actor, "3N")["cone_count"] - window["cone_count"]

    assert count_after(window_edits.toggle_cone, state, box, (x + 1, y)) == -1
    assert window_of(actor, "3N")["cones_edited"]
    assert count_after(window_edits.toggle_cone, visit_state(actor, RIGHT), box, (x, y)) == 0
    assert [count_after(window_edits.undo_edit, box) for _ in range(2)] == [-1, 0]
    assert not window_of(actor, "3N")["cones_edited"]
    assert [edit.author for edit in visit_state(actor, RIGHT).edit_log] == ["FAKE Doctor"] * 4
    with actor.store.read() as db:
        assert "removed a cone" in db.scalars(select(AuditEntry.action)).all()
    with pytest.raises(InputError, match="no edit to undo"):
        window_edits.undo_edit(actor, box)
    with pytest.raises(InputError, match="outside the window"):
        window_edits.toggle_cone(actor, state, box, (x + 100, y))


def test_an_overruled_grade_stays_with_its_pixels(actor):
    window_edits.overrule_grade(actor, Box.of(window_of(actor, "3N")), 2)
    window = window_of(actor, "3N")
    assert (window["category"], window["overruled_category"]) == (3, 2)
    assert np.isnan(window["density_per_mm2"])
    assert "Edits to grades and cones: 1" in montage.work_on_windows(actor, RIGHT)
    anatomy = visit_state(actor, RIGHT).anatomy
    montage.confirm_fovea(actor, RIGHT, tuple(anatomy.to_frame(np.array([-1.0, 0]))))
    overruled = stored_windows(actor, RIGHT).dropna(subset="overruled_category")
    assert overruled[["locus", "position"]].to_numpy().tolist() == [["2N", "Mid"]]


def test_a_poor_window_gives_a_number_only_once_a_person_vouches_for_its_marks(actor):
    box = Box.of(window_of(actor, "3T"))
    window_edits.overrule_grade(actor, box, 3)
    assert window_of(actor, "3T")["missing_reason"] == "cones too unclear to count"
    window_edits.vouch_for_marks(actor, box)
    assert window_of(actor, "3T")["cone_count"] >= 0


def test_rebuilding_changes_nothing_and_a_new_axial_length_rescales(actor):
    before = stored_windows(actor, RIGHT).drop(columns="id")
    rebuild(actor, RIGHT)
    assert stored_windows(actor, RIGHT).drop(columns="id").equals(before)
    set_factors(actor, RIGHT, {"axial_length_mm": 26})
    with pytest.raises(InputError, match="up to date"):
        reading_of(actor, RIGHT)
    drain(actor.store, workers=0)
    window = window_of(actor, "3N")
    assert window["density_per_deg2"] / window["density_per_mm2"] == pytest.approx(0.31586**2, 1e-3)


def test_a_damaged_file_harms_no_other_tile(actor):
    state = visit_state(actor, RIGHT)
    original = actor.store.files.path(state.tile(9).image.sha256)
    data = original.read_bytes()
    for path in (original, actor.store.files.path(state.previews[state.tile_ids[0]].sha256)):
        path.write_bytes(b"damaged")
    with pytest.raises(StoreError, match="being made again"):
        reading_of(actor, RIGHT)
    drain(actor.store, workers=0)
    assert any("left out of the montage: 1" in c for c in reading_of(actor, RIGHT).cautions)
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
    summary = reading_of(actor, RIGHT)
    assert summary.loci.loc["3N", "no_cones"] >= 3
    assert summary.loci.loc["3T", "measurable"] == 5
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
    assert any(said in caution for caution in reading_of(actor, RIGHT).cautions)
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
    summary = reading_of(actor, visit_id)
    assert set(summary.windows["missing_reason"]) == {"not imaged"}
    assert summary.quadrants is None
    assert visit_report(actor, visit_id, published_band(PER_MM2)).startswith(b"%PDF")
    with pytest.raises(InputError, match="no montage of tiles that match"):
        compare_visits(actor, visit_state(actor, RIGHT), visit_state(actor, visit_id))


def test_follow_up_finds_the_thinned_locus_and_no_other(actor):
    assert followed_visits(actor).index.tolist() == [RIGHT, LATER]
    earlier, later = visit_state(actor, RIGHT), visit_state(actor, LATER)
    loci = compare_visits(actor, earlier, later).loci
    assert loci.loc["3N", "outcome"] in (Outcome.LOWER, Outcome.LOST)
    assert loci.loc[["4N", "4T"], "outcome"].tolist() == [Outcome.STEADY] * 2
    with pytest.raises(InputError, match="same eye"):
        compare_visits(actor, earlier, visit_state(actor, LEFT))


def test_visits_of_different_retinas_cannot_be_aligned(actor):
    move_visit(actor, LEFT, get_visit(actor, RIGHT).subject_id, keep_factors=True)
    earlier, other = visit_state(actor, RIGHT), visit_state(actor, LEFT)
    other.visit.eye, other.visit.date = "OD", dt.date(2026, 1, 1)
    with pytest.raises(InputError, match="cannot be aligned"):
        compare_visits(actor, earlier, other)


def test_a_ready_made_montage_is_measured_once_its_fovea_is_clicked(actor, tmp_path, monkeypatch):
    monkeypatch.setattr(montage, "propose_fovea", lambda *_: None)
    overview = reading_of(actor, RIGHT).overview
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "montage.png").write_bytes(png_bytes(overview.picture()))
    form = {"patient_id": "FAKE9", "eye": "OD", "visit_date": dt.date(2024, 1, 1)}
    visit_id = import_visit(actor, tmp_path / "in", **form)
    assert reading_of(actor, visit_id).fovea == "The fovea has not been placed."
    montage.confirm_fovea(actor, visit_id, tuple(overview.anatomy.fovea_xy))
    summary = reading_of(actor, visit_id)
    assert summary.overview.layout.shape == read_picture(tmp_path / "in" / "montage.png").shape
    assert summary.loci.loc["3T", "no_cones"] >= 3
    on_tiles = reading_of(actor, RIGHT).loci.loc["3N", "density"]
    assert summary.loci.loc["3N", "density"] == pytest.approx(on_tiles, rel=0.06)


def test_two_subjects_make_no_band(actor):
    for visit_id in (RIGHT, LEFT):
        set_factors(actor, visit_id, {"group": "Healthy"})
    assert healthy_band(actor, ["Healthy"], PER_MM2, None) is None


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
    whole, cropped = reading_of(visitor, 1), reading_of(visitor, 2)
    assert whole.simulated
    assert whole.loci.loc["3N", "imaged"] == 5
    assert cropped.overview is None
    assert cropped.loci["imaged"].sum() == 16
    assert visit_report(visitor, 2, published_band(cropped.unit)).startswith(b"%PDF")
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


def test_a_window_overruled_to_2_is_given_no_cause(actor):
    window_edits.overrule_grade(
        actor, Box.of(stored_windows(actor, RIGHT).query("cone_count > 0").iloc[0]), 2
    )
    assert (looks(stored_windows(actor, RIGHT)) == WindowStatus.OVERRULED).sum() == 1
    pdf = PdfReader(io.BytesIO(visit_report(actor, RIGHT, published_band(PER_MM2))))
    assert WindowStatus.OVERRULED.value in pdf.pages[0].extract_text()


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
