"""Which stored frames show the surfaces that some coming views will see. It is judged from thumbnails of depth."""

from dataclasses import dataclass

import cv2
import numpy as np

from ..camera import CameraPath
from ..geometry.projection import between, cells_of, pixels, project, projections, typical_inverse_depth, z_buffer
from ..geometry.visibility import SAME_SURFACE, depth_gap, depth_test
from ..media.filters import Size, grid, square
from .index import Index

UNSURE = 0.3
"""How surely a frame shows a point that lies in its picture at a place where it has no depth."""
_AGREES = 0.05
"""Up to this depth gap between a point and a frame's surface, the frame surely shows the point."""
_DISAGREES = 0.3
"""From this gap on it surely doesn't. The range between is wide because stored poses and depth are not exact."""
_NO_PARALLAX = 0.04
"""Within this angle of a view, in radians as seen from a point, a frame sees what the view sees whatever its depth."""
_BEYOND = 0.7
"""The share of the way to a point that a frame must have come before it can be said to stand behind its surface."""


@dataclass(frozen=True)
class Visibility:
    """How some frames show a point of each cell of some views. Each array is frames × views × cells."""

    shown: np.ndarray
    """From 0 to 1: how surely the frame shows the point."""
    cells: np.ndarray
    """The flat number of the cell of the frame's thumbnail in which the point lies."""
    magnification: np.ndarray
    """The point's depth in the frame, over its depth in the view."""


def visibility(index: Index, frames: np.ndarray, views: CameraPath, cells: int, scenery: np.ndarray) -> Visibility:
    """Find the surfaces in about so many `cells` of each view, and test them against each of the `frames`.

    The surfaces are those of the frames in `scenery`. With none, the test is plain overlap of the fields of view.
    """
    size, stored = grid(cells, index.grid), index.inverse_depth[frames].astype(np.float32)
    points, found = _surfaces(index, scenery, views, size)
    to_frames = index.projections[frames] @ np.linalg.inv(projections(views[0]))
    test = depth_test(to_frames, np.hstack(list(between(views, views[0]).astype(np.float32) @ points)), stored)
    shape = len(frames), len(views), -1
    shown = test.inside.astype(np.float32).reshape(shape)
    if len(scenery):
        # A thumbnail is coarse: a point at an object's edge, or on a slope, may lie in the cell beside its own.
        beside = looked_up(np.array([cv2.dilate(one, square(1)) for one in stored]), test.cells)
        gap = np.maximum(test.gap, -depth_gap(beside, test.inverse_depth))
        agrees = ((_DISAGREES - gap) / (_DISAGREES - _AGREES)).clip(0, 1) * found.ravel()
        centres = (views.world_to_camera[:, :3] @ index.path.camera_to_world[frames, :, 3].T).astype(np.float32)
        centres = centres.swapaxes(1, 2)
        agrees = np.where(test.surface > 0, agrees, UNSURE).reshape(shape) * ~_behind(centres, points, views, size)
        parallax = np.linalg.norm(centres, axis=2).T[..., None] * points[:, 3]
        shown *= np.maximum(agrees, (2 - 2 * parallax / _NO_PARALLAX).clip(0, 1))
    magnification = points[:, 3] / test.inverse_depth.reshape(shape)
    return Visibility(shown, test.cells.reshape(shape), magnification)


def looked_up(thumbnails: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Return the values of one small map for each frame, at that frame's flat `cells`."""
    return np.array([one.take(at) for one, at in zip(thumbnails, cells, strict=True)])


def cover_greedily(
    table: np.ndarray, covered: np.ndarray, budget: int, least_gain: float, costs: np.ndarray | float = 1
) -> list[int]:
    """Pick rows of a frames × points table in turn, each the one that adds most to what is `covered` for its cost.

    A row must add more than `least_gain` on average. `covered` is raised in place.
    """
    picks: list[int] = []
    while len(picks) < budget and (gains := np.maximum(table - covered, 0).mean(axis=1)).max(initial=0) > least_gain:
        picks.append(int(np.argmax(gains * (gains > least_gain) / costs)))
        np.maximum(covered, table[picks[-1]], out=covered)
    return picks


def _surfaces(index: Index, frames: np.ndarray, views: CameraPath, size: Size) -> tuple[np.ndarray, np.ndarray]:
    """The nearest point that the frames have in each cell of each view, as views × 4 × cells, and where there is one.

    A cell without one gets a point at a typical distance.
    """
    stored = index.inverse_depth[frames].astype(np.float32)
    to_first = (projections(views[0]) @ np.linalg.inv(index.projections[frames])).astype(np.float32)
    cloud = (to_first @ pixels(stored)).swapaxes(0, 1).reshape(4, -1).compress(stored.ravel() > 0, axis=1)
    points = pixels(np.full((len(views), size[1], size[0]), typical_inverse_depth(stored[-1:])))
    found = np.zeros(points[:, 3].shape, bool)
    for view, move in enumerate(between(views[0], views)):
        u, v, inverse_depth = project(move, cloud)
        cells, inside = cells_of(u, v, size)
        cells, u, v, inverse_depth = (values.compress(inside) for values in (cells, u, v, inverse_depth))
        front = cv2.morphologyEx(z_buffer(cells, inverse_depth, size), cv2.MORPH_CLOSE, square(1)).ravel()
        found[view], points[view, 3] = front > 0, np.where(front > 0, front, points[view, 3])
        # A real stored point stands for its cell where there is one, since the cell's centre may be off the surface.
        real = depth_gap(front[cells], inverse_depth) < SAME_SURFACE
        points[view, [[0], [1], [3]], cells[real]] = u[real], v[real], inverse_depth[real]
    return points, found


def _behind(centres: np.ndarray, points: np.ndarray, views: CameraPath, size: Size) -> np.ndarray:
    """Whether each frame stands on the other side of each point's surface, as behind a thin wall.

    `centres` are the frames' positions in each view's axes. The slopes of inverse depth give a surface's plane as the q
    of q·x = 1, and a position is behind it where q·x > 1.
    """
    width, height = size
    fx, fy, cx, cy = views.intrinsics.T[..., None].astype(np.float32)
    u, v, one, inverse_depth = points.swapaxes(0, 1)
    slopes = np.gradient(inverse_depth.reshape(-1, height, width), 1 / height, 1 / width, axis=(1, 2))
    down, across = np.reshape(slopes, (2, *u.shape))
    planes = np.stack([across * fx, down * fy, inverse_depth - across * (u - cx) - down * (v - cy)], axis=1)
    rays = np.stack([(u - cx) / fx, (v - cy) / fy, one], axis=1)
    # Planes are unreliable at depth edges, so the frame must also stand well along the way to the point.
    way = centres @ (rays * (inverse_depth / (rays**2).sum(axis=1))[:, None])
    return ((centres @ planes > 1) & (way > _BEYOND)).swapaxes(0, 1)
