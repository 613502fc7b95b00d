from dataclasses import replace
from io import BytesIO

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from aocore import palette
from aocore.errors import InputError, NotAllowedError
from aocore.reports.figure import Crop
from aocore.reports.marks import ScaleBar
from aocore.reports.typesetting import lettering
from aocore.services.context.figures import FigureFormat, export_figure
from aocore.ui.common.viewer import Outline, Pane, ViewerImage
from aocore.ui.common.viewer.tiles import TILE_PX, Layer
from aocore.ui.context.figure_view import FigureChoices, figure_of
from aocore.visit.shapes import pixel_box

PIXELS = np.random.default_rng(0).integers(1, 200, (1100, 1200)).astype(np.uint8)
PANE = Pane(ViewerImage.of(PIXELS, 0.7726, grey_range=(0, 255)))
WHOLE = Crop(0, 0, 1200, 1100)


def longest_white_run(figure):
    white = np.pad((np.asarray(figure) == 255).all(axis=2), ((0, 0), (1, 1)))
    edges = np.flatnonzero(np.diff(white.ravel()))
    return (edges[1::2] - edges[::2]).max()


@pytest.mark.parametrize(
    ("crop", "length_um"), [(WHOLE, 200), (Crop(40, 30, 300, 200), 50), (Crop(0, 0, 65, 65), 10)]
)
def test_the_scale_bar_has_its_length_in_pixels(crop, length_um):
    figure = figure_of([PANE], FigureChoices(crop))
    assert longest_white_run(figure) == round(length_um / 0.7726 * crop.enlargement)
    assert ScaleBar.for_picture(crop.width_px, 0.7726).label == f"{length_um} µm"


def test_without_an_axial_length_the_bar_is_in_degrees():
    pane = replace(PANE, scale_is_assumed=True, px_per_deg=375)
    assert longest_white_run(figure_of([pane], FigureChoices(WHOLE))) == round(375 * 0.5)


@given(st.integers(10, 40_000), st.floats(0.1, 2.5))
def test_a_bar_takes_a_tenth_to_a_quarter_of_the_width(width_px, um_per_px):
    assert 0.099 < ScaleBar.for_picture(width_px, um_per_px).length_px / width_px < 0.251


def test_pixels_are_true_and_enlarged_only_in_whole_blocks():
    assert (np.asarray(figure_of([PANE], FigureChoices(WHOLE)))[:900, :, 0] == PIXELS[:900]).all()
    small = np.asarray(figure_of([PANE], FigureChoices(Crop(40, 30, 300, 200))))
    assert (small[:400, :, 1] == np.kron(PIXELS[30:130, 40:340], np.ones((4, 4)))).all()


def test_only_the_chosen_overlay_is_drawn_and_outlines_are_not_filled():
    def tile(x, y, zoom):
        return Image.new("RGBA", (TILE_PX, TILE_PX), (0, 0, 255, 255 * (x > 1000)))

    pane = replace(
        PANE,
        layers=[Layer("Blue", "", tile, ((palette.BLUE, "blue"),), True)],
        outlines=[
            Outline(pixel_box(100, 100, 200, 200), "区域", palette.GREEN),
            Outline(pixel_box(600, 950, 9000, 9000), dashed=True),
            Outline(pixel_box(-900, 0, 50, 50), "Out of view", dashed=True),
        ],
    )
    figure = np.asarray(figure_of([pane], FigureChoices(WHOLE, ["Blue"])))
    assert figure[200, 1100].tolist() == [0, 0, 255]
    assert palette.rgb(palette.GREEN) in map(tuple, figure[200, 98:102])
    assert (figure[110:290, 110:290, 0] == PIXELS[110:290, 110:290]).all()
    assert len(figure) > len(PIXELS), "The key goes under the picture."
    plain = np.asarray(figure_of([pane], FigureChoices(WHOLE, with_marks=False)))
    assert (plain[:900, :, 2] == PIXELS[:900]).all()


def test_an_underlay_stays_out_unless_it_is_asked_for():
    pane = replace(PANE, underlay=ViewerImage.of(np.full(PIXELS.shape, 255), 1, "", (0, 255)))
    crop = Crop(0, 0, 1000, 300)
    without, blended = (
        np.asarray(figure_of([pane], FigureChoices(crop, with_underlay=asked)))[:100, :, 0]
        for asked in (False, True)
    )
    assert (without == PIXELS[:100, :1000]).all()
    assert blended == pytest.approx((without + 255.0) / 2, abs=1)


def test_a_png_has_300_dpi_and_a_tiff_is_calibrated_for_imagej(actor):
    def export(file_format):
        figure = Image.new("RGB", (20, 10))
        return BytesIO(export_figure(actor, lambda: figure, file_format, 0.25, False))

    assert Image.open(export(FigureFormat.PNG)).info["dpi"] == pytest.approx((300, 300), abs=0.01)
    with tifffile.TiffFile(export(FigureFormat.TIFF)) as tiff:
        assert tiff.imagej_metadata["unit"] == "um"
        assert tiff.pages.first.resolution == (4, 4)
        assert tiff.asarray().shape == (10, 20, 3)


def test_a_tiff_of_unknown_scale_claims_none(actor):
    data = export_figure(actor, lambda: Image.new("RGB", (20, 10)), FigureFormat.TIFF, None, False)
    with tifffile.TiffFile(BytesIO(data)) as tiff:
        assert not tiff.is_imagej
        assert tiff.pages.first.photometric == tifffile.PHOTOMETRIC.RGB


def test_a_figure_with_a_fundus_picture_needs_the_right_to_see_identity(actor_as):
    with pytest.raises(NotAllowedError):
        export_figure(actor_as("researcher"), pytest.fail, FigureFormat.PNG, None, True)


def test_too_large_a_figure_is_refused():
    with pytest.raises(InputError, match="Zoom in"):
        Crop(0, 0, 20_000, 20_000).check_size(1)


def test_chinese_letters_are_not_all_the_same_box():
    first, second = lettering(["王", "明"], 20, "#000000")
    assert first.tobytes() != second.tobytes()
