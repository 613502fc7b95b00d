"""A linear mixed model with independent subjects, fitted by restricted maximum likelihood (REML).

The model is `outcome = fixed @ coefficients + random @ (factor @ u) + e`. Each subject has their
own `u`, and `u` and `e` are independent normal values of one SD. The lower-triangular `factor` is
lme4's relative covariance factor (Bates et al. 2015). Degrees of freedom are Satterthwaite's, as
lmerTest computes them (Kuznetsova et al. 2017).

The data enter through each subject's cross-products alone, so a fit of thousands of visits takes a
fraction of a second. statsmodels' MixedLM takes far longer, and gives no degrees of freedom.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import optimize, sparse

_DIFFERENCE_STEP = 1e-4
# A direction of the variance parameters with less curvature is one that the data say nothing of.
_FLAT_CURVATURE = 1e-6
# The optimiser has arrived when one more Newton step would gain less deviance than this.
_CONVERGED_DEVIANCE = 1e-3


@dataclass(frozen=True, eq=False)
class MixedLinear:
    coefficients: np.ndarray
    covariance: np.ndarray
    residual_sd: float
    random_covariance: np.ndarray
    # The change of `covariance` along independent steps, each of one standard error, in the
    # variance parameters: (steps, terms, terms).
    covariance_changes: np.ndarray

    def combine(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the estimate, standard error and degrees of freedom of each row of weights."""
        variance = np.einsum("wi,ij,wj->w", weights, self.covariance, weights)
        changes = np.einsum("wi,sij,wj->sw", weights, self.covariance_changes, weights)
        degrees_of_freedom = 2 * variance**2 / (changes**2).sum(axis=0)
        return weights @ self.coefficients, np.sqrt(variance), degrees_of_freedom


def fit_mixed_linear(
    outcome: np.ndarray,
    fixed: np.ndarray,
    random: np.ndarray,
    subject: np.ndarray,
    pattern: np.ndarray,
) -> MixedLinear | None:
    """Fit the model, or return None if the likelihood has no maximum.

    `subject` holds codes from 0. `pattern` (parameters, random columns, random columns) marks with
    ones where each variance parameter stands in the factor. Columns should have an SD near 1.
    """
    likelihood = _RestrictedLikelihood(outcome, fixed, random, subject, pattern)

    def deviance_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        point = likelihood.at(parameters)
        return point.deviance, point.gradient[:-1]

    try:
        # Start from the identity. The deviance is even in each column of the factor, so the
        # parameters need no bounds.
        parameters = (np.trace(pattern, axis1=1, axis2=2) > 0).astype(float)
        if len(parameters):
            options = {"gtol": 1e-7 * len(outcome), "maxiter": 300}
            parameters = optimize.minimize(
                deviance_and_gradient, parameters, jac=True, method="BFGS", options=options
            ).x
        best = likelihood.at(parameters)
        hessian, covariance_slopes = _derivatives(likelihood, parameters, best.residual_sd)
    except np.linalg.LinAlgError:
        return None
    curvatures, directions = np.linalg.eigh(hessian)
    known = curvatures > _FLAT_CURVATURE
    # The parameters' covariance is twice the inverse of the deviance's Hessian.
    steps = directions[:, known] * np.sqrt(2 / curvatures[known])
    if np.sum((best.gradient @ steps) ** 2) / 4 > _CONVERGED_DEVIANCE:
        return None
    factor = np.tensordot(parameters, pattern, 1) * best.residual_sd
    changes = np.tensordot(steps.T, covariance_slopes, 1)
    return MixedLinear(
        best.coefficients, best.covariance, best.residual_sd, factor @ factor.T, changes
    )


class _Point(NamedTuple):
    deviance: float
    gradient: np.ndarray  # In the variance parameters, then the log of the residual SD.
    coefficients: np.ndarray
    covariance: np.ndarray
    residual_sd: float


class _RestrictedLikelihood:
    """In the names here, Z is the random columns, and W the fixed columns and then the outcome."""

    def __init__(
        self,
        outcome: np.ndarray,
        fixed: np.ndarray,
        random: np.ndarray,
        subject: np.ndarray,
        pattern: np.ndarray,
    ) -> None:
        columns = np.column_stack([fixed, outcome])
        self._pattern = pattern
        self._residual_df = len(outcome) - fixed.shape[1]
        self._ww = columns.T @ columns
        self._zz = _products_by_subject(random, random, subject)
        self._zw = _products_by_subject(random, columns, subject)

    def at(self, parameters: np.ndarray, residual_sd: float | None = None) -> _Point:
        """Evaluate at these parameters, with the likeliest residual SD unless one is given."""
        factor = np.tensordot(parameters, self._pattern, 1)
        precision = factor.T @ self._zz @ factor + np.eye(len(factor))
        # By Woodbury's identity, a subject's inverse covariance is I - Z shrinkage Z'.
        shrinkage = factor @ np.linalg.inv(precision) @ factor.T
        effects = shrinkage @ self._zw
        weighted_ww = self._ww - np.tensordot(self._zw, effects, ([0, 1], [0, 1]))
        weighted_zw = self._zw - self._zz @ effects
        weighted_zz = (self._zz - self._zz @ shrinkage @ self._zz).sum(axis=0)

        # Its last row holds the regression of the outcome, and its corner the residuals' norm.
        root = np.linalg.cholesky(weighted_ww)
        inverse_root = np.linalg.inv(root[:-1, :-1])
        coefficients = root[-1, :-1] @ inverse_root
        squares = root[-1, -1] ** 2
        variance = squares / self._residual_df if residual_sd is None else residual_sd**2
        deviance = (
            np.linalg.slogdet(precision)[1].sum()
            + 2 * np.log(np.diag(root)[:-1]).sum()
            + squares / variance
            + self._residual_df * np.log(2 * np.pi * variance)
        )

        leverages = weighted_zw[:, :, :-1] @ inverse_root.T
        scores = weighted_zw @ np.append(-coefficients, 1)
        by_covariance = weighted_zz - np.tensordot(leverages, leverages, ([0, 2], [0, 2]))
        by_covariance -= scores.T @ scores / variance
        gradient = np.append(
            np.tensordot(self._pattern, 2 * by_covariance @ factor, 2),
            2 * (self._residual_df - squares / variance),
        )
        covariance = variance * inverse_root.T @ inverse_root
        return _Point(deviance, gradient, coefficients, covariance, np.sqrt(variance))


def _products_by_subject(left: np.ndarray, right: np.ndarray, subject: np.ndarray) -> np.ndarray:
    """Return `left.T @ right` over each subject's rows: (subjects, left columns, right columns)."""
    rows = np.arange(len(subject))
    products = np.empty((subject.max() + 1, left.shape[1], right.shape[1]))
    for index, column in enumerate(left.T):
        products[:, index] = sparse.coo_array((column, (subject, rows))) @ right
    return products


def _derivatives(
    likelihood: _RestrictedLikelihood, parameters: np.ndarray, residual_sd: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the deviance's Hessian, and the slopes of the coefficients' covariance."""
    centre = np.append(parameters, np.log(residual_sd))
    hessian, covariance_slopes = [], []
    for step in _DIFFERENCE_STEP * np.eye(len(centre)):
        above, below = (
            likelihood.at(point[:-1], np.exp(point[-1])) for point in (centre + step, centre - step)
        )
        hessian.append((above.gradient - below.gradient) / (2 * _DIFFERENCE_STEP))
        covariance_slopes.append((above.covariance - below.covariance) / (2 * _DIFFERENCE_STEP))
    return (np.array(hessian) + np.transpose(hessian)) / 2, np.array(covariance_slopes)
