"""Finding what is laid over a clip and is no part of its scene: subtitles, logos, letterbox bars and black frames.

Such things stick to the screen. Tracked, they would hold the camera back; remembered, they would hang in the world.
"""

from collections.abc import Callable
from functools import cache, lru_cache

import cv2
import numpy as np

from ..media.filters import grid, nearest, square
from ..media.images import resize, size_of

_PIXELS = 512 * 288
"""Pictures are compared at about this many pixels, where small print is still legible."""
_GAPS = (4, 8, 12)
"""Lettering must hold still over the frames this far before, or this far after. Subtitles last twice as long."""
_STROKE = 4
"""The strokes of letters are at most twice this many pixels wide."""
_UNCHANGED = 14
"""Compression changes a pixel of lettering by up to this many levels."""
_BRIGHT = 220
"""Lettering is white or yellow, or has an outline that is: brighter than this many levels."""
_STEADY = 0.55
"""In a patch of lettering, at least this share of the bright strokes holds still. Glitter does so by chance."""
_BOLD = 10
"""Letters have gradients of at least this many levels a pixel in every direction, unlike a line or distant scenery."""
_EDGE = 20
"""An edge of this many levels shows whether the camera moves."""
_MOVED = 0.3
"""It does if three edges in four change by this share of their contrast. If not, the scene holds still like text."""
_MIDDLE = 0.22
"""Lettering comes within this share of the picture's rim. What holds still in the middle is a subject in an orbit."""
_LEAST_AREA = 0.001
"""The share of the picture that a logo or a word covers at least."""
_BLACK = 12
"""No pixel of a bar or of a black frame is brighter than this many levels."""

Box = tuple[slice, slice]


def find_overlays(picture: Callable[[int], np.ndarray], count: int) -> Callable[[int], np.ndarray]:
    """Make a function that gives the H×W mask of one frame's overlays, from one that reads each of `count` frames."""
    size = size_of(picture(0))
    small = grid(_PIXELS, size)
    gray = lru_cache(3 * _GAPS[-1])(lambda frame: resize(cv2.cvtColor(picture(frame), cv2.COLOR_RGB2GRAY), small))
    lit = np.any([gray(frame) > _BLACK for frame in range(0, count, 1 + count // 8)], axis=0)
    if count == 1 or not lit.any():  # A photo on a black ground, or a clip that is all dark, is a scene like any other.
        return lambda frame: np.zeros(size[::-1], bool)
    bars = _bars(lit.any(axis=1))[:, None] | _bars(lit.any(axis=0))

    @cache
    def lettering(frame: int) -> list[Box]:
        sides = [frame + way * np.array([0, *_GAPS]) for way in (-1, 1) if 0 <= frame + way * _GAPS[1] < count]
        return [box for side in sides for box in _lettering(np.array([*map(gray, side.clip(0, count - 1).tolist())]))]

    def overlays(frame: int) -> np.ndarray:
        found = bars | (gray(frame).max() <= _BLACK)
        for box in lettering(frame):
            found[box] = True
        return nearest(found.view(np.uint8), size).view(bool)

    return overlays


def _bars(lit: np.ndarray) -> np.ndarray:
    """Mark the dark lines at both ends of a row or column, if they are equally many. A night sky has no such twin."""
    before, after, lines = int(lit.argmax()), int(lit[::-1].argmax()), np.arange(len(lit))
    paired = min(before, after) > 0 and abs(before - after) <= 2
    return ((lines <= before) | (lines >= len(lit) - 1 - after)) & paired


def _lettering(grays: np.ndarray) -> list[Box]:
    """Find the boxes of thin, bright shapes that stay exactly the same in all these pictures while the scene moves."""
    change, (height, width), patch = np.ptp(grays, axis=0), grays[0].shape, 2 * _STROKE + 1
    strokes = [cv2.morphologyEx(one, cv2.MORPH_TOPHAT, square(_STROKE)) * (one > _BRIGHT) for one in grays]
    steady = np.min(strokes, axis=0) * (change <= _UNCHANGED)
    letters = cv2.cornerMinEigenVal(steady, patch) > (2 * _BOLD / 255) ** 2
    letters &= cv2.blur(steady, (patch, patch)) > _STEADY * cv2.blur(np.max(strokes, axis=0), (patch, patch))
    words = cv2.morphologyEx(letters.view(np.uint8), cv2.MORPH_CLOSE, np.ones((_STROKE, 8 * _STROKE), np.uint8))
    contrast = cv2.morphologyEx(grays[0], cv2.MORPH_GRADIENT, square(1))
    boxes, edges = list[Box](), contrast > _EDGE
    for x, y, across, down, area in cv2.connectedComponentsWithStats(words)[2][1:].tolist():
        rim = min(x / width, 1 - (x + across) / width, y / height, 1 - (y + down) / height)
        if area > _LEAST_AREA * width * height and rim < _MIDDLE:
            boxes.append(np.s_[max(y - _STROKE, 0) : y + down + _STROKE, max(x - _STROKE, 0) : x + across + _STROKE])
            edges[boxes[-1]] = False
    shares = cv2.dilate(change, square(1))[edges] / contrast[edges]
    return boxes if boxes and len(shares) and np.quantile(shares, 0.25) > _MOVED else []
