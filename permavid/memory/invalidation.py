"""What a local edit outdates in the frames before it: the old object's pixels, and those that a new one would hide."""

from __future__ import annotations

from dataclasses import dataclass, replace

import cv2
import numpy as np

from ..geometry.projection import cells_of, project
from ..media.filters import Size, grid, nearest, square
from ..media.images import size_of
from ..store.traces import Trace
from .body import Body
from .index import Index

_NEARER, _FARTHER = 1.08, 0.75
"""Ratios of inverse depth between which a pixel in an outline is the object. Predicted depth often flattens small
things."""
_SURE_SLACK = np.radians(1)
_SPILL = 1 / 150
"""The share of the picture by which colour spills over an outline."""
_OUTLINE_CELLS = 16_000
_NEAR_VIEW = 0.4
_THUMBNAIL_BALLS = 200
_MOST_REPAIRED = 0.5
"""A frame that has lost more is no reference."""
BESIDE = np.float32(1e-6)
"""In place of an inverse depth, around an added thing's outline: it hides nothing, but may no longer be empty."""


@dataclass(frozen=True)
class Invalidation:
    """One local edit's effect on the frames before it."""

    frame: int
    geometry: bool
    trace: Trace
    old: Body
    new: Body

    @classmethod
    def of(cls, frame: int, geometry: bool, trace: Trace) -> Invalidation:
        return cls(frame, geometry, trace, Body(trace.old_balls), Body(trace.new_balls))

    def applied_to(self, index: Index, size: Size) -> Index:
        """Mark the frames that show the edit's place, and where their thumbnails are stale."""
        touched, stale = np.zeros((2, *index.coloured.shape), bool)
        for body in filter(len, (self.old, self.new)):
            small = body.thinned(_THUMBNAIL_BALLS)
            for projections, slack in self._placings(index, np.arange(len(index) - 1)):
                frames = np.flatnonzero(body.in_view(projections, _NEAR_VIEW))
                projections, slack = projections[frames], slack[frames]
                front, back = small.outlines(projections, index.grid, slack + 1 / index.grid[0])
                touched[frames] |= index.farthest[frames] < front * _NEARER
                if body is self.old:
                    stale[frames] |= _within(front, back, index.inverse_depth[frames], slack[:, None, None])
        for frame in self.trace.outlined.tolist():
            touched[frame] |= cv2.resize(self._outline(frame, size) * 1.0, index.grid, interpolation=cv2.INTER_AREA) > 0
            stale[frame] |= nearest(self._outline(frame, size), index.grid) > 0
        whole, usable = ~touched.any(axis=(1, 2)), (index.coloured & ~stale).mean(axis=(1, 2)) > 1 - _MOST_REPAIRED
        index = replace(index, rgb_valid=index.rgb_valid & whole, rgb_usable=index.rgb_usable & (usable | whole))
        index = replace(index, coloured=index.coloured & ~stale)
        if not self.geometry:
            return index
        usable = index.depth_usable & (stale.mean(axis=(1, 2)) < _MOST_REPAIRED)
        return replace(
            index,
            depth_valid=index.depth_valid & whole,
            depth_usable=usable,
            inverse_depth=index.inverse_depth * ~stale,
        )

    def mark_stale(self, index: Index, frame: int, inverse_depth: np.ndarray, stale: np.ndarray, size: Size) -> None:
        """Set, in an earlier frame with this H×W inverse depth, the pixels that show what the edit replaced."""
        spill = square(1 + round(_SPILL * max(inverse_depth.shape)))
        if frame in self.trace.outlined:
            stale |= cv2.dilate(nearest(self._outline(frame, size), size_of(inverse_depth)), spill).view(bool)
        for window, front, back, slack in self._windows(self.old, index, frame, size_of(inverse_depth)):
            stale[window] |= cv2.dilate(_within(front, back, inverse_depth[window], slack).view(np.uint8), spill).view(
                bool
            )

    def mark_hidden(self, index: Index, frame: int, inverse_depth: np.ndarray, hidden: np.ndarray) -> None:
        """Likewise, the pixels that an added thing would hide."""
        for window, front, _, _ in self._windows(self.new, index, frame, size_of(inverse_depth)):
            hidden[window] |= inverse_depth[window] < front * _NEARER

    def hiding(self, projection: np.ndarray, size: Size) -> np.ndarray | None:
        """2×h×w over a new view: the inverse depth below which an added thing hides earlier frames, and the edited
        one."""
        if not len(self.new) or not self.new.in_view(projection, 0.1):
            return None
        (front,), (back,) = self.new.outlines(projection[None], grid(_OUTLINE_CELLS, size), None)
        beside = cv2.dilate((front > 0).view(np.uint8), square(2)) * BESIDE
        return np.array([np.maximum(front, beside), cv2.erode(back, square(1)) / _NEARER])

    def without(self, mask: np.ndarray, projection: np.ndarray) -> Invalidation:
        """Less the added things that a later edit, with this mask and view, has reshaped."""
        cells, inside = cells_of(*project(projection, self.new.points)[:2], size_of(mask))
        gone = inside & mask.ravel()[cells]
        return replace(self, new=Body(self.new.balls[:0] if gone.sum() > 0.6 * len(gone) else self.new.balls[~gone]))

    def _placings(self, index: Index, frames: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """The frames' projections and slack: as stored, and as corrected. Either may be the one that is wrong."""
        stored, anchors = index.projections[frames], self.trace.anchors
        if not len(anchors):
            return [(stored, np.zeros(len(frames)))]
        closest = np.searchsorted((anchors[1:] + anchors[:-1]) / 2, frames)
        return [(stored, np.zeros(len(frames))), (stored @ self.trace.corrections[closest], self.trace.slack[closest])]

    def _windows(
        self, body: Body, index: Index, frame: int, size: Size
    ) -> list[tuple[tuple[slice, slice], np.ndarray, np.ndarray, np.ndarray]]:
        """The body's front and back in a frame, within the box of pixels that holds them."""
        coarse, windows = grid(_OUTLINE_CELLS, size), []
        for projections, slack in self._placings(index, np.array([frame])):
            if not body.in_view(projections[0], _NEAR_VIEW):
                continue
            (front,), (back,) = body.outlines(projections, coarse, slack)
            left, top, width, height = cv2.boundingRect(cv2.dilate((front > 0).view(np.uint8), square(3)))
            if width:
                x0, y0, x1, y1 = np.rint(
                    np.multiply((left, top, left + width, top + height), np.tile(np.divide(size, coarse), 2))
                ).astype(int)
                maps = (
                    nearest(one[top : top + height, left : left + width], (x1 - x0, y1 - y0)) for one in (front, back)
                )
                windows.append((np.s_[y0:y1, x0:x1], next(maps), next(maps), slack))
        return windows

    def _outline(self, frame: int, size: Size) -> np.ndarray:
        bits = self.trace.outlines[self.trace.outlined.tolist().index(frame)]
        return np.unpackbits(bits, count=size[0] * size[1]).reshape(size[::-1])


def _within(front: np.ndarray, back: np.ndarray, inverse_depth: np.ndarray, slack: np.ndarray) -> np.ndarray:
    """Pixels in an outline that are neither in front of the body nor behind it. Unknown depth may be either."""
    nearer = np.where(slack > _SURE_SLACK, 1 / _FARTHER, _NEARER).astype(np.float32)
    return (inverse_depth < front * nearer) & ((inverse_depth > back * _FARTHER) | (inverse_depth == 0))
