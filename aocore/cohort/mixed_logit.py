"""Logistic regression with a random intercept per subject, by maximum likelihood.

logit P(event) = x . beta + sd * z, with one standard normal z per subject. Each subject's integral
over z is taken by adaptive Gauss-Hermite quadrature (Liu and Pierce 1994), as in lme4's `glmer`.
The same nodes give the gradient and, by Louis's identity, the Hessian.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
import pandas as pd
from scipy import optimize, special

_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(25)
# Folds in the ratio of the standard normal density to the rule's own weight function.
_LOG_WEIGHTS = np.log(_WEIGHTS) + _NODES**2 / 2 - np.log(2 * np.pi) / 2
# A fit has converged when one more Newton step would move it less than this many standard errors.
_CONVERGED_STEP_SE = 0.05
# Beyond these, on factors scaled to an SD of 1, the optimiser has run off towards infinity.
_LARGEST_SE = 20.0
_LARGEST_SUBJECT_SD = 15.0


@dataclass(frozen=True, eq=False)
class Trials:
    """Rows of one subject with equal factors, pooled into events out of trials."""

    design: np.ndarray
    events: np.ndarray
    trials: np.ndarray
    subject: np.ndarray
    """Codes from 0, in rising order."""

    @classmethod
    def pool(
        cls, design: np.ndarray, events: np.ndarray, trials: np.ndarray, subject: pd.Series
    ) -> Self:
        keys = [pd.factorize(subject)[0], *design.T]
        pooled = pd.DataFrame({"events": events, "trials": trials}).groupby(keys).sum()
        rows = pooled.index.to_frame().to_numpy(float)
        events, trials = pooled.to_numpy(float).T
        return cls(rows[:, 1:], events, trials, rows[:, 0].astype(np.intp))

    def sum_by_subject(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, np.flatnonzero(np.diff(self.subject, prepend=-1)))


@dataclass(frozen=True, eq=False)
class MixedLogit:
    coefficients: np.ndarray
    covariance: np.ndarray
    subject_sd: float
    log_likelihood: float


def fit_mixed_logit(data: Trials) -> MixedLogit | None:
    """The fit, or None if the likelihood has no maximum. Factors should have an SD near 1."""

    @lru_cache(maxsize=2)
    def at(parameters: tuple[float, ...]) -> tuple[float, np.ndarray, np.ndarray]:
        return _negative_log_likelihood(data, np.array(parameters[:-1]), parameters[-1])

    best = optimize.minimize(
        lambda parameters: at(tuple(parameters))[:2],
        np.append(np.zeros(data.design.shape[1]), 1.0),
        jac=True,
        hess=lambda parameters: at(tuple(parameters))[2],
        method="trust-exact",
        options={"gtol": 1e-5, "maxiter": 60},
    ).x
    value, gradient, hessian = at(tuple(best))
    if np.linalg.eigvalsh(hessian)[0] < _LARGEST_SE**-2 or abs(best[-1]) > _LARGEST_SUBJECT_SD:
        return None
    covariance = np.linalg.inv(hessian)
    if gradient @ covariance @ gradient > _CONVERGED_STEP_SE**2:
        return None
    # The likelihood is even in the SD, so it needs no bound at zero.
    return MixedLogit(best[:-1], covariance[:-1, :-1], abs(best[-1]), -value)


def separating_direction(data: Trials) -> np.ndarray | None:
    """Coefficients that never predict a row wrongly, if there are any (Konis 2007)."""
    with_events = data.design[data.events > 0]
    with_non_events = data.design[data.events < data.trials]
    signed = np.vstack([with_events, -with_non_events])
    result = optimize.linprog(
        -signed.sum(axis=0), A_ub=-signed, b_ub=np.zeros(len(signed)), bounds=(-1, 1)
    )
    return result.x if result.success and result.fun < -1e-6 else None


def _negative_log_likelihood(
    data: Trials, coefficients: np.ndarray, sd: float
) -> tuple[float, np.ndarray, np.ndarray]:
    """Its value, gradient and Hessian in (coefficients, sd)."""
    fixed = data.design @ coefficients
    mode, curvature = _subject_modes(data, fixed, sd)
    z = mode[:, None] + _NODES / np.sqrt(curvature)[:, None]  # (subjects, nodes)
    row_z = z[data.subject]
    logit = fixed[:, None] + sd * row_z
    events, trials = data.events[:, None], data.trials[:, None]
    log_terms = data.sum_by_subject(events * logit - trials * np.logaddexp(0, logit))
    log_terms += _LOG_WEIGHTS - z**2 / 2 - np.log(curvature)[:, None] / 2
    log_likelihoods = special.logsumexp(log_terms, axis=1)
    posterior = np.exp(log_terms - log_likelihoods[:, None])

    probability = special.expit(logit)
    residual = events - trials * probability
    # To the derivatives, z is one more factor and the SD is its coefficient.
    factors = [*data.design.T[:, :, None], row_z]
    scores = np.stack([data.sum_by_subject(residual * factor) for factor in factors], axis=-1)
    mean_scores = np.einsum("sn,snp->sp", posterior, scores)
    spread = (scores - mean_scores[:, None]) * np.sqrt(posterior)[:, :, None]
    spread = spread.reshape(-1, len(factors))

    weight = posterior[data.subject] * trials * probability * (1 - probability)
    cross = (weight * row_z).sum(axis=1) @ data.design
    information = np.block(
        [
            [data.design.T * weight.sum(axis=1) @ data.design, cross[:, None]],
            [cross, np.sum(weight * row_z**2)],
        ]
    )
    return -log_likelihoods.sum(), -mean_scores.sum(axis=0), information - spread.T @ spread


def _subject_modes(data: Trials, fixed: np.ndarray, sd: float) -> tuple[np.ndarray, np.ndarray]:
    """Each subject's likeliest z, and the curvature of the log posterior there."""
    mode = np.zeros(data.subject[-1] + 1)
    for _ in range(100):
        probability = special.expit(fixed + sd * mode[data.subject])
        expected = data.trials * probability
        slope = sd * data.sum_by_subject(data.events - expected) - mode
        curvature = sd**2 * data.sum_by_subject(expected * (1 - probability)) + 1
        step = slope / curvature
        # Plain Newton steps overshoot where the logistic curve is flat.
        mode += step / (1 + np.abs(sd * step) / 2)
        if np.abs(step).max() < 1e-9:
            break
    return mode, curvature
