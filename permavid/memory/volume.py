"""A solid thing in space, as a cloud of small balls, and its outline in any view."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from ..geometry.projection import cells_of, invert, project, z_buffer
from ..media.filters import Size, square

_WIDEST = 24
"""The most cells by which a ball is spread in an outline."""
_PROBES = 48
"""The points that are enough to tell whether a camera faces the volume."""


@dataclass(frozen=True)
class Volume:
    """The space that a thing takes up."""

    balls: np.ndarray
    """N×4: each point in the world, and a radius that reaches its neighbours."""

    @classmethod
    def of(cls, points: np.ndarray, radii: np.ndarray, most: int) -> Volume:
        """Build a volume of at most `most` balls, by keeping one of N×3 points in each cube of a fine enough grid."""
        side = float(np.median(radii)) if len(points) else 1.0
        while len(kept := one_per_cube(points, side)) > most:
            side *= 1.25
        return cls(np.column_stack([points[kept], np.maximum(radii[kept], 0.7 * side)]).astype(np.float32))

    def __len__(self) -> int:
        return len(self.balls)

    @cached_property
    def points(self) -> np.ndarray:
        """The balls' centres, as 4×N homogeneous points."""
        return np.vstack([self.balls[:, :3].T, np.ones(len(self), np.float32)])

    def thinned(self, most: int) -> Volume:
        return Volume.of(self.balls[:, :3], self.balls[:, 3], most)

    def in_view(self, projections: np.ndarray, margin: float) -> np.ndarray:
        """For each camera, whether some of the volume lies within a share of the picture of its borders."""
        u, v, _ = project(projections, self.points[:, :: 1 + len(self) // _PROBES])
        return (np.maximum(np.abs(u - 0.5), np.abs(v - 0.5)) < 0.5 + margin).any(axis=-1)

    def outlines(self, projections: np.ndarray, size: Size, slack: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the N×H×W inverse depth of the volume's front and of its back in each view, with 0 beside it.

        Each ball is spread by its radius and by the view's `slack`, in radians.
        """
        padded = size[0] + 2 * _WIDEST, size[1] + 2 * _WIDEST
        u, v, inverse_depth = project(projections, self.points)
        cells, inside = cells_of((u * size[0] + _WIDEST) / padded[0], (v * size[1] + _WIDEST) / padded[1], padded)
        front, back = np.zeros((2, len(projections), size[1], size[0]), np.float32)
        for view in np.flatnonzero(inside.any(axis=1)):
            at, near, rows = cells[view, inside[view]], inverse_depth[view, inside[view]], projections[view, [0, 2], :3]
            focal = np.linalg.norm(np.cross(*rows)) / (rows[1] @ rows[1]) * size[0]
            angles = self.balls[inside[view], 3] * near * np.linalg.norm(rows[1])
            angle = np.sort(angles)[len(angles) * 9 // 10] + slack[view]
            reach = square(int(min(angle * focal + 0.7, _WIDEST)))
            for result, values in ((front, near * (1 + angles)), (back, 1 / near)):
                result[view] = cv2.dilate(z_buffer(at, values, padded), reach)[_WIDEST:-_WIDEST, _WIDEST:-_WIDEST]
        return front, invert(back)


def one_per_cube(points: np.ndarray, side: float) -> np.ndarray:
    """Choose one of N×3 points from each cube of a grid, and return their numbers."""
    cubes = np.floor(points / max(side, 1e-6)).astype(np.int64) @ (73_856_093, 19_349_663_000_017, 83_492_791_031)
    return np.unique(cubes, return_index=True)[1]
