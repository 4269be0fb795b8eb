"""Whether a local edit changed the shape of the scene, and what that shape may be now.

Each connected change is one of three things. It is a removal if the old picture had an outline there and the new one
has none. It is an added solid if it has a new outline and casts a shadow. Anything else is flat: paint, a poster, a
logo, or an old thing in a new colour.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.ndimage import binary_fill_holes

from ..media.filters import LUMA, blur, grow, magnitude, nearest, parts, shrink
from ..media.images import size_of
from .scope import convex_hull, working_size

_STANDS_OUT = 2
"""How many times stronger than the texture on its calmer side an edge must be, to be part of an outline."""
_OUTLINED = 0.7
"""The share of a border that must have such an edge, for it to be a real thing's."""
_PLAIN_OUTLINED = 0.85
"""The same for a painted rectangle or disc, whose border meets edges by chance along up to 80% in a busy picture."""
_TEXTURE_KEPT = 0.7
"""The share of a surface's detail that must show through a new colour, for it to be the same surface."""
_LEAST_TEXTURE = 0.5
"""Levels per pixel. Fainter detail proves nothing."""
_FAINT = 4
"""The levels of change at which a shadow, or a part of a poster that is like the wall behind it, still counts."""
_LEAST_SHADOW = 0.03
"""The share of a change that must be shadow, for it to be a solid thing."""
_PLAIN_SHAPE = 0.96
"""The share of its convex hull that a poster or a disc fills. A thing together with its shadow fills less."""
_ON_A_WALL = 1.04
"""The ratio of depth from top to bottom below which a surface is upright, so that nothing can stand on it."""
_PATCH_PIXELS = 128 * 128
"""The size to which a larger change is shrunk, so that it is read alike at any size of picture."""


def changes_geometry(before: np.ndarray, after: np.ndarray, mask: np.ndarray) -> bool:
    """Whether some solid thing was added or removed under the mask."""
    return any(change.is_removal() or change.is_solid() for change in _changes(before, after, mask))


def changes_content(before: np.ndarray, after: np.ndarray, mask: np.ndarray) -> bool:
    """Whether anything under the mask is more than the same surface in another colour."""
    return not all(change.is_recoloured() for change in _changes(before, after, mask))


