"""Depth as the gray pictures that the weights expect."""

from collections.abc import Iterable

import cv2
import numpy as np

from ..geometry.projection import invert

_STRAY = 1.5
"""Depth that is this many times as near as all but the nearest thousandth of a map is a fault, and sets no scale."""
_FEW = 0.001
"""The share of a map that may be such faults."""


def depth_pictures(depths: Iterable[np.ndarray], among: np.ndarray | None = None) -> list[np.ndarray]:
    """Draw depth maps as uint8 H×W×3 pictures of inverse depth. Near is white; far and unknown are black.

    One minimum and maximum serve all the maps, and take in the inverse depth values `among` too.
    """
    maps = [invert(np.asarray(depth)) for depth in depths]
    spanned = maps if among is None else [*maps, among.astype(np.float32)]
    high = max(map(_nearest, spanned), default=0.0)
    low = min((float(values.min(where=values > 0, initial=high)) for values in spanned), default=0.0)
    scale = 255 / max(high - low, 1e-6)
    return [cv2.cvtColor(((values - low) * scale).clip(0, 255).astype(np.uint8), cv2.COLOR_GRAY2RGB) for values in maps]


def _nearest(inverse_depth: np.ndarray) -> float:
    limit = _STRAY * np.quantile(inverse_depth.ravel()[:: 1 + inverse_depth.size // 20_000], 1 - _FEW, method="lower")
    return float(inverse_depth.max(where=inverse_depth <= (limit or np.inf), initial=0))
