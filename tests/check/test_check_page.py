import numpy as np
from playwright.sync_api import expect
from sqlalchemy import func, select

from aocore.io.images import png_bytes
from aocore.services.check.settings import set_criteria
from aocore.simulation.samples import simulated_tile
from aocore.store.tables import Image


def tile(centre_deg, **options):
    return png_bytes(simulated_tile(np.random.default_rng(0), centre_deg, **options).pixels)


def test_a_whole_sitting(actor, browse, server, tmp_path):
    set_criteria(actor, 0.5, (2, 3))
    export = tmp_path / "export"
    export.mkdir()

    def shot_path(minute, place, focus):
        folder = export / "FAKELAST_Fakefirst_19570313_F" / f"shot {minute}"
        folder.mkdir(parents=True)
        return folder / f"OS_20240131090{minute}00_{place}_Z{focus}.0_FAKELAST_Fakefirst_FAKE1.png"

    page = browse("check")
    banner = page.locator(".stHtml [role=status]")
    expect(banner).to_contain_text("NOT WATCHING")
    page.get_by_role("button", name="Settings").click()
    page.get_by_label("Folder to allow").fill(str(export))
    page.get_by_role("button", name="Allow").dblclick()
    expect(page.get_by_role("button", name="Remove")).to_be_visible()
    page.keyboard.press("Escape")
    expect(banner).to_contain_text("Ready")

    shot_path(1, "X1.5T_Y1.5", 10).write_bytes(tile((1.5, -1.5), rms_um=0.45))
    expect(banner).to_contain_text("RETAKE")
    expect(banner).to_contain_text("Blurred")
    expect(page.get_by_text("Places done: 0 of 8")).to_be_visible()

    thumbnail = tile((4, 0), size_px=100)
    (export / "thumbnail.png").write_bytes(thumbnail)
    expect(banner).to_contain_text("thumbnail")
    expect(banner).to_contain_text("RETAKE")

    # Allowing another folder leaves the camera's watched.
    page.get_by_role("button", name="Settings").click()
    page.get_by_label("Folder to allow").fill(str(tmp_path / "data"))
    page.get_by_role("button", name="Allow").click()
    expect(page.get_by_role("button", name="Remove")).to_have_count(2)
    page.keyboard.press("Escape")

    retake, data = shot_path(2, "X1.5T_Y1.5", 30), tile((1.5, -1.5))
    retake.write_bytes(data[: len(data) // 2])
    page.wait_for_timeout(700)
    retake.write_bytes(data)
    expect(banner).to_contain_text("KEEP")
    expect(page.get_by_text("Best focus so far: 30")).to_be_visible()
    expect(page.get_by_text("Next: X 1.5N, Y -1.5")).to_be_visible()

    last = shot_path(3, "X1.5N_Y-1.5", 30).relative_to(export)
    away = export.rename(tmp_path / "away")
    expect(banner).to_contain_text("FOLDER NOT FOUND")
    (away / last).write_bytes(tile((-1.5, 1.5)))
    away.rename(export)
    expect(page.get_by_text("Coverage complete")).to_be_visible()
    expect(banner).to_contain_text("KEEP")
    with actor.store.read() as db:
        assert db.execute(select(Image.visit_id, func.count()).group_by("visit_id")).all() == [
            (1, 3)
        ]

    (export / "FAKELAST notes.png").write_bytes(data)
    expect(banner).to_contain_text("its scale is not known")
    assert "FAKELAST" not in page.content()

    page.get_by_role("button", name="Settings").click()
    page.get_by_role("button", name="Remove").last.click()
    page.get_by_role("button", name="Confirm").click()
    expect(banner).to_contain_text("NOT WATCHING")
    page.keyboard.press("Escape")
    expect(page.get_by_role("combobox", name="Folder to watch")).to_be_visible()

    crop = {"name": "crop.png", "mimeType": "image/png", "buffer": tile((4, 0), size_px=200)}
    page.locator("input[type=file]").set_input_files(crop)
    page.get_by_label("give its scale").fill("0,7726")
    page.keyboard.press("Enter")
    expect(page.get_by_text("it is in no visit")).to_be_visible()
    expect(banner).to_contain_text("KEEP")
    expect(banner).to_contain_text("NOT WATCHING")

    server.stop()
    expect(page.get_by_text("NOT CONNECTED")).to_be_visible()
    expect(banner).to_be_hidden()
