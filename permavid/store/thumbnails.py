"""Frames shrunk to a few hundred cells. Choosing among frames needs no more, so their pixels can stay on disk."""

from collections.abc import Iterable

import cv2
import numpy as np

from ..geometry.projection import invert
from ..media.filters import Size, grid, nearest

THUMBNAIL_CELLS = 768
THUMBNAILS = ("nearness", "farthest", "brightness")
"""The arrays' names, in an `Index` and in a segment's file."""
_SAMPLES = 5
"""Depth samples along each side of a cell; odd, so that one lies at its centre."""


def thumbnails(
    count: int, size: Size, depths: Iterable[np.ndarray] | None = None, images: Iterable[np.ndarray] | None = None
) -> dict[str, np.ndarray]:
    """Shrink frames to a grid of cells: each cell's inverse depth, its least inverse depth and its brightness."""
    width, height = grid(THUMBNAIL_CELLS, size)
    inverse_depth, farthest = np.zeros((2, count, height, width), np.float16)
    brightness = np.zeros(inverse_depth.shape, np.uint8)
    fine = (width * _SAMPLES, height * _SAMPLES)
    centres = (slice(_SAMPLES // 2, None, _SAMPLES),) * 2
    for frame, depth in enumerate(() if depths is None else depths):
        samples = invert(nearest(np.asarray(depth, np.float32), fine))
        inverse_depth[frame] = samples[centres]
        farthest[frame] = cv2.erode(samples, np.ones((_SAMPLES, _SAMPLES), np.uint8))[centres]
    for frame, image in enumerate(() if images is None else images):
        gray = cv2.cvtColor(cv2.resize(image, fine), cv2.COLOR_RGB2GRAY)
        brightness[frame] = cv2.resize(gray, (width, height), interpolation=cv2.INTER_AREA)
    return dict(zip(THUMBNAILS, (inverse_depth, farthest, brightness), strict=True))
