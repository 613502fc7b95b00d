"""A piece of retina with known truth, in micrometres: x to the right, y down."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import cKDTree
from scipy.special import expit, logit

from aocore.cones.normal import LEGRAS_POINTS, curcio_density
from aocore.geometry import EXPORT_UM_PER_PX
from aocore.optics.magnification import NOMINAL_AXIAL_LENGTH_MM, um_per_deg
from aocore.simulation import texture
from aocore.simulation.mosaic import Bounds, PitchMap, cone_positions, pitch_for_density
from aocore.simulation.vessels import Vessel, vessel_shadow, wandering_vessel

_LARGEST_RASTER_PX = 1536
_MARGIN_UM = 12.0
_AVASCULAR_RADIUS_UM = 450.0
_ROD_PITCH_UM = 2.9
_BRIGHTEST_ROD = 1.2


@dataclass(frozen=True)
class Lesion:
    """A disc with no cones; below a `lost_share` of 1, patches of them survive in it."""

    centre_um: tuple[float, float]
    radius_um: float
    lost_share: float = 1.0
    patch_um: float = 30.0


@dataclass(frozen=True)
class Appearance:
    """How a retina reflects. Brightness is in units of a median cone's peak."""

    grain_um: float = 12.0  # with this jitter, about half of the cells have six sides
    jitter: float = 0.13
    stretch: float = 1.0  # of the mosaic along x, at the same density
    lost_share: float = 0.0  # of single cones, at random
    loss_patchiness: float = 0.0  # SD of the log-odds of that loss, from place to place
    spot_width: float = 0.19  # a spot's sigma over the pitch
    widest_cone_um: float = 11.0  # At a wider pitch, cones move apart but grow no wider.
    spot_spread: float = 0.08
    reflectance_spread: float = 0.3  # SD of the logarithm
    bright_share: float = 0.0  # of cones that far outshine the others
    dim_share: float = 0.0  # of cones that guide little light today
    split_share: float = 0.0  # of cones that show two lobes or a ring, as wide cones do
    dark_ring: float = 0.0  # around each spot, from interference
    halo: float = 0.0  # light scattered around each spot, over the spot's own
    halo_um: float = 3.0
    rod_brightness: float = 0.0  # the peak of a mean rod, where there is room for one
    rod_sigma_um: float = 1.0
    floor: str = "speckle"  # between cones: speckle, ripples, fibres or clouds
    floor_sd: float = 0.04
    floor_grain_um: float = 1.5
    mottle: float = 0.15  # SD of the logarithm of the cones' shared brightness
    mottle_slope: float = 2.5
    blotch_sd: float = 0.0  # coarse light from the pigment epithelium and the choroid
    blotch_um: float = 5.0
    haze_mean: float = 1.5
    haze_sd: float = 0.15
    haze_slope: float = 1.7
    lesion_brightness: float = 0.2
    lesion_smoothness: float = 0.0  # the share of the haze's texture that a lesion lacks
    vessel_darkness: float = 0.45  # the share of the haze that a vessel takes
    vessel_edge_um: float = 3.0


TYPICAL_APPEARANCE = Appearance()


@dataclass(frozen=True, eq=False)
class Raster:
    """A map that repeats beyond its edges."""

    values: np.ndarray
    origin_um: np.ndarray
    um_per_px: float

    def at(self, points_um: np.ndarray) -> np.ndarray:
        row_column = ((points_um - self.origin_um) / self.um_per_px).T[::-1]
        return ndimage.map_coordinates(self.values, row_column, order=1, mode="grid-wrap")


@dataclass(frozen=True, eq=False)
class Retina:
    cones_um: np.ndarray
    reflectance: np.ndarray  # as seen, under any vessel
    spot_sigma_um: np.ndarray  # (n, 2): each spot's two axes
    spot_angle_rad: np.ndarray
    spot_lobes: np.ndarray  # (n, 3): light moved out along each axis, and the lobes' unevenness
    rods_um: np.ndarray
    rod_reflectance: np.ndarray
    lesion_sites_um: np.ndarray  # where lesions took cones
    lesion: Raster  # 1 where they did
    floor: Raster  # fine texture
    glow: Raster  # the coarse light that is not from cones
    shadow: Raster
    appearance: Appearance


