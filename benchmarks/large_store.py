"""A store ten times the size of Sampson's study, filled with simulated rows and no pixels.

Run `python -m benchmarks.large_store FOLDER` to make one to look at.
"""

import datetime as dt
import hashlib
import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit
from sqlalchemy.orm import Session

from aocore import __version__
from aocore.geometry import EXPORT_UM_PER_PX, RTX1_EXPORT_PX, RTX1_PX_PER_DEG
from aocore.inference import model_sha256
from aocore.optics.magnification import um_per_deg
from aocore.quality.status import CAUSES, WindowStatus
from aocore.quality.survey import SURVEY_FILE
from aocore.simulation.sitting import TWENTY_AIMS
from aocore.store.database import Store
from aocore.store.opening import open_store
from aocore.store.region_tables import RegionMeasurement, VisitMap
from aocore.store.site import SIMULATED, put_setting
from aocore.store.tables import Base, Identity, Image, StoredAnalysis, Subject, Visit
from aocore.store.visit_tables import ProtocolWindow, StoredMontage
from aocore.visit.outlines import OutlineName
from aocore.visit.protocol import LOCI, WINDOWS
from aocore.visit.regions import WHOLE, RegionKind

GROUP_SHARES = {"Healthy": 0.56, "DSM": 0.22, "HCQ": 0.22}
# Cones per mm² that each group loses in a year, at 4 degrees.
YEARLY_LOSS = {"Healthy": 0, "DSM": 300, "HCQ": 900}
_MODEL = "simulated rows"
_NO_FILE = "0" * 64


def build_large_store(folder: Path, subjects: int = 500, visits_each: int = 1) -> Store:
    store = open_store(folder)
    fill_store(store, subjects, np.random.default_rng(0), visits_each)
    return store


def fill_store(store: Store, subjects: int, rng: np.random.Generator, visits_each: int = 1) -> None:
    """Fill an empty store with visits, each with 20 tile records, 205 windows and their regions.

    A subject's first visits are of alternate eyes on one day, and the later ones follow yearly.
    Healthy eyes have 0.19 times the odds of category 2; age and eccentricity add 3% a unit.
    """
    ids = np.arange(1, subjects + 1)
    visits = _visits(ids, rng, visits_each)
    images = _images(visits.id.to_numpy())
    rows = {
        Subject: pd.DataFrame({"id": ids}),
        Identity: pd.DataFrame(
            {"subject_id": ids, "last_name": "FAKELAST", "patient_id": [f"FAKE{i}" for i in ids]}
        ),
        Visit: visits.drop(columns="years").astype({"date": str}),
        Image: images,
        StoredAnalysis: _analyses(images, rng),
        StoredMontage: pd.DataFrame({"visit_id": visits.id, "fovea_source": "fixation"}),
        ProtocolWindow: _windows(visits, rng),
        VisitMap: pd.DataFrame({"visit_id": visits.id, "inputs_key": "", "layout_key": ""}),
        RegionMeasurement: _regions(visits, rng),
    }
    with store.write() as db:
        put_setting(db, SIMULATED, True)
        for table, frame in rows.items():
            _insert(db, table, frame)


def _insert(db: Session, table: type[Base], frame: pd.DataFrame) -> None:
    """Insert through the driver, which takes a million rows in seconds."""
    defaults = {
        c.name: c.default.arg for c in table.__table__.c if c.default and c.name not in frame
    }
    frame = frame.assign(**defaults)
    names, marks = ", ".join(f'"{name}"' for name in frame), ", ".join("?" * frame.shape[1])
    columns = (frame[name].to_numpy(object, na_value=None) for name in frame)
    db.connection().connection.executemany(
        f"INSERT INTO {table.__tablename__} ({names}) VALUES ({marks})", zip(*columns, strict=True)
    )


