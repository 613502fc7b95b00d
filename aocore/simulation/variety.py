"""The range of retinas and cameras that the shipped models learn from."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from aocore.geometry import EXPORT_UM_PER_PX
from aocore.simulation.camera import ENLARGEMENTS, Camera, random_psf
from aocore.simulation.retina import Appearance, Lesion, Retina, grow_retina
from aocore.simulation.scene import Scene, View, render
from aocore.simulation.vessels import wandering_vessel

_FLOORS = ("speckle", "ripples", "fibres", "clouds")
# "veiled" is a mosaic under texture about as strong as its cones; "foveal" is too fine to resolve.
PATCH_KINDS = {
    "healthy": 0.38,
    "sparse": 0.21,
    "wide": 0.11,
    "lesion": 0.08,
    "vessel": 0.06,
    "coneless": 0.07,
    "veiled": 0.02,
    "foveal": 0.07,
}


@dataclass(frozen=True, eq=False)
class Patch:
    scene: Scene
    kind: str
    pitch_um: float
    retina: Retina
    view: View


def random_patch(
    rng: np.random.Generator,
    size_px: int = 128,
    kind: str | None = None,
    pitch_um: float | None = None,
    **appearance: float,
) -> Patch:
    """A square of retina at an export's pitch. Keywords fix fields of its `Appearance`."""
    kind = kind or str(rng.choice(list(PATCH_KINDS), p=list(PATCH_KINDS.values())))
    if pitch_um is None:
        pitch_um = _random_pitch_um(rng, kind)
    half_um = size_px * EXPORT_UM_PER_PX / 2
    lesions, vessels = [], []
    if kind == "coneless":
        lesions = [Lesion((0, 0), 10 * half_um)]
    elif kind == "lesion" and rng.random() < 0.3:
        lesions = [Lesion((0, 0), 10 * half_um, rng.uniform(0.15, 0.8), rng.uniform(15, 40))]
    elif kind == "lesion" and rng.random() < 0.45:  # The rim of a large one.
        radius_um, side = rng.uniform(80, 300), np.exp(2j * np.pi * rng.random())
        centre_um = side * (radius_um + rng.uniform(-0.7, 0.4) * half_um)
        lesions = [Lesion((centre_um.real, centre_um.imag), radius_um)]
    elif kind == "lesion":
        x_um, y_um = rng.uniform(-0.7, 0.7, 2) * half_um
        lesions = [Lesion((x_um, y_um), rng.uniform(12, 45))]
    elif kind == "vessel":
        through_um = rng.uniform(-0.8, 0.8, 2) * half_um
        vessels = [wandering_vessel(rng, through_um, 6 * half_um, rng.uniform(10, 70))]
    # The view is turned, so that the lattice's grains line up with nothing.
    reach_um = 1.22 * half_um - 11  # The retina adds a margin of its own.
    retina = grow_retina(
        rng,
        (-reach_um, -reach_um, reach_um, reach_um),
        lambda points_um: np.full(len(points_um), pitch_um),
        replace(_random_appearance(rng, kind, pitch_um), **appearance),  # type: ignore[arg-type]
        lesions,
        vessels,
    )
    view = View(shape=(size_px, size_px), rotation_deg=rng.uniform(-15, 15))
    return Patch(render(retina, view), kind, pitch_um, retina, view)


def random_camera(
    rng: np.random.Generator, rms_um: float | None, noise: float | None = None
) -> Camera:
    """Some camera with this much aberration; with None, a sharp scanning instrument."""
    noise = _log_uniform(rng, 0.005, 0.06) if noise is None else noise
    psf = None
    if rms_um is not None:
        # Eye movement and imperfect registration.
        smear_px = rng.exponential(0.5, 2).clip(max=2) * (rng.random() < 0.5)
        psf = ndimage.gaussian_filter(random_psf(rng, rms_um), smear_px)
    return Camera(
        psf=psf,
        noise=noise,
        noise_smoothing_px=rng.uniform(0, 0.7) * (rng.random() < 0.5),
        enlargement=None
        if psf is None
        else str(rng.choice(ENLARGEMENTS, p=[0.35, 0.2, 0.15, 0.25, 0.05])),
        uneven_light=rng.uniform(0, 0.1),
        gamma=_log_uniform(rng, 0.55, 1.6) if rng.random() < 0.2 else 1.0,
        clipped_share=_log_uniform(rng, 0.001, 0.04) if rng.random() < 0.3 else 0.0,
        jpeg_quality=int(rng.integers(60, 96)) if rng.random() < 0.08 else None,
    )


