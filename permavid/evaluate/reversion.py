"""Reversion: when the camera comes back to an edited region, is it nearer its old look or its new one?"""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from ..media.images import resize
from ..memory.geometry import grid, nearest
from .footage import Change, Footage
from .poses import Pair, Poses
from .score import Score
from .views import turned

_PIXELS = 40_000
_LEAST_CHANGE = 6
"""Levels by which a pixel must differ between the two looks in order to tell them apart."""
_IN_VIEW = 0.5


def reversion(footage: Footage, poses: Poses, revisits: Sequence[Pair]) -> Score:
    """The share of returning frames that are nearer the old look. By frame, 0 is the new look and 1 the old."""
    ends = [*(edit.frame for edit in footage.edits[1:]), len(footage)]
    paired, oldness = {later for _, later in revisits}, {}
    for edit, end in zip(footage.edits, ends, strict=True):
        oldness.update(_oldness(footage, edit, poses.at_place_of(edit.frame)[:end], paired))
    if not oldness:
        return Score(missing="The camera never comes back to where it stood for an edit and looks at what changed.")
    return Score(float(np.mean([value > 0.5 for value in oldness.values()])), oldness)


def _oldness(footage: Footage, edit: Change, in_place: np.ndarray, paired: set[int]) -> Iterator[tuple[int, float]]:
    """A frame returns if it repeats a pose, or if the region has been out of view since the edit."""
    size, view = grid(_PIXELS, footage.size), footage.path[edit.frame]
    old, new = resize(edit.before, size), resize(edit.after, size)
    region = nearest(edit.mask.view(np.uint8), size).view(bool) & (cv2.absdiff(old, new).max(axis=2) >= _LEAST_CHANGE)
    frames = [int(frame) for frame in np.flatnonzero(in_place) if frame > edit.frame and region.any()]
    unbroken = edit.frame
    for frame, image in zip(frames, footage.read(frames), strict=True):
        picture, known = turned(resize(image, size), footage.path[frame], view)
        seen = region & known
        if seen.sum() < _IN_VIEW * region.sum():
            continue
        unbroken += frame == unbroken + 1
        if frame > unbroken or frame in paired:
            from_old, from_new = (cv2.norm(picture, look, cv2.NORM_L1, seen.view(np.uint8)) for look in (old, new))
            yield frame, from_new / (from_old + from_new)
