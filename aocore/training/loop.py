"""The training loop that the networks share."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
import torch
from joblib import cpu_count
from rich.progress import track
from torch.utils.data import DataLoader, Dataset

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
_CHECKPOINT_STEPS = 250
_SMALLEST_ORTHOGONALISED = 16


class _Draws(Dataset):
    def __init__(self, draw: Callable[[np.random.Generator], tuple], seed: list[int]) -> None:
        self.draw, self.seed = draw, seed

    def __getitem__(self, index: int) -> tuple:
        return self.draw(np.random.default_rng([*self.seed, index]))


def endless_draws(draw: Callable[[np.random.Generator], tuple], seed: list[int]) -> Iterator[tuple]:
    """Call `draw` again and again on every spare core. The results depend on the seed alone."""
    loader = DataLoader(
        _Draws(draw, seed),
        batch_size=None,
        sampler=itertools.count(),
        num_workers=cpu_count() - 1,
        collate_fn=tuple,
    )
    return iter(loader)


class _Muon(torch.optim.Optimizer):
    """Momentum, orthogonalised (Jordan 2024). torch's own takes no convolution weights."""

    def __init__(self, weights: Iterable[torch.Tensor], lr: float, weight_decay: float) -> None:
        super().__init__(weights, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:
        (group,) = self.param_groups
        weights = group["params"]
        shapes = [(len(weight), weight.numel() // len(weight)) for weight in weights]
        # Padding with zeros changes no result, and lets a GPU treat all matrices at once.
        updates = weights[0].new_zeros(len(weights), *np.max(shapes, axis=0))
        parts = [
            update[:rows, :columns] for update, (rows, columns) in zip(updates, shapes, strict=True)
        ]
        for weight, part in zip(weights, parts, strict=True):
            part.copy_(weight.grad.flatten(1))
        momentum = self.state[weights[0]].setdefault("momentum", torch.zeros_like(updates))
        updates.lerp_(momentum.lerp_(updates, 0.07), 0.93)
        updates /= updates.norm(dim=(1, 2), keepdim=True) + 1e-12
        for _ in range(5):  # Newton-Schulz steps, which take every singular value near 1.
            gram = updates @ updates.mT
            updates.copy_(3.4445 * updates + (2.0315 * gram @ gram - 4.775 * gram) @ updates)
        for weight, update in zip(weights, parts, strict=True):
            weight.mul_(1 - group["lr"] * group["weight_decay"])
            weight.sub_(update.view(weight.shape), alpha=group["lr"])


def fit(
    network: torch.nn.Module,
    batch_loss: Callable[[np.random.Generator], torch.Tensor],
    steps: int,
    seed: int,
    checkpoint: Path,
    learning_rate: float = 0.012,
) -> None:
    """Train in place on `DEVICE`, going on from the checkpoint if there is one."""
    network.train().to(DEVICE, memory_format=torch.channels_last)
    matrices: list[torch.Tensor] = []
    others: list[torch.Tensor] = []
    for weight in network.parameters():
        is_matrix = weight.ndim > 1 and len(weight) >= _SMALLEST_ORTHOGONALISED
        (matrices if is_matrix else others).append(weight)
    optimisers = (_Muon(matrices, learning_rate, 0.03), torch.optim.Adam(others, learning_rate / 3))
    parts = (network, *optimisers)
    done = 0
    if checkpoint.exists():
        done, *states = torch.load(checkpoint, map_location="cpu")
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)

    checkpoint.parent.mkdir(parents=True, exist_ok=True)
    for step in track(range(done, steps), f"Training {type(network).__name__}"):
        network.zero_grad()
        batch_loss(np.random.default_rng([seed, step])).backward()
        for optimiser in optimisers:
            pace = min((step + 1) / 50, 1, 1.3 * (1 - step / steps))
            optimiser.param_groups[0]["lr"] = pace * optimiser.defaults["lr"]
            optimiser.step()
        if (step + 1) % _CHECKPOINT_STEPS == 0 or step + 1 == steps:
            unfinished = checkpoint.with_suffix(".part")
            torch.save([step + 1, *(part.state_dict() for part in parts)], unfinished)
            unfinished.replace(checkpoint)
    network.eval().cpu()
