"""Whose files are whose, in archives as clinics keep them."""

from collections import defaultdict
from dataclasses import replace
from datetime import date, datetime, timedelta
from pathlib import PurePath

import numpy as np
import pytest

from aocore.io.images import tiff_bytes
from aocore.io.intake import read_image_file
from aocore.io.names import Patient
from aocore.io.scales import GivenScale
from aocore.io.sittings import sitting_to_join
from aocore.io.sources import sha256_of
from aocore.services.intake.import_account import Outcome
from aocore.services.intake.importing import import_file
from aocore.services.intake.roster import Roster
from aocore.services.patients.subjects import list_subjects, list_visits, shown_identities
from aocore.store.tables import Image, Visit
from tests.fixtures.patients import rows
from tests.intake.importing import DAY, imported, noise, outcomes, pixels, request, shot

BORN = date(1970, 2, 3)


def at(minute):
    return f"2024013109{minute:02}00"


def images_by_visit(actor):
    return list_visits(actor).sort_index().images.tolist()


@pytest.mark.parametrize(
    ("known", "new", "same", "doubted"),
    [
        (Patient("FAKE", "A", "007"), Patient("Fake", "a", "007", BORN), True, False),
        (Patient(patient_id="007"), Patient("FAKE", "A", "007"), True, False),
        (Patient("FAKE", "A", "007"), Patient(patient_id="007"), True, False),
        (Patient("FAKE", "A", "", BORN), Patient("FAKE", "A", "007", BORN), True, False),
        (Patient("FÄKE", "É", "007"), Patient("FAEKE", "E", "007"), True, False),
        (Patient("FÄKE", "A"), Patient("FAKE", "A"), False, True),
        (Patient("FAKE", "A", "007"), Patient("FAKE", "A", "7"), False, True),
        (Patient("FAKE", "A", "007"), Patient("FAKE", "A", "007-2"), False, True),
        (Patient("FAKE", "A", "007"), Patient("FAKE", "B", "007"), False, True),
        (Patient("FAKE", "A", "007"), Patient("FAKE", "A"), False, True),
        (Patient("FAKE", "A", "007", BORN), Patient("FAKE", "A", "008", BORN), False, True),
        (Patient("FAKE", "A", "", BORN), Patient("FAKE", "A", "", DAY), False, True),
        (Patient("FAKE", "A", "007"), Patient("FAKE", "A", "008"), False, False),
    ],
)
def test_who_is_the_same_patient_and_who_may_be(known, new, same, doubted):
    roster = Roster()
    roster.note(1, known, DAY)
    assert roster.find(new, DAY) == (1 if same else None)
    roster.note(1 if same else 2, new, DAY)
    assert [bool(roster.look_alike(subject)) for subject in (1, 2)] == [doubted] * 2


def test_a_bare_name_holds_for_one_day():
    roster = Roster()
    roster.note(1, Patient("FAKE", "A"), DAY)
    assert roster.find(Patient("FAKE", "A"), DAY) == 1
    assert roster.find(Patient("FAKE", "A"), DAY + timedelta(1)) is None


def test_a_sitting_ends_with_a_gap_or_someone_elses_shot():
    def time(minute):
        return datetime(2024, 1, 31, 9, minute)

    assert sitting_to_join("OD", time(10), [(time(0), "OD", 1)]) == 1
    assert sitting_to_join("OS", time(10), [(time(0), "OD", 1)]) is None
    assert sitting_to_join("OD", time(20), [(time(0), "OD", 1)]) is None
    assert sitting_to_join("OD", time(10), [(time(0), "OD", 1), (time(5), "OS", 2)]) is None


