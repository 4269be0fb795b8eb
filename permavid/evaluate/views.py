"""One picture as another camera at the same place would see it. That needs no depth."""

import cv2
import numpy as np

from ..camera import CameraPath
from ..media.images import size_of
from ..memory.geometry import projections


def turned(image: np.ndarray, taken: CameraPath, wanted: CameraPath) -> tuple[np.ndarray, np.ndarray]:
    """The image from the `wanted` direction, and a mask of the pixels that it covers there."""
    width, height = size = size_of(image)
    to_pixels = np.array([[width, 0, -0.5], [0, height, -0.5], [0, 0, 1]])
    source, target = (to_pixels @ projections(view)[0, :3, :3] for view in (taken, wanted))
    lookup = source @ np.linalg.inv(target)
    picture = cv2.warpPerspective(
        image, lookup, size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, borderMode=cv2.BORDER_REPLICATE
    )
    whole = np.ones((height, width), np.uint8)
    inside = cv2.warpPerspective(whole, lookup, size, flags=cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP)
    ahead = lookup[2, 0] * np.arange(width) > -(lookup[2, 1] * np.arange(height)[:, None] + lookup[2, 2])
    return picture, inside.view(bool) & ahead
