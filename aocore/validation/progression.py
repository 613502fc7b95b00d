"""Regions on real mosaics, change on one real eye, and rates and lesions on simulated eyes."""

import datetime as dt
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from itertools import product
from pathlib import Path, PurePath

import numpy as np
import pandas as pd
from scipy import ndimage
from skimage.feature import peak_local_max

from aocore.geometry import EXPORT_UM_PER_PX
from aocore.image import RetinalImage, resample
from aocore.io.images import png_bytes, read_picture
from aocore.io.names import ShotName, shot_file_name
from aocore.io.placements import Details
from aocore.optics.magnification import NOMINAL_AXIAL_LENGTH_MM
from aocore.quality.survey import run_grading_network
from aocore.services.auth.access import Actor, local_actor
from aocore.services.demo import fake_patient
from aocore.services.intake.import_request import ImportRequest
from aocore.services.intake.importing import run_import
from aocore.services.jobs.workers import drain
from aocore.services.patients.subjects import set_factors
from aocore.services.visits.drawn_regions import add_regions
from aocore.services.visits.follow_up import follow_up
from aocore.services.visits.visit_state import visit_state
from aocore.simulation.camera import to_grey_levels
from aocore.simulation.retina import Lesion, Retina, grow_eye
from aocore.simulation.sitting import UM_PER_DEG, ShotPlan, lose_cones, shoot
from aocore.validation.datasets import EXPORT_SCALE, confocal_patches
from aocore.validation.table import ResultTable
from aocore.visit.outlines import OutlineName
from aocore.visit.progression import FollowUp
from aocore.visit.regions import RegionKind, measure_regions
from aocore.visit.shapes import Region, pixel_box, square

_BORDER_PX = 8
_BOX_PX = 129  # 100 µm, like a locus.
_REMOVED_SHARE = 0.3
_YEARLY_LOSS = 0.04
_YEARS = 4
_EYES_OF_EACH_KIND = 8
_LESION_RADII_UM = (110, 150, 200, 250)
_FIRST_DAY = dt.datetime(2020, 1, 1, 9)

Shots = Iterable[tuple[int, np.ndarray]]  # Each with its day.


def validate(data_dir: Path) -> list[ResultTable]:
    parts: list[Callable[[Actor, Path], ResultTable]] = [repeats, thinned_repeats, rates, lesions]
    tables = [region_densities(data_dir)]
    for part in parts:
        with tempfile.TemporaryDirectory() as folder:
            actor = local_actor(Path(folder))
            with closing(actor.store):
                tables.append(part(actor, data_dir))
    return tables


def region_densities(data_dir: Path) -> ResultTable:
    errors = []
    for patch in confocal_patches(data_dir):
        rows, columns = np.subtract(patch.pixels.shape, 2 * _BORDER_PX)
        box = pixel_box(_BORDER_PX, _BORDER_PX, columns, rows)
        low, high = np.reshape(box.bounds, (2, 2))
        marked = ((patch.marks_xy >= low) & (patch.marks_xy < high)).all(axis=1).sum()
        output = run_grading_network(RetinalImage.from_array(patch.pixels, EXPORT_SCALE))
        [density] = measure_regions(output, [Region("box", box)])["density_per_mm2"]
        errors.append(100 * (density * box.area * (EXPORT_UM_PER_PX / 1000) ** 2 / marked - 1))
    figures = {
        "Patches": len(errors),
        "With a density": int(np.isfinite(errors).sum()),
        "Mean error (%)": round(np.nanmean(errors), 2),
        "Mean absolute error (%)": round(np.nanmean(np.abs(errors)), 2),
    }
    return ResultTable(
        "A region's density",
        "Real AOSLO patches (confocal/), against their experts' marks, in a box that leaves out "
        f"{_BORDER_PX} px at each edge.",
        pd.DataFrame([figures]),
    )


