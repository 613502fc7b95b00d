import numpy as np
import pytest

from aocore.analysis import analyse, judge
from aocore.geometry import Scale
from aocore.image import RetinalImage
from aocore.optics.magnification import resolve_scale
from aocore.quality.windows import Missing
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


def test_position_withholds_densities_near_the_fovea_and_changes_no_grade(image):
    anywhere, beside = analyse(image), analyse(image, centre_deg=(2, 0))
    assert beside.windows.category.equals(anywhere.windows.category)
    resolved = beside.windows[beside.windows.category == 3]
    assert set(resolved.missing_reason[resolved.x_px < 110]) == {Missing.FOVEAL}
    assert set(resolved.missing_reason[resolved.x_px > 140]) == {""}
    assert not beside.cones.query("x_px < 90").measurable.any()
    assert beside.cones.query("x_px > 160").measurable.mean() > 0.7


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
