"""`aocore import`: the same account as the page, and options for the same answers."""

import pytest
from typer.testing import CliRunner

from aocore.cli import build_app
from aocore.services.patients.subjects import list_visits
from aocore.store.tables import Image, StoredAnalysis
from tests.fixtures.patients import rows
from tests.intake.importing import noise, shot


@pytest.fixture(autouse=True)
def one_core(monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # Starting workers takes longer than the work.


def run(*arguments):
    return CliRunner().invoke(build_app(), ["import", *map(str, arguments)])


def test_a_corrected_axial_length(store, tmp_path):
    export, sheet = tmp_path / "export", tmp_path / "sheet.csv"
    export.mkdir()
    (export / shot("FAKEA_One_007")).write_bytes(noise(0, (1500, 1500)))
    for arguments, length_mm in (([export], 23.0), ([], 25.0)):
        sheet.write_text(f"id,eye,date,AL\n007,OD,2024-01-31,{length_mm}\n7,OD,2024-01-31,30")
        result = run(*arguments, f"--subjects={sheet}")
        (analysis,) = rows(store, StoredAnalysis)
        assert result.exit_code == 0
        assert analysis.um_per_px == pytest.approx(13.063 * (length_mm - 1.82) / 375)
        assert "Row 3 of the subject sheet was not used" in result.output
        assert "leading zeros" in result.output


def test_a_messy_folder_and_a_sheet_that_needs_explaining(actor, store, tmp_path):
    export, sheet = tmp_path / "export", tmp_path / "sheet.csv"
    files = {
        f"P01/{shot()}": noise(0),
        f"P02/{shot(time='20240131094200')}": noise(1),
        f"P02/FAKEA_One_19700203_F/{shot('FAKEA_One_007', 'OS')}": noise(2)[:900],
        "P02/scan.png": noise(3),
    }
    for name, data in files.items():
        (export / name).parent.mkdir(parents=True, exist_ok=True)
        (export / name).write_bytes(data)
    sheet.write_text("id,eye,VA,Site\nP01,OD,0.5,north\nP02,OD,1,south")
    options = [export, "--um-per-px=0,7726", "--id-from-folder=1", f"--subjects={sheet}"]
    assert '--column "VA=acuity_decimal"' in str(run(*options).exception)
    assert "named" in str(run(*options, "--column=Nothing=age").exception)

    options.append("--column=VA=acuity_decimal")
    promised = run(*options, "--dry-run")
    assert (promised.exit_code, rows(store, Image)) == (0, [])
    assert "FAKEA" in run(*options, "--dry-run", "--show-names").output
    result = run(*options)
    assert result.exit_code == 1
    for output in (promised.output, result.output):
        assert "Files: 4. New images: 2. Left out: 1. Cannot be used: 1." in output
        assert "File 4, P02/scan.png. Left out." in output
        assert 'Column "Site": Your own column.' in output
        assert "FAKE" not in output
    assert list_visits(actor).sort_index().acuity_letters.tolist() == [70, 85]
    assert {image.um_per_px for image in rows(store, Image)} == {0.7726}