def grow_eye(
    rng: np.random.Generator,
    bounds_um: Bounds,
    lesions: Sequence[Lesion] = (),
    appearance: Appearance = TYPICAL_APPEARANCE,
    density_factor: float = 1.08,
    vessels_per_mm: float = 1.5,
    density_per_mm2_at: Callable[[np.ndarray], np.ndarray] | None = None,
) -> Retina:
    """Part of an eye with its fovea at the origin.

    Density is Curcio's, or what `density_per_mm2_at` gives for points, times `density_factor`.
    """
    low, high = np.reshape(bounds_um, (2, 2))
    span_um = float(np.max(high - low))
    vessels = [
        wandering_vessel(
            rng, rng.uniform(low, high, 2), min(3 * span_um, 5000), rng.uniform(20, 55)
        )
        for _ in range(round(vessels_per_mm * span_um / 1000 * max(1, span_um / 3000)))
    ]
    vessels = [
        Vessel(v.centreline_um[np.hypot(*v.centreline_um.T) > _AVASCULAR_RADIUS_UM], v.width_um)
        for v in vessels
    ]

    density_at = density_per_mm2_at or healthy_density_per_mm2

    def pitch_um_at(points_um: np.ndarray) -> np.ndarray:
        return pitch_for_density(density_factor * density_at(points_um))

    return grow_retina(rng, bounds_um, pitch_um_at, appearance, lesions, vessels)


def healthy_density_per_mm2(points_um: np.ndarray) -> np.ndarray:
    """Curcio's mean around a fovea at the origin, opposite meridians pooled."""
    distance_um = np.hypot(*points_um.T) + 1e-6
    degrees = distance_um / um_per_deg(NOMINAL_AXIAL_LENGTH_MM)
    horizontal, vertical = (
        (curcio_density(one, degrees)[0] + curcio_density(other, degrees)[0]) / 2
        for one, other in (("nasal", "temporal"), ("superior", "inferior"))
    )
    return vertical + (horizontal - vertical) * (points_um[:, 0] / distance_um) ** 2


def rtx1_density_per_mm2(points_um: np.ndarray) -> np.ndarray:
    """Return Curcio's density, scaled to the means that Legras measured with the rtx1."""
    known_deg = [point.eccentricity_deg for point in LEGRAS_POINTS]
    degrees = np.hypot(*points_um.T) / um_per_deg(NOMINAL_AXIAL_LENGTH_MM)
    degrees = np.clip(degrees, known_deg[0], known_deg[-1])
    log_means = np.log([point.mean_per_mm2 for point in LEGRAS_POINTS])
    meridians = ("nasal", "temporal", "superior", "inferior")
    pooled = np.mean([curcio_density(meridian, degrees)[0] for meridian in meridians], axis=0)
    living = np.exp(np.interp(degrees, known_deg, log_means))
    return healthy_density_per_mm2(points_um) * living / pooled


def grow_retina(
    rng: np.random.Generator,
    bounds_um: Bounds,
    pitch_um_at: PitchMap,
    appearance: Appearance = TYPICAL_APPEARANCE,
    lesions: Sequence[Lesion] = (),
    vessels: Sequence[Vessel] = (),
) -> Retina:
    origin_um, far_um = np.reshape(bounds_um, (2, 2)) + np.array([[-_MARGIN_UM], [_MARGIN_UM]])
    span_um = float(np.max(far_um - origin_um))
    size_px = min(32 * int(np.ceil(span_um / EXPORT_UM_PER_PX / 32)), _LARGEST_RASTER_PX)
    um_per_px = max(EXPORT_UM_PER_PX, span_um / size_px)

    def raster(values: np.ndarray) -> Raster:
        return Raster(values, origin_um, um_per_px)

    shadow = vessel_shadow(list(vessels), origin_um, size_px, um_per_px, appearance.vessel_edge_um)
    lesion = _lesion_map(rng, lesions, origin_um, size_px, um_per_px)
    mottle = np.exp(
        appearance.mottle * texture.clouds(rng, size_px, appearance.mottle_slope, 60 / um_per_px)
    )
    lit = mottle * (1 - shadow) ** 2
    haze = appearance.haze_sd * texture.clouds(rng, size_px, appearance.haze_slope, 120 / um_per_px)
    if appearance.blotch_sd:
        haze += appearance.blotch_sd * texture.coarse_clouds(
            rng, size_px, appearance.blotch_um / um_per_px
        )
    haze_mean = max(appearance.haze_mean, 3 * np.hypot(appearance.haze_sd, appearance.blotch_sd))
    haze *= (1 - 0.5 * shadow) * (1 - appearance.lesion_smoothness * lesion)
    haze += haze_mean * mottle**0.3
    glow = (
        haze * (1 - appearance.vessel_darkness * shadow)
        + appearance.lesion_brightness * lesion * lit
    )

    stretch = np.array([appearance.stretch, 1 / appearance.stretch]) ** 0.5
    sites_um = stretch * cone_positions(
        rng,
        (*origin_um / stretch, *far_um / stretch),
        lambda points_um: pitch_um_at(points_um * stretch),
        appearance.grain_um,
        appearance.jitter,
    )
    sites_um = sites_um[((sites_um >= origin_um) & (sites_um <= far_um)).all(axis=1)]
    in_lesion = raster(lesion).at(sites_um) > 0.5
    lost_share: np.ndarray | float = appearance.lost_share
    if appearance.loss_patchiness:
        patches = raster(texture.blotches(rng, size_px, 15 / um_per_px)).at(sites_um)
        lost_share = expit(logit(lost_share) + appearance.loss_patchiness * patches)
    cones_um = sites_um[~in_lesion & (rng.random(len(sites_um)) >= lost_share)]
    count = len(cones_um)
    spread = rng.standard_normal(count)
    width_um = np.minimum(pitch_um_at(cones_um), appearance.widest_cone_um)
    sigma_um = appearance.spot_width * width_um * np.exp(0.04 * spread)
    reflectance = np.exp(appearance.reflectance_spread * spread)
    for share, low, high in ((appearance.bright_share, 1.5, 3), (appearance.dim_share, 0.2, 0.6)):
        if share:
            reflectance *= np.where(rng.random(count) < share, rng.uniform(low, high, count), 1)
    rods_um, rod_reflectance = _rods(rng, appearance, origin_um, far_um, cones_um, width_um)
    light = raster(lit * (1 - lesion))
    return Retina(
        cones_um=cones_um,
        reflectance=reflectance * light.at(cones_um),
        spot_sigma_um=sigma_um[:, None] * rng.lognormal(0, appearance.spot_spread, (count, 2)),
        spot_angle_rad=rng.uniform(0, np.pi, count),
        spot_lobes=_lobes(rng, count, appearance.split_share),
        rods_um=rods_um,
        rod_reflectance=rod_reflectance * light.at(rods_um),
        lesion_sites_um=sites_um[in_lesion],
        lesion=raster(lesion),
        floor=Raster(_floor_texture(rng, size_px, appearance), origin_um, EXPORT_UM_PER_PX),
        glow=raster(glow),
        shadow=raster(shadow),
        appearance=appearance,
    )


