"""A store ten times the size of Sampson's study, filled with simulated rows and no pixels.

Run `python -m benchmarks.large_store FOLDER` to make one to look at.
"""

import datetime as dt
import hashlib
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from aocore import __version__
from aocore.geometry import EXPORT_UM_PER_PX, RTX1_EXPORT_PX, RTX1_PX_PER_DEG
from aocore.optics.magnification import um_per_deg
from aocore.quality.categories import Cause
from aocore.quality.windows import Missing
from aocore.simulation.sitting import TWENTY_AIMS
from aocore.store.database import Store
from aocore.store.opening import open_store
from aocore.store.site import SIMULATED, put_setting
from aocore.store.tables import Identity, Image, StoredAnalysis, Subject, Visit
from aocore.store.visit_tables import Montage, ProtocolWindow
from aocore.visit.protocol import WINDOWS

GROUP_SHARES = {"Healthy": 0.56, "DSM": 0.22, "HCQ": 0.22}
_MODEL = "simulated rows"
_NO_FILE = "0" * 64


def build_large_store(folder: Path, subjects: int = 500) -> Store:
    store = open_store(folder)
    fill_store(store, subjects, np.random.default_rng(0))
    return store


def fill_store(store: Store, subjects: int, rng: np.random.Generator) -> None:
    """Give an empty store one visit a subject, with 20 tile records and 205 protocol windows.

    Healthy eyes have 0.19 times the odds of category 2; age and eccentricity add 3% a unit.
    """
    ids = np.arange(1, subjects + 1)
    visits = _visits(ids, rng)
    images = _images(ids)
    rows = {
        Subject: pd.DataFrame({"id": ids}),
        Identity: pd.DataFrame(
            {"subject_id": ids, "last_name": "FAKELAST", "patient_id": [f"FAKE{i}" for i in ids]}
        ),
        Visit: visits,
        Image: images,
        StoredAnalysis: _analyses(images, rng),
        Montage: pd.DataFrame({"visit_id": ids, "fovea_source": "fixation"}),
        ProtocolWindow: _windows(visits, rng),
    }
    with store.write() as db:
        put_setting(db, SIMULATED, True)
        for table, frame in rows.items():
            records = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
            names = list(frame)
            db.execute(
                table.__table__.insert(), [dict(zip(names, r, strict=True)) for r in records]
            )


def _visits(ids: np.ndarray, rng: np.random.Generator) -> pd.DataFrame:
    count = len(ids)
    return pd.DataFrame(
        {
            "id": ids,
            "subject_id": ids,
            "eye": rng.choice(["OD", "OS"], count),
            "date": [dt.date(2024, 1, 1) + dt.timedelta(int(day)) for day in ids % 730],
            "group": rng.choice(list(GROUP_SHARES), count, p=list(GROUP_SHARES.values())),
            "age": rng.integers(20, 80, count),
            "axial_length_mm": rng.normal(23.8, 0.9, count).round(2),
            "spherical_equivalent_d": rng.normal(-0.5, 1.5, count).round(2),
            "acuity_letters": rng.integers(70, 95, count),
            "bcea63_deg2": rng.lognormal(-0.5, 0.7, count).round(2),
        }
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
    return _measures(len(images), rng).assign(
        image_id=images.id,
        um_per_px=EXPORT_UM_PER_PX,
        px_per_deg=RTX1_PX_PER_DEG,
        scale_source="bennett",
        restore="auto",
        grader="cnn",
        model=_MODEL,
        provenance=[{"version": __version__, "grading_model": _MODEL}] * len(images),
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
    eyes = visits.assign(visit_id=visits.id, intercept=rng.normal(0, 1, len(visits)))
    rows = eyes.merge(places, how="cross")
    count, degrees = len(rows), rows.eccentricity_deg
    logit = rows.intercept + np.log(0.19) * (rows.group == "Healthy")
    logit += np.log(1.03) * (rows.age - 20 + degrees)
    category = np.select([rng.random(count) < 0.1, rng.random(count) < expit(logit)], [1, 2], 3)
    reason = np.select(
        [category == 1, category == 2, degrees < 2],
        [Missing.TRUNCATED.value, Missing.UNRESOLVED.value, Missing.FOVEAL.value],
        "",
    )
    density = (38_000 / np.sqrt(degrees) * rng.lognormal(0, 0.1, count)).where(reason == "")
    return pd.concat([rows[["visit_id", *places]], _measures(count, rng)], axis=1).assign(
        image_id=(rows.visit_id - 1) * len(TWENTY_AIMS) + 1 + degrees,
        top_px=700,
        size_px=65,
        category=category,
        cause=np.where(category == 2, rng.choice([cause.value for cause in Cause], count), ""),
        lape=rng.normal(np.array([10, 42, 66])[category - 1], 8).clip(0),
        model=_MODEL,
        model_sha256=_NO_FILE,
        cone_count=(density * 0.05**2).round(),
        density_per_mm2=density,
        density_per_deg2=density * (rows.axial_length_mm.map(um_per_deg) / 1000) ** 2,
        missing_reason=reason,
    )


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
