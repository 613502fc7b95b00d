"""A separate store of simulated patients, who go through the real import and analysis."""

import datetime as dt
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePath

import numpy as np
from sqlalchemy import select

from aocore.errors import InputError
from aocore.geometry import RTX1_PX_PER_DEG
from aocore.io.images import png_bytes
from aocore.io.names import Patient, ShotName, shot_file_name
from aocore.optics.magnification import NOMINAL_AXIAL_LENGTH_MM, um_per_deg
from aocore.services.analyse.images import ImageFacts, add_image
from aocore.services.auth.access import Actor, Permission, runs
from aocore.services.intake.importing import import_file
from aocore.services.intake.matching import visit_for
from aocore.services.jobs.job_queue import JobRun, enqueue, job
from aocore.services.patients.subjects import set_factors
from aocore.services.visits.orientation import put_orientation
from aocore.simulation.camera import Camera, photograph, random_psf, to_grey_levels
from aocore.simulation.retina import Lesion, Retina, grow_eye, rtx1_density_per_mm2
from aocore.simulation.scene import View, render
from aocore.simulation.sitting import UM_PER_DEG, ShotPlan, SimulatedShot, lose_cones, shoot
from aocore.store.database import data_folder
from aocore.store.site import SIMULATED, get_setting, put_setting
from aocore.store.tables import ImageKind, Visit
from aocore.visit.protocol import LOCI, Locus, Orientation, fundus_axes

_HEALTHY, _PATCHY, _SURGERY = "Healthy", "Patchy maculopathy", "After macular surgery"
_ATROPHY = "Spreading atrophy"
_FIRST_DAY = dt.datetime(2024, 1, 8, 9)
_CROSS = ShotPlan(
    [(0.0, 0.0), *(aim for d in (2.5, -2.5, 5.0, -5.0) for aim in ((d, 0.0), (0.0, d)))],
    offset_deg=(0.4, -0.3),
)
# The upper temporal quarter of a right eye, where atrophy spreads between the meridians.
_QUARTER = ShotPlan(
    [(-0.5, -0.5), (-3.2, -0.5), (-0.5, -3.2), (-3.2, -3.2)], blur_rms_um=(0.05, 0.09)
)
_ATROPHY_CENTRES_DEG = ((-2.9, -2.7), (-3.4, -3.2), (-2.5, -3.3))
_ATROPHY_RADII_DEG = (0.35, 0.55, 0.75, 0.95)  # at each yearly visit
_YEARLY_LOSS = 0.04
_CROPPED_SUBJECTS = (_HEALTHY, _PATCHY, _HEALTHY, _SURGERY, _HEALTHY) * 10
_CROPPED_LOCI = [locus for locus in LOCI if locus.eccentricity_deg in (2, 4, 6, 8)]
_CROP_PX = 96
# Healthy retina lies well inside the published norm, so that what is flagged is the disease.
_DENSITY_FACTOR = 1.05
_grow_eye = partial(
    grow_eye,
    density_factor=_DENSITY_FACTOR,
    vessels_per_mm=1.0,
    density_per_mm2_at=rtx1_density_per_mm2,
)


@dataclass(frozen=True)
class _WholeVisit:
    patient: int
    group: str
    age: float
    eye: str
    day: int
    sitting: ShotPlan
    lesion_radius_deg: float = 0.0  # of a patchy lesion, 4 degrees temporal
    thinned_share: float = 0.0  # of the cones around 4 degrees superior
    years_of_atrophy: int | None = None


