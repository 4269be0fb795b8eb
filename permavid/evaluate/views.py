"""Comparing pictures from two views."""

import cv2
import numpy as np

from ..camera import CameraPath
from ..geometry.projection import between, pixels, project
from ..media.filters import beyond_nearby_colours
from ..media.images import size_of

_PARALLAX = 0.02
"""The share of the width by which a surface may move from one frame to the next."""
_LEAST_CHANGE = 12
"""A colour must be this many levels from all nearby ones to be new, which is more than compression moves it."""


def seen_from(
    view: CameraPath, inverse_depth: np.ndarray, image: np.ndarray, taken: CameraPath
) -> tuple[np.ndarray, np.ndarray]:
    """Warp an image that was `taken` from one camera into another `view`, with a mask of the pixels that it covers.

    `inverse_depth` belongs to `view`. Zeros are right for a camera that has only turned.
    """
    u, v, _ = project(between(view, taken)[0], pixels(inverse_depth))
    (width, height), (u, v) = size_of(image), np.reshape([u, v], (2, *inverse_depth.shape)).clip(-1, 2)
    picture = cv2.remap(image, u * width - 0.5, v * height - 0.5, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return picture, (u >= 0) & (u < 1) & (v >= 0) & (v < 1)


def changed_beyond_parallax(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Find patches where either picture has a colour that the other has nowhere nearby."""
    radius = round(_PARALLAX * a.shape[1])
    changed = np.maximum(beyond_nearby_colours(a, b, radius), beyond_nearby_colours(b, a, radius)) >= _LEAST_CHANGE
    return cv2.morphologyEx(changed.view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8)).view(bool)
