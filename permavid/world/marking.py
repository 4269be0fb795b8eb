"""Deciding what moves in new frames: what is seen to, what a segmenter takes for alive, and what the user has freed."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ..camera import CameraPath
from ..errors import InputError
from ..media.filters import grow, nearest
from ..media.images import as_mask
from ..memory.moving import LASTS, ROAMS, Marked, packed
from ..tracking.chunks import LEAST_SIDE
from ..tracking.motion import Still, find_moving
from ..tracking.segmenter import Segmenter
from .staged_footage import StagedFootage

_HALO = 0.01
"""The share of the picture that goes with an outline: hair, blur, and the soft edge of predicted depth."""


def each_mask(masks: Any) -> Iterator[Any]:
    """Of one mask, which may have channels, or of several."""
    single = not isinstance(masks, (list, tuple, Iterator)) and (np.ndim(masks) == 2 or np.shape(masks)[-1] <= 4)
    return iter([masks] if single else masks)


def with_masks(staged: StagedFootage, masks: Any) -> StagedFootage:
    """With the user's masks of what moves: one for the first frame, or one for each."""
    if masks is None:
        return staged
    freed = tuple(packed(as_mask(mask, staged.size) * LASTS) for mask in each_mask(masks))
    if len(freed) not in (1, len(staged)):
        raise InputError(
            f"There are {len(freed)} masks of what moves, for {len(staged)} frames. Give one, or one for each."
        )
    return replace(staged, freed=freed)


def marked(staged: StagedFootage, segmenter: Segmenter | None) -> StagedFootage:
    """A posed reel, with its marks. A segmenter looks only at the last frame, from which the video goes on."""
    return staged.with_marks(_marks(staged, segmenter))


def _marks(staged: StagedFootage, segmenter: Segmenter | None) -> Iterator[np.ndarray]:
    path = CameraPath.concatenate([segment.path for segment in staged.segments])
    sure = staged.joined("measured") if "measured" in staged.segments[0].names else np.ones(len(staged), bool)

    def still(frame: int) -> Still:
        return Still.of(staged.read("rgb", frame), staged.read("depth", frame), path[frame])

    first = Marked(staged.marks(0), staged.read("depth", 0), path[0])
    for frame, mask in enumerate(find_moving(still, sure & (max(staged.size) >= LEAST_SIDE))):
        marks = staged.marks(frame) | nearest(mask * ROAMS, staged.size)
        if frame and len(staged.freed) == 1:
            marks |= first.lasting_in(staged.read("depth", frame), path[frame])
        if segmenter and frame == len(staged) - 1:
            marks |= grow(segmenter.subjects(staged.read("rgb", frame)), _HALO * max(staged.size)) * (ROAMS | LASTS)
        yield marks
