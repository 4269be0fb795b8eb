"""From an edited picture to the record that memory keeps."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, cast

import numpy as np

from ..depth.alignment import align
from ..depth.predictor import DepthPredictor
from ..edits.analysis import FEATHER, Analysis, analyse_edit, change_opacity
from ..edits.geometry import guess_depth
from ..errors import InputError
from ..geometry.projection import invert
from ..limits import MAX_FRAMES
from ..media.filters import Size, grow
from ..media.images import as_depth, as_image, as_mask, resize, size_of
from ..memory import Memory
from ..memory.full_size import full_picture, full_size
from ..memory.moving import stored
from ..memory.patches import moved_surfaces
from ..store.layers import Layer, layer_arrays
from ..store.records import Edit, Scope
from ..store.segment import Segment
from ..tracking.segmenter import Segmenter
from .view_check import check_view

_SHARE_MOVED = 0.05
"""The share of a local edit's mask that must be nearer or farther in the given depth, for geometry to have changed."""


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
    """Whether the picture is known to show the current view, and so is taken however little it looks like it."""


def record_edit(memory: Memory, asked: EditRequest, scratch: Path | None) -> Edit:
    """Read what an edited picture did to the newest frame, and write the file that holds all of that."""
    _check_fade(memory, asked)
    stored_frame, old_depth, image = memory.frame(-1), memory.depth(-1), as_image(asked.image)
    given = None if asked.depth is None else as_depth(asked.depth, memory.size)
    masks = _masks(memory, asked.earlier_masks)
    # A larger picture was edited from the frame at full size, which the stored frame only approximates.
    full = full_picture(memory, -1) if min(image.shape[1], full_size(memory)[0]) > memory.size[0] else stored_frame
    before = resize(full, memory.size)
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
    if local or (analysis.scope == "global" and full is not stored_frame):
        extra |= layer_arrays([_layer(full, image, analysis, full_size(memory))])
    rgb = np.where(grow(analysis.mask, FEATHER)[..., None], analysis.image, stored_frame)
    segment = Segment.write(scratch, memory.index.path[-1], rgb[None], new_depth[None], **extra)
    edit = Edit(len(memory) - 1, cast(Scope, analysis.scope), geometry, segment, fade=asked.fade)
    found = {"invented": np.packbits(memory.invented_after(edit))[None]}
    if edit.frame and (local or geometry):
        found |= memory.traced(edit, masks, asked.segmenter.outline if asked.segmenter else None).arrays
    return replace(edit, segment=segment.with_arrays(found, scratch))


def _layer(before: np.ndarray, edited: np.ndarray, analysis: Analysis, size: Size) -> Layer | None:
    """Cut the edit's own pixels out of the user's picture, at the world's full size.

    `before` has the size at which the two pictures can be compared: the full size, or else the working size.
    """
    after = analysis.at_size(edited, size_of(before))
    opacity = np.ones(before.shape[:2], np.float32)
    if analysis.scope == "local":
        opacity = change_opacity(before, after, resize(analysis.mask.astype(np.float32), size_of(before)) > 0)
    return Layer.cropped(resize(after, size), resize(opacity, size).clip(0, 1))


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
    """Check the masks of earlier frames, and return those that aren't blank by frame. A sequence starts at frame 0."""
    masks = {} if given is None else dict(given if isinstance(given, Mapping) else enumerate(given))
    if wrong := [frame for frame in masks if not 0 <= frame < len(memory)]:
        raise InputError(f"There is a mask for frame {wrong[0]}, but the frames are 0 to {len(memory) - 1}.")
    return {frame: as_mask(one, memory.size) for frame, one in masks.items() if np.any(one) and frame < len(memory) - 1}


def _new_depth(
    before: np.ndarray, old: np.ndarray, given: np.ndarray | None, analysis: Analysis, asked: EditRequest
) -> tuple[np.ndarray, bool]:
    """Decide on the edited frame's depth, and on whether the scene's shape has changed."""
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
    """Take a prediction inside the mask, on the scale that the old depth has in the rest of the frame."""
    aligned = align(prediction, old_depth * ~mask, metric)(prediction)
    return np.where(mask | (old_depth == 0), aligned, old_depth)


def _moved(old_depth: np.ndarray, new_depth: np.ndarray) -> np.ndarray:
    return moved_surfaces(invert(old_depth), invert(new_depth))
