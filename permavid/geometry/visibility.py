"""The depth test: whether a camera shows a point, has something in front of it, or sees past it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from .projection import SKY_INVERSE_DEPTH, cells_of, project

if TYPE_CHECKING:
    from torch import Tensor

Values = TypeVar("Values", np.ndarray, "Tensor")

SAME_SURFACE = 0.2
"""The gap up to which two frames show one surface. Neighbouring frames of predicted depth differ by about so much."""


def depth_gap(surface: Values, point: Values) -> Values:
    """How far a surface lies in front of a point, from -1 to 1, given the inverse depth of both.

    The gap is their difference as a share of the larger, so it doesn't depend on the size of the scene. It is negative
    where the surface lies behind the point, and near 0 between two parts of the sky. Tensors work as arrays do.
    """
    difference = surface - point
    larger = (surface + point + abs(difference)) / 2
    return difference / (larger + SKY_INVERSE_DEPTH)


@dataclass(frozen=True)
class DepthTest:
    """Some points, each compared with the surface that a camera has at the pixel where the point lands."""

    cells: np.ndarray
    """The flat number of that pixel in the depth map. A point outside the picture has the nearest pixel's."""
    inside: np.ndarray
    """Whether the point lands in the picture."""
    inverse_depth: np.ndarray
    """The point's own inverse depth, as seen from the camera."""
    surface: np.ndarray
    """The depth map's inverse depth at the pixel, with 0 for unknown."""

    @property
    def gap(self) -> np.ndarray:
        """The `depth_gap` of each surface to its point. It is 0 where either depth is unknown."""
        return depth_gap(self.surface, self.inverse_depth) * ((self.surface > 0) & (self.inverse_depth > 0))

    def on_surface(self, tolerance: float = SAME_SURFACE) -> np.ndarray:
        """The points in the picture that lie on its surface, or may do so because a depth is unknown."""
        return self.inside & (np.abs(self.gap) <= tolerance)

    def unoccluded(self, tolerance: float = SAME_SURFACE) -> np.ndarray:
        """The points in the picture that have nothing in front of them."""
        return self.inside & (self.gap <= tolerance)


def depth_test(matrices: np.ndarray, points: np.ndarray, inverse_depth: np.ndarray) -> DepthTest:
    """Project 4×P points into a camera with a 4×4 matrix, and compare them with its H×W inverse depth.

    With N×4×4 matrices and N×H×W maps, each result has one row for each camera.
    """
    u, v, own = project(matrices, points)
    cells, inside = cells_of(u, v, (inverse_depth.shape[-1], inverse_depth.shape[-2]))
    maps = inverse_depth.reshape(*inverse_depth.shape[:-2], -1)
    surface = maps.take(cells) if maps.ndim == 1 else np.take_along_axis(maps, cells, axis=-1)
    return DepthTest(cells, inside, own, surface.astype(np.float32, copy=False))
