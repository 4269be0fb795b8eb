"""Making sure that an edited picture shows the current view. One of another view would outdate all of memory."""

import numpy as np

from ..edits.likeness import likeness
from ..errors import InputError
from ..geometry.projection import pixels, project
from ..media.filters import LUMA
from ..media.images import resize
from ..memory import Memory

_UNRELATED = 0.22
"""The likeness that unrelated views stay below. Even a pencil sketch of the same view is above it."""
_CLEARLY_BETTER = 0.1
"""The likeness by which another frame must beat the current one, to be the frame that was edited."""
_SAME_VIEW = 0.005
"""The share of the picture by which another frame's content may lie elsewhere, and it is still the same view."""
_CANDIDATES = 6
"""The number of earlier frames, picked by their thumbnails, that the picture is compared with in full."""


def check_view(memory: Memory, given: np.ndarray, registered: np.ndarray, confined: bool) -> None:
    """Refuse an edited picture that doesn't show the current view, neither as `given` nor once it is `registered`.

    An edit that is `confined` to a part may come on any background, so it is refused only if it shows another frame.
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
