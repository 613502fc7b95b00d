"""Cutting a study's windows from their images, and reading back what was measured on them."""

import numpy as np
import pandas as pd
from sqlalchemy import Select, exists, select
from sqlalchemy.orm import Session

from aocore.errors import InputError
from aocore.inference import model_sha256
from aocore.io.images import png_bytes
from aocore.quality.sampson import CIFAR_MODEL, cifar_probabilities
from aocore.quality.survey import SURVEY_MODEL
from aocore.services.analyse import images
from aocore.services.jobs.job_queue import JobRun, job
from aocore.store.grading_tables import StudyWindow, WindowEvidence, WindowPicture
from aocore.studies.display import window_pictures
from aocore.studies.evidence import Evidence


def networks_in_use() -> str:
    return " ".join(model_sha256(f"{name}.onnx") for name in (SURVEY_MODEL, CIFAR_MODEL))


@job("prepare-study", "Preparing a study's windows")
def prepare_windows(run: JobRun, study_id: int) -> None:
    with run.store.read() as db:
        windows = pd.read_sql(unprepared(study_id), db.connection())
    by_image = windows.groupby(["image_id", "size_px"])
    for index, ((image_id, size_px), boxes) in enumerate(by_image):
        run.progress(index / len(by_image), f"image {index + 1} of {len(by_image)}")
        image = images.load_original(run, int(image_id))
        centres_xy = boxes[["left_px", "top_px"]].to_numpy() + (size_px - 1) / 2
        pictures = window_pictures(image, centres_xy, size_px)
        evidence = Evidence.of(image, centres_xy, size_px)
        cifar_categories = cifar_probabilities(image, centres_xy).argmax(axis=1) + 1
        with run.store.write() as db:
            for row, window_id in enumerate(boxes.id):
                if db.get(StudyWindow, window_id) is None:  # Erased or deleted meanwhile.
                    continue
                if db.get(WindowPicture, window_id) is None:
                    db.add(WindowPicture(window_id=window_id, png=png_bytes(pictures[row])))
                db.merge(
                    WindowEvidence(
                        window_id=window_id,
                        networks=networks_in_use(),
                        lape=float(evidence.lape[row]),
                        truncated=bool(evidence.truncated[row]),
                        cifar_category=int(cifar_categories[row]),
                        features=evidence.features[row].astype("<f4").tobytes(),
                    )
                )


def unprepared(study_id: int) -> Select:
    measured = exists().where(
        WindowEvidence.window_id == StudyWindow.id, WindowEvidence.networks == networks_in_use()
    )
    return select(StudyWindow).where(StudyWindow.study_id == study_id, ~measured)


def load_evidence(db: Session, windows: pd.DataFrame) -> tuple[Evidence, np.ndarray]:
    """The evidence and the CIFAR network's categories, for rows with `study_id` and `window_id`."""
    query = (
        select(WindowEvidence)
        .filter_by(networks=networks_in_use())
        .join(StudyWindow)
        .where(StudyWindow.study_id.in_(windows.study_id.unique().tolist()))
    )
    rows = pd.read_sql(query, db.connection(), index_col="window_id")
    if not windows.window_id.isin(rows.index).all():
        raise InputError(
            "Some windows have not been measured with this release's networks yet. "
            "Open their study on the Studies page."
        )
    rows = rows.loc[windows.window_id]
    features = np.frombuffer(b"".join(rows.features), "<f4").reshape(len(rows), -1)
    evidence = Evidence(rows.lape.to_numpy(), rows.truncated.to_numpy(), features)
    return evidence, rows.cifar_category.to_numpy()
