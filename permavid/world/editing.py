"""From an edited picture to the record that memory keeps."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, cast

import numpy as np

from ..depth.alignment import align
from ..depth.predictor import DepthPredictor
from ..edits.analysis import FEATHER, Analysis, analyse_edit, change_opacity
from ..edits.geometry import guess_depth
from ..edits.likeness import likeness
from ..edits.prompts import renewed_prompt
from ..errors import InputError
from ..geometry.projection import invert, pixels, project
from ..limits import MAX_FRAMES
from ..media.filters import LUMA, Size, grow
from ..media.images import as_depth, as_image, as_mask, resize, size_of
from ..memory import Memory
from ..memory.full_size import full_picture, full_size
from ..memory.moving import stored
from ..memory.patches import moved_surfaces
from ..store.layers import Layer, layer_arrays
from ..store.recipe import Recipe
from ..store.records import Edit, Scope
from ..store.segment import Segment
from ..tracking.segmenter import Segmenter
from .removal import as_removal

logger = logging.getLogger(__name__)

_SHARE_MOVED = 0.05
"""The share of a local edit's mask that must be nearer or farther in the given depth, for geometry to have changed."""
_UNRELATED = 0.22
"""The likeness that unrelated views stay below. Even a pencil sketch of the same view is above it."""
_CLEARLY_BETTER = 0.1
"""The likeness by which another frame must beat the current one, to be the frame that was edited."""
_SAME_VIEW = 0.005
"""The share of the picture by which another frame's content may lie elsewhere, and it is still the same view."""
_CANDIDATES = 6
"""The number of earlier frames, picked by their thumbnails, that the picture is compared with in full."""


@dataclass(frozen=True)
class EditRequest:
    """An edited picture of the current view, and what the user says about it. These are the options of `World.edit`."""

    image: Any
    mask: Any
    scope: str
    geometry: bool | None = None
    """Whether the scene's shape has changed. By default the pictures, or the `depth`, tell."""
    depth: Any = None
    """The depth of a changed shape. Failing that it is the `predictor`'s, and failing both a guess."""
    predictor: DepthPredictor | None = None
    fade: int = 0
    """The number of frames to come over which a grade fades in."""
    earlier_masks: Any = None
    """Masks of the old object, one for each frame or a mapping from some. They, or a `segmenter`, help to find it."""
    segmenter: Segmenter | None = None
    prompt: str | None = None
    """The world's prompt from here on. Failing that it is the `captioner`'s."""
    captioner: Callable[[np.ndarray], str] | None = None
    instruction: str | None = None
    """What an image editor was told. The picture then surely shows the current view, however little it looks so."""
    recipe: Recipe | None = None


def record_edit(memory: Memory, prompt: str, asked: EditRequest, scratch: Path | None) -> Edit:
    """Make the record of an edit of the newest frame, with the prompt that replaces this one.

    If none is asked for, a global edit or a grade changes the look that the old prompt describes: to the one in the
    editor's instruction, or else to what the picture shows.
    """
    edit = _analysed(memory, asked, scratch)
    if edit.scope == "local" and 2 * (edit.mask & (memory.marks(-1) > 0)).sum() >= edit.mask.sum():
        edit = as_removal(memory, edit, asked.segmenter, scratch) or edit
        if edit.scope == "local":
            logger.warning(
                "The edit is painted over something that moves, and will not follow it. "
                "To change the surface behind, paint a frame in which nothing covers it."
            )
    after, new_prompt = edit.segment.read("rgb", 0), asked.prompt
    if new_prompt is None and asked.captioner is not None:
        new_prompt = asked.captioner(after) or None
    if new_prompt is None and edit.scope in ("global", "grade"):
        new_prompt = renewed_prompt(prompt, asked.instruction, memory.frame(-1), after, memory.edits)
    recipe = asked.recipe or Recipe.of_step(f"edit ({edit.scope})", prompt)
    recipe = recipe.with_found(edit.recipe.found if edit.recipe else {})
    return replace(edit, prompt=prompt if new_prompt is None else new_prompt, recipe=recipe)


