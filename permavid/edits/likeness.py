"""Whether two pictures show the same view, whatever their light and style.

An edit may change every colour, and even swap dark for light, but edges stay where they were and keep their direction.
So each pixel is described by the direction of its edge, as a doubled angle, in which opposite gradients agree.
"""

import cv2
import numpy as np

from ..media.filters import LUMA, blur
from ..media.images import resize

_SIZE = (96, 64)
"""The size at which pictures are compared, where brush strokes and grain have averaged out."""
_REACH = 2
"""The pixels, at that size, by which an editor may have shifted the picture."""
_LEAST_DETAIL = 0.12
"""The levels per pixel below which edges are so faint that a picture is blank, and could be of any view."""


def likeness(first: np.ndarray, second: np.ndarray, reach: int = _REACH) -> float | None:
    """Score how well two pictures' edges agree, from about 0 to 1. It is None if either has too few to tell."""
    one, other = _edge_directions(first), _edge_directions(second)
    if one is None or other is None:
        return None
    middle = other[reach : _SIZE[1] - reach, reach : _SIZE[0] - reach]
    return float(cv2.matchTemplate(one, middle, cv2.TM_CCORR_NORMED).max())


def _edge_directions(image: np.ndarray) -> np.ndarray | None:
    gray = blur(resize(image.astype(np.float32), _SIZE) @ LUMA, 0.7)
    down, across = np.gradient(gray)
    energy = across**2 + down**2
    if np.sqrt(np.quantile(energy, 0.9)) < _LEAST_DETAIL:
        return None
    # Strong edges count no more than their neighbours, and the direction that a whole region shares counts nothing:
    # any two rooms agree in having upright lines.
    doubled = np.dstack([across**2 - down**2, 2 * across * down])
    doubled /= (energy + blur(energy, 3) + 0.05 * energy.mean())[..., None]
    return blur(doubled, 0.8) - blur(doubled, 6)
