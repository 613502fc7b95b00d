"""Trains models/survey.onnx, the default grader and cone counter."""

from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

from aocore.quality.causes import WINDOW_CELLS
from aocore.quality.network import CELL_PX, CHANNEL_SPLITS
from aocore.quality.survey import SURVEY_FILE
from aocore.training.export import export_onnx, load_layers
from aocore.training.loop import fit
from aocore.training.survey_examples import ExamplePool
from aocore.training.survey_net import SurveyNet

STEPS = 24_000
LEARNING_RATE = 0.005
_FIRST_PATCHES = 1000
# With fewer, the network learns its examples by heart, and its intervals come out too narrow.
_PATCHES_PER_STEP = 3
# Count errors have heavier tails than a normal distribution.
_DEGREES_OF_FREEDOM = 8
_FAINT_VISIBILITY = 0.28


def train(out_dir: Path, seed: int) -> None:
    """Train the network, starting from the layers of a survey.onnx in `out_dir` if there is one."""
    torch.manual_seed(seed)
    network = SurveyNet()
    if (out_dir / SURVEY_FILE).exists():
        load_layers(network, out_dir / SURVEY_FILE)
    pool = ExamplePool()
    pool.simulate(np.random.default_rng(seed), _FIRST_PATCHES)

    def step_loss(rng: np.random.Generator) -> torch.Tensor:
        pool.simulate(rng, _PATCHES_PER_STEP)
        return loss_terms(network, *pool.draw(rng)).sum()

    fit(network, step_loss, STEPS, seed, out_dir / "survey.checkpoint", LEARNING_RATE)
    export(network, out_dir / SURVEY_FILE)


def export(network: SurveyNet, path: Path) -> None:
    pixels = torch.randn(1, 1, 64, 96)
    sides = {2: 8 * torch.export.Dim("rows", min=4), 3: 8 * torch.export.Dim("columns", min=4)}
    export_onnx(network, [pixels, torch.ones_like(pixels)], path, [sides, sides])


def loss_terms(
    network: SurveyNet, fine: torch.Tensor, cells: torch.Tensor, covered: torch.Tensor
) -> torch.Tensor:
    """Return the errors of the marks, counts, intervals, visibility, content and camera."""
    pixels, mass = fine.split(1, dim=1)
    true_visibility, true_content, true_camera = cells.split([1, 4, 4], dim=1)
    mass_logits, outputs = network(pixels, covered)
    visibility, content, log_errors, camera, _ = outputs.tensor_split(CHANNEL_SPLITS, dim=1)
    mark_loss = functional.binary_cross_entropy_with_logits(mass_logits, mass, covered)

    cell_covered = functional.avg_pool2d(covered, CELL_PX)
    found, true = (
        functional.avg_pool2d(m * covered, CELL_PX, divisor_override=1)
        for m in (mass_logits.sigmoid(), mass)
    )
    count_loss, interval_loss = _count_losses(found, true, log_errors.exp() * cell_covered)

    whole = (functional.avg_pool2d(cell_covered, 3, 1, 1) > 0.6).float()
    # Whether single cones show at all matters most, so the target is steepest there.
    target = (true_visibility + torch.sigmoid((true_visibility - _FAINT_VISIBILITY) / 0.05)) / 2
    visibility_loss = functional.binary_cross_entropy_with_logits(visibility, target, whole)
    content_loss = -(true_content * content.log_softmax(1) * cell_covered).sum(1).mean()
    camera_loss = functional.smooth_l1_loss(camera, true_camera, beta=0.3)
    return torch.stack(
        [
            12 * mark_loss,
            0.8 * count_loss,
            0.4 * interval_loss,
            1.0 * visibility_loss,
            0.5 * content_loss,
            0.4 * camera_loss,
        ]
    )


def _count_losses(
    found: torch.Tensor, true: torch.Tensor, errors: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    """Score the counts of squares of three sizes, and the variance that is predicted for them.

    Each cell has a variance of its own, and an error that it shares with its neighbours. The
    first kind adds up in squares and the second in step, so the sizes tell them apart.
    """
    per_cell = torch.cat([found, true, errors], 1)
    count_losses, interval_losses = [], []
    for size in (WINDOW_CELLS // 2, WINDOW_CELLS, found.shape[-1]):
        sums = functional.avg_pool2d(per_cell, size, 2, divisor_override=1)
        found_count, true_count, own_variance, shared_error = sums.unbind(1)
        miss = found_count - true_count
        variance = own_variance + shared_error**2 + 0.05
        scaled = miss * (variance.detach() + 1).rsqrt()
        count_losses.append(functional.smooth_l1_loss(scaled, torch.zeros_like(scaled), beta=2))
        surprise = torch.log1p(miss.detach() ** 2 / (variance * (_DEGREES_OF_FREEDOM - 2)))
        interval_losses.append((variance.log() + (_DEGREES_OF_FREEDOM + 1) * surprise).mean() / 2)
    return torch.stack(count_losses).mean(), torch.stack(interval_losses).mean()