def _visits(ids: np.ndarray, rng: np.random.Generator, visits_each: int) -> pd.DataFrame:
    count = len(ids)
    subjects = pd.DataFrame(
        {
            "subject_id": ids,
            "eye": rng.choice(["OD", "OS"], count),
            "group": rng.choice(list(GROUP_SHARES), count, p=list(GROUP_SHARES.values())),
            "age": rng.integers(20, 80, count),
            "axial_length_mm": rng.normal(23.8, 0.9, count).round(2),
            "spherical_equivalent_d": rng.normal(-0.5, 1.5, count).round(2),
            "acuity_letters": rng.integers(70, 95, count),
            "bcea63_deg2": rng.lognormal(-0.5, 0.7, count).round(2),
        }
    )
    visits = subjects.loc[subjects.index.repeat(visits_each)].reset_index(drop=True)
    years, is_other_eye = np.divmod(visits.index.to_numpy() % visits_each, 2)
    days = visits.subject_id % 730 + 365 * years
    return visits.assign(
        id=visits.index + 1,
        years=years,
        age=visits.age + years,
        eye=visits.eye.mask(is_other_eye == 1, visits.eye.map({"OD": "OS", "OS": "OD"})),
        date=[dt.date(2024, 1, 1) + dt.timedelta(int(day)) for day in days],
    )


def _images(visit_ids: np.ndarray) -> pd.DataFrame:
    aims = pd.DataFrame(TWENTY_AIMS, columns=["temporal_deg", "superior_deg"])
    images = pd.DataFrame({"visit_id": visit_ids}).merge(aims, how="cross")
    return images.assign(
        id=images.index + 1,
        sha256=[hashlib.sha256(str(row).encode()).hexdigest() for row in images.index],
        width_px=RTX1_EXPORT_PX,
        height_px=RTX1_EXPORT_PX,
        px_per_deg=RTX1_PX_PER_DEG,
    )


