"""Training the blur network through its own deconvolution."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from aocore.restoration.network import MODEL_NAME
from aocore.training.blur_architecture import BlurNetwork, Spectra, Spectrum
from aocore.training.blur_samples import Bank, Batch
from aocore.training.export import export_onnx, load_layers
from aocore.training.loop import fit

_SCENES = 5000
_PSFS = 16_000
_STEPS = 9000
_BATCH = 32
_INNER = np.s_[..., 5:-5, 5:-5]


def train(out_dir: Path, seed: int) -> None:
    """Train the network, starting from the weights of a blur.onnx in `out_dir` if there is one."""
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    bank = Bank.simulate(rng, _SCENES, _PSFS)
    network = BlurNetwork(bank.draw(rng, 1500).psfs)
    path = out_dir / f"{MODEL_NAME}.onnx"
    if path.exists():
        load_layers(network, path)

    def batch_loss(step_rng: np.random.Generator) -> Tensor:
        return loss_terms(network, bank.draw(step_rng, _BATCH)).sum()

    fit(network, batch_loss, _STEPS, seed, out_dir / f"{MODEL_NAME}.checkpoint", learning_rate=0.01)
    examples = [torch.tensor(bank.draw(rng, 8).observed)]
    export_onnx(network, examples, path)


def loss_terms(network: BlurNetwork, batch: Batch) -> Tensor:
    """Errors of the image, the OTF's two parts and the guesses; then of evidence and Strehl."""
    spectra = network.spectra
    rounds = network.all_rounds(torch.tensor(batch.observed))
    sharp, dots = (spectra.mirrored(torch.tensor(a)) for a in (batch.sharp, batch.cone_dots))
    sharp_detail, dot_detail = spectra.detail(sharp)[_INNER], spectra.detail(dots)[_INNER]
    true_guesses = torch.stack(
        [sharp_detail / _rms(sharp_detail)[:, None, None], 4 * dot_detail], 1
    )
    target = _without_haze(spectra, sharp)

    # There is evidence when the restored image shows the true cones.
    with torch.no_grad():
        agreement = _correlation(spectra.detail(rounds[-1].restored)[_INNER], dot_detail)
    evidence = ((agreement - 0.45) / 0.04).sigmoid()
    weight = 0.3 + 0.7 * evidence
    band = torch.exp(-((spectra.cell_radius / 0.34) ** 4))
    band = band / band.mean()

    terms = torch.zeros(4)
    for one in rounds:
        restored = _without_haze(spectra, one.restored)
        # The cone band's gain cannot be told from the cones' own contrast, so it counts little.
        image_error = (1.0001 - _correlation(restored, target) ** 2).sqrt()
        image_error = image_error + 0.1 * _rms(restored - target) / _rms(target)
        real, imaginary = spectra.cell_kernel(one.psf - torch.tensor(batch.psfs))
        errors = torch.stack([image_error, _rms(real * band), 3 * _rms(imaginary * band)])
        is_first = one is rounds[0]
        guess_error = torch.zeros(1) if is_first else (one.guesses[_INNER] - true_guesses).square()
        share = 1.0 if one is rounds[-1] else 0.25
        terms = terms + torch.cat(
            [share * (weight * errors).mean(1), 0.2 * guess_error.mean()[None]]
        )
    judged = functional.binary_cross_entropy_with_logits(
        rounds[-1].judgement,
        torch.stack([evidence, torch.tensor(batch.strehl)], 1),
        reduction="none",
    )
    return torch.cat([terms, judged.mean(0) * torch.tensor([0.15, 0.3])])


def _without_haze(spectra: Spectra, spectrum: Spectrum) -> Tensor:
    passed = spectra.f2 / (spectra.f2 + 0.03**2)
    return spectra.plain.inverse(spectrum[0] * passed, spectrum[1] * passed)[_INNER]


def _correlation(one: Tensor, other: Tensor) -> Tensor:
    return (one * other).mean((1, 2)) / (_rms(one) * _rms(other))


def _rms(pixels: Tensor) -> Tensor:
    return (pixels.square().mean((1, 2)) + 1e-12).sqrt()
