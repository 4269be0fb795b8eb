"""Leaving the current view's depth edges out of a warp, as Uni3C's point clouds do.

Estimated depth is soft: across an object's outline it ramps from near to far. Seen from the side, the pixels on that
ramp fly apart and litter the gap behind the object. Each warped pixel is traced back into the current view, and dropped
if it lands at such a ramp with a depth between those of its two sides.
"""

from dataclasses import replace

import cv2
import numpy as np

from ..camera import CameraPath
from ..geometry.projection import cells_of, invert, pixels, project, projections
from ..media.filters import square
from ..memory import Rendering

_STEEP = 10.0
"""Uni3C's threshold: inverse depth that would cross its whole range this many times in the picture's longer side."""
_REACH, _SIDE = 1 / 64, 0.04
"""A ramp's sides are sought within this share of the picture, and this share of its height still belongs to each."""


def without_depth_edges(warped: Rendering, path: CameraPath) -> Rendering:
    """`path` and `warped` begin with the current view, which stays whole."""
    height, width = (inverse_depth := invert(warped.depth[0])).shape
    around = square(max(3, round(_REACH * max(height, width))))
    low, high = cv2.erode(inverse_depth, around), cv2.dilate(inverse_depth, around)
    slope = np.hypot(*(cv2.Sobel(inverse_depth, cv2.CV_32F, *axis, scale=1 / 8) for axis in ((1, 0), (0, 1))))
    if not (known := low > 0).any():
        return warped
    # A flat wall has next to no range, and all its noise would count as edges.
    span = max(np.ptp(inverse_depth[known]), np.median(inverse_depth[known]))
    steep = slope * max(height, width) > _STEEP * span
    edges = (cv2.dilate(steep.view(np.uint8), square(2)).view(bool) & known).ravel()
    low, high = low + _SIDE * (high - low), high - _SIDE * (high - low)
    matrices, kept = projections(path), warped.known.copy()
    for view in range(1, len(path)):
        u, v, there = project(matrices[0] @ np.linalg.inv(matrices[view]), pixels(invert(warped.depth[view])))
        cells, inside = cells_of(u, v, (width, height))
        (suspects,) = np.nonzero(inside & edges[cells])
        cells, there = cells[suspects], there[suspects]
        flying = np.zeros((height, width), np.uint8)
        flying.flat[suspects[(low.flat[cells] < there) & (there < high.flat[cells])]] = 1
        kept[view] &= cv2.dilate(flying, square(2)) == 0
    return replace(warped, known=kept)
