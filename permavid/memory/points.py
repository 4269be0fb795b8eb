"""Memory as a point cloud."""

from dataclasses import dataclass

import cv2
import numpy as np

from ..geometry.projection import SKY_INVERSE_DEPTH, pixels
from .banks import Memory
from .shortlist import spread

_BEND = 0.02
"""A point whose inverse depth leaves its neighbours' plane by this share is at an edge, and may float in space."""
BARE = (84, 104, 140)
"""The slate blue in which a surface is drawn if only its depth is known."""


@dataclass(frozen=True)
class Points:
    """Points on the surfaces that memory holds."""

    positions: np.ndarray
    """P×3, in the world's metres."""
    rgb: np.ndarray
    coloured: np.ndarray
    """False where only the depth bank knows the surface."""


def point_cloud(memory: Memory, most_frames: int, points_per_frame: int) -> Points:
    """Sample the surfaces of evenly spaced frames and of every edited one, without sky or depth edges."""
    edited = [edit.frame for edit in memory.edits if edit.scope != "none"]
    frames = np.union1d(spread(np.flatnonzero(memory.index.original), most_frames), edited).astype(int)
    stride = int(np.ceil(np.sqrt(memory.size[0] * memory.size[1] / points_per_frame)))
    some, parts = np.s_[::stride, ::stride], []
    for frame in frames.tolist():
        source = memory.source(frame, memory.size)
        inverse_depth = source.inverse_depth[some]
        bend = np.abs(inverse_depth - cv2.blur(inverse_depth, (3, 3)))
        kept = (inverse_depth > SKY_INVERSE_DEPTH) & (bend < _BEND * inverse_depth)
        vectors = pixels(source.inverse_depth).T.reshape(*source.inverse_depth.shape, 4)[some][kept]
        points = np.linalg.solve(memory.index.projections[frame], vectors.T)
        rgb = np.zeros((*kept.shape, 3), np.uint8) if source.rgb is None else source.rgb[some]
        valid = kept if source.valid is None else source.valid[some]
        parts.append(((points[:3] / points[3]).T, rgb[kept], valid[kept] & (source.rgb is not None)))
    return Points(*map(np.concatenate, zip(*parts, strict=True)))
