"""Trains models/cifar.onnx, the CNN of Sampson 2021."""

from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from aocore.quality.sampson import CIFAR_INPUT_PX, CIFAR_MODEL, cifar_input
from aocore.training.export import export_onnx
from aocore.training.loop import fit
from aocore.training.shots import graded_crops, random_shots

PATCHES = 4000
STEPS = 1500
_BATCH = 32


def cifar_net() -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(1, 32, 5, padding=2),
        nn.MaxPool2d(3, 2),
        nn.ReLU(),
        nn.Conv2d(32, 32, 5, padding=2),
        nn.ReLU(),
        nn.ZeroPad2d((0, 1, 0, 1)),
        nn.AvgPool2d(3, 2),
        nn.Conv2d(32, 64, 5, padding=2),
        nn.ReLU(),
        nn.ZeroPad2d((0, 1, 0, 1)),
        nn.AvgPool2d(3, 2),
        nn.Conv2d(64, 64, 8),
        nn.ReLU(),
        nn.Conv2d(64, 3, 1),
        nn.Flatten(),
    )


def train(out_dir: Path, seed: int) -> None:
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    crops, categories = graded_crops(random_shots(rng, PATCHES, shots_each=2), rng)
    inputs = torch.from_numpy(np.stack([cifar_input(crop) for crop in crops]))
    targets = torch.from_numpy(categories - 1)
    network = cifar_net()

    def batch_loss(rng: np.random.Generator) -> torch.Tensor:
        chosen = rng.integers(len(inputs), size=_BATCH)
        batch = inputs[chosen].rot90(int(rng.integers(4)), (2, 3))
        batch = batch.flip(3) if rng.random() < 0.5 else batch
        return functional.cross_entropy(network(batch), targets[chosen])

    fit(network, batch_loss, STEPS, seed, out_dir / f"{CIFAR_MODEL}.checkpoint")
    example = torch.randn(2, 1, CIFAR_INPUT_PX, CIFAR_INPUT_PX)
    export_onnx(network.append(nn.Softmax(1)), [example], out_dir / f"{CIFAR_MODEL}.onnx")
