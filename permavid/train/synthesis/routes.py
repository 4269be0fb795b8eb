"""Where a walker can go on a floor, and the ways between those places."""

from functools import cached_property

import cv2
import numpy as np
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import dijkstra

from ...errors import InputError
from ...scenes.floor import Floor

BODY_RADIUS = 0.35
"""How many metres the walker keeps from every obstacle."""
_ELBOW_ROOM = 0.2
"""Routes keep this many metres further off, so that a walker who cuts a corner still passes."""


class Routes:
    """The places that can be reached from the origin. Places and points are (x, z) in metres."""

    def __init__(self, floor: Floor) -> None:
        self.floor, self._clearance = floor, floor.clearance()
        roomy = self._clearance >= BODY_RADIUS + _ELBOW_ROOM
        if not roomy[floor.cells(np.zeros(2))]:
            raise InputError(f"The start needs {BODY_RADIUS + _ELBOW_ROOM:.2f} m of level, open floor on every side.")
        regions = cv2.connectedComponents(roomy.astype(np.uint8), connectivity=4)[1]
        self.reachable = regions == regions[floor.cells(np.zeros(2))]
        self.places = floor.points(np.argwhere(self.reachable))

    def clearance(self, points: np.ndarray) -> np.ndarray:
        return self._clearance[self.floor.cells(points)]

    def nearest(self, point: np.ndarray) -> int:
        return int(((self.places - point) ** 2).sum(axis=1).argmin())

    def remoteness(self, points: np.ndarray) -> np.ndarray:
        """Compute for each place the cost of walking to it from the nearest of `points`."""
        return dijkstra(self._graph, directed=False, indices=[self.nearest(point) for point in points], min_only=True)

    def between(self, start: np.ndarray, goal: np.ndarray) -> np.ndarray:
        """Find a route from the place nearest to `start` to the one nearest to `goal`, as N×2 points."""
        onward = dijkstra(self._graph, directed=False, indices=self.nearest(goal), return_predecessors=True)[1]
        steps = [self.nearest(start)]
        while onward[steps[-1]] >= 0:
            steps.append(onward[steps[-1]])
        return self.places[steps]

    @cached_property
    def _graph(self) -> csr_matrix:
        """The graph of steps between neighbouring places. Those near an obstacle cost more."""
        numbers = np.full(self.reachable.shape, -1)
        numbers[self.reachable] = np.arange(len(self.places))
        ends = np.stack([np.roll(numbers, step, (0, 1))[self.reachable] for step in ((0, 1), (1, 0), (1, 1), (1, -1))])
        starts, ends = np.nonzero(ends >= 0)[1], ends[ends >= 0]
        lengths = np.linalg.norm(self.places[starts] - self.places[ends], axis=1)
        costs = lengths * (1 + self.clearance(self.places[ends]) ** -2.0)
        return csr_matrix((costs, (starts, ends)), shape=(len(self.places),) * 2)
