"""Running the shipped ONNX models. No other module imports onnxruntime."""

import hashlib
import os
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from aocore.errors import AocoreError
from aocore.settings import MODELS_DIR


def model_path(name: str) -> Path:
    return MODELS_DIR / f"{name}.onnx"


def run_model(model: str | Path, *inputs: np.ndarray) -> list[np.ndarray]:
    """Run a shipped model by name, or any ONNX file, on its inputs in order."""
    session = _session(model_path(model) if isinstance(model, str) else model)
    names = (port.name for port in session.get_inputs())
    return session.run(None, dict(zip(names, inputs, strict=True)))


@cache
def model_sha256(file_name: str) -> str:
    """The hash of a file under models/, which every result records."""
    return hashlib.sha256((MODELS_DIR / file_name).read_bytes()).hexdigest()


@cache
def _session(path: Path) -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Read when the library loads.
    try:
        import onnxruntime
    except ImportError:
        raise AocoreError(
            "onnxruntime, which runs the networks, could not be loaded. On Windows, install the "
            "Microsoft Visual C++ Redistributable (x64) and start aocore again. Elsewhere, install "
            "aocore again."
        ) from None

    options = onnxruntime.SessionOptions()
    # joblib sets this in its workers, so that they do not each claim every core.
    options.intra_op_num_threads = int(os.environ.get("OMP_NUM_THREADS", "0"))
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
