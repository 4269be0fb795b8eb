"""Choosing a chunk's references: the few stored frames that together show most of what it will see."""

from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np

from ..camera import CameraPath
from ..errors import InputError
from ..limits import MAX_REFERENCES
from .index import Index
from .shortlist import shortlist, spread
from .visibility import cover_greedily, visibility

Modality = Literal["rgb", "depth"]
MemoryMode = Literal["disentangled", "entangled", "none"]

OVERLAP_THRESHOLD = 0.01
"""A stored frame is a candidate if it shows this share of some view of the chunk."""
_LEAST_GAIN = 0.003
"""A frame that adds less than this share of the chunk's views is not worth the model's time."""
_REPAIRED_WORTH = 0.95
"""What a surface is worth in a frame that an edit was laid into. An untouched frame, at 1, wins a tie."""
_DEPTH_WORTH = 0.5
"""What a surface is worth as depth alone."""
_VIEWS = 8
"""The number of evenly spaced views that stand for the chunk."""
_CELLS = 400
"""The number of points that are tested in each of them."""
_CANDIDATES = 112
"""The most frames that are tested, so that retrieval takes no longer as memory grows."""
_SCENERY = 40
"""The most of those whose depth says where the views' surfaces are."""


@dataclass(frozen=True)
class Reference:
    """A stored frame that the model is shown, as colour or as depth."""

    frame: int
    modality: Modality


@dataclass(frozen=True, kw_only=True)
class Retrieval:
    """The settings by which references are chosen."""

    budget: int = MAX_REFERENCES
    """The most references for one chunk."""
    fill: bool = False
    """Top the set up to the budget with further overlapping views, as the released weights mostly saw it."""
    memory: MemoryMode = "disentangled"
    """For the ablation: `entangled` gives RGB only and ignores edits; `none` gives no references."""
    use_depth: bool = True
    """False ignores what hides what, and ranks frames by how much their fields of view overlap the chunk's."""

    def __post_init__(self) -> None:
        if not 0 <= self.budget <= MAX_REFERENCES:
            raise InputError(f"The reference budget must be from 0 to {MAX_REFERENCES}, not {self.budget}.")
        if self.memory not in get_args(MemoryMode):
            raise InputError(f"Memory must be one of {', '.join(get_args(MemoryMode))}, not {self.memory!r}.")


def retrieve(index: Index, path: CameraPath, retrieval: Retrieval) -> list[Reference]:
    """The references for a chunk along `path`, in time order. The index's last frame is the chunk's first."""
    if retrieval.memory == "none":
        return []
    if retrieval.memory == "entangled":
        index = replace(index, rgb_valid=index.original, rgb_usable=index.original)
    views = path[spread(np.arange(1, len(path)) if len(path) > 1 else np.arange(1), _VIEWS)]
    frames = _candidates(index, views)
    if len(frames) == 1:
        return []
    shown = visibility(index, frames, views, _CELLS, spread(frames, _SCENERY if retrieval.use_depth else 0)).shown
    eligible = np.flatnonzero((shown[:-1] > 0).mean(axis=2).max(axis=1) > OVERLAP_THRESHOLD)
    frames, table = frames[eligible], shown.reshape(len(shown), -1)
    worth = np.select([index.rgb_valid[frames], index.rgb_usable[frames]], [1, _REPAIRED_WORTH], _DEPTH_WORTH)
    first_frame = table[-1] * index.rgb_usable[-1]  # A preview frame may be a blur, and so covers nothing.
    picks = _pick(table[eligible] * worth[:, None].astype(np.float32), first_frame, retrieval)
    return [Reference(int(frame), "rgb" if index.rgb_usable[frame] else "depth") for frame in np.sort(frames[picks])]


def _candidates(index: Index, views: CameraPath) -> np.ndarray:
    """Shortlist the valid frames in time order, with the current one last. Neither bank can crowd the other out."""
    rgb = np.flatnonzero(index.rgb_usable[:-1])
    depth = np.flatnonzero(index.depth_usable[:-1] & ~index.rgb_usable[:-1])
    rgb = shortlist(index, rgb, views, max(_CANDIDATES // 2, _CANDIDATES - len(depth)))
    depth = shortlist(index, depth, views, _CANDIDATES - len(rgb))
    return np.sort(np.concatenate([rgb, depth, [len(index) - 1]]))


def _pick(table: np.ndarray, first_frame: np.ndarray, retrieval: Retrieval) -> list[int]:
    """Choose rows of a frames × points table that add the most to what the chunk's first frame shows."""
    picks = cover_greedily(table, first_frame.copy(), retrieval.budget, _LEAST_GAIN)
    for pick in picks[:-1]:  # later picks may have covered all that an earlier one brought
        others = np.maximum(table[[other for other in picks if other != pick]].max(axis=0), first_frame)
        if np.maximum(table[pick] - others, 0).mean() <= _LEAST_GAIN:
            picks.remove(pick)
    while retrieval.fill and len(picks) < min(retrieval.budget, len(table)):
        rest = np.setdiff1d(np.arange(len(table)), picks)
        more = cover_greedily(table[rest], np.zeros_like(first_frame), retrieval.budget - len(picks), 0)
        picks += rest[more].tolist()
    return picks
