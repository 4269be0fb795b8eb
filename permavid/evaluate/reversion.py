"""Reversion: when the camera comes back to an edited region, is it nearer its old look or its new one?"""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from ..geometry.projection import invert, typical_inverse_depth
from ..media.filters import grid, nearest
from ..media.images import resize
from .footage import Change, Footage
from .poses import Pair, Tolerance
from .score import Score
from .views import seen_from

_PIXELS = 30_000
"""Frames are compared at about this many pixels."""
_LEAST_CHANGE = 6
"""A pixel must differ by this many levels between the two looks in order to tell them apart."""
_IN_VIEW = 0.5
"""A frame must show over this share of the edited region in order to be judged."""
_REACH = 0.25
"""Where depth is known, the camera may stand this share of the region's distance from where it stood."""


def reversion(footage: Footage, revisits: Sequence[Pair], tolerance: Tolerance) -> Score:
    """Score the share of returning frames that are nearer the old look. By frame, 0 is the new look and 1 the old."""
    ends = [*(edit.frame for edit in footage.edits[1:]), len(footage)]
    paired, oldness = {later for _, later in revisits}, dict[int, float]()
    for edit, end in zip(footage.edits, ends, strict=True):
        oldness.update(_oldness(footage, edit, _nearby(footage, edit, end, tolerance), paired))
    if not oldness:
        return Score(missing="The camera never comes back to where an edit was made and looks at what changed.")
    return Score(float(np.mean([value > 0.5 for value in oldness.values()])), oldness)


def _nearby(footage: Footage, edit: Change, end: int, tolerance: Tolerance) -> list[int]:
    inverse_depth = invert(edit.depths[:, edit.mask]).max(axis=0)
    reach = (
        _REACH / typical_inverse_depth(inverse_depth)
        if np.count_nonzero(inverse_depth) > 0.8 * inverse_depth.size
        else 0
    )
    places = footage.path.camera_to_world[:, :3, 3]
    distances = np.linalg.norm(places[edit.frame + 1 : end] - places[edit.frame], axis=1)
    return (edit.frame + 1 + np.flatnonzero(distances <= max(reach, tolerance.metres))).tolist()


def _oldness(footage: Footage, edit: Change, frames: list[int], paired: set[int]) -> Iterator[tuple[int, float]]:
    """Rate each returning frame from 0, the new look, to 1, the old.

    A frame returns if it repeats a pose, or if the region has been out of view since the edit.
    """
    size, view, unbroken = grid(_PIXELS, footage.size), footage.path[edit.frame], edit.frame
    old, new = resize(edit.before, size), resize(edit.after, size)
    region = nearest(edit.mask.view(np.uint8), size).view(bool) & (cv2.absdiff(old, new).max(axis=2) >= _LEAST_CHANGE)
    shapes = [invert(nearest(depth, size)) for depth in edit.depths]
    for frame, image in zip(frames, footage.read(frames), strict=True):
        small, taken = resize(image, size), footage.path[frame]
        (as_old, has_old), (as_new, has_new) = (seen_from(view, shape, small, taken) for shape in shapes)
        seen = region & has_old & has_new
        if seen.sum() <= _IN_VIEW * region.sum():
            continue
        unbroken += frame == unbroken + 1
        if frame > unbroken or frame in paired:
            from_old, from_new = (float(cv2.absdiff(a, b)[seen].mean()) for a, b in ((as_old, old), (as_new, new)))
            yield frame, from_new / max(from_old + from_new, 1e-9)
