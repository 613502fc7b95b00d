import datetime as dt
from pathlib import PurePath

import numpy as np
import pytest

from aocore.errors import InputError, NotAllowedError
from aocore.geometry import RTX1_PX_PER_DEG
from aocore.io.images import png_bytes
from aocore.quality.coverage import LocusState
from aocore.quality.verdict import Decision, Problem, retaking_is_futile
from aocore.services.check.checked_shots import (
    SHOWN_FOR,
    check_shot,
    latest_shot,
    sitting_of,
    watch_folder,
)
from aocore.simulation.retina import Lesion
from aocore.simulation.samples import simulated_tile
from aocore.simulation.sitting import UM_PER_DEG
from aocore.store.tables import utc_now
from aocore.visit.protocol import LOCUS_BY_NAME

PATIENT = "_FAKELAST_Fakefirst_FAKE1"
SIDE_PX = 260
AT_4T = LOCUS_BY_NAME["4T"]


@pytest.fixture
def shoot(actor, monkeypatch):
    """A camera like the rtx1 but for its small field, which is quick to simulate."""
    monkeypatch.setattr("aocore.io.scales.RTX1_EXPORT_PX", SIDE_PX)
    monkeypatch.setattr("aocore.io.scales.RTX1_FIELD_DEG", SIDE_PX / RTX1_PX_PER_DEG)
    rng = np.random.default_rng(0)

    def shoot(time="0900", eye="OS", place="X4.0T_Y0.0", focus=30, patient=PATIENT, **camera):
        data = png_bytes(simulated_tile(rng, (4, 0), size_px=SIDE_PX, **camera).pixels)
        name = PurePath(f"{eye}_20240131{time}00_{place}_Z{focus}.0{patient}.png")
        check_shot(actor, data, name)
        return sitting_of(actor, latest_shot(actor)[0])

    return shoot


def test_a_retake_fills_the_locus_and_ranks_first(shoot):
    poor = shoot("0900", focus=10, rms_um=0.45)
    assert (poor.latest.verdict.problem, poor.coverage[AT_4T]) == (Problem.BLUR, LocusState.POOR)
    shoot("0901", place="X4.0N_Y0.0")
    good = shoot("0902", focus=30)
    assert (good.latest.number, good.latest.verdict.decision) == (3, Decision.KEEP)
    assert [shot.image.focus for shot in good.repeats] == [30, 10]
    assert good.coverage[AT_4T] is LocusState.DONE


def test_sharp_repeats_without_cones_are_not_worth_retaking(shoot):
    lesions = (Lesion((4 * UM_PER_DEG, 0), 500),)
    shoot("0900", lesions=lesions)
    sitting = shoot("0901", lesions=lesions)
    assert retaking_is_futile([shot.verdict for shot in sitting.repeats])
    assert sitting.coverage[AT_4T] is LocusState.NO_CONES


def test_a_new_eye_patient_or_pause_starts_a_new_map(shoot):
    sittings = [
        shoot("0900"),
        shoot("0901", eye="OD"),
        shoot("0902", eye="OD", patient="_FAKEOTHER_Fakesecond_FAKE2"),
        shoot("0903", eye="OD", patient=""),
        shoot("0904", eye="OD", patient=""),
        shoot("1000", eye="OD", patient=""),
    ]
    assert [s.latest.number for s in sittings] == [1, 1, 1, 1, 2, 1]
    assert [s.subject_code for s in sittings] == ["S0001", "S0001", "S0002", None, None, None]


def test_a_vessel_shot_is_not_judged(shoot):
    sitting = shoot(place="X10.0N_Y0.0", focus=120, rms_um=0.5)
    assert sitting.latest.verdict.decision is Decision.NOT_CONES


def test_any_other_file_needs_its_scale_and_joins_no_visit(actor):
    data = png_bytes(simulated_tile(np.random.default_rng(0), size_px=130).pixels)
    with pytest.raises(InputError, match="scale"):
        check_shot(actor, data, PurePath("crop.png"))
    long_ago = utc_now() - SHOWN_FOR - dt.timedelta(seconds=1)
    check_shot(actor, data, PurePath("crop.png"), um_per_px=0.77, arrived_at=long_ago)
    assert latest_shot(actor) is None
    check_shot(actor, data, PurePath("crop.png"), um_per_px=0.77)
    assert latest_shot(actor)[0] == 1
    assert sitting_of(actor, 1).visit is None


def test_only_an_allowed_folder_is_watched(actor_as, tmp_path):
    with pytest.raises(NotAllowedError, match="administrator"):
        watch_folder(actor_as("clinician"), tmp_path)
