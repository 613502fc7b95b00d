"""The blur network: it guesses the sharp scene, correlates that guess with the image, and repeats.

The guesses never leave the network. Only a PSF and a regulariser come out, so the restored image
is always a linear filter of the observed one. Fourier transforms are matrix products, which export
to ONNX and are faster than an FFT at this size. Spectra are (real, imaginary) on a half plane.
"""

from typing import NamedTuple

import numpy as np
import torch
from scipy.signal.windows import tukey
from torch import Tensor, nn
from torch.nn import functional

from aocore.restoration.filters import PSF_PX
from aocore.restoration.network import PATCH_PX

Spectrum = tuple[Tensor, Tensor]

_PADDED_PX = 80
_CELLS = 24  # across the smoothed spectra
_CELL_COUNT = _CELLS * _CELLS // 2
_STATE = 192
_ODD_STATE = 96
_CHANNELS = 32
_CELL_FEATURES = 3
_EVEN_MODES = 48
_ODD_MODES = 32
_CONTEXT = 12


class Round(NamedTuple):
    psf: Tensor
    log_damping: Tensor  # a kernel whose spectrum is the logarithm of the regulariser
    restored: Spectrum
    guesses: Tensor  # of the sharp scene's detail and of the cones' centres
    judgement: Tensor  # logits of the evidence and of the Strehl ratio


def _frequencies(count: int) -> np.ndarray:
    """Half a step off zero, so that the half plane holds no frequency twice."""
    return (np.arange(count) + 0.5) / count - 0.5


def _tensor(values: np.ndarray) -> Tensor:
    return torch.tensor(values, dtype=torch.float32)