def _lobes(rng: np.random.Generator, count: int, split_share: float) -> np.ndarray:
    """Draw each cone's higher modes: light along one axis splits a spot, along both rings it."""
    if not split_share:
        return np.zeros((count, 3), np.float32)
    moved = rng.uniform(0.2, 0.95, count) * (rng.random(count) < split_share)
    across = moved * 0.5 * rng.random(count) ** 3
    along = moved - across
    # The higher mode interferes with the lowest, which brightens one lobe and dims the other.
    unevenness = 2 * np.sqrt(along * (1 - moved)) * rng.uniform(-1, 1, count)
    return np.column_stack([along, across, unevenness]).astype(np.float32)


def _rods(
    rng: np.random.Generator,
    appearance: Appearance,
    origin_um: np.ndarray,
    far_um: np.ndarray,
    cones_um: np.ndarray,
    cone_width_um: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Fill the room between the cones with rods, and return their places and reflectances."""
    if not appearance.rod_brightness or not len(cones_um):
        return np.empty((0, 2)), np.empty(0)
    axes = (
        np.arange(low, high, _ROD_PITCH_UM) for low, high in zip(origin_um, far_um, strict=True)
    )
    rods_um = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
    rods_um += _ROD_PITCH_UM * rng.uniform(-0.45, 0.45, rods_um.shape)
    distance_um, nearest = cKDTree(cones_um).query(rods_um)
    rods_um = rods_um[distance_um > 0.45 * cone_width_um[nearest]]
    # Most rods are dark, and a few are as bright as a dim cone.
    reflectance = rng.gamma(shape := rng.uniform(0.3, 1.6), 1 / shape, len(rods_um))
    return rods_um, np.minimum(appearance.rod_brightness * reflectance, _BRIGHTEST_ROD)


def _lesion_map(
    rng: np.random.Generator,
    lesions: Sequence[Lesion],
    origin_um: np.ndarray,
    size_px: int,
    um_per_px: float,
) -> np.ndarray:
    x_um, y_um = origin_um[:, None] + np.arange(size_px) * um_per_px
    lost = np.zeros((size_px, size_px), np.float32)
    for lesion in lesions:
        distance_um = np.hypot(x_um - lesion.centre_um[0], y_um[:, None] - lesion.centre_um[1])
        depth_um = lesion.radius_um - distance_um
        if lesion.lost_share < 1:
            patches = texture.blotches(rng, size_px, lesion.patch_um / 2 / um_per_px)
            level = np.quantile(patches, 1 - lesion.lost_share)
            depth_um = np.minimum(depth_um, (patches - level) * lesion.patch_um)
        lost = np.maximum(lost, expit(depth_um / 1.2), dtype=np.float32)
    return lost


def _floor_texture(rng: np.random.Generator, size_px: int, appearance: Appearance) -> np.ndarray:
    grain_px = appearance.floor_grain_um / EXPORT_UM_PER_PX
    match appearance.floor:
        case "speckle":
            field = texture.speckle(rng, size_px, grain_px)
        case "ripples":
            field = texture.ripples(rng, size_px, 4.5 * grain_px)
        case "fibres":
            field = texture.fibres(rng, size_px, 0.7 * grain_px, grain_px * rng.uniform(2, 10))
        case _:
            field = texture.clouds(rng, size_px, rng.uniform(0.6, 1.5), 15 * grain_px)
    return appearance.floor_sd * field