def test_renamed_copies_are_one_subject_and_are_marked(actor):
    account = imported(
        actor,
        request(
            (shot("FAKEKING_Al_77 - Kopie"), noise(0)),
            (shot("FAKEKING_Al_77-1").replace(".png", ".tif"), tiff_bytes(pixels(0))),
            (shot("FAKEKING_Al_77"), noise(0)),
            (shot("FAKEKING_Al_77_retake"), noise(1)),
        ),
    )
    assert outcomes(account) == [Outcome.COPY, Outcome.COPY, Outcome.ADDED, Outcome.ADDED]
    assert ["file 3" in line.remark for line in account.files] == [True, True, False, True]
    (later,) = imported(actor, request(shot("FAKEKING_Al_77-2"), first_seed=2)).files
    assert "same shot as the stored Image 1" in later.remark
    assert (list_subjects(actor), images_by_visit(actor)) == ({1: "S0001"}, [3])


def test_a_relative_with_a_longer_id_is_kept_apart_but_pointed_out(actor):
    account = imported(actor, request(shot("ANON_Anon_77"), shot("ANON_Anon_77-1", time=at(42))))
    assert account.visits[1].remark == "S0001 has the same name, and nearly the same ID."


def test_folders_keep_nameless_patients_apart_and_can_give_their_ids(actor):
    wanted = request(f"a/P01/{shot(time=at(0))}", f"a/P02/{shot(time=at(12))}")
    imported(actor, wanted)
    assert (list_subjects(actor), images_by_visit(actor)) == ({}, [1, 1])
    imported(actor, replace(wanted, id_part=1, move=True))
    identities = shown_identities(actor, "a test").values()
    assert [identity.patient_id for identity in identities] == ["P01", "P02"]
    assert list_visits(actor).sort_index().code.tolist() == ["S0001", "S0002"]


def test_a_folder_for_each_shot_does_not_split_a_sitting(actor):
    names = [
        *(f"P01/{n}/{shot(time=at(2 * n))}" for n in range(2)),
        *(f"P02/{at(n)}/{shot(time=at(n))}" for n in (4, 14)),
    ]
    imported(actor, request(*names))
    assert images_by_visit(actor) == [2, 2]


@pytest.mark.parametrize("above", ["", "site/"])
def test_patients_folders_of_one_shot_stay_apart_however_close_in_time(actor, above):
    names = [f"{above}P0{n}/{shot(time=at(2 * n))}" for n in (1, 2)]
    videos = [(name.replace(".png", ".mpg"), b"video") for name in names]
    account = imported(actor, request(*names, *videos, f"other/{shot(time=at(50))}"))
    assert images_by_visit(actor) == [1, 1, 1]
    assert ["may continue" in line.remark for line in account.visits] == [False, True, False]


@pytest.mark.parametrize(
    ("shots", "named"),
    [
        ([("P01", "OD", "0900"), ("P02", "OD", "0912")], 1),
        ([("P01", "OD", "0900"), ("P02", "OS", "0912")], 1),
        ([("all", "OD", "0900"), ("all", "OD", "1400")], 1),
        ([("P01/OD", "OD", "0900"), ("P01/OS", "OS", "0940")], 2),
        ([("cones", "OD", "0900"), ("vessels", "OD", "0902"), ("cones", "OD", "0912")], 3),
    ],
)
def test_a_bare_name_joins_only_shots_that_folder_or_time_joins_too(actor, shots, named):
    names = [f"{folder}/{shot('ANON_Anon', eye, f'20240131{t}00')}" for folder, eye, t in shots]
    account = imported(actor, request(*names))
    visits = list_visits(actor)
    assert visits.images[visits.code == "S0001"].sum() == named
    assert sum("one person's" in line.remark for line in account.files) == len(shots) - named
    assert set(outcomes(imported(actor, request(*names, move=True)))) == {Outcome.KNOWN}


def test_a_namesake_in_a_later_import_does_not_join_the_stored_one(actor):
    imported(actor, request(shot("ANON_Anon", time="20240131140000")))
    imported(actor, request(shot("ANON_Anon", time="20240131090000"), first_seed=1))
    imported(actor, request(shot("ANON_Anon", time="20240131141000"), first_seed=2))
    assert (list_subjects(actor), images_by_visit(actor)) == ({1: "S0001"}, [2, 1])


