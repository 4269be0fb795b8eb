"""Bringing predicted depth to the world's scale."""

from dataclasses import dataclass

import numpy as np

from ..geometry.fitting import robust_fit
from ..media.images import HORIZON, SKY

_TYPICAL_DEPTH = 5.0
"""The median of a relative prediction is put at this many metres if there is nothing to align it with."""
_LEAST_SAMPLES = 30
"""With fewer pixels of known depth, a prediction keeps its own scale."""
_MOST_SAMPLES = 20_000
"""More pixels than this don't make the fit any better."""
_EXACT = 0.005
"""A fit within this share is as good as exact."""


@dataclass(frozen=True)
class Alignment:
    """A map from a model's output to the world's depth: `scale · prediction + shift`, on depth or on its inverse."""

    metric: bool
    inverse: bool
    scale: float = 1.0
    shift: float = 0.0

    def __call__(self, prediction: np.ndarray) -> np.ndarray:
        """Convert a prediction to metres, with 0 where the prediction has no answer."""
        values = _reciprocal(prediction) if self.metric and self.inverse else prediction
        mapped = self.scale * values.astype(np.float32) + self.shift
        depth = _reciprocal(mapped) if self.inverse else mapped.clip(0.01, SKY)
        return np.where(_answered(prediction, self.metric), depth, np.float32(0))


def align(prediction: np.ndarray, known: np.ndarray, metric: bool) -> Alignment:
    """Find the map that best takes a prediction to the `known` depth of the same pixels (0 where there is none).

    A relative prediction is inverse depth, and needs a scale and a shift. A metric one gets a shift only if that
    fits clearly better than a scale alone.
    """
    answered = _answered(prediction, metric)
    shared = np.flatnonzero(answered & (known > 0))
    shared = shared[:: 1 + len(shared) // _MOST_SAMPLES]
    predicted, depth = prediction.ravel()[shared].astype(np.float64), known.ravel()[shared].astype(np.float64)
    solid = (depth < HORIZON) & (predicted > 0)
    if solid.sum() < _LEAST_SAMPLES:
        values = prediction[answered & (prediction > 0)]
        scale = 1.0 if metric or not values.size else 1 / (_TYPICAL_DEPTH * float(np.median(values)))
        return Alignment(metric, not metric, scale)
    if not metric:
        return Alignment(False, True, *_fit_line(predicted, 1 / depth, solid))
    predicted, depth, solid = predicted[solid], depth[solid], solid[solid]
    options = [
        Alignment(True, False, float(np.median(depth / predicted))),
        Alignment(True, False, *_fit_line(predicted, depth, solid)),
        Alignment(True, True, *_fit_line(1 / predicted, 1 / depth, solid)),
    ]
    errors = np.array([_typical(option(predicted) / depth - 1) for option in options])
    return options[int(np.argmin(errors * (0.7, 1, 1)))]


def _fit_line(x: np.ndarray, y: np.ndarray, solid: np.ndarray) -> tuple[float, float]:
    """Fit a scale and a shift in relative error. Where x barely varies, as on a flat wall, the shift is 0."""
    ratio, typical = float(np.median(y[solid] / x[solid])), float(np.median(y[solid]))
    design = np.stack([x, np.ones_like(x)], axis=1) / (y + 0.2 * typical)[:, None]
    target = y / (y + 0.2 * typical)
    noise = _typical(design @ (line := np.array([ratio, 0.0])) - target) + 1e-4
    for _ in range(4):  # The pull towards no shift weakens as the fit gets better.
        ridge = np.array([0, (0.3 * noise / typical) ** 2])
        line = robust_fit(design, target, lambda errors: 2 * _typical(errors) + 2e-4, start=line, ridge=ridge)
        noise = _typical(design @ line - target) + 1e-4
    explained = line[0] * np.ptp(np.percentile(x, (2, 98))) / typical
    return (float(line[0]), float(line[1])) if explained > 4 * noise else (ratio, 0.0)


def _typical(errors: np.ndarray) -> float:
    """Give the median error, unless one wall that any line fits makes up half of the picture."""
    half, most = np.quantile(np.abs(errors), (0.5, 0.8))
    return float(max(half, min(most / 2, _EXACT)))


def _answered(prediction: np.ndarray, metric: bool) -> np.ndarray:
    return prediction > 0 if metric else np.isfinite(prediction)


def _reciprocal(values: np.ndarray) -> np.ndarray:
    return 1 / np.maximum(values, 1 / SKY)
