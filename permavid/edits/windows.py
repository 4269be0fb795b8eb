"""Rectangles of a picture, and the 3×3 matrices that lead from the pixels of one picture to those of another."""

from collections.abc import Sequence

import cv2
import numpy as np

from ..media.filters import Size
from ..media.images import size_of

Window = tuple[slice, slice]
"""Some rows and some columns of a picture."""


def window_around(box: Sequence[float], margin: int, size: Size) -> Window:
    """Return the rows and columns of a box, given as left, top, right and bottom, with a margin within a picture."""
    left, top, right, bottom = box
    x0, x1 = (int(min(max(x, 0), size[0])) for x in (left - margin, right + margin))
    y0, y1 = (int(min(max(y, 0), size[1])) for y in (top - margin, bottom + margin))
    return np.s_[y0:y1, x0:x1]


def window_of(mask: np.ndarray, margin: int = 0) -> Window:
    """Return the rows and columns that hold all of a bool or uint8 mask, with a margin within the picture."""
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    return window_around((left, top, left + width, top + height), margin, size_of(mask))


def scaled_window(window: Window, size: Size, other: Size) -> Window:
    """Return the window of a picture at another size that shows the same as this window does."""
    rows, columns = window
    box = np.multiply([columns.start, rows.start, columns.stop, rows.stop], np.tile(np.divide(other, size), 2))
    return window_around([*np.floor(box[:2] + 1e-6), *np.ceil(box[2:] - 1e-6)], 0, other)


def corner(window: Window) -> np.ndarray:
    """Return the 3×3 matrix from a window's own pixels to those of its picture."""
    return shifting(window[1].start, window[0].start)


def shifting(x: float, y: float) -> np.ndarray:
    """Return the 3×3 matrix that moves pixels right by `x` and down by `y`."""
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]])


def rescaling(size: Size, other: Size) -> np.ndarray:
    """Return the 3×3 matrix from the pixels of a picture to those of the same picture at another size."""
    return shifting(-0.5, -0.5) @ np.diag([other[0] / size[0], other[1] / size[1], 1]) @ shifting(0.5, 0.5)


def warped(
    image: np.ndarray, matrix: np.ndarray, size: Size, border: int = cv2.BORDER_REPLICATE, how: int = cv2.INTER_LINEAR
) -> np.ndarray:
    """Return a picture of `size` whose pixels are looked up in `image` through a 3×3 matrix."""
    return cv2.warpPerspective(image, matrix, size, flags=how | cv2.WARP_INVERSE_MAP, borderMode=border)