def repeats(actor: Actor, data_dir: Path) -> ResultTable:
    shots = pd.read_csv(data_dir / "repeats" / "shots.csv")
    changes = _follow_repeats(actor, shots, _read_shots(data_dir, shots))
    rows = changes.measurements
    figures = {
        "Visits": shots["day"].nunique(),
        "Aligned": rows["visit_id"].nunique(),
        **_comparisons(rows, "Called a change (%)", rows["change_beyond_noise"] == 1),
        "SD between days (%)": round(100 * _sd_between_days(rows), 1),
    }
    return ResultTable(
        "One healthy eye on many days",
        "Real AOSLO images under a simulated flood camera (repeats/), imported as visits of one "
        "eye, with one or two shots each. Each later visit is compared with the first in four "
        "boxes of 100 µm, in the locus that the shots were aimed at, and in all the retina seen "
        "twice. The day's share of the noise was set from these same images, so this is no "
        "independent test of it.",
        pd.DataFrame([figures]),
    )


def thinned_repeats(actor: Actor, data_dir: Path) -> ResultTable:
    shots = pd.read_csv(data_dir / "repeats" / "shots.csv").drop_duplicates("day")
    rng = np.random.default_rng(0)
    thinned = (
        (day, _without_some_cones(pixels, rng) if day else pixels)
        for day, pixels in _read_shots(data_dir, shots)
    )
    rows = _follow_repeats(actor, shots, thinned).measurements
    is_found = (rows["change_beyond_noise"] == 1) & (rows["change"] < 0)
    later = rows[(rows["kind"] == RegionKind.DRAWN) & (rows["date"] > rows["date"].min())]
    possible = (len(shots) - 1) * later["region"].nunique()
    figures = {
        "Later visits": len(shots) - 1,
        "Aligned": rows["visit_id"].nunique() - 1,
        **_comparisons(rows, "Called a loss (%)", is_found),
        "Found in a box, of all visits' boxes (%)": round(
            100 * is_found[later.index].sum() / possible
        ),
        "Median change (%)": round(100 * later["change"].median(), 1),
    }
    return ResultTable(
        "The same eye with cones removed",
        f"One shot of each day. After the first, {_REMOVED_SHARE:.0%} of the spots that a plain "
        "Laplacian finds are painted out with the brightness between cones. The last share counts "
        "a box that was not aligned or not measured as a miss.",
        pd.DataFrame([figures]),
    )


def rates(actor: Actor, _: Path) -> ResultTable:
    found = []
    for number, loss in enumerate([_YEARLY_LOSS, 0.0] * _EYES_OF_EACH_KIND):
        rng, x_deg = np.random.default_rng([16, number]), 3.0 + number // 2 % 4
        plan = ShotPlan([(x_deg, 0.0)], gaze_sd_deg=0.08, size_px=560)
        retinas = [grow_eye(rng, plan.bounds_um)]
        for year in range(_YEARS - 1):
            share = loss / (1 - loss * year)  # The same number of cones each year.
            retinas.append(lose_cones(retinas[-1], (x_deg, 0.0), 9, share, rng))
        visit_id = _import_eye(actor, number, _yearly_shots(retinas, plan, rng), x_deg)
        _draw_boxes(actor, visit_id, np.full(2, plan.size_px / 2))
        eye = follow_up(actor, visit_id).rates.query("measure == 'overall_density_per_mm2'")
        found.append(eye.assign(truth=0.0 - loss, eye=number))
    rows = []
    for truth, regions in pd.concat(found).groupby("truth"):
        covered = regions["share_ci_low"].le(truth) & regions["share_ci_high"].ge(truth)
        by_eye = regions.groupby("eye")["share_per_year"].mean()
        reach = (regions["share_ci_high"] - regions["share_ci_low"]) / 2
        rows.append(
            {
                "True rate (% a year)": 100 * truth,
                "Regions": len(regions),
                "Mean rate": round(100 * regions["share_per_year"].mean(), 2),
                "Median eye's error": round(100 * (by_eye - truth).abs().median(), 2),
                "Worst eye's error": round(100 * (by_eye - truth).abs().max(), 2),
                "SD of a region's rate": round(100 * regions["share_per_year"].std(), 2),
                "Intervals that hold it (%)": round(100 * covered.mean()),
                "Median half-width": round(100 * reach.median(), 1),
            }
        )
    return ResultTable(
        "Yearly rates",
        f"{_EYES_OF_EACH_KIND} simulated eyes of each kind at 3° to 6°, with one shot at each of "
        f"{_YEARS} yearly visits. Each shot has its own blur, gaze and cone brightness. The "
        "regions are as above, and an eye's error is that of their mean rate, in points.",
        pd.DataFrame(rows),
    )


