"""Separating what an editor did to the whole picture from what it did in one place.

A linear model predicts the edited picture from the original: recolouring, sharpening or blur, and a gentle vignette.
What it leaves unexplained is judged against the noise of this very pair, which is higher near edges.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from .filters import LUMA, blur, magnitude, pixels, sample

_TO_LUMA_CHROMA = np.array([LUMA, [-0.169, -0.331, 0.5], [0.5, -0.419, -0.081]], np.float32)
_SAMPLES = 12_000
NOISE_FLOOR = 0.3
"""Levels. Rounding alone leaves about this much."""


@dataclass(frozen=True)
class Comparison:
    surprise: np.ndarray
    """H×W: the unexplained difference, in multiples of the noise expected there."""
    difference: np.ndarray
    """H×W: the unexplained difference, in levels."""
    recolouring: float
    """Levels by which the typical colour moved, over the whole picture."""
    noise: float
    """Levels of unexplained difference at a typical pixel."""
    detail_change: float
    """The share of the picture's detail that is lost or unexplained."""


def compare(before: np.ndarray, after: np.ndarray, valid: np.ndarray) -> Comparison:
    """Compare two registered images at the pixels `valid`."""
    old, new = (cv2.transform(image.astype(np.float32), _TO_LUMA_CHROMA) for image in (before, after))
    scales = [old, blur(old, 1), blur(old, 2), blur(old, 4)]
    colour_terms = _colour_terms(before, scales[1])
    terms = np.dstack([*colour_terms, *(fine - coarse for fine, coarse in zip(scales, scales[1:], strict=False))])
    change, chosen = blur(new, 1) - scales[1], sample(valid, _SAMPLES)
    model = _robust_fit(pixels(terms, chosen), pixels(change, chosen))
    residual = (change - (terms.reshape(-1, len(model)) @ model).reshape(change.shape)) * valid[..., None]
    activity = blur(magnitude(old - scales[2]), 2)
    recolouring = pixels(terms, chosen)[:, :-9] @ model[:-9] @ np.linalg.inv(_TO_LUMA_CHROMA).T
    difference = magnitude(residual) * np.float32(np.sqrt(3))
    detail = np.abs(pixels(scales[1] - scales[3], chosen)[:, 0])
    return Comparison(
        surprise=np.maximum(
            _surprise(residual, activity, chosen), _surprise(blur(residual, 2), blur(activity, 2), chosen)
        ),
        difference=difference,
        recolouring=float(magnitude(recolouring).mean()),
        noise=float(np.median(pixels(difference, chosen))),
        detail_change=float(
            np.median(pixels(difference, chosen)[detail >= np.quantile(detail, 0.7)]) / (np.quantile(detail, 0.85) + 2)
        ),
    )


def _colour_terms(before: np.ndarray, smooth: np.ndarray) -> list[np.ndarray]:
    """Images in levels whose weighted sum can be a gain, lift, gamma, tint, change of saturation or vignette."""
    height, width = before.shape[:2]
    levels = np.arange(256, dtype=np.float32)
    bend = blur(cv2.LUT(before, -levels * np.log(levels / 255 + 1e-6)), 1)
    x, y = np.meshgrid(np.linspace(-1, 1, width, dtype=np.float32), np.linspace(-1, 1, height, dtype=np.float32))
    shading = [0.1 * smooth[..., 0] * place for place in (x, y, x * x + y * y)]
    return [np.full((height, width), 100, np.float32), smooth, bend, *shading]


def _robust_fit(terms: np.ndarray, change: np.ndarray) -> np.ndarray:
    """Reweighted least squares from "nothing changed", so that a local edit is an outlier from the first step."""
    terms, model = terms.astype(float), np.zeros((terms.shape[1], 3))
    for step in range(14):
        error = magnitude(change - terms @ model)
        weights = 1 / (1 + (error / (2.5 * np.median(error) + 0.05)) ** 2) ** 2
        weighted = terms.T * (weights / weights.sum())
        ridge = 30.0 if step < 3 else 0.3
        model = np.linalg.solve(weighted @ terms + ridge * np.eye(len(model)), weighted @ change)
    return model.astype(np.float32)


def _surprise(residual: np.ndarray, activity: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """The residual over a noise level that is a constant plus a share of the local activity, per channel."""
    errors, busy = np.abs(pixels(residual, chosen)), pixels(activity, chosen)
    calm, lively = (busy <= np.median(busy))[:, 0], (busy >= np.quantile(busy, 0.85))[:, 0]
    constant = 1.5 * np.median(errors[calm], axis=0) + NOISE_FLOOR
    share = np.minimum(1.5 * np.median(errors[lively] / (busy[lively] + 1), axis=0), 0.3)
    return magnitude(residual / (constant + share * activity[..., None])) * np.float32(np.sqrt(3))
