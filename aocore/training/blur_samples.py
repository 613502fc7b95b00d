"""Endless training pairs for the blur network: banked scenes and PSFs, fresh pairings and noise."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import fft

from aocore.image import resample, rescale_points
from aocore.optics.aberrations import random_aberrations, random_optics
from aocore.optics.psf import strehl_ratio
from aocore.restoration.filters import PSF_PX, transfer
from aocore.restoration.network import PATCH_PX
from aocore.restoration.wavefront import sensor_psf
from aocore.simulation.variety import PATCH_KINDS, random_patch

_SCENE_PX = 96
_GRAINY_SHARE = 0.22
_FX = fft.rfftfreq(_SCENE_PX).astype(np.float32)
_FY = fft.fftfreq(_SCENE_PX).astype(np.float32)[:, None]
_F2 = _FX**2 + _FY**2
_F = np.sqrt(_F2)
# Blur can only be learnt where there are cones, so whole mosaics get more than their usual share.
_KINDS = PATCH_KINDS | {"healthy": 1.5, "coneless": 0.15}


@dataclass(frozen=True, eq=False)
class Batch:
    """Patches at the sensor's pitch, less their mean, with the truth about each."""

    observed: np.ndarray
    sharp: np.ndarray
    cone_dots: np.ndarray
    psfs: np.ndarray
    strehl: np.ndarray


@dataclass(frozen=True, eq=False)
class Bank:
    scenes: np.ndarray  # (n, 2, side, side): the scene, and a dot on each cone
    psfs: np.ndarray
    strehl: np.ndarray

    @classmethod
    def simulate(cls, rng: np.random.Generator, scene_count: int, psf_count: int) -> Self:
        psfs, strehl = zip(*(_random_psf(rng) for _ in range(psf_count)), strict=True)
        scenes = [_random_scene(rng) for _ in range(scene_count)]
        return cls(np.array(scenes), np.array(psfs), np.array(strehl, np.float32))

    def draw(self, rng: np.random.Generator, count: int) -> Batch:
        def between(low: float, high: float, share: float = 1.0) -> np.ndarray:
            values = rng.uniform(low, high, count) * (rng.random(count) < share)
            return values.astype(np.float32)[:, None, None]

        scenes = _turned(rng, self.scenes[rng.integers(len(self.scenes), size=count)])
        chosen = rng.integers(len(self.psfs), size=count)
        psfs = _turned(rng, self.psfs[chosen])
        # Real exports can hold strong noise that is smoothed to the size of cones.
        grainy = between(1, 1, _GRAINY_SHARE) > 0
        noise_sd = np.exp(between(np.log(0.003), np.log(0.03)) + between(0, 2.5, 0.1))
        noise_sd = np.where(grainy, np.exp(between(np.log(0.01), np.log(0.6))), noise_sd)
        grain_px = np.where(grainy, between(0.45, 1.0), between(0, 0.7, 0.15))
        # Registration and enlargement smooth signal and noise alike.
        smoothing_px = np.hypot(between(0, 0.4, 0.6), between(0, 0.7, 0.5) * grainy)

        def white(sd: np.ndarray) -> np.ndarray:
            return sd * fft.rfft2(rng.standard_normal(scenes[:, 0].shape, np.float32))

        # Real cones are not Gaussian spots, so no fine point of their spectrum may be relied on.
        ripple = np.cos(between(4, 14) * _F + between(0, 7)) * np.minimum(3 * _F, 1)
        spectra = fft.rfft2(scenes[:, 0]) * np.exp(between(0, 0.3) * ripple)
        spectra = spectra * _gaussian_transfer(between(0.1, 0.55, 0.4)) + white(between(0, 0.008))
        # Each also lies in a halo of the light that it scatters, which is no part of the blur.
        spectra *= 1 - between(0, 0.45, 0.7) * (1 - _gaussian_transfer(between(0.7, 2)))
        sharpening = 1 + between(0, 3, 0.6) * grainy * (1 - _gaussian_transfer(between(1, 1.6)))
        noise = white(noise_sd) * _gaussian_transfer(grain_px) * sharpening
        blurred = spectra * transfer(psfs, (_SCENE_PX, _SCENE_PX))
        observed = (blurred + noise) * _gaussian_transfer(smoothing_px) + white(between(0, 0.002))

        top, left = rng.integers(10, _SCENE_PX - PATCH_PX - 9, size=2)
        crop = np.s_[:, top : top + PATCH_PX, left : left + PATCH_PX]
        observed = fft.irfft2(observed)[crop]
        spread = observed.std(axis=(1, 2), keepdims=True)
        ceiling = observed.max(axis=(1, 2), keepdims=True) - between(0, 1.2, 0.15) * spread
        mean = observed.mean(axis=(1, 2), keepdims=True)
        return Batch(
            observed=np.minimum(observed, ceiling) - mean,
            sharp=fft.irfft2(spectra)[crop] - mean,
            cone_dots=scenes[:, 1][crop],
            psfs=_smoothed(psfs, smoothing_px),
            strehl=self.strehl[chosen],
        )


