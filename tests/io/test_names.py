from datetime import date, datetime
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aocore.io.names import (
    Patient,
    ShotName,
    parse_shot_name,
    public_stem,
    shot_file_name,
    shot_of,
)

STEM = "OD_20240131093000_X2.0T_Y-2.0_Z30.0"


def test_a_camera_name_gives_eye_time_position_and_patient():
    shot = parse_shot_name("OS_20240131093005_X2.5N_Y-2.0_Z-30.0_FAKELAST_Fakefirst_007A.png")
    patient = Patient("FAKELAST", "Fakefirst", "007A")
    assert shot == ShotName("OS", datetime(2024, 1, 31, 9, 30, 5), -2.5, -2.0, -30.0, patient)
    assert "FAKELAST" not in repr(shot) + repr(shot.patient)


@pytest.mark.parametrize(
    ("part", "patient"),
    [
        ("", None),
        ("___", None),
        (" (2)", None),
        ("_FAKELAST_Fakefirst", Patient("FAKELAST", "Fakefirst")),
        ("_FAKELAST_Fakefirst_", Patient("FAKELAST", "Fakefirst")),
        ("_DE FAKE-LAST_Fake first_ABC", Patient("DE FAKE-LAST", "Fake first", "ABC")),
        ("_DE_FAKE_Fakefirst_0012", Patient("DE_FAKE", "Fakefirst", "0012")),
        ("_FAKELAST_Fakefirst_AB12_7", Patient("FAKELAST", "Fakefirst", "AB12_7")),
        ("_FAKELAST_Fakefirst_0012 - Copy (2)", Patient("FAKELAST", "Fakefirst", "0012")),
        ("_FAKELAST_Fakefirst_0012 - Kopie", Patient("FAKELAST", "Fakefirst", "0012")),
        ("_FAKELAST_Fakefirst_retake2", Patient("FAKELAST", "Fakefirst")),
        ("_STUDY1_P07_0042", Patient("STUDY1", "P07", "0042")),
        ("_0042", Patient(patient_id="0042")),
    ],
)
def test_patient_parts(part, patient):
    assert parse_shot_name(f"{STEM}{part}.PNG").patient == patient
    assert public_stem(f"{STEM}{part}.PNG") == STEM


@pytest.mark.parametrize(
    "stem",
    ["OD_20241331093000_X2.0T_Y0.0_Z0.0", "OD_20240131093000_X2.0_Y0.0_Z0.0", "OD_202401310930"],
)
def test_a_damaged_name_is_not_a_shot_but_still_hides_the_patient(stem):
    assert parse_shot_name(f"{stem}_FAKELAST_Fakefirst.png") is None
    assert public_stem(f"{stem}_FAKELAST_Fakefirst.png") == stem


def test_a_folder_completes_its_own_patient_only():
    folder = Path("FAKELAST_Fakefirst_19700203_F", "shot 1")
    born = Patient("FAKELAST", "Fakefirst", "", date(1970, 2, 3), "F")
    assert shot_of(folder / f"{STEM}.png").patient == born
    own = shot_of(folder / f"{STEM}_Fakelast_FAKEFIRST_01.png").patient
    assert (own.patient_id, own.birth_date) == ("01", born.birth_date)
    assert shot_of(folder / f"{STEM}_OTHERFAKE_Second_02.png").patient.birth_date is None


names = st.from_regex(r"[A-ZÉ][a-zü]{2,8}([ -][A-Z][a-z]{5,8})?", fullmatch=True)
tenths = st.integers(-150, 150).map(lambda n: n / 10)
times = st.datetimes(datetime(2005, 1, 1), datetime(2099, 1, 1))
ids = st.from_regex(r"[A-Z]{0,3}[0-9]{0,6}", fullmatch=True)


@given(
    st.builds(
        ShotName,
        st.sampled_from(["OD", "OS"]),
        times.map(lambda time: time.replace(microsecond=0)),
        tenths,
        tenths,
        tenths,
        st.none() | st.builds(Patient, names, names, ids),
    )
)
def test_every_name_reads_back_and_its_stem_is_anonymous(shot):
    assert parse_shot_name(shot_file_name(shot)) == shot
    assert public_stem(shot_file_name(shot)) == shot.public_stem


@given(st.text(st.characters(exclude_characters="/\\")))
def test_nothing_after_the_focus_reaches_the_stem(tail):
    assert public_stem(f"{STEM}_FAKE{tail}.png") == STEM
    assert parse_shot_name(f"{STEM}_FAKE{tail}.png").eye == "OD"


@pytest.mark.parametrize("before", ["FAKE_Carlos_19700203_M_", "FAKE_OS_19700203_M_", "copy"])
def test_a_prefix_never_passes_for_the_public_part(before):
    stem = "OD_20240131093000_X4.0T_Y0.0_Z30.0"
    assert public_stem(f"{before}{stem}_FAKE_Carlos.png") == stem
