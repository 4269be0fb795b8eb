"""How much of a place a clip covers, and how often it comes back to a view."""

import numpy as np
from scipy.spatial import KDTree

from ...camera import CameraPath
from ...geometry.projection import cells_of, invert, pixels, project, projections
from ...media.images import SKY

PROXY_SIZE = (48, 32)
SAME_VIEW, LOST_VIEW = 0.5, 0.1
NEARBY_METRES = 2.0
_MOST_VIEWS = 500
_DEPTH_TOLERANCE = 0.15


def revisit_rate(path: CameraPath, depths: np.ndarray) -> float:
    """The share of frames that come back to an earlier view which was lost in between.

    Two frames have the same view when each sees half of the other's surface. A view is lost once a frame sees under a
    tenth of it, so standing still or drifting is no revisit. `depths` may be small; every second frame is measured,
    or fewer in a very long clip.
    """
    stride = max(2, -(-len(path) // _MOST_VIEWS))
    seen = _overlaps(path[::stride], invert(depths[::stride]))
    lost = np.logical_or.accumulate(np.triu(seen < LOST_VIEW), axis=1)
    return float((lost & (np.minimum(seen, seen.T) >= SAME_VIEW)).any(axis=0).mean())


def _overlaps(path: CameraPath, inverse_depth: np.ndarray) -> np.ndarray:
    """At [a, b], the share of the surface in frame a that frame b sees. Sky is no surface."""
    count, height, width = inverse_depth.shape
    cameras, seen = projections(path), np.zeros((count, count))
    samples = pixels(inverse_depth).reshape(count, 4, height, width)[..., 1::4, 1::4].reshape(count, 4, -1)
    offsets = np.arange(count)[:, None] * (height * width)
    for frame, points in enumerate(samples):
        solid = points[:, points[3] > 1.5 / SKY]
        u, v, expected = project(cameras @ np.linalg.inv(cameras[frame]), solid)
        cells, inside = cells_of(u, v, (width, height))
        unhidden = inverse_depth.take(cells + offsets) < expected * (1 + _DEPTH_TOLERANCE)
        seen[frame] = (inside & unhidden).sum(axis=1) / max(solid.shape[1], 1)
    return seen


def coverage(places: np.ndarray, trail: np.ndarray) -> float:
    """The share of the (x, z) `places` that the trail passes within two metres of."""
    return float(np.isfinite(KDTree(trail).query(places[::7], distance_upper_bound=NEARBY_METRES)[0]).mean())