def lesions(actor: Actor, _: Path) -> ResultTable:
    plan, rows = ShotPlan([(5.0, 0.0)], gaze_sd_deg=0.08, size_px=1000), []
    centre_um = np.array([5 * UM_PER_DEG, 0])
    for number, name in enumerate(OutlineName):
        is_island = name is OutlineName.ISLAND
        radii_um = _LESION_RADII_UM[::-1] if is_island else _LESION_RADII_UM
        # The eye's own seed grows the same mosaic at each visit.
        retinas = [
            grow_eye(np.random.default_rng(number), plan.bounds_um, _lost(centre_um, r, is_island))
            for r in radii_um
        ]
        shots = _yearly_shots(retinas, plan, np.random.default_rng([17, number]))
        changes = follow_up(actor, _import_eye(actor, number, shots, 5.0))
        areas_mm2 = changes.measurements.query("region == @name")["area_mm2"].to_numpy()
        true_mm2 = np.pi * (np.array(radii_um) / 1000) ** 2
        is_whole, rate = len(areas_mm2) == _YEARS, changes.rate_of(name)
        errors = 100 * (areas_mm2 / true_mm2 - 1) if is_whole else []
        interval = [] if rate is None else rate[["change_per_year", "ci_low", "ci_high"]]
        rows.append(
            {
                "Outline": name.value,
                "True areas (mm²)": ", ".join(f"{area:.3f}" for area in true_mm2),
                "Errors (%)": ", ".join(f"{error:+.1f}" for error in errors) or "not proposed",
                "True rate (mm² a year)": round(np.polyfit(range(_YEARS), true_mm2, 1)[0], 4),
                "Rate, low, high": ", ".join(f"{value:.4f}" for value in interval),
            }
        )
    return ResultTable(
        "Outlines",
        f"A simulated round lesion that grows, and a round island that shrinks, over {_YEARS} "
        "yearly visits. The outlines are as proposed, with no correction.",
        pd.DataFrame(rows),
    )


def _lost(centre_um: np.ndarray, radius_um: float, around: bool) -> list[Lesion]:
    """Return a round lesion or, as many overlapping discs, all the retina `around` that circle."""
    if not around:
        return [Lesion(tuple(centre_um), radius_um)]
    angles, disc_um = np.linspace(0, 2 * np.pi, 40, endpoint=False), 400
    centres_um = centre_um + (radius_um + disc_um) * np.column_stack(
        [np.cos(angles), np.sin(angles)]
    )
    return [Lesion(tuple(xy), disc_um) for xy in centres_um]


def _yearly_shots(retinas: list[Retina], plan: ShotPlan, rng: np.random.Generator) -> Shots:
    for year, retina in enumerate(retinas):
        yield round(365.25 * year), next(shoot(retina, plan, rng)).pixels


def _read_shots(data_dir: Path, shots: pd.DataFrame) -> Iterator[tuple[int, np.ndarray]]:
    for shot in shots.itertuples():
        yield shot.day, read_picture(data_dir / "repeats" / shot.file).grey()