def _analysed(memory: Memory, asked: EditRequest, scratch: Path | None) -> Edit:
    """Read what an edited picture did to the newest frame, and write the file that holds all of that."""
    check_no_fade(memory)
    if asked.fade and (asked.scope not in ("auto", "grade") or not 0 < asked.fade <= MAX_FRAMES):
        raise InputError(f"Only a grade can fade in, over 1 to {MAX_FRAMES:,} frames.")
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
        check_view=None if asked.instruction or asked.scope == "global" else partial(_check_view, memory, image),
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
    if analysis.scope != "local" or not (analysis.geometry if asked.geometry is None else asked.geometry):
        return old, False
    if asked.predictor is not None:
        prediction = np.asarray(asked.predictor.predict(analysis.image[None]))[0]
        return _merged(old, prediction, asked.predictor.metric, analysis.mask), True
    if analysis.depth is None:
        return old, True
    return analysis.depth if analysis.geometry else guess_depth(before, analysis.image, analysis.mask, old), True


def _merged(old_depth: np.ndarray, prediction: np.ndarray, metric: bool, mask: np.ndarray) -> np.ndarray:
    """Take a prediction inside the mask, on the scale that the old depth has in the rest of the frame."""
    aligned = align(prediction, old_depth * ~mask, metric)(prediction)
    return np.where(mask | (old_depth == 0), aligned, old_depth)


def _moved(old_depth: np.ndarray, new_depth: np.ndarray) -> np.ndarray:
    return moved_surfaces(invert(old_depth), invert(new_depth))


def _check_view(memory: Memory, given: np.ndarray, registered: np.ndarray, confined: bool) -> None:
    """Refuse an edited picture that doesn't show the current view, neither as `given` nor once it is `registered`.

    A picture of another view would outdate all of memory. An edit that is `confined` to a part may come on any
    background, so it is refused only if it shows another frame.
    """
    current = len(memory) - 1
    scores = [likeness(memory.frame(current), picture) for picture in (given, registered)]
    if None in scores:
        return
    here = max(score or 0 for score in scores)
    if confined and here > _UNRELATED:
        return
    others = ((likeness(memory.frame(one), given) or 0, one) for one in _like(memory, given))
    there, frame = max(others, default=(0, 0))
    advice = "Edit or grade the current view, or give the scope 'global' to take this picture and forget all colour."
    if there > max(here + _CLEARLY_BETTER, _UNRELATED):
        if _shift(memory, frame) > _SAME_VIEW:
            raise InputError(
                f"The edited picture shows frame {frame}, but the current view is frame {current}. "
                f"Cut to frame {frame} first. {advice}"
            )
    elif here < _UNRELATED and not confined:
        raise InputError(f"The edited picture shows neither the current view nor any other frame. {advice}")


def _like(memory: Memory, picture: np.ndarray) -> list[int]:
    """Find the earlier frames whose thumbnails have the edges most like a picture's."""
    wanted = resize(picture, memory.index.grid) @ LUMA
    stored, ours = (_slopes(maps) for maps in (memory.index.brightness[:-1], wanted[None]))
    return np.argsort(-np.abs(stored @ ours[0]))[:_CANDIDATES].tolist()


def _slopes(thumbnails: np.ndarray) -> np.ndarray:
    """Describe each of N thumbnails by a row of unit length that holds its differences across and down."""
    levels = thumbnails.astype(np.float32)
    slopes = np.diff(levels, axis=1)[:, :, 1:], np.diff(levels, axis=2)[:, 1:]
    rows = np.stack(slopes, axis=1).reshape(len(levels), 2 * slopes[0].shape[1] * slopes[0].shape[2])
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-6)


def _shift(memory: Memory, frame: int) -> float:
    """Measure how far the current view's content has moved in another frame, as a share of the picture."""
    index = memory.index
    points = pixels(index.inverse_depth[-1].astype(np.float32))
    u, v, _ = project(index.projections[frame] @ np.linalg.inv(index.projections[-1]), points)
    return float(np.median(np.hypot(u - points[0], v - points[1])))
