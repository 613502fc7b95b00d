import datetime as dt
from dataclasses import replace
from pathlib import Path, PurePath

import numpy as np
import pytest

from aocore.errors import NotAllowedError
from aocore.io.images import png_bytes
from aocore.io.intake import read_image_file
from aocore.io.scales import GivenScale
from aocore.kinds import ImageKind
from aocore.quality.status import WindowStatus
from aocore.quality.verdict import Decision
from aocore.services.analyse.images import set_kind
from aocore.services.check.checked_shots import check_shot
from aocore.services.check.settings import watch_folder
from aocore.services.check.sittings import SHOWN_FOR, latest_shot, sitting_of, visit_coverage
from aocore.services.check.watcher import Failure, WatchStatus
from aocore.services.visits.protocols import CHOSEN_PROTOCOL, SAVED_PROTOCOLS
from aocore.simulation.samples import simulated_tile
from aocore.store.site import put_setting
from aocore.store.tables import utc_now
from aocore.ui.check.banner import choose_banner
from aocore.visit.shapes import square
from tests.fixtures.camera import SIDE_PX, use_small_camera

PATIENT = "_FAKELAST_Fakefirst_FAKE1"
WATCHING = WatchStatus(Path("export"), reported_at_s=float("inf"))


@pytest.fixture
def shoot(actor, monkeypatch):
    use_small_camera(monkeypatch)
    rng = np.random.default_rng(0)

    def shoot(time="0900", eye="OS", place="X4.0T_Y0.0", focus=30, patient=PATIENT, **camera):
        data = png_bytes(simulated_tile(rng, (4, 0), size_px=SIDE_PX, **camera).pixels)
        name = f"{eye}_20240131{time}00_{place}_Z{focus}.0{patient}.png"
        check_shot(actor, read_image_file(data, name), PurePath(name))
        return sitting_of(actor, latest_shot(actor).image_id)

    return shoot


def covered(actor, sitting):
    return {target.name: state for target, state in visit_coverage(actor, sitting.visit).items()}


def shown(status, sitting, was_dropped=False):
    banner = choose_banner(status, sitting, was_dropped)
    return banner.headline, " ".join(text for text, _ in banner.lines)


def test_a_retake_stays_on_screen_until_it_is_taken_and_then_ranks_first(actor, shoot):
    poor = shoot("0900", focus=10, rms_um=0.45)
    assert poor.latest.verdict.decision is Decision.RETAKE
    assert covered(actor, poor)["4T"] is WindowStatus.UNCLEAR
    thumbnail = replace(WATCHING, failure=Failure(utc_now(), "Small", is_small=True))
    assert shown(thumbnail, poor)[0] == "RETAKE"
    for status in (
        replace(WATCHING, failure=Failure(utc_now(), "Cut off")),
        replace(WATCHING, is_checking=True),
        WatchStatus(),
    ):
        assert "RETAKE: X 4T, Y 0" in shown(status, poor)[1]

    headline, lines = shown(WATCHING, shoot("0901", place="X4.0N_Y0.0"))
    assert headline == "KEEP"
    assert "RETAKE: X 4T, Y 0" in lines
    assert "X 4T, Y 0 of the sitting before, OS" in shown(WATCHING, shoot("0902", eye="OD"))[1]

    good = shoot("0903", focus=30)
    assert (good.latest.number, shown(WATCHING, good)) == (3, ("KEEP", ""))
    assert [shot.image.focus for shot in good.repeats] == [30, 10]
    assert covered(actor, good)["4T"] is WindowStatus.MEASURED


def test_a_verdict_never_looks_live_when_nothing_is_watched(shoot):
    kept = shoot()
    assert shown(WatchStatus(), kept)[0] == "NOT WATCHING"
    assert shown(replace(WATCHING, is_present=False), kept)[0] == "FOLDER NOT FOUND"
    assert shown(replace(WATCHING, reported_at_s=float("-inf")), kept)[0] == "NOT ANSWERING"
    assert shown(replace(WATCHING, failure=Failure(utc_now(), "Cut off")), kept)[0] == "NOT CHECKED"
    headline, lines = shown(WatchStatus(), kept, was_dropped=True)
    assert (headline, lines[:12]) == ("KEEP", "NOT WATCHING")


def test_the_map_follows_a_protocol_that_is_chosen_later(actor, shoot):
    sitting = shoot()
    regions = {"here": square((4, 0), 0.5).wkt, "there": square((-3, 3), 0.5).wkt}
    with actor.store.write() as db:
        put_setting(db, SAVED_PROTOCOLS, {"Ours": {"unit": "degrees", "regions": regions}})
        put_setting(db, CHOSEN_PROTOCOL, "Ours")
    assert covered(actor, sitting) == {"here": "measured", "there": "not-imaged"}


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


def test_a_person_can_overrule_a_vessel_shot(actor, shoot):
    sitting = shoot(focus=120, rms_um=0.5)
    assert sitting.latest.verdict.decision is Decision.NOT_CONES
    assert covered(actor, sitting)["4T"] is WindowStatus.NOT_IMAGED
    set_kind(actor, sitting.latest.image.id, ImageKind.TILE)
    assert sitting_of(actor, sitting.latest.image.id).latest.verdict.decision is Decision.RETAKE
    assert covered(actor, sitting)["4T"] is WindowStatus.UNCLEAR


def test_any_other_file_joins_no_visit(actor):
    data = png_bytes(simulated_tile(np.random.default_rng(0), size_px=130).pixels)
    file = read_image_file(data, "crop.png", GivenScale(0.77))
    check_shot(actor, file, PurePath("crop.png"), utc_now() - SHOWN_FOR - dt.timedelta(seconds=1))
    assert latest_shot(actor) is None
    check_shot(actor, file, PurePath("crop.png"))
    assert latest_shot(actor).image_id == 1
    assert sitting_of(actor, 1).visit is None


def test_only_an_allowed_folder_is_watched(actor_as, tmp_path):
    with pytest.raises(NotAllowedError, match="administrator"):
        watch_folder(actor_as("clinician"), tmp_path)
