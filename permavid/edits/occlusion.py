"""Deciding where something stands in front of an edited surface in another frame, and where a shadow falls on it.

The picture from before the edit shows what that surface looks like. Once it is aligned with the other frame, the two
differ only where something else is in the way. Depth and the marks on moving things are too coarse to draw an outline,
so they are hints, which lower the difference that is needed.
"""

import cv2
import numpy as np

from ..media.filters import LUMA, beyond_nearby_colours, blur, square, touching

_NOISE = 6.0
"""Levels by which two aligned pictures of one surface differ through grain and compression."""
_USUAL = 2.5
"""How many times its median difference over the clip a pixel may differ, as on water, leaves or a screen."""
_PARALLAX = 3
"""Pixels by which the details of an uneven surface may be out of place, where nothing hints at an obstacle."""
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
_PENUMBRA = 0.04
"""The most that a soft shadow darkens from one pixel to the next, as a share of the unshaded brightness."""
_DEEPEST_SHADOW = 0.35
"""The share of its brightness that a surface keeps in any shadow that can be told from a dark thing."""
_BRIGHTEST = 1.15
"""The most by which the light on one part of a surface may exceed the exposure that was fitted to all of it."""


def difference(expected: np.ndarray, seen: np.ndarray, slip: int = 1) -> np.ndarray:
    """Return the H×W levels by which two uint8 pictures differ, beyond what a `slip` of some pixels would explain."""
    expected, seen = (cv2.GaussianBlur(one, (3, 3), 0) for one in (expected, seen))
    return cv2.max(beyond_nearby_colours(expected, seen, slip), beyond_nearby_colours(seen, expected, slip))


def occlusion(
    expected: np.ndarray, seen: np.ndarray, usual: np.ndarray, gap: np.ndarray, marked: np.ndarray, aligned: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return the H×W mask of what hides a surface, and the H×W factor by which soft shadows darken it.

    `usual` is the pictures' median `difference` over the clip. `gap` is the depth gap by which the frame's surface is
    nearer, and `marked` shows what moves. Unless the pictures are `aligned`, they can't clear what depth calls hidden.
    """
    hints = gap.clip(min=0) / _NEARER + np.float32(_MARKED) * marked
    noise = _NOISE + _USUAL * usual.astype(np.float32) * (1 - hints).clip(min=0)
    noise[gap < -_NEARER] = np.inf  # What lies behind the surface can't hide it.
    unlike, light = difference(expected, seen) / noise, np.ones_like(hints)
    if not cv2.erode(unlike + hints, square(1)).max() > _LIKELY:
        return np.zeros(hints.shape, bool), light
    light = _soft_shadows(expected, seen, unlike < 1, gap < _NEARER / 3)
    shaded = cv2.convertScaleAbs(expected * light[..., None])
    unlike, far_off = (difference(shaded, seen, slip) / noise for slip in (1, _PARALLAX))
    strong = np.where(marked | (hints > 1), unlike, far_off)
    seeds = cv2.erode(((strong + hints > _SURE) & (strong >= aligned)).view(np.uint8), square(1)).view(bool)
    likely = touching(unlike + hints > _LIKELY, seeds)
    regions = cv2.morphologyEx(likely.view(np.uint8), cv2.MORPH_CLOSE, square(_BRIDGED))
    outlines, _ = cv2.findContours(regions, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return cv2.dilate(cv2.drawContours(regions, outlines, -1, 1, cv2.FILLED), square(1)).view(bool), light


def _soft_shadows(expected: np.ndarray, seen: np.ndarray, clear: np.ndarray, in_place: np.ndarray) -> np.ndarray:
    """Return the H×W factor by which shadows darken the surface, which is 1 outside them.

    A shadow keeps the surface's hue, and its depth is `in_place`. It is reached from the `clear` pixels without
    crossing an edge, which a thing of the same hue is not.
    """
    expected, seen = blur(expected, 1) + 1, blur(seen, 1) + 1
    light = (seen @ LUMA) / (expected @ LUMA)
    same_hue = cv2.inRange(cv2.absdiff(seen, expected * light[..., None]), (0,) * 3, (_NOISE,) * 3) > 0
    gentle = np.hypot(*np.gradient(light)) < _PENUMBRA
    plausible = same_hue & gentle & in_place & (light > _DEEPEST_SHADOW) & (light < _BRIGHTEST)
    surface = cv2.erode(plausible.view(np.uint8), square(1))
    shadow = touching(touching(surface.view(bool), clear) & (np.abs(light - 1) > 0.02), ~clear)
    return np.where(cv2.dilate(shadow.view(np.uint8), square(1)), light, np.float32(1))
