"""Narrowing a memory of any length, by its poses alone, to the few frames that are worth a test of depth."""

import numpy as np

from ..camera import CameraPath
from .index import Index

_AIMS = np.array([(0.5, 0.5), (0.0, 0.5), (1.0, 0.5), (0.5, 0.0), (0.5, 1.0)])
"""Places in each coming view at which some frame should look, as fractions of the image."""
_POSITION_STEP = 0.12
"""Frames that stand within this share of the scene's depth of one another, and face the same way, are repeats."""
_AXIS_STEP = 0.15
"""Radians. Frames whose headings differ by less face the same way."""
_FACING = 3
"""How much it counts that a frame faces a place, against the logarithm of its distance from the view."""
_HASH = np.array([73_856_093, 19_349_663_000_017, 83_492_791_031, 2_654_435_761_003, 40_503_001_007, 97])
"""Large odd numbers that fold the coordinates of a cube into one key."""


def shortlist(index: Index, frames: np.ndarray, views: CameraPath, count: int) -> np.ndarray:
    """Choose at most `count` of `frames`, in time order: distinct views that stand near `views` and face their way."""
    if len(frames) <= count:
        return frames
    scale = index.typical_inverse_depth
    origin = views.camera_to_world[0, :3, 3]
    axes = index.path.camera_to_world[:, :3, 2][frames]
    centres = (index.path.camera_to_world[:, :3, 3][frames] - origin) * scale
    distinct = one_per_cube(np.hstack([centres / _POSITION_STEP, axes / _AXIS_STEP]) + 0.5, 1)
    if len(distinct) > count:
        places = (views.camera_to_world[:, :3, 3] - origin) * scale
        cost = _distance_cost(places, centres[distinct])[:, None] - _FACING * _aims(views) @ axes[distinct].T
        distinct = distinct[_take_turns(cost.reshape(-1, len(distinct)), count)]
    return frames[np.sort(distinct)]


def spread(items: np.ndarray, count: int) -> np.ndarray:
    """Choose at most `count` evenly spaced items, the last among them."""
    return items[np.linspace(len(items) - 1, 0, min(count, len(items))).round().astype(int)[::-1]]


def one_per_cube(points: np.ndarray, side: float) -> np.ndarray:
    """Return the numbers of the first of N×D points in each cube of a grid, in up to six dimensions."""
    keys = np.floor(points / max(side, 1e-6)).astype(np.int64) @ _HASH[: points.shape[1]]
    changes = np.flatnonzero(np.diff(keys, prepend=keys[:1] + 1))
    return changes[np.unique(keys[changes], return_index=True)[1]]


def _distance_cost(places: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Rate each distance by its logarithm, so that a far view of the right thing beats a near one of another."""
    squared = (places**2).sum(1)[:, None] - 2 * places @ centres.T + np.einsum("ij,ij->i", centres, centres)
    return 0.5 * np.log1p(squared.astype(np.float32))


def _aims(views: CameraPath) -> np.ndarray:
    """The directions in the world of the places to look at, as views × places × 3 unit vectors."""
    rays = np.ones((len(views), len(_AIMS), 3))
    rays[..., :2] = (_AIMS - views.intrinsics[:, None, 2:]) / views.intrinsics[:, None, :2]
    rays /= np.linalg.norm(rays, axis=2, keepdims=True)
    return (rays @ views.camera_to_world[:, :3, :3].transpose(0, 2, 1)).astype(np.float32)


def _take_turns(cost: np.ndarray, count: int) -> np.ndarray:
    """Take every row's cheapest column, then every row's second cheapest, until there are `count` different ones."""
    best = np.argpartition(cost, count, axis=1)[:, :count]
    ranked = np.take_along_axis(best, np.take_along_axis(cost, best, 1).argsort(axis=1), 1).T.ravel()
    return ranked[np.sort(np.unique(ranked, return_index=True)[1])[:count]]