def _random_scene(rng: np.random.Generator) -> np.ndarray:
    weights = np.array(list(_KINDS.values()))
    kind = str(rng.choice(list(_KINDS), p=weights / weights.sum()))
    # Blur does most harm to fine mosaics, so half of the scenes are held to those.
    pitch_um = rng.uniform(5.5, 9) if kind != "foveal" and rng.random() < 0.5 else None
    scene = random_patch(rng, 2 * _SCENE_PX, kind, pitch_um).scene
    shape = (_SCENE_PX, _SCENE_PX)
    x, y = rescale_points(scene.cones_xy[scene.cone_shadow < 0.5], scene.pixels.shape, shape).T
    along_y, along_x = (np.exp(-((np.arange(_SCENE_PX) - v[:, None]) ** 2) / 1.3) for v in (y, x))
    return np.array([resample(scene.pixels, shape), along_y.T @ along_x], np.float32)


def _random_psf(rng: np.random.Generator) -> tuple[np.ndarray, float]:
    """A PSF as the sensor's pixels see it, and the Strehl ratio of its optics."""
    rms_um = rng.triangular(0, 0.14, 0.21) if rng.random() < 0.91 else rng.uniform(0.2, 0.45)
    # Coma and trefoil are the hardest to see, so they get more than their usual share.
    odd_gain = rng.uniform(1, 2.2)
    mix = {j: um * odd_gain if 7 <= j <= 10 else um for j, um in random_aberrations(rng, 1).items()}
    aberrations = {j: um * rms_um / math.hypot(*mix.values()) for j, um in mix.items()}
    optics = random_optics(rng)
    motion_um = rng.uniform(0, 0.6, 2) * (rng.random() < 0.25)
    return sensor_psf(aberrations, optics, motion_um), strehl_ratio(aberrations, optics)


def _turned(rng: np.random.Generator, squares: np.ndarray) -> np.ndarray:
    turned = np.rot90(squares, int(rng.integers(4)), axes=(-2, -1))
    return np.ascontiguousarray(turned[..., :: rng.choice([-1, 1])])


def _gaussian_transfer(sigma_px: np.ndarray, f2: np.ndarray = _F2) -> np.ndarray:
    return np.exp(-2 * np.pi**2 * sigma_px**2 * f2)


def _smoothed(psfs: np.ndarray, sigma_px: np.ndarray) -> np.ndarray:
    f2 = fft.rfftfreq(PSF_PX) ** 2 + fft.fftfreq(PSF_PX)[:, None] ** 2
    spectra = fft.rfft2(psfs) * _gaussian_transfer(sigma_px, f2.astype(np.float32))
    return fft.irfft2(spectra, psfs.shape[1:])
