"""A stored frame brought up to date, with every later local edit laid in and what a removal uncovers filled."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from ..geometry.projection import invert
from ..media.filters import blur, fill_holes, grow, resized_mask
from ..media.images import resize, size_of
from ..store.records import Edit
from .banks import Memory
from .compositing import Canvas
from .retrieval import Reference, Retrieval

_RING = 1 / 40
"""The width, as a share of the picture, of the ring around a hole in which the fill's exposure is matched."""


@dataclass(frozen=True)
class Repaired:
    """A frame with every later local edit laid in. All but the depth have the size of the picture that was given."""

    rgb: np.ndarray
    opacity: np.ndarray
    """float32 H×W from 0 to 1: the edits' share of each pixel, which is 0 wherever nothing changes."""
    missing: np.ndarray
    """bool H×W: changed pixels for which memory has no colour. They continue their surroundings."""
    depth: np.ndarray
    """Metres, at the working size."""
    lost: tuple[Edit, ...] = ()
    """Edits that could not be placed in this frame, although it may show them."""


def repair(memory: Memory, frame: int, picture: np.ndarray | None = None) -> Repaired:
    """Lay every later local edit into a frame, or into a `picture` of it at any size, graded as `Memory.image` is."""
    canvas = memory.updated(frame % len(memory), picture, exact=True)
    missing = _fill_outdated(memory, canvas) if canvas.outdated.any() else canvas.outdated
    missing = resized_mask(missing, size_of(canvas.picture))
    return Repaired(canvas.picture, canvas.opacity, missing, invert(canvas.inverse_depth), tuple(canvas.lost))


def _fill_outdated(memory: Memory, canvas: Canvas) -> np.ndarray:
    """Fill a frame's outdated pixels with what other frames show there. Return the mask of those that none shows."""
    seen, holes, size = memory.render(memory.index.path[canvas.frame]), canvas.outdated, size_of(canvas.picture)
    rgb, known = seen.rgb[0].astype(np.float32), seen.known[0]
    if (ring := grow(holes, _RING * max(canvas.size)) & known & ~holes).any():
        rgb += np.median(canvas.rgb[ring] - rgb[ring], axis=0)
    rgb = fill_holes(np.where((known & grow(holes, 3))[..., None], rgb, canvas.rgb), ~holes | known, 127)
    share = resize(np.maximum(blur(grow(holes, 1), 0.7).round(2), holes), size)
    canvas.picture = cv2.blendLinear(
        resize(cv2.convertScaleAbs(rgb.clip(min=0)), size), canvas.picture, share, 1 - share
    )
    canvas.opacity += share * (1 - canvas.opacity)
    inverse_depth = np.where(holes & (canvas.inverse_depth == 0), invert(seen.depth[0]), canvas.inverse_depth)
    canvas.inverse_depth = np.where(holes, fill_holes(inverse_depth, inverse_depth > 0), inverse_depth)
    return holes & ~known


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
