"""A stored frame brought up to date, with every later local edit laid in and what a removal uncovers filled."""

from collections.abc import Sequence

import cv2
import numpy as np

from ..geometry.projection import invert
from ..media.filters import blur, fill_holes, grow
from ..media.images import resize, size_of
from .banks import Memory
from .compositing import Canvas
from .retrieval import Reference, Retrieval

_RING = 1 / 40
"""The width, as a share of the picture, of the ring around a hole in which the fill's exposure is matched."""


def repair(memory: Memory, frame: int, picture: np.ndarray | None = None) -> Canvas:
    """Lay every later local edit into a frame, or into a `picture` of it at any size, graded as `Memory.image` is.

    The pixels that are still `missing` in the result continue their surroundings.
    """
    canvas = memory.updated(frame % len(memory), picture, exact=True)
    if canvas.missing.any():
        _fill_missing(memory, canvas)
    return canvas


def _fill_missing(memory: Memory, canvas: Canvas) -> None:
    """Fill a frame's missing pixels with what other frames show there. Those that none shows stay missing."""
    seen, holes, size = memory.render(memory.index.path[canvas.frame]), canvas.missing, size_of(canvas.rgb)
    rgb, known = seen.rgb[0].astype(np.float32), seen.known[0]
    if (ring := grow(holes, _RING * max(canvas.size)) & known & ~holes).any():
        rgb += np.median(canvas.small[ring] - rgb[ring], axis=0)
    rgb = fill_holes(np.where((known & grow(holes, 3))[..., None], rgb, canvas.small), ~holes | known, 127)
    share = resize(np.maximum(blur(grow(holes, 1), 0.7).round(2), holes), size)
    canvas.rgb = cv2.blendLinear(resize(cv2.convertScaleAbs(rgb.clip(min=0)), size), canvas.rgb, share, 1 - share)
    canvas.opacity += share * (1 - canvas.opacity)
    inverse_depth = np.where(holes & (canvas.inverse_depth == 0), invert(seen.depth[0]), canvas.inverse_depth)
    canvas.inverse_depth = np.where(holes, fill_holes(inverse_depth, inverse_depth > 0), inverse_depth)
    canvas.missing = holes & ~known


def reference_pictures(memory: Memory, references: Sequence[Reference], retrieval: Retrieval) -> list[np.ndarray]:
    """Return the picture that the model is shown for each reference, with later edits laid in."""
    return [_picture(memory, reference, retrieval) for reference in references]


def _picture(memory: Memory, reference: Reference, retrieval: Retrieval) -> np.ndarray:
    frame, index = reference.frame, memory.index
    if reference.modality == "depth":
        depth = memory.depth(frame) if index.depth_valid[frame] else repair(memory, frame).depth
        return index.depth_picture(frame, depth)
    if retrieval.memory == "entangled":
        return memory.frame(frame)
    return memory.image(frame) if index.rgb_valid[frame] else repair(memory, frame).rgb
