"""A floor plan from depth pictures, for a simulator that offers no map."""

from collections.abc import Callable

import numpy as np

from ...camera import CameraPath
from ...geometry.projection import cells_of, invert, pixels, project, projections
from ...scenes.floor import HEAD, Floor
from ...scenes.objects import pose
from ...scenes.scene import EYE_HEIGHT
from .routes import Routes

SIZE = (384, 384)
_LENS = (0.35, 0.35, 0.5, 0.5)
"""A lens of 110 degrees. Pitched down, it sees from the feet to above the horizon."""
_PITCH, _YAWS = -40, range(0, 360, 60)
_EXTENT = (18.0, 18.0)
"""How many metres from the origin the floor is mapped, along each axis."""
_TRUSTED_METRES = 9.0
"""Depth beyond this is too coarse to tell the ground from an obstacle."""
_STEP = 0.15
"""Anything within this many metres of the ground is level enough to walk on."""
_STATIONS = 12
"""The number of spots that the survey looks round from."""


def survey(measure: Callable[[CameraPath], np.ndarray]) -> Floor:
    """Map the floor by looking round from the origin, then from the furthest spots known to be reachable.

    `measure` gives the depth at one pose, at `SIZE`. A cell is open only if level ground was seen there and nothing
    between ankle and head, so drops, stairs and unseen ground all count as blocked.
    """
    floor = Floor.empty(_EXTENT)
    border, stations = floor.blocked, [np.zeros(2)]
    ground, obstacles = np.zeros_like(border), np.zeros_like(border)
    for _ in range(_STATIONS):
        for yaw in _YAWS:
            view = CameraPath([pose(stations[-1][0], stations[-1][1], yaw, _PITCH, EYE_HEIGHT)], _LENS)
            _mark(floor, ground, obstacles, projections(view)[0], invert(measure(view)))
        floor = Floor(border | obstacles | ~ground, floor.cell)
        routes = Routes(floor)
        stations.append(routes.places[routes.remoteness(np.array(stations)).argmax()])
    return floor


def _mark(
    floor: Floor, ground: np.ndarray, obstacles: np.ndarray, camera: np.ndarray, inverse_depth: np.ndarray
) -> None:
    seen = np.linalg.inv(camera) @ pixels(np.maximum(inverse_depth, 1e-6))
    points, trusted = seen[:3] / seen[3], inverse_depth.ravel() > 1 / _TRUSTED_METRES
    height = -points[1]
    obstacles[floor.cells(points[::2, trusted & (height > _STEP) & (height < HEAD)].T)] = True

    x, z = floor.points(np.argwhere(np.ones_like(ground))).T
    u, v, _ = project(camera, np.stack([x, np.zeros_like(x), z, np.ones_like(x)]))
    cells, inside = cells_of(u, v, SIZE)
    ground |= (inside & (trusted & (np.abs(height) < _STEP))[cells]).reshape(ground.shape)
