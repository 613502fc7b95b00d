"""A clinician's corrections count, at every visit, and hold through other changes."""

import numpy as np
import pytest
import shapely
from sqlalchemy import select, update

from aocore.errors import InputError
from aocore.quality.status import WindowStatus
from aocore.services.cohort.exports import export_tables
from aocore.services.cohort.sign_off import sign_off_visit
from aocore.services.patients.subjects import set_factors
from aocore.services.visits import drawn_regions, montage, window_edits
from aocore.services.visits.edited_images import edited_image
from aocore.services.visits.follow_up import follow_up
from aocore.services.visits.protocol_windows import stored_windows
from aocore.services.visits.saving import queue_measuring
from aocore.services.visits.visit_state import visit_state
from aocore.services.visits.window_edits import EditArea
from aocore.store.freshness import Lag
from aocore.store.sign_off_tables import SignedOffError
from aocore.store.tables import AuditEntry, Image
from aocore.visit.shapes import Region, centre_of_area
from tests.fixtures.visits import LATER, LEFT, RIGHT, regions_of, summary_of


def area_of(actor, visit_id, name):
    shape = regions_of(actor, visit_id).loc[name, "shape"]
    return EditArea.in_montage(visit_state(actor, visit_id), shape, name)


def undo_last(actor, visit_id):
    window_edits.undo_edit(actor, visit_id, visit_state(actor, visit_id).standing_edits[-1].id)


def test_cone_edits_count_are_attributed_and_undo(actor_as):
    actor = actor_as("clinician", "FAKE Doctor")
    area, before = area_of(actor, RIGHT, "3N"), regions_of(actor, RIGHT).loc["3N"]
    retina = summary_of(actor, RIGHT).retina
    image_id = int(retina.look_up(retina.image_ids, centre_of_area(before["shape"])[None])[0])
    cones_xy = edited_image(actor, visit_state(actor, RIGHT), image_id).output.cones_xy
    x, y = cones_xy[np.hypot(*(cones_xy - centre_of_area(area.shapes[image_id])).T).argmin()]

    def count_after(action, *arguments):
        action(actor, *arguments)
        return regions_of(actor, RIGHT).loc["3N", "cone_count"] - before["cone_count"]

    assert count_after(window_edits.toggle_cone, area, image_id, (x + 1, y)) == -1
    assert stored_windows(actor, RIGHT).query("locus == '3N'")["cones_edited"].any()
    assert count_after(window_edits.toggle_cone, area, image_id, (x, y)) == 0
    assert [count_after(undo_last, RIGHT) for _ in range(2)] == [-1, 0]
    log = visit_state(actor, RIGHT).edit_log
    assert [edit.author for edit in log] == ["FAKE Doctor"] * 4
    with actor.store.read() as db:
        about = db.scalar(select(AuditEntry.about).filter_by(action="removed a cone"))
    assert f"image {image_id}, 3N" in about
    with pytest.raises(InputError, match="already been undone"):
        window_edits.undo_edit(actor, RIGHT, log[0].id)
    with pytest.raises(InputError, match="outside the region"):
        window_edits.toggle_cone(actor, area, image_id, (x + 100, y))


def test_a_grade_at_the_later_visit_counts_and_holds_through_a_new_axial_length(actor):
    before = regions_of(actor, LATER)
    assert before.loc["3N", "change_beyond_noise"] == 1
    window_edits.overrule_grade(actor, area_of(actor, LATER, "3N"), 1)
    with actor.store.write() as db:  # As for the camera's own exports, degrees fix the scale.
        db.execute(update(Image).filter_by(visit_id=LATER).values(um_per_px=None, px_per_deg=375))
    set_factors(actor, LATER, {"axial_length_mm": 26.5})
    after = regions_of(actor, LATER)
    assert after.loc["3N", ["density_per_mm2", "change", "change_beyond_noise"]].isna().all()
    windows = stored_windows(actor, LATER).query("locus == '3N'")
    assert windows["overruled_category"].tolist() == [1] * 5
    assert windows["cone_count"].isna().all()
    assert (
        "Could not be compared at the last visit: 3° nasal" in follow_up(actor, LATER).not_compared
    )
    # The same cones lie on more retina, which is no change.
    per_mm2 = after.loc["4N", "density_per_mm2"] / before.loc["4N", "density_per_mm2"]
    assert per_mm2 == pytest.approx((22.18 / 24.68) ** 2, rel=0.03)
    assert after.loc["4N", "change"] == pytest.approx(before.loc["4N", "change"], abs=0.03)


def test_a_cause_can_be_overruled_and_checked_marks_are_counted(actor):
    area = area_of(actor, RIGHT, "3T")
    window_edits.overrule_cause(actor, area, WindowStatus.VESSEL)
    locus = regions_of(actor, RIGHT).loc["3T"]
    assert (locus["missing_reason"], locus["no_cones_share"]) == ("vessel or shadow", 0)
    assert np.isnan(locus["overall_density_per_mm2"])
    assert set(stored_windows(actor, RIGHT).query("locus == '3T'")["overruled_cause"]) == {"vessel"}
    undo_last(actor, RIGHT)
    assert regions_of(actor, RIGHT).loc["3T", "no_cones_share"] > 0.5
    window_edits.vouch_for_marks(actor, area)
    assert regions_of(actor, RIGHT).loc["3T", "measured_share"] > 0.95


def test_a_signed_off_visit_keeps_its_results_whatever_happens_at_the_next(actor):
    shape = shapely.affinity.translate(regions_of(actor, RIGHT).loc["4N", "shape"], -150)
    [region_id] = drawn_regions.add_regions(actor, RIGHT, [Region("FAKE edge", shape)])
    before, area = regions_of(actor, RIGHT), area_of(actor, RIGHT, "3N")
    sign_off_visit(actor, RIGHT)
    for refused in (
        lambda: window_edits.overrule_grade(actor, area, 2),
        lambda: montage.confirm_fovea(actor, LATER, (900.0, 300.0)),
        lambda: montage.swap_sides(actor, LATER),
        lambda: drawn_regions.move_region(actor, region_id, (5.0, 0.0), LATER),
        lambda: drawn_regions.delete_region(actor, region_id),
        lambda: drawn_regions.add_regions(actor, RIGHT, [Region("FAKE new", shape)]),
    ):
        with pytest.raises(SignedOffError):
            refused()
    drawn_regions.add_regions(actor, LATER, [Region("FAKE new", shape)])
    later = regions_of(actor, LATER)
    assert regions_of(actor, RIGHT).equals(before)
    assert np.isnan(later.loc["FAKE new", "change"])
    assert later.loc["3N", "change_beyond_noise"] == 1


def test_a_visit_is_not_signed_off_or_exported_before_its_changes_are_known(actor):
    queue_measuring(actor, [RIGHT])
    assert [visit_state(actor, n).lag for n in (LATER, LEFT)] == [Lag.COMPARING, None]
    with pytest.raises(InputError, match="other visits"):
        sign_off_visit(actor, LATER)
    tables = export_tables(actor)
    assert set(tables["regions"]["visit_id"]) == {LEFT}
    assert set(tables["windows"]["visit_id"]) == {LATER, LEFT}  # No change is among these.
    assert regions_of(actor, LATER).loc["3N", "change_beyond_noise"] == 1
    sign_off_visit(actor, LATER)
