"""Deciding where something stands in front of an edited surface, in another frame.

The picture from before the edit shows what that surface looks like. Once it is aligned with the other frame, the two
differ only where something else is in the way. Depth and the marks on moving things are too coarse to draw an outline,
so they only lower the difference that is needed.
"""

import cv2
import numpy as np
from scipy.ndimage import binary_fill_holes

from ..media.filters import square

_NOISE = 6.0
"""Levels by which two aligned pictures of one surface differ through grain and compression."""
_USUAL = 2.5
"""How many times its median difference over the clip a pixel may differ, as on water, leaves or a screen."""
_NEARER = 0.15
"""The depth gap that counts as much as a difference of `_NOISE` levels."""
_MARKED = 0.6
"""What a mark for a moving thing counts, on the same scale."""
_SURE = 3.5
"""The evidence that starts an occluded region."""
_LIKELY = 1.5
"""The evidence that extends one."""
_BRIDGED = 4
"""Pixels. Gaps of up to twice this width are closed, since parts of a thing match what is behind it by chance."""


def difference(expected: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Return the H×W levels by which two uint8 pictures differ, beyond what a slip of one pixel would explain."""
    expected, seen = (cv2.GaussianBlur(one, (3, 3), 0) for one in (expected, seen))
    outside = [
        cv2.max(cv2.subtract(one, cv2.dilate(other, square(1))), cv2.subtract(cv2.erode(other, square(1)), one))
        for one, other in ((expected, seen), (seen, expected))
    ]
    red, green, blue = cv2.split(cv2.max(*outside))
    return cv2.max(cv2.max(red, green), blue)


def occluded(levels: np.ndarray, usual: np.ndarray, gap: np.ndarray, marked: np.ndarray, aligned: bool) -> np.ndarray:
    """Return the H×W mask of what hides a surface.

    `levels` is the `difference` of the pictures, and `usual` its median over the clip. `gap` is the depth gap by which
    the frame's surface is nearer, and `marked` shows what moves. Unless the pictures are known to be `aligned`, they
    can't clear a pixel that depth calls hidden.
    """
    hints = gap.clip(min=0) / _NEARER + np.float32(_MARKED) * marked
    unlike = levels / (_NOISE + _USUAL * usual.astype(np.float32) * (1 - hints).clip(min=0))
    evidence = unlike + hints
    seeds = cv2.erode(((evidence > _SURE) & (unlike > aligned - 0.01)).view(np.uint8), square(1)).view(bool)
    if not seeds.any():
        return seeds
    labels = cv2.connectedComponents((evidence > _LIKELY).view(np.uint8))[1]
    regions = np.isin(labels, labels[seeds]).view(np.uint8)
    closed = binary_fill_holes(cv2.morphologyEx(regions, cv2.MORPH_CLOSE, square(_BRIDGED)))
    return cv2.dilate(closed.view(np.uint8), square(1)).view(bool)
