import numpy as np
import pytest

from aocore.inference import run_model
from aocore.settings import MODELS_DIR

NETWORKS = sorted(MODELS_DIR.glob("*.onnx"))


@pytest.mark.parametrize("path", NETWORKS, ids=lambda path: path.stem)
def test_an_onnx_file_answers_as_the_model_it_was_exported_from(path):
    with np.load(path.with_suffix(".check.npz")) as check:
        arrays = [check[f"arr_{i}"] for i in range(len(check) - 1)]
        inputs, expected = arrays[: check["inputs"]], arrays[check["inputs"] :]
    for ours, theirs in zip(run_model(path, *inputs), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("path", NETWORKS, ids=lambda path: path.stem)
def test_a_model_has_a_card_and_holds_no_source_path(path):
    assert "## Limits" in path.with_suffix(".md").read_text(encoding="utf-8")
    assert b"site-packages" not in path.read_bytes()


def test_the_shipped_models_stay_under_30_mb():
    assert 0 < sum(path.stat().st_size for path in MODELS_DIR.iterdir()) < 30e6
