import sys

import pytest

from aocore import inference
from aocore.errors import AocoreError


def test_a_missing_visual_c_runtime_is_named(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)  # Importing it then fails, as there.
    with pytest.raises(AocoreError, match=r"Visual C\+\+"):
        inference.run_model(tmp_path / "any.onnx")
