"""Lays a picture into a masked part of a frame, in perspective: a poster on a wall, a sign or a screen."""

import cv2
import numpy as np

from ..errors import InputError
from ..media.images import resize, size_of

_DIAGONALS = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
"""The directions in which a picture's corners lie, clockwise from the upper left."""


def with_poster(frame: np.ndarray, poster: np.ndarray, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give the frame with the poster in it, and the bool H×W mask of what the poster covers.

    The poster's corners go to the mask's outermost points along the diagonals. So the mask may fill the whole place,
    or be just four dots on its corners.
    """
    points = np.argwhere(mask)[:, ::-1]
    corners = points[(points @ _DIAGONALS.T).argmax(axis=0)].astype(np.float32)
    if not cv2.isContourConvex(corners) or not cv2.contourArea(corners):
        raise InputError("The mask has no four corners for the poster. Cover its place, or put a dot on each corner.")
    *_, width, height = cv2.boundingRect(corners)
    poster = resize(poster, (width, height))  # Shrunk first, since the warp itself would alias.
    own = ((_DIAGONALS + 1) / 2 * np.subtract(size_of(poster), 1)).astype(np.float32)
    opaque = np.dstack([poster, np.full(poster.shape[:2], 255, np.uint8)])
    laid = cv2.warpPerspective(opaque, cv2.getPerspectiveTransform(own, corners), size_of(frame))
    blended = laid[..., :3] + frame * (1 - laid[..., 3:] / 255)
    return blended.round().clip(0, 255).astype(np.uint8), laid[..., 3] > 0
