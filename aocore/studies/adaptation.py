"""Refitting the graders to a site's reference grades, and testing them on other subjects."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GroupKFold, cross_val_predict

from aocore.errors import InputError
from aocore.quality.categories import Category
from aocore.quality.lape_fit import FOLDS, TREES, LapeFit, fit_lape
from aocore.quality.model import GradingModel
from aocore.studies.evidence import Evidence
from aocore.studies.kappa import MIN_SUBJECTS_FOR_INTERVAL, Bootstrap, share

MIN_HELD_OUT_SUBJECTS = MIN_SUBJECTS_FOR_INTERVAL
MIN_SUBJECTS = 2 * MIN_HELD_OUT_SUBJECTS
# Of category 2, and of category 3, on each side of the split.
MIN_WINDOWS = 25
MIN_SUBJECTS_PER_CATEGORY = 3
_HELD_OUT_SHARE = 1 / 3
# Standard deviations that the prior allows each standardised feature's weight. The smallest leaves
# only the old model's answer, rescaled and shifted.
_FREEDOMS = (0.003, 0.03, 0.1, 0.3, 1.0, 3.0)
_OLD_ANSWER_FREEDOM = 10.0


@dataclass(frozen=True, eq=False)
class Adaptation:
    """The new model, which has never seen the held-out subjects, and how it does on them.

    `scores` has a row for each grader: `old` and `new` accuracy, a 95% interval of the gain from
    `gain_low` to `gain_high`, and the shares of category 2 called 3, `old_passed` and `new_passed`.
    """

    model: GradingModel
    lape: LapeFit
    held_out: np.ndarray  # for each window
    scores: pd.DataFrame


def adapt(
    old: GradingModel,
    evidence: Evidence,
    reference: np.ndarray,
    subjects: np.ndarray,
    rng: np.random.Generator,
    seen_by_old: Collection[int] = (),
    trees: int = TREES,
) -> Adaptation:
    """Fit on two thirds of the subjects and test on the rest, none of whom `old` has seen."""
    held_out = hold_out(reference, subjects, rng, seen_by_old)
    fitted = ~held_out
    lape = fit_lape(evidence.lape[fitted], reference[fitted], subjects[fitted], rng, trees)
    # Truncation is read from the missing pixels, so the last layer only tells 2 from 3.
    whole = fitted & ~evidence.truncated & (reference != Category.TRUNCATED)
    _require_both_categories(reference[whole], subjects[whole], "to learn from")
    resolved = reference[whole] == Category.RESOLVED
    weights, bias = _refit_last_layer(old, evidence.features[whole], resolved, subjects[whole])
    new = GradingModel("adapted", tuple(weights.tolist()), bias, lape.classifiers)
    scores = _compare(old, new, evidence[held_out], reference[held_out], subjects[held_out], rng)
    return Adaptation(new, lape, held_out, scores)


def hold_out(
    reference: np.ndarray,
    subjects: np.ndarray,
    rng: np.random.Generator,
    seen_by_old: Collection[int] = (),
) -> np.ndarray:
    """Which windows belong to the subjects kept for testing. Too little to work on is refused."""
    everyone = np.unique(subjects)
    if len(everyone) < MIN_SUBJECTS:
        raise InputError(
            f"Adapting needs reference grades from at least {MIN_SUBJECTS} subjects, so that "
            f"some can be kept for testing. There are {len(everyone)}."
        )
    unseen = np.setdiff1d(everyone, list(seen_by_old))
    if len(unseen) < MIN_HELD_OUT_SUBJECTS:
        raise InputError(
            f"A fair test needs {MIN_HELD_OUT_SUBJECTS} subjects that the model in use has not "
            f"learnt from. There are {len(unseen)}."
        )
    count = max(MIN_HELD_OUT_SUBJECTS, round(_HELD_OUT_SHARE * len(everyone)))
    held_out = np.isin(subjects, rng.permutation(unseen)[:count])
    _require_both_categories(reference[~held_out], subjects[~held_out], "to learn from")
    _require_both_categories(reference[held_out], subjects[held_out], "kept for testing")
    return held_out


def _require_both_categories(reference: np.ndarray, subjects: np.ndarray, part: str) -> None:
    for category in (Category.UNRESOLVED, Category.RESOLVED):
        owners = subjects[reference == category]
        if len(owners) < MIN_WINDOWS or len(set(owners)) < MIN_SUBJECTS_PER_CATEGORY:
            raise InputError(
                f"The subjects {part} have too few windows of category {category}: {len(owners)} "
                f"from {len(set(owners))} subjects, where {MIN_WINDOWS} from "
                f"{MIN_SUBJECTS_PER_CATEGORY} are needed. Grade more windows."
            )


def _refit_last_layer(
    old: GradingModel, features: np.ndarray, resolved: np.ndarray, subjects: np.ndarray
) -> tuple[np.ndarray, float]:
    """Logistic regression that strays from the old layer as far as cross-validation supports."""
    centre, spread = features.mean(axis=0, dtype=float), features.std(axis=0, dtype=float)
    old_weights = np.array(old.weights)
    along_old = old_weights * _OLD_ANSWER_FREEDOM / (features @ old_weights).std()
    # A feature that barely varies here must not get a weight that is huge wherever it does.
    along_each = np.diag(1 / np.maximum(spread, 0.1 * spread.mean()))
    bases = [np.column_stack([along_old, freedom * along_each]) for freedom in _FREEDOMS]
    regression = LogisticRegression(solver="newton-cholesky")
    folds = list(GroupKFold(min(FOLDS, len(set(subjects)))).split(features, groups=subjects))

    def held_out_loss(basis: np.ndarray) -> float:
        inputs = (features - centre) @ basis
        answers = cross_val_predict(regression, inputs, resolved, cv=folds, method="predict_proba")
        return log_loss(resolved, answers)

    basis = min(bases, key=held_out_loss)
    regression.fit((features - centre) @ basis, resolved)
    weights = basis @ regression.coef_[0]
    return weights, float(regression.intercept_[0] - centre @ weights)


def _compare(
    old: GradingModel,
    new: GradingModel,
    evidence: Evidence,
    reference: np.ndarray,
    subjects: np.ndarray,
    rng: np.random.Generator,
) -> pd.DataFrame:
    old_grades, new_grades = evidence.grades(old), evidence.grades(new)
    poor = reference == Category.UNRESOLVED
    rows = []
    for grader, before in old_grades.items():
        after = new_grades[grader]
        gains = pd.Series((after == reference).astype(int) - (before == reference))
        by_subject = gains.groupby(subjects).agg(["sum", "size"]).to_numpy()
        [(gain_low, gain_high)] = Bootstrap(rng).intervals(by_subject, [share])
        rows.append(
            {
                "grader": grader.value,
                "old": np.mean(before == reference),
                "new": np.mean(after == reference),
                "gain_low": gain_low,
                "gain_high": gain_high,
                "old_passed": np.mean(before[poor] == Category.RESOLVED),
                "new_passed": np.mean(after[poor] == Category.RESOLVED),
            }
        )
    return pd.DataFrame(rows)
