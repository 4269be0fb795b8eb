"""Preparing a frame's picture and depth for matching with other frames."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from ..camera import CameraPath
from ..geometry.projection import invert, projections, typical_inverse_depth
from ..media.filters import Size, blur, fill_holes, grid, nearest, square
from ..media.images import resize, size_of

SIDES = (192, 448)
"""Pictures are matched with their longer side in this range. Larger ones cost more and track no better."""
_PIXEL_ERROR = 0.5
"""How many pixels a good match is off."""
_GRID = (8, 6)
"""Corners are spread over a grid of this many cells, so that one busy thing that moves can't outvote the rest."""
_PER_CELL = 5
"""The most corners that one cell of that grid gives."""
_DEPTH_NOISE = {False: 0.02, True: 0.1}
"""The share by which depth is taken to be off on a smooth surface: a sensor's, and a model's."""
_UNKNOWN = 20
"""The error of a depth that nobody measured, as a multiple of the typical inverse depth."""
_MOST_IGNORED = 0.85
"""If more of a picture is marked as moving, as on open water, then it is better to track that than nothing."""
_NOISE = 2.0
"""Detail that is fainter than this many levels is noise, and is not amplified."""
_SMALL_PIXELS = 30_000
"""What moves is looked for in pictures of about this many pixels."""
OTHER_SURFACE = 0.15
"""Beyond this `depth_gap`, two points of small frames lie on different surfaces."""


@dataclass(frozen=True, eq=False)
class View:
    """A frame's picture and depth at the size for matching, with its corners and descriptors. All maps are H×W."""

    detail: np.ndarray
    """The picture's fine detail divided by its local strength, as uint8. No change of exposure alters it."""
    gray: np.ndarray
    inverse_depth: np.ndarray
    """The inverse depth, with holes filled from their surroundings."""
    error: np.ndarray
    """How far the inverse depth may be off. It is large at depth edges, and huge in holes and on what moves."""
    typical_inverse_depth: float
    usable: np.ndarray | None
    """The uint8 mask of the pixels that corners may be taken from, or None for all."""
    pixel_error: float
    """How many pixels a good match is off. A picture that was enlarged tells no more than its own pixels did."""
    predicted: bool
    """Whether the depth comes from a model, so that its shape and its scale may be wrong."""

    @classmethod
    def of(
        cls, image: np.ndarray, depth: np.ndarray, ignored: np.ndarray | None = None, predicted: bool = False
    ) -> View:
        """Prepare an RGB image and its depth, which has 0 for unknown. `ignored` marks pixels that don't hold still."""
        size = working_size(size_of(image))
        gray = resize(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), size)
        detail = blur(gray, 0.8) - blur(gray, 4)
        detail = (128 + 48 * detail / np.sqrt(cv2.blur(detail**2, (21, 21)) + _NOISE**2)).clip(0, 255).astype(np.uint8)
        measured = invert(nearest(np.asarray(depth, np.float32), size))
        typical, known, usable = typical_inverse_depth(measured[::8, ::8]), measured > 0, None
        inverse_depth = fill_holes(measured, known, typical)
        if ignored is not None and 0 < ignored.mean() < _MOST_IGNORED:
            usable = cv2.erode(nearest((~ignored).view(np.uint8), size), square(3))
            known &= usable > 0
        step = cv2.morphologyEx(inverse_depth, cv2.MORPH_GRADIENT, square(2))
        error = np.where(known, _DEPTH_NOISE[predicted] * inverse_depth + step / 2, np.float32(_UNKNOWN * typical))
        pixel_error = _PIXEL_ERROR * max(1, size[0] / image.shape[1])
        inverse_depth, error = inverse_depth.astype(np.float16), error.astype(np.float16)  # Keyframes stay in RAM.
        return cls(detail, gray, inverse_depth, error, typical, usable, pixel_error, predicted)

    @property
    def size(self) -> Size:
        return size_of(self.detail)

    @cached_property
    def all_corners(self) -> np.ndarray:
        """The K×2 pixels that optical flow can follow, the strongest first."""
        width, height = self.size
        found = cv2.goodFeaturesToTrack(self.detail, 1500, 0.08, width / 56, mask=self.usable, blockSize=7)
        if found is None:
            return np.zeros((0, 2), np.float32)
        return found[:, 0][(np.minimum(found[:, 0], (width - 1, height - 1) - found[:, 0]) > 5).all(axis=1)]

    @cached_property
    def corners(self) -> np.ndarray:
        """The strongest few corners of each cell of a grid, which are enough to find a pose."""
        cell = (self.all_corners * _GRID // self.size).astype(int) @ (1, _GRID[0])
        order = np.argsort(cell, kind="stable")
        rank = np.arange(len(cell)) - np.searchsorted(cell[order], cell[order])
        return self.all_corners[order[rank < _PER_CELL]]

    @cached_property
    def features(self) -> tuple[np.ndarray, np.ndarray]:
        """The SIFT points and their descriptors, for views too far apart to follow corners between."""
        gray = cv2.createCLAHE(3.0, (4, 4)).apply(self.gray)
        points, descriptors = cv2.SIFT.create(1500, contrastThreshold=0.015).detectAndCompute(gray, self.usable)
        return np.array([point.pt for point in points], np.float32).reshape(-1, 2), descriptors

    def depth_at(self, pixels: np.ndarray) -> np.ndarray:
        """Look up the inverse depth and its error, as K×2, at K×2 pixels."""
        columns, rows = np.rint(pixels).astype(int).clip(0, np.subtract(self.size, 1)).T
        return np.stack([self.inverse_depth[rows, columns], self.error[rows, columns]], axis=1).astype(np.float64)


@dataclass(frozen=True)
class SmallFrame:
    """A frame at the size at which motion is looked for, with its depth and its camera. All maps are H×W."""

    rgb: np.ndarray
    inverse_depth: np.ndarray
    """The inverse depth, with holes filled from their surroundings."""
    measured: np.ndarray
    """Where the depth was known."""
    error: np.ndarray
    """How far the inverse depth may be off, at edges and in holes. That much parallax is never taken for motion."""
    projection: np.ndarray

    @classmethod
    def of(cls, image: np.ndarray, depth: np.ndarray, view: CameraPath) -> SmallFrame:
        size = grid(_SMALL_PIXELS, size_of(image))
        known = invert(nearest(np.asarray(depth, np.float32), size))
        inverse_depth = fill_holes(known, known > 0, typical_inverse_depth(known[::4, ::4]))
        step = cv2.morphologyEx(inverse_depth, cv2.MORPH_GRADIENT, square(2))
        error = inverse_depth * (known == 0) + step
        return cls(resize(image, size), inverse_depth, known > 0, error, projections(view)[0])


def working_size(size: Size) -> Size:
    """Give the size at which pictures of this size are matched."""
    scale = float(np.clip(max(size), *SIDES)) / max(size)
    return max(16, round(size[0] * scale)), max(16, round(size[1] * scale))