def test_a_later_import_adds_to_a_sitting_from_the_same_folder_only(actor):
    first = (f"P01/{shot(time=at(0))}", noise(0))
    imported(actor, request(first))
    imported(actor, request(first, f"P01/{shot(time=at(2))}"))
    stray_copy = (f"P02/{shot(time=at(0))}", noise(0))
    imported(actor, request(stray_copy, f"P02/{shot(time=at(4))}", first_seed=5))
    assert images_by_visit(actor) == [2, 1]


def test_folders_keep_nameless_patients_apart_at_the_camera_too(actor):
    shots = [("P01", 0), ("P01", 10), ("P02", 13), ("P03/1", 16), ("P03/2", 18), ("P04/1", 21)]
    for seed, (folder, minute) in enumerate(shots):
        name = PurePath(folder, shot(time=at(minute)))
        file = read_image_file(noise(seed), name.name, GivenScale(0.7726))
        import_file(actor, file, name, queue=False)
    assert images_by_visit(actor) == [2, 1, 2, 1]


def messy_archive(rng, first_person):
    """Files of five people who follow one another closely, and whose image each one is."""
    files, owners = {}, {}
    time = datetime(2024, 1, 1 + first_person // 5, 8)
    for person in range(first_person, first_person + 5):
        name = str(rng.choice(["FAKESAME_Name", "FÄKESAME_Name", f"FAKE{'AB'[person % 2]}_One"]))
        style = rng.choice(["named", "id only", "coded folder", "folder for each shot", "born"])
        for number in range(rng.integers(1, 4)):
            time += timedelta(minutes=int(rng.integers(1, 3)))
            who = {"named": f"{name}_{person}", "id only": f"{person}"}.get(style, "")
            folder = {
                "coded folder": f"P{person}",
                "folder for each shot": f"P{person}/{number}",
                "born": f"{name}_19{person + 10}0203_F",
            }.get(style, "loose")
            path = f"{folder}/{shot(who, time=f'{time:%Y%m%d%H%M%S}')}"
            data = noise([person, number], (66, 66))
            owners[sha256_of(data)] = person
            files[path] = data
            mess = rng.choice(["none", "copy", "backup", "video", "cut off", "stray", "empty"])
            files |= {
                "none": {},
                "copy": {path.replace(".png", " - Kopie (2).png"): data},
                "backup": {f"Backup/{path}": data},
                "video": {path.replace(".png", ".mpg"): b"video"},
                "cut off": {path.replace("X4.0T", "X5.0T"): data[:900]},
                "stray": {
                    f"{folder}/Thumbs.db": b"x",
                    f"{folder}/scan {person}.png": noise(person),
                },
                "empty": {path.replace("X4.0T", "X6.0T"): b""},
            }[mess]
        time += timedelta(minutes=int(rng.integers(6, 13)))
    return files, owners


def test_in_messy_archives_each_file_counts_once_and_no_two_people_share_a_visit(actor, store):
    owners = {}
    for seed in range(8):
        files, its_owners = messy_archive(np.random.default_rng(seed), 5 * seed)
        owners |= its_owners
        wanted = request(*files.items())
        account = imported(actor, wanted)
        assert [line.number for line in account.files] == list(range(1, len(files) + 1))
        assert account.counts[Outcome.ADDED] == len(its_owners)
        assert all(line.visit or line.remark for line in account.files)
        assert Outcome.ADDED not in imported(actor, wanted).counts
    subject_of = {visit.id: visit.subject_id for visit in rows(store, Visit)}
    people_in, visits_of = defaultdict(set), defaultdict(set)
    for image in rows(store, Image):
        person = owners[image.sha256]
        people_in[subject_of[image.visit_id] or -image.visit_id].add(person)
        visits_of[person].add(image.visit_id)
    assert {len(people) for people in people_in.values()} == {1}
    assert [len(visits) for visits in visits_of.values()] == [1] * 40