def _random_pitch_um(rng: np.random.Generator, kind: str) -> float:
    match kind:
        case "foveal":
            return rng.triangular(2.2, 5, 5.6)
        case "wide":
            return _log_uniform(rng, 10.5, 23)
    return 5.1 * (13 / 5.1) ** rng.beta(1.3, 1.6)


def _random_appearance(rng: np.random.Generator, kind: str, pitch_um: float) -> Appearance:
    def sometimes(share: float, value: float) -> float:
        return value if rng.random() < share else 0.0

    textured = kind in ("coneless", "veiled")
    floor_sd = _log_uniform(rng, 0.008, 0.1)
    if textured:
        floor_sd = _log_uniform(rng, 0.01 if kind == "coneless" else 0.2, 0.8)
    disordered = rng.random() < (0.08 if kind in ("wide", "sparse") else 0.16)
    # Away from the fovea cones are wide enough to guide several modes, and rods lie between them.
    peripheral_share = 0.12 if disordered or kind in ("wide", "sparse") else 0.72
    peripheral = pitch_um > 7.8 and rng.random() < peripheral_share
    spot_width = rng.triangular(0.15, 0.26, 0.31)
    if peripheral or disordered:
        spot_width = rng.uniform(0.14, 0.23 if peripheral else 0.27)
    # Brightness is in units of a cone's peak, and a narrow spot of the same light peaks higher.
    backdrop = min(1, spot_width / 0.25) ** 2
    return Appearance(
        grain_um=pitch_um * (rng.uniform(1.1, 2.8) if disordered else rng.uniform(3, 8)),
        jitter=rng.uniform(0.08, 0.16) if disordered else rng.triangular(0.03, 0.055, 0.12),
        stretch=np.exp(rng.normal(0, 0.05)),
        lost_share=rng.uniform(0.1, 0.9) if kind == "sparse" else 0.0,
        loss_patchiness=sometimes(0.3 * (kind == "sparse"), rng.uniform(0.3, 2)),
        spot_width=spot_width,
        widest_cone_um=rng.uniform(5.5, 11) if kind == "wide" else rng.uniform(9, 12),
        spot_spread=rng.uniform(0.03, 0.18 if peripheral else 0.12),
        reflectance_spread=rng.triangular(0.12, 0.3 if disordered else 0.44, 0.66),
        bright_share=sometimes(0.6, rng.uniform(0, 0.06)),
        dim_share=sometimes(0.4, rng.uniform(0, 0.08)),
        split_share=sometimes(0.4 * peripheral, rng.uniform(0.05, 0.6)),
        dark_ring=sometimes(0.35, rng.uniform(-0.04, 0.12)),
        halo=sometimes(0.3, rng.uniform(0, 1)),
        halo_um=rng.uniform(1.5, 5),
        rod_brightness=sometimes(0.92 * peripheral, rng.uniform(0.05, 0.46)),
        rod_sigma_um=rng.uniform(0.9, 1.5),
        floor=str(
            rng.choice(_FLOORS, p=[0.25, 0.2, 0.2, 0.35] if textured else [0.45, 0.15, 0.1, 0.3])
        ),
        floor_sd=backdrop * floor_sd,
        floor_grain_um=rng.uniform(0.9, 2.6),
        mottle=0.03 * 13 ** rng.random(),
        mottle_slope=rng.uniform(1.6, 2.8),
        blotch_sd=backdrop * sometimes(0.16, _log_uniform(rng, 0.15, 1.4)),
        blotch_um=rng.uniform(2.2, 7),
        haze_mean=backdrop * _log_uniform(rng, 0.15, 2.5),
        haze_sd=backdrop * 0.025 * 22 ** rng.beta(1.8, 1.8),
        haze_slope=rng.uniform(1.3, 2.4),
        lesion_brightness=rng.uniform(0, 0.6),
        lesion_smoothness=sometimes(0.3, rng.uniform(0, 0.9)),
        # A vessel may hide the cones and leave the haze, which then comes from above it.
        vessel_darkness=rng.uniform(0.25, 0.8) if rng.random() < 0.8 else rng.uniform(0.05, 0.25),
        vessel_edge_um=rng.uniform(1.5, 6),
    )


def _log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return low * (high / low) ** rng.random()