# The newest comes first, because that is the one that the Visit page opens on.
_WHOLE_VISITS = (
    _WholeVisit(1, _PATCHY, 58, "OD", 400, _CROSS, lesion_radius_deg=1.4, thinned_share=0.3),
    _WholeVisit(1, _PATCHY, 57, "OD", 35, _CROSS, lesion_radius_deg=0.6),
    *(
        _WholeVisit(4, _ATROPHY, 43 + year, "OD", 365 * year - 730, _QUARTER, years_of_atrophy=year)
        for year in range(len(_ATROPHY_RADII_DEG))
    ),
    _WholeVisit(2, _HEALTHY, 31, "OS", 300, ShotPlan(offset_deg=(1.2, 0.9))),
    _WholeVisit(3, _SURGERY, 74, "OD", 200, replace(_CROSS, blur_rms_um=(0.1, 0.3), noise=0.08)),
)


def demo_folder() -> Path:
    real = data_folder().resolve()
    return real.with_name(f"{real.name}-demo")


@runs(Permission.CONFIGURE)
def start_demo(actor: Actor) -> None:
    """Mark an empty store as simulated and queue its filling. A demo store is left as it is."""
    with actor.store.write() as db:
        if get_setting(db, SIMULATED):
            return
        if db.scalar(select(Visit.id).limit(1)):
            raise InputError(f"{actor.store.folder} holds real visits, so it cannot hold the demo.")
        put_setting(db, SIMULATED, True)
        put_orientation(db, Orientation(confirmed=True))  # The simulator's is known.
        enqueue(actor, fill_demo, step=0)


@job("fill-demo", "Simulating the demo's patients")
def fill_demo(run: JobRun, step: int, visit_id: int | None = None) -> None:
    """Add one visit. Naming it as `visit_id` makes the next step wait until it is analysed."""
    if step < len(_WHOLE_VISITS):
        visit_id = _add_whole_visit(run, _WHOLE_VISITS[step], np.random.default_rng([1, step]))
    else:
        group = _CROPPED_SUBJECTS[step - len(_WHOLE_VISITS)]
        visit_id = _add_cropped_visit(run, step, group, np.random.default_rng([2, step]))
    if step + 1 < len(_WHOLE_VISITS) + len(_CROPPED_SUBJECTS):
        enqueue(run, fill_demo, step=step + 1, visit_id=visit_id)


def fake_patient(number: int) -> Patient:
    return Patient("SIMULATED", "Patient", f"DEMO{number:02d}")


def exported_files(
    shots: Iterable[SimulatedShot], patient: Patient, eye: str, start: dt.datetime
) -> Iterator[tuple[str, bytes]]:
    """Yield a sitting's shots as the camera would name and save them."""
    for minute, shot in enumerate(shots):
        temporal_deg, superior_deg = fundus_axes(eye) * shot.aim_deg + 0.0  # Never -0.0.
        taken_at = start + dt.timedelta(minutes=minute)
        name = ShotName(eye, taken_at, temporal_deg, superior_deg, 30.0, patient)
        yield shot_file_name(name), png_bytes(shot.pixels)


def _add_whole_visit(run: JobRun, plan: _WholeVisit, rng: np.random.Generator) -> int:
    patient, start = fake_patient(plan.patient), _FIRST_DAY + dt.timedelta(days=plan.day)
    visit_id = visit_for(run, patient, plan.eye, start)
    set_factors(run, visit_id, _factors(plan.group, plan.age, NOMINAL_AXIAL_LENGTH_MM, rng))
    temporal_um, superior_um = np.diag(fundus_axes(plan.eye)) * 4 * UM_PER_DEG
    lesion = Lesion(tuple(temporal_um), plan.lesion_radius_deg * UM_PER_DEG, 0.5, patch_um=60)
    lesions = [lesion] if plan.lesion_radius_deg else []
    # The patient's own seed grows the same mosaic at each visit.
    retina = _grow_eye(np.random.default_rng(plan.patient), plan.sitting.bounds_um, lesions)
    retina = lose_cones(retina, tuple(superior_um / UM_PER_DEG), 1.5, plan.thinned_share, rng)
    if plan.years_of_atrophy is not None:
        retina = _with_atrophy(retina, plan.years_of_atrophy)
    files = exported_files(shoot(retina, plan.sitting, rng), patient, plan.eye, start)
    for done, (name, data) in enumerate(files):
        import_file(run, data, PurePath(name))
        run.progress(done / len(plan.sitting.aims_deg))
    return visit_id


