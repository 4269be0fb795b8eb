"""Valid memory as a point cloud."""

from dataclasses import dataclass

import cv2
import numpy as np

from ..geometry.projection import SKY_INVERSE_DEPTH
from ..media.filters import nearest
from .banks import Memory
from .shortlist import spread
from .source import Source

_BEND = 0.02
"""A pixel that leaves its neighbours' plane by this share is at an edge."""


@dataclass(frozen=True)
class Points:
    positions: np.ndarray
    """P×3, in the world's metres."""
    rgb: np.ndarray
    coloured: np.ndarray
    """False where only the depth bank knows the surface."""


def point_cloud(memory: Memory, most_frames: int, points_per_frame: int) -> Points:
    """Surfaces of evenly spaced frames and of every edit, without sky, depth edges or anything outdated."""
    edited = [edit.frame for edit in memory.edits if edit.scope != "none"]
    frames = np.union1d(spread(np.flatnonzero(memory.index.original), most_frames), edited).astype(int)
    stride = int(np.ceil(np.sqrt(memory.size[0] * memory.size[1] / points_per_frame)))
    some = np.s_[::stride, ::stride]
    positions, colours, coloured = [], [], []
    for frame in frames.tolist():
        source = Source.of_view(memory.source(frame, memory.size), memory.size)
        doubt, inverse_depth = nearest(source.around[..., 2], memory.size)[some], np.abs(source.inverse_depth[some])
        bend = np.abs(inverse_depth - cv2.blur(inverse_depth, (3, 3)))
        kept = (inverse_depth > SKY_INVERSE_DEPTH) & (doubt == 0) & (bend < _BEND * inverse_depth)
        rows, columns = (stride * numbers for numbers in np.nonzero(kept))
        points = source.to_world @ np.stack([columns, rows, np.ones(len(rows)), inverse_depth[kept]])
        positions.append((points[:3] / points[3]).T)
        colours.append(np.zeros((len(rows), 3), np.uint8) if source.rgba is None else source.rgba[rows, columns, :3])
        coloured.append((source.inverse_depth[rows, columns] > 0) & (source.rgba is not None))
    return Points(*map(np.concatenate, (positions, colours, coloured)))
