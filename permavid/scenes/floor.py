"""Free space on the ground: where things can be put and where a walker can go."""

from dataclasses import dataclass

import cv2
import numpy as np

from .objects import SceneObject
from .tracing import Solids

_ANKLE, HEAD = 0.1, 1.95
"""The heights, in metres, between which a thing stops a walker."""


@dataclass(frozen=True, eq=False)
class Floor:
    """A grid over the ground, centred on the origin, that marks the blocked cells. Its rows run along z."""

    blocked: np.ndarray
    cell: float
    """The side of a cell, in metres."""

    @classmethod
    def empty(cls, extent: tuple[float, float]) -> "Floor":
        """Make a floor that is open within `extent` of the origin, and blocked beyond."""
        cell = max(0.1, max(extent) / 120)
        columns, rows = (2 * int(half / cell) - 1 for half in extent)
        return cls(np.pad(np.zeros((rows, columns), bool), 1, constant_values=True), cell)

    def cells(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Find the rows and columns of the cells under ...×2 points (x, z), or of the nearest cells."""
        last = np.array(self.blocked.shape[::-1]) - 1
        index = np.rint(np.asarray(points) / self.cell + last / 2).clip(0, last).astype(int)
        return index[..., 1], index[..., 0]

    def points(self, cells: np.ndarray) -> np.ndarray:
        """Find the points (x, z) at the centres of some cells, given as ...×2 rows and columns."""
        return (cells - (np.array(self.blocked.shape) - 1) / 2)[..., ::-1] * self.cell

    def footprint(self, solids: Solids) -> np.ndarray:
        """The cells in which the solids would stop a walker."""
        covered, middle = np.zeros(self.blocked.shape, np.uint8), (np.array(self.blocked.shape[::-1]) - 1) / 2
        for outline in solids.outlines(_ANKLE, HEAD):
            cv2.fillConvexPoly(covered, np.rint(outline / self.cell + middle).astype(np.int32), (1,))
        return covered.astype(bool)

    def under(self, solids: Solids) -> "Floor":
        return Floor(self.blocked | self.footprint(solids), self.cell)

    def clearance(self) -> np.ndarray:
        """Metres from each cell to the nearest blocked one."""
        return cv2.distanceTransform((~self.blocked).astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE) * self.cell

    def fits(self, item: SceneObject, gap: float, clear_of: np.ndarray, distance: float) -> bool:
        """Whether `item` would stand `gap` metres from everything else and `distance` from an (x, z) point."""
        covered = self.footprint(Solids([item]))
        away = np.linalg.norm(self.points(np.argwhere(covered)) - clear_of, axis=1)
        return bool(covered.any() and self.clearance()[covered].min() > gap and away.min() > distance)
