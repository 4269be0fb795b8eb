"""The region that an edit touched, and whether it is global, local or none, given that editors recolour a little."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.ndimage import distance_transform_edt

from ..media.filters import LUMA_CHROMA, blur, grid, grow, magnitude, parts, pixels, sample, shrink
from ..media.images import resize, size_of
from .comparison import Comparison, compare
from .registration import Registered

_WORKING_PIXELS = 1024 * 576
"""Larger pictures are compared at this size."""
MOST_LOCAL = 0.4
"""The largest share of the frame that a local edit changes, unless it is all one thing."""
_LEAST_REST = 0.2
"""The least share of the frame that a local edit leaves as it was."""
_SURE = 9.0
"""The multiple of the noise at which a difference starts a changed region."""
_BROAD = 5.5
"""The multiple at which it does so if it is broad, and no mere line along an edge."""
_LIKELY = 3.5
"""The multiple at which it extends a region."""


@dataclass(frozen=True)
class Drift:
    """How the picture changed outside the edited region."""

    levels: float
    """The root mean square change of colour."""
    strength: float
    """The same, as a multiple of what an editor does unasked: 3 levels and 4%."""
    chroma: float
    """The change of hue and saturation, apart from a tint, as a share of the picture's variety of colour."""
    noise: float
    """The levels that no recolouring explains, at a typical pixel."""

    @property
    def is_incidental(self) -> bool:
        """Whether it can be an editor's side effect while it works on one place."""
        return self.strength < 2 and self.chroma < 0.6 and self.noise < 5


@dataclass(frozen=True)
class Verdict:
    """How far an edit reaches."""

    scope: str
    """One of "global", "local" and "none"."""
    mask: np.ndarray
    """What changed. For a global edit this is every clear difference, for a user who calls it local."""


def decide_scope(before: np.ndarray, after: Registered) -> Verdict:
    """Decide whether an edit changed the whole picture, a part of it, or nothing."""
    old, new, valid = working_size(before, after.image, after.valid)
    valid = _inset(valid) if after.moved else valid
    comparison = compare(old, new, valid)
    changed = _changed_pixels(comparison, _inset(valid) if after.moved else valid)
    mask = _cover(changed, valid, float(np.median(comparison.unexplained)))
    scope = _scope(old, comparison, changed, mask, valid, after.moved)
    if scope == "global":
        mask = _cover((magnitude(comparison.change) > 4) | changed, valid, 0)
    return Verdict(scope, resize(mask.astype(np.float32), size_of(before)) > 0.25)


def measure_drift(before: np.ndarray, after: np.ndarray, where: np.ndarray) -> Drift:
    """Measure how much the colours changed at the pixels `where`, which an edit was not meant to touch."""
    old, new, where = working_size(before, after, where)
    return _drift(old, compare(old, new, where), where)


def working_size(
    before: np.ndarray, after: np.ndarray, where: np.ndarray, most: int = _WORKING_PIXELS
) -> tuple[np.ndarray, ...]:
    """Shrink two pictures and a mask to at most about so many pixels."""
    size = grid(most, size_of(where)) if where.size > most else size_of(where)
    return resize(before, size), resize(after, size), resize(where.astype(np.float32), size) > 0.5


def convex_hull(mask: np.ndarray) -> np.ndarray:
    """Fill the convex hull of a mask that is not empty."""
    corners = cv2.convexHull(cv2.findNonZero(mask.view(np.uint8)))
    return cv2.fillConvexPoly(np.zeros(mask.shape, np.uint8), corners, 1) > 0


def _inset(valid: np.ndarray) -> np.ndarray:
    """Shrink the valid region, since sharpening and resampling carry whatever filled the border a little way in."""
    return shrink(np.pad(valid, 1), 1 if min(valid.shape) < 100 else 3)[1:-1, 1:-1]


def _scope(
    before: np.ndarray, comparison: Comparison, changed: np.ndarray, mask: np.ndarray, valid: np.ndarray, moved: bool
) -> str:
    if (valid & ~mask).mean() < _LEAST_REST or (mask.mean() > MOST_LOCAL and not _one_thing(changed, mask)):
        return "global"
    drift = _drift(before, comparison, valid & ~mask)
    if not changed.any():
        untouched_by_a_model = not moved and drift.noise < 0.3
        deliberate = drift.strength > (0.6 if untouched_by_a_model else 1) or drift.chroma > 0.35 or drift.noise > 4
        return "global" if deliberate else "none"
    stands_out = np.quantile(comparison.unexplained[changed], 0.9) > 3 * drift.levels
    scattered = sum(1 for _ in parts(mask)) >= 6 and mask.mean() > 0.1
    return "local" if drift.is_incidental and not scattered and (stands_out or drift.strength < 1.2) else "global"


def _one_thing(changed: np.ndarray, mask: np.ndarray) -> bool:
    """Whether a large change is one solid thing.

    A style's outlines are not, being one thin web. Nor is a new sky or snow, which fills the picture's top or bottom.
    """
    if changed.sum() < 0.6 * mask.sum():
        return False
    largest = max(np.count_nonzero(part) for _, part in parts(changed))
    margin = len(changed) // 20
    return bool(largest > 0.7 * changed.sum() and changed[[margin, -1 - margin]].mean(axis=1).max() < 0.93)


def _drift(before: np.ndarray, comparison: Comparison, where: np.ndarray) -> Drift:
    chosen = sample(where, 20_000)
    colours, change = pixels(blur(before, 2), chosen), pixels(blur(comparison.change * where[..., None], 2), chosen)
    levels, brightness = (float(np.sqrt(np.mean(values**2))) for values in (change, colours))
    variety, shift = (float(np.linalg.norm((values @ LUMA_CHROMA[1:].T).std(axis=0))) for values in (colours, change))
    noise = float(np.median(pixels(comparison.unexplained, chosen)))
    return Drift(levels, levels / (3 + 0.04 * brightness), shift / (variety + 5), noise)


def _changed_pixels(comparison: Comparison, trusted: np.ndarray) -> np.ndarray:
    """Find the `trusted` pixels that clearly differ, and the fainter differences that touch them, such as shadows."""
    surprise = comparison.surprise
    seeds = (surprise > _SURE) | ((surprise > _BROAD) & shrink(surprise > _LIKELY, 2 + 0.003 * np.sqrt(surprise.size)))
    seeds &= trusted
    changed = np.zeros(surprise.shape, bool)
    for window, part in parts(surprise > _LIKELY):
        if np.count_nonzero(seeds[window][part]) >= max(3, 1e-4 * surprise.size):
            changed[window] |= part
    return changed & ~_halo(comparison.unexplained)


def _cover(changed: np.ndarray, valid: np.ndarray, noise: float) -> np.ndarray:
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
    hull = convex_hull(changed)
    return changed | (hull if np.count_nonzero(hull & ~changed) < allowance else shrink(group, gap))


def _continued(mask: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """Carry the mask on through the border that the edited picture doesn't reach."""
    if not (mask & ~valid).any():
        return mask
    rows, columns = distance_transform_edt(~valid, return_distances=False, return_indices=True)
    return mask | mask[rows, columns]
