from datetime import date
from pathlib import PurePath

import numpy as np
import pytest

from aocore.errors import InputError
from aocore.geometry import Scale
from aocore.io.folders import sort_files
from aocore.io.images import DecodedImage, read_picture
from aocore.io.pieces import cut_pieces
from aocore.io.placements import Details, check_image_sheet, place_files, read_image_sheet
from tests.intake.importing import SHEETS

SHOT = "OD_20240131093000_X2.0T_Y0.0_Z30.0"
FORM = Details("007", "OS", date(2024, 2, 3), um_per_px=0.8)


def paths(*names):
    return [PurePath(name) for name in names]


def test_videos_beside_their_export_and_strays_are_left_out():
    lone = "c/OS_20240131094000_X2.0T_Y0.0_Z30.0.MPG"
    files = paths(f"a/{SHOT}.PNG", "a/frames.mpg", f"b/{SHOT}.mpg", lone, "Thumbs.db", "._x.png")
    assert sort_files(dict.fromkeys(files, b""))[0] == paths(f"a/{SHOT}.PNG", lone)


def test_the_sheet_then_the_name_then_the_form():
    sheet = read_image_sheet(b"File;Eye;X;Y\nb\\Crop.tif;R;2,5N;-1\ncrop;;3T;4 I")
    names = paths(f"{SHOT}.png", "a/crop.tif", "b/crop.tif", "other.tif")
    placed, _ = place_files(names, sheet, FORM)
    assert [(p.eye, p.fixation_deg) for p in placed] == [
        ("OD", (2, 0)),
        ("OS", (3, -4)),
        ("OD", (-2.5, -1)),
        ("OS", None),
    ]
    assert placed[0].patient is None
    assert placed[1].patient.patient_id == "007"


def test_files_without_an_eye_and_date_are_not_placed():
    assert place_files(paths("logo.png"), None, Details()) == ([], paths("logo.png"))


def test_the_form_does_not_join_patients_folders():
    names = paths("FAKEA_One_19700101_F/a.tif", "FAKEB_Two_19800101_M/a.tif")
    placed, _ = place_files(names, None, FORM)
    assert [p.patient.patient_id for p in placed] == ["", ""]


def test_a_row_names_one_patients_file():
    sheet = read_image_sheet(b"file,patient_id\na.tif,007\nb.tif,008")
    assert check_image_sheet(paths("one/a.tif"), sheet) == {1: "no image has that name"}
    with pytest.raises(InputError, match=r"Row 2.*several folders"):
        check_image_sheet(paths("one/a.tif", "two/a.tif"), sheet)


def test_headings_in_windows_text_and_years_of_two_digits():
    ((_, details),) = read_image_sheet(SHEETS / "windows-1252-headings.csv").rows.values()
    assert (details.um_per_px, details.temporal_deg, details.superior_deg) == (0.77, 2, 1)
    rows = read_image_sheet(SHEETS / "two-digit-years.csv").rows.values()
    assert [details.visit_date for _, details in rows] == [date(2024, 1, 31), date(2024, 2, 3)]
    with pytest.raises(InputError, match=r"Row 2.*future"):
        read_image_sheet(b"file,date\na,2131-01-24")


def test_rows_that_disagree_are_refused():
    with pytest.raises(InputError, match="Row 3, column file"):
        read_image_sheet(b"file,eye\na.tif,OD\nA.TIF,OS")


@pytest.mark.parametrize("dtype", [np.uint16, np.float32])
def test_pieces_hold_every_pixel_of_a_montage_and_none_is_blank(dtype):
    montage = np.random.default_rng(0).integers(1, 60000, (120, 6000)).astype(dtype)
    montage[:, 3500:] = 0
    rebuilt = np.zeros_like(montage)
    pieces = list(cut_pieces(DecodedImage(montage[..., None]), Scale(0.7726)))
    for piece in pieces:
        x, _ = piece.corner_xy
        rebuilt[:, x : x + piece.shape[1]] = read_picture(piece.data).grey()
    np.testing.assert_array_equal(rebuilt, montage)
    assert [piece.corner_xy[0] for piece in pieces] == [0, 1125, 2250, 3375]
