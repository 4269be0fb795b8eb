"""From an edited picture to the record that memory keeps."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, cast

import numpy as np

from ..depth.alignment import align
from ..depth.predictor import DepthPredictor
from ..edits.analysis import Analysis, analyse_edit
from ..edits.geometry import guess_depth
from ..errors import InputError
from ..geometry.projection import invert
from ..limits import MAX_FRAMES
from ..media.filters import blur, grow, magnitude
from ..media.images import as_depth, as_image, as_mask
from ..memory import Memory
from ..memory.moving import stored
from ..memory.tracing import trace
from ..store.records import Edit, Scope
from ..store.segment import Segment
from ..tracking.segmenter import Segmenter
from .view_check import check_view

_VISIBLY = 4
"""Levels."""
_MOVED, _SHARE_MOVED = 0.04, 0.05
"""Geometry has changed when this share of the mask is nearer or farther by this fraction."""


@dataclass(frozen=True, kw_only=True)
class EditRequest:
    """The arguments of `World.edit` that decide the record."""

    image: Any
    mask: Any
    scope: str
    depth: Any
    geometry: bool | None
    fade: int
    earlier_masks: Any
    predictor: DepthPredictor | None
    segmenter: Segmenter | None
    of_this_view: bool
    """Known to be, and so taken however little it looks like it."""


def record_edit(memory: Memory, asked: EditRequest, scratch: Path | None) -> Edit:
    _check_fade(memory, asked)
    before, old_depth, image = memory.frame(-1), memory.depth(-1), as_image(asked.image)
    given, masks = (
        None if asked.depth is None else as_depth(asked.depth, memory.size),
        _masks(memory, asked.earlier_masks),
    )
    analysis = analyse_edit(
        before,
        image,
        depth=old_depth if old_depth.any() else None,
        mask=asked.mask,
        scope="grade" if asked.fade else asked.scope,
        trust_mask=bool(asked.geometry) or given is not None,
        check_view=None if asked.of_this_view or asked.scope == "global" else partial(check_view, memory, image),
    )
    new_depth, geometry = _new_depth(before, old_depth, given, analysis, asked)
    local = analysis.scope == "local"
    extra = {"mask": analysis.mask} | stored([memory.marks(-1) * ~(analysis.mask & local)])
    if analysis.grade is not None:
        extra |= {"grade_matrix": analysis.grade.matrix, "grade_curves": analysis.grade.curves}
    if len(memory) > 1 and (local or geometry):
        region = _without_margin(before, analysis, new_depth < old_depth) if local else _moved(old_depth, new_depth)
        extra |= trace(
            memory, region, new_depth, geometry, masks, asked.segmenter.outline if asked.segmenter else None
        ).arrays
    segment = Segment.write(scratch, memory.index.path[-1], analysis.image[None], new_depth[None], **extra)
    return Edit(len(memory) - 1, cast(Scope, analysis.scope), geometry, segment, fade=asked.fade)


def _without_margin(before: np.ndarray, analysis: Analysis, nearer: np.ndarray) -> np.ndarray:
    """Around an added thing, what the mask has to spare is still true. A removed one may have parts that look alike."""
    changed = analysis.mask & (nearer | grow(magnitude(blur(analysis.image, 1) - blur(before, 1)) > _VISIBLY, 1))
    return changed if 2 * (nearer & changed).sum() > changed.sum() else analysis.mask


def check_no_fade(memory: Memory) -> None:
    """Refuse any edit while a grade is fading in."""
    if fading := memory.fading:
        left = fading.frame + fading.fade + 1 - len(memory)
        raise InputError(f"The grade at frame {fading.frame} is still fading in. Move on for {left} more frames first.")


def _check_fade(memory: Memory, asked: EditRequest) -> None:
    check_no_fade(memory)
    if asked.fade and (asked.scope not in ("auto", "grade") or not 0 < asked.fade <= MAX_FRAMES):
        raise InputError(f"Only a grade can fade in, over 1 to {MAX_FRAMES:,} frames.")


def _masks(memory: Memory, given: Any) -> dict[int, np.ndarray]:
    """By frame, less the blank ones. A sequence starts at the first frame."""
    masks = {} if given is None else dict(given if isinstance(given, Mapping) else enumerate(given))
    if wrong := [frame for frame in masks if not 0 <= frame < len(memory)]:
        raise InputError(f"There is a mask for frame {wrong[0]}, but the frames are 0 to {len(memory) - 1}.")
    return {frame: as_mask(one, memory.size) for frame, one in masks.items() if np.any(one) and frame < len(memory) - 1}


def _new_depth(
    before: np.ndarray, old: np.ndarray, given: np.ndarray | None, analysis: Analysis, asked: EditRequest
) -> tuple[np.ndarray, bool]:
    """The edited frame's depth, and whether the scene's shape has changed."""
    if analysis.scope == "none" or asked.fade:
        return old, False
    if given is not None and asked.geometry is not False:
        if analysis.scope != "local":
            new = align(given, old, True)(given)
            return new, bool(_moved(old, new).mean() > _SHARE_MOVED / 10)
        new = _merged(old, given, True, analysis.mask)
        return new, bool(asked.geometry or _moved(old, new)[analysis.mask].mean() > _SHARE_MOVED)
    if analysis.scope == "local" and (analysis.geometry if asked.geometry is None else asked.geometry):
        return _estimated(before, old, analysis, asked.predictor), True
    return old, False


def _estimated(
    before: np.ndarray, old_depth: np.ndarray, analysis: Analysis, predictor: DepthPredictor | None
) -> np.ndarray:
    if predictor is not None:
        prediction = np.asarray(predictor.predict(analysis.image[None]))[0]
        return _merged(old_depth, prediction, predictor.metric, analysis.mask)
    if analysis.depth is None:
        return old_depth
    return analysis.depth if analysis.geometry else guess_depth(before, analysis.image, analysis.mask, old_depth)


def _merged(old_depth: np.ndarray, prediction: np.ndarray, metric: bool, mask: np.ndarray) -> np.ndarray:
    """The prediction inside the mask, on the scale that the rest of the frame has."""
    aligned = align(prediction, old_depth * ~mask, metric)(prediction)
    return np.where(mask | (old_depth == 0), aligned, old_depth)


def _moved(old_depth: np.ndarray, new_depth: np.ndarray) -> np.ndarray:
    old, new = invert(old_depth), invert(new_depth)
    return (np.abs(new - old) > _MOVED * np.maximum(old, new)) & (old > 0) & (new > 0)
