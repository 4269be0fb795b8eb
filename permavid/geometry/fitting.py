"""A linear fit that outliers can't pull aside: iteratively reweighted least squares."""

from collections.abc import Callable

import numpy as np


def _twice_the_median(errors: np.ndarray) -> float:
    return 2 * float(np.median(errors)) + 1e-9


def robust_weights(errors: np.ndarray, scale: float) -> np.ndarray:
    """Cauchy's weights for residuals of these sizes: 1 for none, a half at `scale`, and little far beyond it."""
    return 1 / (1 + (errors / scale) ** 2)


def robust_fit(
    design: np.ndarray,
    target: np.ndarray,
    scale: Callable[[np.ndarray], float] = _twice_the_median,
    *,
    start: np.ndarray | None = None,
    weights: np.ndarray | None = None,
    ridge: float | np.ndarray = 0.0,
    strict: bool = False,
    rounds: int = 5,
) -> np.ndarray:
    """The coefficients for which `design @ coefficients` is closest to `target`, outliers aside.

    `design` is N×K, and `target` has N values or is N×C. Each round solves a least squares problem in which a row
    counts for less the larger its residual was in the round before. The size of a row's residual is the root mean
    square over its C columns, and `scale` turns all these sizes into the one at which a row counts half.

    The first residuals are those of `start`, or else of a plain fit. `weights` says how much each row counts to begin
    with. `ridge` pulls all coefficients, or each by its own amount, towards 0; it is relative to the mean squared
    residual. `strict` squares the robust weights (Geman and McClure's), for data that may be mostly outliers.

    One step of a nonlinear fit is one round from a `start` of zeros, with the Jacobian as `design`.
    """
    given = np.ones(len(design)) if weights is None else weights

    def solve(row_weights: np.ndarray) -> np.ndarray:
        weighted = design.T * (row_weights / row_weights.sum())
        return np.linalg.lstsq(weighted @ design + ridge * np.eye(design.shape[1]), weighted @ target, rcond=None)[0]

    coefficients = solve(given) if start is None else start
    for _ in range(rounds):
        residuals = (design @ coefficients - target).reshape(len(design), -1)
        errors = np.sqrt(np.einsum("nc,nc->n", residuals, residuals) / residuals.shape[1])
        coefficients = solve(given * robust_weights(errors, scale(errors)) ** (2 if strict else 1))
    return coefficients