def guess_depth(before: np.ndarray, after: np.ndarray, mask: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """Guess the edited frame's depth without a depth model, given that geometry changed. It differs only in `mask`.

    Behind something removed, the surroundings continue. Something new stands on the surface under its lowest points.
    """
    guess = depth.astype(np.float32)
    for change in _changes(before, after, mask):
        if change.loses_outline():
            hole = grow(change.in_frame(change.area, mask), 6 + 0.01 * np.sqrt(mask.size)) & mask
            guess[hole] = np.maximum(_continue_rows(np.where(mask, 0, depth), hole), depth)[hole]
        else:
            solid = grow(shrink(change.area & ~change.shadow(), 1), 1)
            guess = _stand(guess, change.in_frame(solid if solid.sum() > change.area.sum() / 4 else change.area, mask))
    return guess


def covers_a_thing(picture: np.ndarray, area: np.ndarray) -> bool:
    """Whether a repainted area of a picture was a thing of its own, which may go on out of sight."""
    return bool(area.any()) and _follows_an_outline(picture, area, _PLAIN_OUTLINED if _is_plain(area) else _OUTLINED)


def _follows_an_outline(picture: np.ndarray, area: np.ndarray, share: float = _OUTLINED) -> bool:
    """Whether the border of an area is the outline of a thing in a picture.

    The picture must have an edge along this `share` of the border that runs its way, and stands out from the texture.
    """
    normals = np.dstack(np.gradient(blur(area, 1.5))[::-1])
    lengths = np.linalg.norm(normals, axis=2)
    slopes, rim = _slopes(picture).reshape(*area.shape, 2, 3), area & ~shrink(area, 1)
    across = magnitude(np.einsum("hwdc,hwd->hwc", slopes, normals / (lengths[..., None] + 1e-6)))
    strength = np.linalg.norm(slopes, axis=(2, 3)) / np.sqrt(3)
    sides = shrink(area, 3), grow(area, 9) & ~grow(area, 3)
    texture = min((float(np.median(strength[side])) for side in sides if side.any()), default=np.inf)
    least = _STANDS_OUT * texture + _LEAST_TEXTURE
    return bool(rim.any() and (cv2.dilate(across, np.ones((3, 3)))[rim] > least).mean() > share)


@dataclass(frozen=True)
class _Change:
    """One connected change, with float crops of both pictures that may be shrunk."""

    window: tuple[slice, slice]
    whole: np.ndarray
    """All the pixels that changed, even faintly, and what they enclose."""
    area: np.ndarray
    """The pixels that clearly changed."""
    before: np.ndarray
    after: np.ndarray

    def is_recoloured(self) -> bool:
        """Whether the old texture shows through, or both pictures have an edge all along the outline."""
        return self._keeps_texture() or all(_follows_an_outline(one, self.area) for one in (self.before, self.after))

    def loses_outline(self) -> bool:
        """Whether the edge along most of the outline was stronger before the edit."""
        rim = self.area & ~shrink(self.area, 1)
        old, new = (cv2.dilate(magnitude(_slopes(image)), np.ones((3, 3)))[rim] for image in (self.before, self.after))
        return bool(2 * (old > new).sum() > rim.sum())

    def is_removal(self) -> bool:
        """Whether a thing with an outline is gone. If it may include a shadow, half an outline will do."""
        area, share = (self.whole, _OUTLINED) if _is_plain(self.whole) else (self.area, _OUTLINED / 2)
        return _follows_an_outline(self.before, area, share) and self.loses_outline() and not self.is_recoloured()

    def is_solid(self) -> bool:
        """Whether the change is a new thing that casts a shadow. A plain shape is a poster, even with dark parts."""
        shaded = grow(shrink(self.whole & self.shadow(), 1), 1).sum() > _LEAST_SHADOW * self.whole.sum()
        return bool(shaded) and not _is_plain(self.whole) and not self.is_recoloured()

    def shadow(self) -> np.ndarray:
        """Find the pixels that only got darker, and kept their hue."""
        ratio = (blur(self.after, 0.7) + 4) / (blur(self.before, 0.7) + 4)
        darkening = ratio @ LUMA
        return (darkening < 0.98) & (darkening > 0.3) & (np.ptp(ratio, axis=2) < 0.3 * darkening)

    def in_frame(self, pixels: np.ndarray, mask: np.ndarray) -> np.ndarray:
        """Turn a mask over the crops into one over the whole frame, within the edit's `mask`."""
        whole = np.zeros_like(mask)
        whole[self.window] = nearest(pixels.view(np.uint8), size_of(mask[self.window]))
        return whole & mask

    def _keeps_texture(self) -> bool:
        """Whether each picture's inner detail is a mix of the other's colour channels."""
        if (inner := shrink(self.area, 3)).sum() < 12:
            return False
        old, new = (_slopes(image)[inner].reshape(-1, 3) for image in (self.before, self.after))
        strength = np.sqrt(max(np.mean(old**2), np.mean(new**2)))
        return bool(strength > _LEAST_TEXTURE and min(_explained(old, new), _explained(new, old)) > _TEXTURE_KEPT)


def _changes(before: np.ndarray, after: np.ndarray, mask: np.ndarray) -> Iterator[_Change]:
    """Yield the clear change in each part of the mask, without the mask's margin."""
    for window, part in parts(mask):
        old, new, part = working_size(before[window], after[window], part, _PATCH_PIXELS)
        old, new = old.astype(np.float32), new.astype(np.float32)
        difference = magnitude(blur(new - old, 0.7)) * part
        clear = difference > max(2.0, 0.25 * np.quantile(difference[part], 0.97)) if part.any() else part
        if clear.any():
            area, faint = shrink(grow(clear, 2), 2) | clear, magnitude(new - old) > _FAINT
            yield _Change(window, binary_fill_holes(area | shrink(grow(faint, 1), 1) & part), area, old, new)


def _is_plain(area: np.ndarray) -> bool:
    """Whether an area has a convex shape, such as a rectangle or a disc."""
    return bool(area.sum() > _PLAIN_SHAPE * convex_hull(area).sum())


def _slopes(image: np.ndarray) -> np.ndarray:
    """Return H×W×6 levels per pixel: the slope of each channel across, then of each channel down."""
    smooth = blur(image, 0.8)
    return np.dstack([cv2.Sobel(smooth, -1, 1, 0, scale=1 / 8), cv2.Sobel(smooth, -1, 0, 1, scale=1 / 8)])


def _explained(source: np.ndarray, target: np.ndarray) -> float:
    """Return the share of the N×3 `target` that a linear mix of the columns of `source` accounts for."""
    mixing = np.linalg.solve(source.T @ source + 0.02 * len(source) * np.eye(3), source.T @ target)
    return float(1 - np.sum((target - source @ mixing) ** 2) / (np.sum(target**2) + 1e-6)) if target.any() else 0.0


def _continue_rows(depth: np.ndarray, hole: np.ndarray) -> np.ndarray:
    """Fill the rows of a hole from both sides. Inverse depth is linear along a row of any plane."""
    filled, columns = depth.copy(), np.arange(depth.shape[1])
    for row in np.flatnonzero(hole.any(axis=1)):
        known = depth[row] > 0
        if known.any():
            filled[row] = 1 / np.interp(columns, columns[known], 1 / depth[row, known])
    return filled


def _stand(depth: np.ndarray, solid: np.ndarray) -> np.ndarray:
    """Put an upright thing on the surface under its lowest points. One that lies wholly on a wall stays flat."""
    rows = np.nonzero(solid & (depth > 0))[0]
    if not len(rows):
        return depth
    feet = solid & (depth > 0) & (np.arange(len(depth))[:, None] >= np.quantile(rows, 0.97))
    known = np.ma.masked_array(depth, ~solid | (depth <= 0))
    if np.quantile((known.max(axis=0) / known.min(axis=0)).compressed(), 0.8) < _ON_A_WALL:
        return depth
    distance = np.median(depth[feet])
    return np.where(solid & ((depth > distance) | (depth <= 0)), distance, depth)
