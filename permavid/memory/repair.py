"""A stored frame, brought up to date: what later edits touched is drawn from memory as it is now."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..geometry.projection import invert
from ..media.filters import fill_holes, nearest
from ..media.images import resize, size_of
from ..store.records import Edit
from .banks import Memory
from .retrieval import Reference, Retrieval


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

    @property
    def touched(self) -> np.ndarray:
        return self.opacity > 0


def touched_pixels(memory: Memory, frame: int) -> np.ndarray:
    """H×W: what local edits since have outdated, or would hide."""
    inverse_depth = invert(memory.depth(frame))
    touched = memory.stale(frame, inverse_depth)[0]
    for invalidation in memory.invalidations:
        if invalidation.frame > frame:
            invalidation.mark_hidden(memory.index, frame, inverse_depth, touched)
    return touched


def repair(memory: Memory, frame: int, picture: np.ndarray | None = None) -> Repaired:
    """Lay every later local edit into a frame, or into a `picture` of it at any size that has the grades applied."""
    picture = memory.image(frame) if picture is None else picture
    if not (touched := touched_pixels(memory, frame)).any():
        nothing = np.zeros(picture.shape[:2], bool)
        return Repaired(picture, nothing.astype(np.float32), nothing, memory.depth(frame))
    seen, size = memory.render(memory.index.path[frame]), size_of(picture)
    rgb = fill_holes(np.where(touched[..., None], seen.rgb[0], memory.image(frame)), ~touched | seen.known[0], 127)
    changed, missing = (nearest(mask.view(np.uint8), size).view(bool) for mask in (touched, touched & ~seen.known[0]))
    rgb = np.where(changed[..., None], resize(np.rint(rgb).astype(np.uint8), size), picture)
    return Repaired(rgb, changed.astype(np.float32), missing, repaired_depth(memory, frame, touched, seen.depth[0]))


def repaired_depth(memory: Memory, frame: int, touched: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """A frame's depth, with the `touched` pixels from the depth that is `seen` in memory from its pose."""
    if not any(one.geometry and one.frame > frame for one in memory.invalidations):
        return memory.depth(frame)
    inverse_depth = invert(np.where(touched, seen, memory.depth(frame)))
    return invert(np.where(touched & (seen == 0), fill_holes(inverse_depth, inverse_depth > 0), inverse_depth))


def reference_pictures(memory: Memory, references: Sequence[Reference], retrieval: Retrieval) -> list[np.ndarray]:
    """What goes to the model."""
    return [_picture(memory, reference, retrieval) for reference in references]


def _picture(memory: Memory, reference: Reference, retrieval: Retrieval) -> np.ndarray:
    frame, index = reference.frame, memory.index
    if reference.modality == "depth":
        return index.depth_picture(
            frame, memory.depth(frame) if index.depth_valid[frame] else repair(memory, frame).depth
        )
    if retrieval.memory == "entangled":
        return memory.frame(frame)
    return memory.image(frame) if index.rgb_valid[frame] else repair(memory, frame).rgb
