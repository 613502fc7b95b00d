"""The training loop that the networks share."""

from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import torch
from rich.progress import track

_CHECKPOINT_STEPS = 250
_SMALLEST_ORTHOGONALISED = 16


class _Muon(torch.optim.Optimizer):
    """Momentum, orthogonalised (Jordan 2024). torch's own takes no convolution weights."""

    def __init__(self, weights: Iterable[torch.Tensor], lr: float, weight_decay: float) -> None:
        super().__init__(weights, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:
        (group,) = self.param_groups
        for weight in group["params"]:
            momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
            momentum.lerp_(weight.grad, 0.07)
            update = weight.grad.lerp(momentum, 0.93).flatten(1)
            update /= update.norm() + 1e-12
            for _ in range(5):  # Newton-Schulz steps, which take every singular value near 1.
                gram = update @ update.T
                update = 3.4445 * update + (2.0315 * gram @ gram - 4.775 * gram) @ update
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
    """Train in place, going on from the checkpoint if there is one."""
    network.train().to(memory_format=torch.channels_last)
    matrices: list[torch.Tensor] = []
    others: list[torch.Tensor] = []
    for weight in network.parameters():
        is_matrix = weight.ndim > 1 and len(weight) >= _SMALLEST_ORTHOGONALISED
        (matrices if is_matrix else others).append(weight)
    optimisers = (_Muon(matrices, learning_rate, 0.03), torch.optim.Adam(others, learning_rate / 3))
    parts = (network, *optimisers)
    done = 0
    if checkpoint.exists():
        done, *states = torch.load(checkpoint)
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
    network.eval()