def _with_atrophy(retina: Retina, years: int) -> Retina:
    """Return the retina after some years of a slow loss everywhere, and of a spreading patch."""
    # The same draws at each visit, so that a cone that was lost stays lost.
    rng = np.random.default_rng(0)
    for _ in range(years):
        retina = lose_cones(retina, (0.0, 0.0), np.inf, _YEARLY_LOSS, rng)
    for centre_deg in _ATROPHY_CENTRES_DEG:
        retina = lose_cones(retina, centre_deg, _ATROPHY_RADII_DEG[years], 1.0, rng)
    return retina


def _add_cropped_visit(run: JobRun, number: int, group: str, rng: np.random.Generator) -> int:
    """Add sixteen windows, which are poorer with age, disease and eccentricity."""
    age, axial_length_mm = rng.integers(22, 80).item(), round(rng.normal(23.8, 0.9), 2)
    eye = str(rng.choice(["OD", "OS"]))
    blur = rng.normal(0, 0.2) + 0.008 * (age - 50) + 0.3 * (group == _SURGERY)
    density_factor = rng.normal(_DENSITY_FACTOR, 0.04)
    crops = {
        locus: _crop(locus, um_per_deg(axial_length_mm), density_factor, blur, group, rng)
        for locus in _CROPPED_LOCI
    }
    with run.store.write():
        visit_id = visit_for(run, fake_patient(number), eye, _FIRST_DAY + dt.timedelta(days=number))
        set_factors(run, visit_id, _factors(group, age, axial_length_mm, rng))
        for locus, pixels in crops.items():
            facts = ImageFacts(
                _CROP_PX,
                _CROP_PX,
                ImageKind.WINDOW,
                fixation_deg=tuple(locus.retinal_deg),
                px_per_deg=RTX1_PX_PER_DEG,
                simulated=True,
            )
            add_image(run, png_bytes(pixels), facts, visit_id)
    return visit_id


def _crop(
    locus: Locus,
    eye_um_per_deg: float,
    density_factor: float,
    blur: float,
    group: str,
    rng: np.random.Generator,
) -> np.ndarray:
    x_um, y_um = locus.retinal_deg * UM_PER_DEG
    density_factor *= (UM_PER_DEG / eye_um_per_deg) ** 2  # A long eye spreads the same cones wider.
    lesions = [Lesion((x_um, y_um), 60, 0.6)] * (group == _PATCHY and rng.random() < 0.35)
    bounds_um = (x_um - 45, y_um - 45, x_um + 45, y_um + 45)
    retina = _grow_eye(rng, bounds_um, lesions, density_factor=density_factor)
    view = View((x_um, y_um), (_CROP_PX, _CROP_PX), eye_um_per_deg / RTX1_PX_PER_DEG)
    poorness = np.exp(blur + 0.05 * locus.eccentricity_deg + rng.normal(0, 0.35))
    camera = Camera(random_psf(rng, min(0.1 * poorness, 0.5)), noise=0.04 * poorness)
    return to_grey_levels(photograph(render(retina, view).pixels, camera, rng))


def _factors(
    group: str, age: float, axial_length_mm: float, rng: np.random.Generator
) -> dict[str, object]:
    diseased = group != _HEALTHY
    return {
        "group": group,
        "age": age,
        "axial_length_mm": axial_length_mm,
        "spherical_equivalent_d": round(4 * rng.normal(-1.5 * (axial_length_mm - 23.6), 1.2)) / 4,
        "acuity_letters": min(round(rng.normal(87 - 10 * diseased, 5)), 100),
        "bcea63_deg2": round(rng.lognormal(-0.5 + 0.6 * diseased, 0.6), 2),
    }