class Fourier(nn.Module):
    """A 2-D transform of centred squares, after `extension` has padded or windowed each axis."""

    def __init__(self, count: int, extension: np.ndarray) -> None:
        super().__init__()
        positions = np.arange(len(extension)) - (len(extension) - 1) / 2
        waves = np.exp(-2j * np.pi * np.outer(_frequencies(count), positions)) @ extension
        half = waves[count // 2 :]
        self.count = count
        self.along_x = nn.Buffer(_tensor(np.vstack([half.real, half.imag]).T))
        self.along_y = nn.Buffer(_tensor(np.vstack([waves.real, waves.imag])))

    def forward(self, pixels: Tensor) -> Spectrum:
        upper, lower = (self.along_y @ (pixels @ self.along_x)).chunk(2, -2)
        (cos_cos, cos_sin), (sin_cos, sin_sin) = upper.chunk(2, -1), lower.chunk(2, -1)
        return cos_cos - sin_sin, cos_sin + sin_cos

    def inverse(self, real: Tensor, imaginary: Tensor) -> Tensor:
        upper, lower = torch.cat([real, imaginary], -1), torch.cat([imaginary, -real], -1)
        back = self.along_y.T @ (torch.cat([upper, lower], -2) @ self.along_x.T)
        return back * (2 / self.count**2)


class Spectra(nn.Module):
    """The fixed transforms and frequency grids."""

    def __init__(self) -> None:
        super().__init__()
        identity, margin = np.eye(PATCH_PX), (_PADDED_PX - PATCH_PX) // 2
        mirror = np.pad(identity, ((margin, margin), (0, 0)), "symmetric")
        fade = tukey(_PADDED_PX + 2, 2 * margin / _PADDED_PX)[1:-1, None]
        self.mirrored = Fourier(_PADDED_PX, mirror * fade)
        self.windowed = Fourier(_PADDED_PX, np.diag(tukey(PATCH_PX + 2, 0.25)[1:-1]) / 8)
        self.plain = Fourier(_PADDED_PX, identity)
        self.kernel = Fourier(_PADDED_PX, np.eye(PSF_PX))
        self.cell_kernel = Fourier(_CELLS, np.eye(PSF_PX))
        fine, cells = _frequencies(_PADDED_PX), _frequencies(_CELLS)
        tent = np.maximum(1 - abs(cells[:, None] - fine) * _CELLS, 0)
        half_tent = tent[_CELLS // 2 :, _PADDED_PX // 2 :]
        self.smooth_y = nn.Buffer(_tensor(tent / tent.sum(1, keepdims=True)))
        self.smooth_x = nn.Buffer(_tensor((half_tent / half_tent.sum(1, keepdims=True)).T))
        self.f2 = nn.Buffer(_tensor(fine[:, None] ** 2 + fine[_PADDED_PX // 2 :] ** 2))
        self.high_pass = nn.Buffer(self.f2 / (self.f2 + 0.1**2))
        self.cell_radius = nn.Buffer(self.smooth(self.f2).sqrt())
        taper = np.hanning(PSF_PX)
        self.lag_taper = nn.Buffer(_tensor(np.outer(taper, taper)))

    def smooth(self, values: Tensor) -> Tensor:
        return self.smooth_y @ (values @ self.smooth_x)

    def power(self, spectrum: Spectrum) -> Tensor:
        return self.smooth(spectrum[0].square() + spectrum[1].square()) + 1e-2

    def detail(self, spectrum: Spectrum) -> Tensor:
        return self.plain.inverse(spectrum[0] * self.high_pass, spectrum[1] * self.high_pass)


def _two_layers(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.SiLU(), nn.Linear(hidden, outputs))


def _unit_rms(pixels: Tensor) -> Tensor:
    return pixels * (pixels.square().mean((-2, -1), keepdim=True) + 1e-10).rsqrt()


def _principal_modes(examples: np.ndarray, count: int) -> Tensor:
    _, spread, modes = np.linalg.svd(examples - examples.mean(0), full_matrices=False)
    # The square root lets rare modes learn nearly as fast as common ones.
    scale = np.sqrt(spread[:count] * spread[3] / len(examples))
    return _tensor(modes[:count] * scale[:, None] / 2)


class BlurNetwork(nn.Module):
    """Patches (n, 64, 64) at the sensor's pitch in; PSF, damping, evidence and Strehl ratio out.

    The half of the PSF that changes sign when it is turned by 180 degrees leaves no trace in the
    power spectrum. It has its own path, linear in the phase between the image and the guess.
    """

    def __init__(self, example_psfs: np.ndarray, rounds: int = 3) -> None:
        super().__init__()
        self.rounds = rounds
        self.spectra = Spectra()
        flat = example_psfs.reshape(len(example_psfs), -1)
        even = (flat + flat[:, ::-1]) / 2
        self.mean_psf = nn.Buffer(_tensor(even.mean(0)))
        self.even_modes = nn.Buffer(_principal_modes(even, _EVEN_MODES))
        self.odd_modes = nn.Buffer(_principal_modes(flat - even, _ODD_MODES))

        self.first_look = nn.Linear(_CELL_COUNT, _STATE)
        self.stem = nn.Conv2d(2, _CHANNELS, 6, stride=2, padding=2)
        self.body = nn.Conv2d(_CHANNELS, _CHANNELS, 3, padding=1)
        self.guess = nn.Conv2d(_CHANNELS, 8, 3, padding=1)
        self.read_cells = _two_layers(8, 15, _CELL_FEATURES + 2)
        self.read_even = nn.Linear(_CELL_COUNT * _CELL_FEATURES + _ODD_STATE, _STATE)
        self.read_odd = nn.Linear(_CELL_COUNT, _ODD_STATE, bias=False)
        self.think = nn.ModuleList(_two_layers(_STATE, 256, _STATE) for _ in range(2))
        self.head = nn.Linear(_STATE, _EVEN_MODES + 2 + _CONTEXT)
        self.odd_gates = nn.Linear(_STATE, 2 * _ODD_STATE)
        self.odd_memory = nn.Linear(_ODD_STATE, _ODD_STATE, bias=False)
        self.odd_head = nn.Linear(_ODD_STATE, _ODD_MODES, bias=False)
        self.damping_in = nn.Linear(4, _CONTEXT)
        self.damping_out = nn.Linear(_CONTEXT, 1)
        for weight in (*self.head.parameters(), self.odd_head.weight, self.odd_gates.weight):
            nn.init.zeros_(weight)

    def forward(self, patches: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        last = self.all_rounds(patches)[-1]
        evidence, strehl = last.judgement.sigmoid().unbind(1)
        return last.psf, last.log_damping, evidence, strehl

    def all_rounds(self, patches: Tensor) -> list[Round]:
        """The estimate from the power spectrum alone, then each refinement. Patches have mean 0."""
        spectra = self.spectra
        mirrored = spectra.mirrored(patches)
        detail = _unit_rms(spectra.detail(mirrored))
        level = spectra.power(spectra.windowed(detail)).log() / 2 - 1.5
        state = self.first_look(level.flatten(1))
        odd_state = odd_news = torch.zeros_like(state[:, :_ODD_STATE])
        guesses = torch.zeros_like(detail)
        rounds = []
        while True:
            for block in self.think:
                state = state + block(functional.layer_norm(state, (_STATE,)))
            summary = functional.layer_norm(state, (_STATE,))
            even, judgement, context = self.head(summary).split([_EVEN_MODES, 2, _CONTEXT], 1)
            take, mix = self.odd_gates(summary).chunk(2, 1)
            odd_state = odd_state + 2 * take.sigmoid() * odd_news
            odd_state = odd_state + mix.tanh() * self.odd_memory(odd_state)
            psf = self.mean_psf + even @ self.even_modes + self.odd_head(odd_state) @ self.odd_modes
            psf = psf.reshape(-1, PSF_PX, PSF_PX)
            otf = spectra.cell_kernel(psf.detach())
            log_damping = self._log_damping(level, otf, context)
            restored = self._wiener(mirrored, psf, log_damping)
            rounds.append(Round(psf, log_damping, restored, guesses, judgement))
            if len(rounds) > self.rounds:
                return rounds

            sharpened = _unit_rms(spectra.detail((restored[0].detach(), restored[1].detach())))
            guesses = self._guess(sharpened, detail)
            even_cells, odd_cells = self._compare(sharpened, guesses, level, otf)
            odd_news = self.read_odd(odd_cells)
            odd_size = (odd_state + odd_news).abs()
            state = state + self.read_even(torch.cat([even_cells, odd_size], 1))

    def _guess(self, sharpened: Tensor, detail: Tensor) -> Tensor:
        both = torch.stack([sharpened, detail], -1).permute(0, 3, 1, 2)
        quarters = self.guess(self.body(self.stem(both).relu_()).relu_())
        # A pixel shuffle whose gradient keeps the channels last, which halves its cost.
        half = PATCH_PX // 2
        quarters = quarters.permute(0, 2, 3, 1).reshape(-1, half, half, 2, 2, 2)
        return quarters.permute(0, 3, 1, 4, 2, 5).reshape(-1, 2, PATCH_PX, PATCH_PX)

    def _compare(
        self, sharpened: Tensor, guesses: Tensor, level: Tensor, otf: Spectrum
    ) -> tuple[Tensor, Tensor]:
        """What is left between the restored image and the guesses, in amplitude and in phase."""
        spectra = self.spectra
        real, imaginary = seen = spectra.windowed(sharpened[:, None])
        guess_real, guess_imaginary = guessed = spectra.windowed(guesses)
        power, guess_power = spectra.power(seen), spectra.power(guessed)
        scale = (power * guess_power).rsqrt()
        in_phase = spectra.smooth(real * guess_real + imaginary * guess_imaginary) * scale
        out_of_phase = spectra.smooth(imaginary * guess_real - real * guess_imaginary) * scale
        radius = spectra.cell_radius.expand_as(level)
        cells = [
            3 * in_phase - 1.5,
            (guess_power / power).log(),
            torch.stack([level, 5 * otf[0] - 1, 8 * otf[1].abs(), 4 * radius - 1.5], 1),
        ]
        read = self.read_cells(torch.cat(cells, 1).permute(0, 2, 3, 1))
        gates = read[..., _CELL_FEATURES:].permute(0, 3, 1, 2) + 1
        band = torch.exp(-((radius / 0.38) ** 4))
        odd = 4 * band * (gates * out_of_phase).sum(1)
        return read[..., :_CELL_FEATURES].flatten(1), odd.flatten(1)

    def _log_damping(self, level: Tensor, otf: Spectrum, context: Tensor) -> Tensor:
        """From each frequency's measured power over the noise floor, and the OTF there."""
        radius = self.spectra.cell_radius
        is_floor = (radius > 0.45).float()
        floor = (level * is_floor).sum((1, 2), keepdim=True) / is_floor.sum()
        gain = (otf[0].square() + otf[1].square() + 1e-4).log() / 4 + 1
        cells = [level - floor - 1, level, gain, 4 * radius.expand_as(level) - 1.5]
        hidden = functional.silu(self.damping_in(torch.stack(cells, -1)) + context[:, None, None])
        values = 3 * self.damping_out(hidden)[..., 0] - (level - floor) - 1
        return (
            self.spectra.cell_kernel.inverse(values, torch.zeros_like(values))
            * self.spectra.lag_taper
        )

    def _wiener(self, observed: Spectrum, psf: Tensor, log_damping: Tensor) -> Spectrum:
        real, imaginary = self.spectra.kernel(psf)
        damping = self.spectra.kernel(log_damping)[0].exp() * self.spectra.f2
        gain = 1 / (real.square() + imaginary.square() + damping)
        return (
            (observed[0] * real + observed[1] * imaginary) * gain,
            (observed[1] * real - observed[0] * imaginary) * gain,
        )
