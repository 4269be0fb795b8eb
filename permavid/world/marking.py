"""Marking the pixels of new footage that are no memory of their place.

Those are what is seen to move, overlays, what a segmenter takes for alive, and what the user has masked.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ..camera import CameraPath
from ..errors import InputError
from ..media.filters import grow, nearest
from ..media.images import as_mask, is_one_mask
from ..memory.moving import LASTS, ROAMS, Marked, packed
from ..tracking.chunks import LEAST_SIDE
from ..tracking.motion import SmallFrame, find_moving
from ..tracking.overlays import find_overlays
from ..tracking.segmenter import Segmenter
from .staged_footage import StagedFootage

_HALO = 0.01
"""A segmenter's outline grows by this share of the picture, for hair, blur and the soft edge of predicted depth."""


def each_mask(masks: Any) -> Iterator[Any]:
    """Go through masks that are given either as one or as several."""
    return iter([masks] if is_one_mask(masks) else masks)


def with_masks(staged: StagedFootage, masks: Any) -> StagedFootage:
    """Attach the user's masks of what moves to some footage: one for the first frame, or one for each."""
    if masks is None:
        return staged
    freed = tuple(packed(as_mask(mask, staged.size) * LASTS) for mask in each_mask(masks))
    if len(freed) not in (1, len(staged)):
        raise InputError(
            f"There are {len(freed)} masks of what moves, for {len(staged)} frames. Give one, or one for each."
        )
    return replace(staged, freed=freed)


def marked(staged: StagedFootage, segmenter: Segmenter | None) -> StagedFootage:
    """Mark footage that has its poses. A segmenter looks only at the last frame, from which the video goes on."""
    return staged.with_marks(_marks(staged, segmenter))


def _marks(staged: StagedFootage, segmenter: Segmenter | None) -> Iterator[np.ndarray]:
    path = CameraPath.concatenate([segment.path for segment in staged.segments])
    sure = staged.joined("measured") if "measured" in staged.segments[0].names else np.ones(len(staged), bool)

    def still(frame: int) -> SmallFrame:
        return SmallFrame.of(staged.read("rgb", frame), staged.read("depth", frame), path[frame])

    overlays = find_overlays(lambda frame: staged.read("rgb", frame), len(staged))
    first = Marked(staged.marks(0), staged.read("depth", 0), path[0])
    for frame, mask in enumerate(find_moving(still, sure & (max(staged.size) >= LEAST_SIDE))):
        marks = staged.marks(frame) | nearest(mask * ROAMS, staged.size) | overlays(frame) * ROAMS
        if frame and len(staged.freed) == 1:
            marks |= first.lasting_in(staged.read("depth", frame), path[frame])
        if segmenter and frame == len(staged) - 1:
            marks |= grow(segmenter.subjects(staged.read("rgb", frame)), _HALO * max(staged.size)) * (ROAMS | LASTS)
        yield marks