def _analyses(images: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    share = rng.uniform(0.1, 1, len(images))
    provenance = {
        "version": __version__,
        "grading_model": _MODEL,
        "grading_model_sha256": _NO_FILE,
        "model_sha256": {SURVEY_FILE: model_sha256(SURVEY_FILE)},
    }
    return _measures(len(images), rng).assign(
        image_id=images.id,
        um_per_px=EXPORT_UM_PER_PX,
        px_per_deg=RTX1_PX_PER_DEG,
        scale_source="bennett",
        restore="auto",
        grader="cnn",
        model=_MODEL,
        provenance=json.dumps(provenance),
        usable_share=share,
        windows=2116,
        measurable_windows=(2116 * share).astype(int),
        density_per_mm2=rng.normal(19_000, 3000, len(images)),
        density_per_deg2=rng.normal(1600, 250, len(images)),
        results_file=_NO_FILE,
        restoration_file=_NO_FILE,
    )


def _windows(visits: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    places = pd.DataFrame(
        [(c.name, c.meridian, c.eccentricity_deg, position) for c, position in WINDOWS],
        columns=["locus", "meridian", "eccentricity_deg", "position"],
    )
    places["left_px"] = 7 * places.index
    eyes = visits.assign(visit_id=visits.id, intercept=_for_each_subject(visits, rng))
    rows = eyes.merge(places, how="cross")
    count, degrees = len(rows), rows.eccentricity_deg
    logit = rows.intercept + np.log(0.19) * (rows.group == "Healthy")
    logit += np.log(1.03) * (rows.age - 20 + degrees)
    category = np.select([rng.random(count) < 0.1, rng.random(count) < expit(logit)], [1, 2], 3)
    reason = np.select(
        [category == 1, category == 2, degrees < 2],
        [s.label for s in (WindowStatus.TRUNCATED, WindowStatus.UNCLEAR, WindowStatus.TOO_FINE)],
        "",
    )
    density = (38_000 / np.sqrt(degrees) * rng.lognormal(0, 0.1, count)).where(reason == "")
    return pd.concat([rows[["visit_id", *places]], _measures(count, rng)], axis=1).assign(
        image_id=(rows.visit_id - 1) * len(TWENTY_AIMS) + 1 + degrees.astype(int),
        top_px=700,
        size_px=65,
        category=category,
        cause=np.where(category == 2, rng.choice([cause.value for cause in CAUSES], count), ""),
        lape=rng.normal(np.array([10, 42, 66])[category - 1], 8).clip(0),
        model=_MODEL,
        model_sha256=_NO_FILE,
        cone_count=(density * 0.05**2).round(),
        density_per_mm2=density,
        density_per_deg2=density * (_um_per_deg_of(rows) / 1000) ** 2,
        missing_reason=reason,
    )


def _regions(visits: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Simulate each locus and a lesion. Loss is area with no cones, among normal survivors."""
    eyes = visits.assign(
        visit_id=visits.id,
        level=1 + 0.08 * _for_each_subject(visits, rng) + rng.normal(0, 0.02, len(visits)),
        loss=visits.group.map(YEARLY_LOSS) * (1 + 0.2 * _for_each_subject(visits, rng)),
    )
    eyes["no_cones"] = (eyes.loss * (3 + eyes.years) / 19_000).clip(0, 1)
    loci = [(locus.name, locus.meridian, locus.eccentricity_deg) for locus in LOCI]
    places = pd.DataFrame(loci, columns=["region", "meridian", "eccentricity_deg"])
    rows = eyes.merge(places, how="cross")
    judged = rng.uniform(0.6, 1, len(rows)) * (rows.eccentricity_deg >= 2)
    density = 38_000 / np.sqrt(rows.eccentricity_deg.where(judged > 0)) * rows.level
    density *= rng.lognormal(0, 0.04, len(rows))
    per_deg2 = (_um_per_deg_of(rows) / 1000) ** 2
    regions = rows[["visit_id", *places]].assign(
        kind=RegionKind.PROTOCOL.value,
        area_mm2=0.01,
        measured_share=judged * (1 - rows.no_cones),
        no_cones_share=judged * rows.no_cones,
        not_judged_share=1 - judged,
        density_per_mm2=density,
        density_per_deg2=density * per_deg2,
        overall_density_per_mm2=density * (1 - rows.no_cones),
        overall_density_per_deg2=density * (1 - rows.no_cones) * per_deg2,
        spacing_um=1000 * np.sqrt(2 / (np.sqrt(3) * density)),
    )
    area_mm2 = 3 * eyes.no_cones * rng.lognormal(0, 0.03, len(eyes))
    lesions = eyes[["visit_id"]].assign(
        region=OutlineName.NO_CONES.value,
        kind=RegionKind.OUTLINE.value,
        area_mm2=area_mm2,
        common_area_mm2=area_mm2,
    )
    wholes = regions.groupby("visit_id", as_index=False).mean(numeric_only=True)
    wholes = wholes.assign(region=WHOLE, kind=RegionKind.WHOLE.value, eccentricity_deg=np.nan)
    both = pd.concat([wholes, lesions, regions]).sort_values("visit_id", kind="stable")
    return both.assign(status=WindowStatus.MEASURED.value)


def _for_each_subject(visits: pd.DataFrame, rng: np.random.Generator) -> np.ndarray:
    return rng.normal(0, 1, visits.subject_id.max())[visits.subject_id - 1]


def _um_per_deg_of(rows: pd.DataFrame) -> pd.Series:
    return rows.axial_length_mm.map({mm: um_per_deg(mm) for mm in rows.axial_length_mm.unique()})


def _measures(count: int, rng: np.random.Generator) -> pd.DataFrame:
    medians = {
        "contrast_before": 0.1,
        "contrast_after": 0.2,
        "sharpness_before": 0.6,
        "sharpness_after": 0.9,
    }
    return pd.DataFrame({name: m * rng.lognormal(0, 0.2, count) for name, m in medians.items()})


if __name__ == "__main__":
    build_large_store(Path(sys.argv[1])).close()
