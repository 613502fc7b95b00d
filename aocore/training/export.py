"""From torch to an ONNX file that is checked against its source."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import onnx
import torch

from aocore.inference import run_model


def export_onnx(
    network: torch.nn.Module,
    examples: Sequence[torch.Tensor],
    path: Path,
    free_axes: Sequence[Mapping[int, str]] | None = None,
) -> float:
    """Write the file and return its largest difference from the network on the examples.

    The examples and the network's own answers are saved beside it, so that the tests can repeat
    the check without torch. `free_axes` names, for each input, the axes whose length may vary.
    """
    network = network.eval().to(memory_format=torch.contiguous_format)
    free_axes = free_axes or [{0: "batch"}] * len(examples)
    with warnings.catch_warnings(action="ignore"):  # The exporter warns of its own internals.
        program = torch.onnx.export(
            network, tuple(examples), dynamic_shapes=tuple(free_axes), verbose=False
        )
    model = program.model_proto
    graph = model.graph
    for part in (
        graph,
        *graph.node,
        *graph.input,
        *graph.output,
        *graph.value_info,
        *graph.initializer,
    ):
        del part.metadata_props[:]  # These hold the paths of the machine that trained.
    onnx.save(model, path)

    with torch.no_grad():
        expected = network(*examples)
    expected = [expected] if isinstance(expected, torch.Tensor) else expected
    exported = run_model(path, *(example.numpy() for example in examples))
    np.savez_compressed(
        path.with_suffix(".check.npz"),
        *(t.numpy() for t in (*examples, *expected)),
        inputs=len(examples),
    )
    difference = 0.0
    for ours, theirs in zip(expected, exported, strict=True):
        np.testing.assert_allclose(theirs, ours.numpy(), rtol=1e-3, atol=1e-3)
        difference = max(difference, float(abs(theirs - ours.numpy()).max()))
    return difference


def load_layers(network: torch.nn.Module, path: Path) -> None:
    """Copy into a network each of its weights that an exported file holds, to train on from."""
    state = network.state_dict()
    # The exporter renames a bias that it has folded, and transposes and renames small matrices.
    stored = {
        entry.name.replace("weight_bias", "bias"): torch.tensor(onnx.numpy_helper.to_array(entry))
        for entry in onnx.load(path).graph.initializer
    }
    turned = {w.T.shape: w.T for name, w in stored.items() if name not in state and w.ndim == 2}
    learnt = dict(network.named_parameters())
    for name, values in state.items():
        found = stored.get(name, turned.get(values.shape) if name in learnt else None)
        if found is not None and found.shape == values.shape:
            values.copy_(found)
