"""Choosing the references for a chunk."""

from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np

from ..camera import CameraPath
from ..errors import InputError
from ..limits import MAX_REFERENCES
from .index import Index
from .shortlist import shortlist, spread
from .visibility import Survey, cover

Modality = Literal["rgb", "depth"]
MemoryMode = Literal["disentangled", "entangled", "none"]

OVERLAP_THRESHOLD = 0.01
"""An entry is a candidate when it shows this share of some view of the chunk."""
_LEAST_GAIN = 0.003
"""A reference that adds less than this share of the chunk's views adds nothing."""
_REPAIRED_WORTH, _DEPTH_WORTH = 0.95, 0.5
"""What a surface is worth in a repaired frame and as depth, against 1 as colour."""
_VIEWS, _CELLS, _CANDIDATES, _SURVEYORS = 8, 400, 112, 40


@dataclass(frozen=True)
class Reference:
    frame: int
    modality: Modality


@dataclass(frozen=True, kw_only=True)
class Retrieval:
    budget: int = MAX_REFERENCES
    fill: bool = False
    """Top the set up to the budget with further overlapping views, as the released weights mostly saw it."""
    memory: MemoryMode = "disentangled"
    """For the ablation: `entangled` gives RGB only and ignores edits; `none` gives no references."""
    use_depth: bool = True
    """False ranks by plain frustum overlap."""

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
    surveyors = spread(frames, _SURVEYORS) if retrieval.use_depth else frames[-1:]
    surveyed = index if retrieval.use_depth else replace(index, inverse_depth=np.zeros_like(index.inverse_depth))
    sightings = Survey.of(surveyed, surveyors, views, _CELLS).shown_by(frames, retrieval.use_depth)
    table = sightings.table(sightings.weight)
    overlap = np.count_nonzero(table[:-1].reshape(len(frames) - 1, len(views), -1), axis=2).max(axis=1)
    eligible = np.flatnonzero(overlap > OVERLAP_THRESHOLD * table.shape[1] / len(views))
    frames = frames[eligible]
    worth = np.select([index.rgb_valid[frames], index.rgb_usable[frames]], [1, _REPAIRED_WORTH], _DEPTH_WORTH).astype(
        np.float32
    )
    shown = table[-1] * index.rgb_usable[-1]  # A preview frame may be a blur, and so covers nothing.
    picks = _pick(table[eligible] * worth[:, None], shown, retrieval)
    return [Reference(int(frame), "rgb" if index.rgb_usable[frame] else "depth") for frame in np.sort(frames[picks])]


def _candidates(index: Index, views: CameraPath) -> np.ndarray:
    """Valid entries in time order, then the current frame. Neither bank can crowd the other out."""
    rgb = np.flatnonzero(index.rgb_usable[:-1])
    depth = np.flatnonzero(index.depth_usable[:-1] & ~index.rgb_usable[:-1])
    rgb = shortlist(index, rgb, views, max(_CANDIDATES // 2, _CANDIDATES - len(depth)))
    depth = shortlist(index, depth, views, _CANDIDATES - len(rgb))
    return np.sort(np.concatenate([rgb, depth, [len(index) - 1]]))


def _pick(table: np.ndarray, first_frame: np.ndarray, retrieval: Retrieval) -> list[int]:
    picks = cover(table, first_frame.copy(), retrieval.budget, _LEAST_GAIN)
    for pick in picks[:-1]:  # later picks may have covered all that an earlier one brought
        others = np.maximum(table[[other for other in picks if other != pick]].max(axis=0), first_frame)
        if np.maximum(table[pick] - others, 0).mean() <= _LEAST_GAIN:
            picks.remove(pick)
    while retrieval.fill and len(picks) < min(retrieval.budget, len(table)):
        rest = np.setdiff1d(np.arange(len(table)), picks)
        picks += rest[cover(table[rest], np.zeros_like(first_frame), retrieval.budget - len(picks), 0)].tolist()
    return picks
