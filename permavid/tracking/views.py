"""A frame made ready for matching."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from ..geometry.projection import invert, typical_inverse_depth
from ..media.filters import Size, blur, fill_holes, nearest, square
from ..media.images import resize, size_of

SIDES = (192, 448)
"""Pictures are matched with their longer side in this range."""
_PIXEL_ERROR = 0.5
_GRID, _PER_CELL = (8, 6), 5
"""Corners are spread over a grid, so that one busy thing, which may be moving, can't outvote the rest."""
_DEPTH_NOISE = 0.02
"""The share by which depth is taken to be off on a smooth surface."""
_UNKNOWN = 20
"""The error of a depth that nobody measured, as a multiple of the typical inverse depth."""
_MOST_IGNORED = 0.85
_NOISE = 2.0
"""Levels. Detail fainter than this is not amplified."""


@dataclass(frozen=True, eq=False)
class View:
    picture: np.ndarray
    """uint8 H×W: detail over its local strength, which no change of exposure alters."""
    gray: np.ndarray
    inverse_depth: np.ndarray
    """H×W, with holes filled from their surroundings."""
    error: np.ndarray
    """H×W: how far the inverse depth may be off. It is large at depth edges, and huge in holes."""
    usable: np.ndarray | None
    pixel_error: float
    """Of a good match. A picture that was enlarged tells no more than its own pixels did."""

    @classmethod
    def of(cls, image: np.ndarray, depth: np.ndarray, ignored: np.ndarray | None = None) -> View:
        """`depth` is in metres, with 0 for unknown. No corner is taken from the `ignored` pixels."""
        size = working_size(size_of(image))
        gray = resize(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), size)
        detail = blur(gray, 0.8) - blur(gray, 4)
        picture = (128 + 48 * detail / np.sqrt(cv2.blur(detail**2, (21, 21)) + _NOISE**2)).clip(0, 255).astype(np.uint8)
        measured = invert(nearest(np.asarray(depth, np.float32), size))
        typical = typical_inverse_depth(measured[::8, ::8])
        inverse_depth = fill_holes(measured, measured > 0, typical)
        step = cv2.morphologyEx(inverse_depth, cv2.MORPH_GRADIENT, square(2))
        error = np.where(measured > 0, _DEPTH_NOISE * inverse_depth + step / 2, np.float32(_UNKNOWN * typical))
        pixel_error = _PIXEL_ERROR * max(1, size[0] / image.shape[1])
        usable = (
            None
            if ignored is None or not 0 < ignored.mean() < _MOST_IGNORED
            else (nearest(ignored.view(np.uint8), size) == 0)
        )
        return cls(picture, gray, inverse_depth.astype(np.float16), error.astype(np.float16), usable, pixel_error)

    @property
    def size(self) -> Size:
        return size_of(self.picture)

    @cached_property
    def corners(self) -> np.ndarray:
        """K×2 pixels, the strongest few of each cell of a grid."""
        (width, height), mask = self.size, None if self.usable is None else self.usable.view(np.uint8)
        found = cv2.goodFeaturesToTrack(self.picture, 1500, 0.08, width / 56, mask=mask, blockSize=7)
        if found is None:
            return np.zeros((0, 2), np.float32)
        corners = found[:, 0][(np.minimum(found[:, 0], (width - 1, height - 1) - found[:, 0]) > 5).all(axis=1)]
        cell = (corners * _GRID // self.size).astype(int) @ (1, _GRID[0])
        order = np.argsort(cell, kind="stable")
        rank = np.arange(len(cell)) - np.searchsorted(cell[order], cell[order])
        return corners[order[rank < _PER_CELL]].astype(np.float32)

    @cached_property
    def features(self) -> tuple[np.ndarray, np.ndarray]:
        """SIFT points and descriptors, for views too far apart to follow corners between."""
        gray = cv2.createCLAHE(3.0, (4, 4)).apply(self.gray)
        mask = None if self.usable is None else self.usable.view(np.uint8)
        points, descriptors = cv2.SIFT.create(1500, contrastThreshold=0.015).detectAndCompute(gray, mask)
        return np.array([point.pt for point in points], np.float32).reshape(-1, 2), descriptors

    def depth_at(self, pixels: np.ndarray) -> np.ndarray:
        """K×2: the inverse depth and its error."""
        columns, rows = np.rint(pixels).astype(int).clip(0, np.subtract(self.size, 1)).T
        return np.stack([self.inverse_depth[rows, columns], self.error[rows, columns]], axis=1).astype(np.float64)


def working_size(size: Size) -> Size:
    scale = float(np.clip(max(size), *SIDES)) / max(size)
    return max(16, round(size[0] * scale)), max(16, round(size[1] * scale))
