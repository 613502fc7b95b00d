from dataclasses import replace

import numpy as np
import pytest

from aocore.analysis import analyse, judge
from aocore.geometry import Scale
from aocore.image import RetinalImage
from aocore.optics.magnification import resolve_scale
from aocore.quality.columns import WINDOW_COLUMNS
from aocore.settings import AnalysisSettings, Grader, RestoreMethod
from aocore.simulation.samples import simulated_tile


@pytest.fixture(scope="module")
def image():
    pixels = simulated_tile(np.random.default_rng(0), size_px=256).pixels
    return RetinalImage.from_array(pixels, resolve_scale(px_per_deg=375))


def test_without_an_axial_length_density_is_per_square_degree_only(image):
    windows = analyse(image).windows
    assert windows.density_per_deg2.notna().mean() > 0.7
    assert windows.density_per_mm2.isna().all()


def test_position_changes_no_result(image):
    anywhere, foveal = analyse(image), analyse(image, centre_deg=(0, 0))
    assert foveal.windows.eccentricity_deg.max() < 1
    assert foveal.windows[WINDOW_COLUMNS].equals(anywhere.windows[WINDOW_COLUMNS])


@pytest.mark.parametrize("known", [{"um_per_px": 0.775}, {"px_per_deg": 375}])
def test_the_axial_length_never_changes_which_cones_are_found(image, known):
    first, *others = (
        analyse(replace(image, scale=resolve_scale(**known, axial_length_mm=mm))).network_output
        for mm in (None, 21.5, 27)
    )
    for other in others:
        assert np.array_equal(other.cones_xy, first.cones_xy)
        assert np.array_equal(other.countable, first.countable)


@pytest.mark.parametrize("period_px", [8, 10, 13, 16])
@pytest.mark.parametrize("pattern", ["chequerboard", "square dots", "hexagonal dots"])
def test_a_test_chart_gets_no_density_and_is_not_kept(pattern, period_px):
    y, x = np.indices((200, 200)) * 2 * np.pi / period_px
    pixels = {
        "chequerboard": np.sign(np.sin(x + 0.1) * np.sin(y + 0.1)),
        "square dots": np.exp(2 * (np.cos(x) + np.cos(y))),
        "hexagonal dots": np.exp(np.cos(x) + 2 * np.cos(x / 2) * np.cos(0.866 * y)),
    }[pattern]
    pixels = pixels / pixels.std() + np.random.default_rng(0).normal(0, 0.1, x.shape)
    chart = RetinalImage.from_array(pixels, Scale(0.7726))
    analysis = analyse(chart)
    assert set(analysis.windows.status) == {"unclear"}
    assert "repeats too exactly" in analysis.notes[0]
    assert judge(lambda: chart, analysis).decision == "retake"


def test_restoration_changes_no_grade_and_no_count(image):
    restored, plain = analyse(image), analyse(image, AnalysisSettings(RestoreMethod.NONE))
    columns = ["category", "probability", "cone_count", "lape"]
    assert restored.windows[columns].equals(plain.windows[columns])


def test_a_result_records_the_models_that_made_it(image):
    provenance = analyse(image, AnalysisSettings(RestoreMethod.NONE, Grader.CIFAR)).provenance
    assert set(provenance["model_sha256"]) == {"survey.onnx", "cifar.onnx"}
    assert provenance["grader"] == "cifar"


def test_the_verdict_does_not_depend_on_the_restoration_method():
    pixels = simulated_tile(np.random.default_rng(0), size_px=260, rms_um=0.05).pixels
    image = RetinalImage.from_array(pixels, Scale(0.7726))
    verdicts = {
        judge(lambda: image, analyse(image, AnalysisSettings(method), centre_deg=(10, 0)))
        for method in RestoreMethod
    }
    assert [verdict.decision for verdict in verdicts] == ["keep"]