def _without_some_cones(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    pixels = pixels.astype(np.float32)
    spots = peak_local_max(-ndimage.gaussian_laplace(pixels, 2.5), 2, threshold_abs=0)
    is_removed = rng.random(len(spots)) < _REMOVED_SHARE
    is_far = np.ones(pixels.shape, bool)
    is_far[tuple(spots.T)] = False
    removed_at = np.zeros(pixels.shape, np.float32)
    removed_at[tuple(spots[is_removed].T)] = 1
    nearest = ndimage.distance_transform_edt(is_far, return_distances=False, return_indices=True)
    painted = ndimage.gaussian_filter(removed_at[tuple(nearest)], 1.0)
    smooth = ndimage.gaussian_filter(pixels, 1.2)
    between_cones = ndimage.gaussian_filter(ndimage.grey_opening(smooth, 11), 4)
    # Keeping the spot's own finest detail as its noise would leave a ghost of the cone.
    noise = _noise_like(pixels, rng) * np.sqrt(1 - (1 - painted) ** 2)
    return pixels + painted * (between_cones - pixels) + noise


def _noise_like(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return fresh, enlarged sensor noise that is as strong as the image's finest detail."""
    noise = resample(rng.standard_normal(np.array(pixels.shape) // 2, np.float32), pixels.shape)
    cycles_per_px = np.hypot(*np.meshgrid(*map(np.fft.fftfreq, pixels.shape), indexing="ij"))
    finest = (cycles_per_px > 0.21) & (cycles_per_px < 0.25)
    own, fresh = (np.median(abs(np.fft.fft2(each))[finest]) for each in (pixels, noise))
    return noise * (own / fresh)


def _follow_repeats(actor: Actor, listed: pd.DataFrame, shots: Shots) -> FollowUp:
    visit_id = _import_eye(actor, 1, shots, 4.0)
    tile = visit_state(actor, visit_id).layout.tiles[0]
    _draw_boxes(actor, visit_id, tile.to_frame(listed[["x_px", "y_px"]].to_numpy(float)[0]))
    return follow_up(actor, visit_id)


def _import_eye(actor: Actor, patient: int, shots: Shots, temporal_deg: float) -> int:
    """Import a left eye's shots as the camera would name them. Return its first visit's id."""
    files = {}
    for minute, (day, pixels) in enumerate(shots):
        taken_at = _FIRST_DAY + dt.timedelta(days=day, minutes=minute)
        name = ShotName("OS", taken_at, temporal_deg, 0.0, 30.0, fake_patient(patient))
        files[PurePath(shot_file_name(name))] = png_bytes(to_grey_levels(pixels.astype(float)))
    report = run_import(actor, ImportRequest(files, Details(um_per_px=EXPORT_UM_PER_PX)))
    for visit_id in report.visit_ids:
        set_factors(actor, visit_id, {"axial_length_mm": NOMINAL_AXIAL_LENGTH_MM})
    drain(actor.store, workers=0)
    return min(report.visit_ids)


def _draw_boxes(actor: Actor, visit_id: int, middle_xy: np.ndarray) -> None:
    offsets_xy = np.array(list(product((-0.5, 0.5), repeat=2))) * _BOX_PX
    boxes = [Region(f"box {n}", square(middle_xy + xy, _BOX_PX)) for n, xy in enumerate(offsets_xy)]
    add_regions(actor, visit_id, boxes)
    drain(actor.store, workers=0)


def _comparisons(rows: pd.DataFrame, label: str, is_called: pd.Series) -> dict[str, float]:
    compared = rows["change_beyond_noise"].notna() & (rows["kind"] != RegionKind.OUTLINE)
    return {"Comparisons": compared.sum(), label: round(100 * is_called[compared].mean(), 1)}


def _sd_between_days(rows: pd.DataFrame) -> float:
    """Return the SD of the logarithm of a box's overall density, pooled over the boxes."""
    boxes = rows[(rows["kind"] == RegionKind.DRAWN) & (rows["overall_density_per_mm2"] > 0)]
    logs = np.log(boxes["overall_density_per_mm2"]).groupby(boxes["region"])
    return float(np.sqrt(logs.var().mean()))
