"""From a comparison to the region that an edit touched."""

import cv2
import numpy as np

from .comparison import Comparison
from .filters import grow, parts, shrink

SURE, LIKELY = 9.0, 4.0
"""Multiples of the noise: what starts a region, and what extends one, as a faint shadow does."""


def changed_pixels(comparison: Comparison) -> np.ndarray:
    """The pixels that differ beyond doubt, with the fainter differences that touch them."""
    surprise = comparison.surprise
    least = max(6, 1e-4 * surprise.size)
    changed = np.zeros(surprise.shape, bool)
    for window, part in parts(surprise > LIKELY):
        if np.count_nonzero(surprise[window][part] > SURE) >= least:
            changed[window] |= part
    return changed


def cover(changed: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """A mask with room to spare: parts of an object often match what was there before, and show no difference."""
    margin = max(1.0, 0.006 * np.sqrt(changed.size))
    joined = shrink(grow(changed, 3 * margin), 3 * margin) | changed
    mask = np.zeros(changed.shape, bool)
    for window, part in parts(joined):
        mask[window] |= _filled(part, changed.size)
    return _continued(grow(mask, margin), valid)


def _filled(part: np.ndarray, frame_area: int) -> np.ndarray:
    """The convex hull, unless that would take in much of the frame that didn't change."""
    hull = cv2.fillConvexPoly(np.zeros(part.shape, np.uint8), cv2.convexHull(cv2.findNonZero(part.astype(np.uint8))), 1)
    return part | (hull > 0) if np.count_nonzero(hull) - np.count_nonzero(part) < 0.02 * frame_area else part


def _continued(mask: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """Carry the mask on through the border that the edited picture doesn't reach."""
    from scipy.ndimage import distance_transform_edt

    if valid.all() or not (mask & ~valid).any():
        return mask
    rows, columns = distance_transform_edt(~valid, return_distances=False, return_indices=True)
    return mask | mask[rows, columns]
