"""The rtx1's path from a scene to an exported file."""

import io
from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy import fft, ndimage

from aocore.geometry import EXPORT_UM_PER_PX
from aocore.image import resample
from aocore.optics.aberrations import random_aberrations, random_optics
from aocore.optics.psf import point_spread

ENLARGEMENTS = ("bicubic", "bilinear", "lanczos", "fourier", "nearest")
_UNSHARP_SIGMA_PX = 1.3


@dataclass(frozen=True, eq=False)
class Camera:
    psf: np.ndarray | None = None  # at the scene's pitch; None is a perfect lens
    noise: float = 0.025  # SD at the sensor, in units of a median cone's peak
    noise_smoothing_px: float = 0.0  # from registering frames before they are averaged
    enlargement: str | None = "bicubic"  # None is a sensor as fine as the scene
    uneven_light: float = 0.1  # the change in brightness from the middle to a side
    sharpening: float = (
        0.0  # the amount of an unsharp mask, which turns noise into cone-sized grain
    )
    gamma: float = 1.0
    clipped_share: float = 0.0
    jpeg_quality: int | None = None


def random_psf(rng: np.random.Generator, rms_um: float, size_px: int = 41) -> np.ndarray:
    """The PSF of some camera and eye with this much aberration, at an export's pitch."""
    return point_spread(
        random_aberrations(rng, rms_um), EXPORT_UM_PER_PX, size_px, random_optics(rng)
    )


def photograph(scene_pixels: np.ndarray, camera: Camera, rng: np.random.Generator) -> np.ndarray:
    """The exported picture, float32, in the scene's own grey scale."""
    blurred = scene_pixels if camera.psf is None else blur(scene_pixels, camera.psf)
    return record(blurred, camera, rng)


def blur(pixels: np.ndarray, psf: np.ndarray) -> np.ndarray:
    """Convolution with an odd-sized PSF, the picture mirrored beyond its edges."""
    reach = len(psf) // 2
    padded = np.pad(pixels, reach, mode="symmetric")
    shape = [fft.next_fast_len(size, real=True) for size in padded.shape]
    blurred = fft.irfft2(fft.rfft2(padded, shape) * fft.rfft2(psf, shape), shape)
    return blurred[2 * reach : padded.shape[0], 2 * reach : padded.shape[1]]


def record(blurred: np.ndarray, camera: Camera, rng: np.random.Generator) -> np.ndarray:
    """Everything after the lens. Noise comes before the enlargement, as it does in the camera."""
    sensor = blurred
    if camera.enlargement:
        rows, columns = blurred.shape
        sensor = _resize(blurred, (rows // 2, columns // 2), "box")
    sensor = sensor * _illumination(rng, sensor.shape, camera.uneven_light)
    noise = ndimage.gaussian_filter(
        rng.standard_normal(sensor.shape, np.float32), camera.noise_smoothing_px
    )
    shot_weight = np.sqrt(0.5 + 0.5 * np.maximum(sensor, 0) / sensor.mean())
    pixels = sensor + camera.noise * shot_weight * noise / noise.std()
    if camera.sharpening:
        pixels += camera.sharpening * (pixels - ndimage.gaussian_filter(pixels, _UNSHARP_SIGMA_PX))
    if camera.enlargement:
        pixels = _resize(pixels, blurred.shape, camera.enlargement)
    return _tone(pixels, camera)


def truncate(pixels: np.ndarray, rng: np.random.Generator, lost_share: float) -> np.ndarray:
    """The picture with this share beyond a straight edge black, as at the rim of a montage."""
    angle = rng.integers(4) * np.pi / 2 + rng.normal(0, 0.1)
    y, x = np.indices(pixels.shape)
    depth = x * np.cos(angle) + y * np.sin(angle)
    black = min(0.0, float(pixels.min() - 0.05 * np.ptp(pixels)))
    return np.where(depth < np.quantile(depth, lost_share), np.float32(black), pixels)


def to_grey_levels(pixels: np.ndarray, dtype: type[np.unsignedinteger] = np.uint8) -> np.ndarray:
    """Stretched over a whole-number type's range, as for saving."""
    return np.rint((pixels - pixels.min()) / np.ptp(pixels) * np.iinfo(dtype).max).astype(dtype)


def _resize(pixels: np.ndarray, shape: tuple[int, ...], method: str) -> np.ndarray:
    if method == "fourier":
        return resample(pixels, shape)
    picture = Image.fromarray(pixels.astype(np.float32))
    return np.array(picture.resize((shape[1], shape[0]), Image.Resampling[method.upper()]))


def _illumination(rng: np.random.Generator, shape: tuple[int, ...], strength: float) -> np.ndarray:
    y, x = (np.linspace(-1, 1, size, dtype=np.float32) - rng.uniform(-0.5, 0.5) for size in shape)
    return np.exp(-strength * (x**2 + y[:, None] ** 2))


def _tone(pixels: np.ndarray, camera: Camera) -> np.ndarray:
    if camera.clipped_share:
        ends = np.quantile(pixels, [camera.clipped_share / 4, 1 - camera.clipped_share])
        pixels = np.clip(pixels, *ends)
    darkest, span = pixels.min(), np.ptp(pixels)
    if camera.gamma != 1:
        pixels = darkest + span * ((pixels - darkest) / span) ** camera.gamma
    if camera.jpeg_quality:
        stream = io.BytesIO()
        Image.fromarray(to_grey_levels(pixels)).save(stream, "JPEG", quality=camera.jpeg_quality)
        pixels = darkest + span * np.asarray(Image.open(stream), np.float32) / 255
    return pixels.astype(np.float32, copy=False)
