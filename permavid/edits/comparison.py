"""Separating what an editor did to the whole picture from what it did in one place.

A linear model predicts the edited picture from the original: recolouring, sharpening or blur, and a gentle vignette.
What it leaves unexplained is judged against the noise of this very pair, which is higher near edges.
"""

from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np

from ..geometry.fitting import robust_fit
from ..media.filters import LUMA_CHROMA, blur, magnitude, pixels, sample

NOISE_FLOOR = 0.3
"""The levels of noise that rounding alone leaves between two pictures."""
_SAMPLES = 12_000
"""The most pixels that the model is fitted to."""


@dataclass(frozen=True)
class Comparison:
    """How two pictures differ at each pixel, once their overall differences are set aside."""

    surprise: np.ndarray
    """H×W: the unexplained difference, in multiples of the noise expected there."""
    unexplained: np.ndarray
    """H×W: the unexplained difference, in levels."""
    change: np.ndarray
    """H×W×3: the whole change of colour, in levels, without what sharpening or blur account for."""


def compare(before: np.ndarray, after: np.ndarray, valid: np.ndarray) -> Comparison:
    """Compare two registered images at the pixels `valid`."""
    scales = [before.astype(np.float32), blur(before, 1), blur(before, 2), blur(before, 4)]
    smooth, chosen = scales[1], sample(valid, _SAMPLES)
    change = (blur(after, 1) - smooth) * valid[..., None]
    colour_terms, detail_terms = _colour_terms(before, smooth), [fine - coarse for fine, coarse in pairwise(scales)]
    recolouring, sharpening = _fit(colour_terms, detail_terms, smooth, change, chosen)
    residual = (smooth + change - np.clip(smooth + recolouring + sharpening, 0, 255)) * valid[..., None]
    residual = cv2.transform(residual, LUMA_CHROMA)
    chosen = _undisturbed(residual, chosen)
    activity = blur(magnitude(scales[0] - scales[2]), 2)
    doubt = _doubt(smooth, recolouring, chosen) + _overshoot(scales[0], sharpening)
    fine = _surprise(residual, activity, doubt, chosen)
    coarse = _surprise(blur(residual, 2), blur(activity, 2), doubt, chosen)
    return Comparison(np.maximum(fine, coarse), magnitude(residual) * np.float32(np.sqrt(3)), change - sharpening)


def _colour_terms(before: np.ndarray, smooth: np.ndarray) -> list[np.ndarray]:
    """Build images whose weighted sum can be a gain, lift, gamma, tint, change of saturation or vignette."""
    height, width = before.shape[:2]
    levels = np.arange(256, dtype=np.float32)
    bend = blur(cv2.LUT(before, -levels * np.log(levels / 255 + 1e-6)), 1)
    x, y = np.meshgrid(np.linspace(-1, 1, width, dtype=np.float32), np.linspace(-1, 1, height, dtype=np.float32))
    shading = np.dstack([x, y, x * x + y * y]) * (0.1 * smooth[..., 1:2])
    return [np.full((height, width, 1), 100, np.float32), smooth, bend, shading]


def _fit(
    colour_terms: list[np.ndarray],
    detail_terms: list[np.ndarray],
    smooth: np.ndarray,
    change: np.ndarray,
    chosen: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Fit the linear model, and return the parts of the change that are due to recolouring and to sharpening.

    Reweighting starts from "nothing changed", so that a local edit is an outlier from the first step. The scale comes
    from the best quarter of the pixels, since a removal may take up most of the picture.
    """
    groups = np.dstack(colour_terms), np.dstack(detail_terms)
    terms = np.hstack([pixels(group, chosen) for group in groups]).astype(float)
    start, target = pixels(smooth, chosen), pixels(change, chosen)
    model = np.zeros((terms.shape[1], 3))
    for step in range(12):
        predicted = terms @ model
        clipped = np.clip(start + predicted, 0, 255) - start
        wanted, ridge = target + predicted - clipped, 30.0 if step < 3 else 0.3
        model = robust_fit(terms, wanted, _by_best_quarter, start=model, ridge=ridge, strict=True, rounds=1)
    colour, detail = np.split(model.astype(np.float32), [groups[0].shape[2]])
    return np.tensordot(groups[0], colour, 1), np.tensordot(groups[1], detail, 1)


def _by_best_quarter(errors: np.ndarray) -> float:
    return 4 * float(np.quantile(errors, 0.25)) + 0.5


def _undisturbed(residual: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Drop the chosen pixels that lie in a broad changed region, or a large removal would be taken for noise."""
    level = pixels(blur(magnitude(residual), 4), chosen)[:, 0]
    return chosen[level < 6 * np.quantile(level, 0.2) + 4]


def _doubt(smooth: np.ndarray, recolouring: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Return the H×W levels by which the fitted recolouring may be off, which is more for an uncommon colour."""
    oddness = magnitude(smooth - np.median(pixels(smooth, chosen), axis=0))
    return oddness * min(0.002 * float(magnitude(pixels(recolouring, chosen)).mean()), 0.015)


def _overshoot(before: np.ndarray, sharpening: np.ndarray) -> np.ndarray:
    """Return the H×W levels that sharpening may have lost beyond black or white. The fit can't see those."""
    sharpened = before + 2.5 * sharpening
    return 0.5 * blur(magnitude(sharpened - sharpened.clip(0, 255)), 1.5)


def _surprise(residual: np.ndarray, activity: np.ndarray, doubt: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Divide the residual by the noise, which in each channel is a constant plus a share of the local detail."""
    errors, busy = np.abs(pixels(residual, chosen)), pixels(activity, chosen)
    calm, lively = (busy <= np.median(busy))[:, 0], (busy >= np.quantile(busy, 0.9))[:, 0]
    constant = 1.5 * np.median(errors[calm], axis=0) + NOISE_FLOOR
    share = np.minimum(1.5 * np.median(errors[lively] / (busy[lively] + 1), axis=0), 0.3)
    return magnitude(residual / (constant + share * activity[..., None] + doubt[..., None])) * np.float32(np.sqrt(3))
