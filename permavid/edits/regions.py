"""From a comparison to the region that an edit touched."""

import cv2
import numpy as np

from ..media.filters import grow, parts, shrink
from .comparison import Comparison

SURE = 9.0
"""The multiple of the noise at which a difference starts a changed region."""
BROAD = 5.5
"""The multiple at which it does so if it is broad, and no mere line along an edge."""
LIKELY = 3.5
"""The multiple at which it extends a region."""


def changed_pixels(comparison: Comparison, trusted: np.ndarray) -> np.ndarray:
    """Find the `trusted` pixels that clearly differ, and the fainter differences that touch them, such as shadows."""
    surprise = comparison.surprise
    seeds = (surprise > SURE) | ((surprise > BROAD) & shrink(surprise > LIKELY, 2 + 0.003 * np.sqrt(surprise.size)))
    seeds &= trusted
    changed = np.zeros(surprise.shape, bool)
    for window, part in parts(surprise > LIKELY):
        if np.count_nonzero(seeds[window][part]) >= max(3, 1e-4 * surprise.size):
            changed[window] |= part
    return changed & ~_halo(comparison.unexplained)


def cover(changed: np.ndarray, valid: np.ndarray, noise: float) -> np.ndarray:
    """Turn changed pixels into a mask with room to spare, since parts of an object often match what was there before.

    `noise`, in levels, hides the faint ends of shadows, so it widens the margin.
    """
    margin = max(1, (0.003 + 0.004 * min(noise, 2)) * np.sqrt(changed.size))
    gap = 0.02 * np.sqrt(changed.size)
    mask = np.zeros(changed.shape, bool)
    for window, group in parts(grow(changed, gap)):
        mask[window] |= _filled(group, changed[window] & group, gap, 0.02 * changed.size)
    return grow(_continued(grow(mask, 1.5), valid), margin)


def _halo(difference: np.ndarray) -> np.ndarray:
    """Find the pixels that differ only because smoothing spread a much stronger difference beside them."""
    return difference < 0.08 * cv2.dilate(difference, np.ones((7, 7)))


def _filled(group: np.ndarray, changed: np.ndarray, gap: float, allowance: float) -> np.ndarray:
    """Fill the convex hull of nearby changes. If that adds more than `allowance` pixels, only close their gaps."""
    corners = cv2.convexHull(cv2.findNonZero(changed.astype(np.uint8)))
    hull = cv2.fillConvexPoly(np.zeros(group.shape, np.uint8), corners, 1) > 0
    return changed | (hull if np.count_nonzero(hull & ~changed) < allowance else shrink(group, gap))


def _continued(mask: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """Carry the mask on through the border that the edited picture doesn't reach."""
    from scipy.ndimage import distance_transform_edt

    if not (mask & ~valid).any():
        return mask
    rows, columns = distance_transform_edt(~valid, return_distances=False, return_indices=True)
    return mask | mask[rows, columns]
