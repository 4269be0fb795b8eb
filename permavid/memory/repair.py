"""A stored frame, brought up to date: what later edits touched is drawn from memory as it is now."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..geometry.projection import invert
from ..media.filters import fill_holes
from .banks import Memory
from .retrieval import Reference, Retrieval


@dataclass(frozen=True)
class Repaired:
    rgb: np.ndarray
    depth: np.ndarray
    touched: np.ndarray
    """Where memory has no colour for these, they continue their surroundings."""


def touched_pixels(memory: Memory, frame: int) -> np.ndarray:
    """H×W: what local edits since have outdated, or would hide."""
    inverse_depth = invert(memory.depth(frame))
    touched = memory.stale(frame, inverse_depth)[0]
    for invalidation in memory.invalidations:
        if invalidation.frame > frame:
            invalidation.mark_hidden(memory.index, frame, inverse_depth, touched)
    return touched


def repair(memory: Memory, frame: int) -> Repaired:
    if not (touched := touched_pixels(memory, frame)).any():
        return Repaired(memory.image(frame), memory.depth(frame), touched)
    seen = memory.render(memory.index.path[frame])
    rgb = np.rint(
        fill_holes(np.where(touched[..., None], seen.rgb[0], memory.image(frame)), ~touched | seen.known[0], 127)
    )
    depth = repaired_depth(memory, frame, touched, seen.depth[0])
    return Repaired(rgb.astype(np.uint8), depth, touched)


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
