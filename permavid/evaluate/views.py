"""Looking up one view's pixels in a picture from another."""

import cv2
import numpy as np

from ..camera import CameraPath
from ..media.images import size_of
from ..memory.geometry import pixels, project, projections


def seen_from(
    view: CameraPath, nearness: np.ndarray, image: np.ndarray, taken: CameraPath
) -> tuple[np.ndarray, np.ndarray]:
    """`image` on the pixels of `view`, and a mask of those that it covers.

    `nearness` belongs to `view`. Zeros are right for a camera that has only turned.
    """
    u, v, _ = project(projections(taken)[0] @ np.linalg.inv(projections(view)[0]), pixels(nearness))
    (width, height), (u, v) = size_of(image), np.reshape([u, v], (2, *nearness.shape)).clip(-1, 2)
    picture = cv2.remap(image, u * width - 0.5, v * height - 0.5, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return picture, (u >= 0) & (u < 1) & (v >= 0) & (v < 1)
