"""What one local edit changes in the frames before it: its patches go in, and the thing that it replaced goes out."""

from __future__ import annotations

from dataclasses import dataclass, replace

import cv2
import numpy as np

from ..edits.grade import Grade
from ..edits.windows import Window, corner, rescaling, scaled_window, warped, window_of
from ..geometry.projection import cells_of, project
from ..geometry.visibility import depth_gap
from ..media.filters import Size, beyond_nearby_colours, grid, grow, nearest, pixels, square, unpacked_mask
from ..media.images import size_of
from ..store.records import Edit
from ..store.traces import Trace
from .compositing import Canvas, Placement, aligned
from .index import Index
from .moving import LASTS
from .patches import CHANGED_DEPTH, Patch
from .volume import Volume

_IN_FRONT = 0.08
"""The depth gap by which a pixel must be nearer than the old thing, to be something else that hides it."""
_BEHIND = 0.25
"""The gap by which it must be farther, to be background. Predicted depth often flattens small things."""
_SURE_SLACK = np.radians(1)
"""A frame whose pose may be off by more gets the wider of those two gaps on both sides."""
_SPILL = 1 / 150
"""The share of the picture by which a thing's colour spills over its outline."""
_UNCHANGED = 8
"""Levels within which a pixel shows the same as the aligned picture from before the edit."""
_MISPLACED = 3
"""Pixels by which an edge in that picture may lie from its place in the frame."""
_OUTLINE_CELLS = 16_000
"""The resolution at which the old thing's outline is drawn."""
_THUMBNAIL_BALLS = 200
"""The balls that are enough to draw it in a thumbnail."""
_NEAR_VIEW = 0.4
"""The share of the picture by which its points may lie outside a frame, while their slack reaches in."""
_PATCH_MARGIN = 0.05
"""The same for a patch, which alignment and blur move only a little."""
_SETTLED = 0.1
"""The share of an old marking that a patch may fail to cover, before all around it is outdated instead."""
_LOST = 0.5
"""The `Placement.doubt` above which the user is told that an edit could not be placed."""
_MOST_REPAIRED = 0.5
"""The share of a frame that may be outdated, if the frame is still to serve as a reference."""


@dataclass(frozen=True)
class Invalidation:
    """One local edit's effect on the frames before it."""

    edit: Edit
    trace: Trace
    old: Volume
    """The solid thing that the edit removed, replaced or repainted. It is empty if the edit only covered a surface."""
    patches: tuple[Patch, ...]

    @classmethod
    def of(cls, edit: Edit, trace: Trace, patches: list[Patch]) -> Invalidation:
        """Join an edit's patches with the keyframes that its trace holds for them."""
        assert trace.keyframes is not None and trace.keyframe_fits is not None and trace.usual_difference is not None
        for number, patch in enumerate(patches):
            own, usual = trace.keyframes[:, 0] == number, trace.usual_difference[patch.window].copy()
            keyframes, fits = trace.keyframes[own, 1], trace.keyframe_fits[own]
            if own.any():
                patches[number] = replace(patch, keyframes=keyframes, fits=fits, usual_difference=usual)
        return cls(edit, trace, Volume(trace.old_balls), tuple(patches))

    def applied_to(self, index: Index, size: Size) -> Index:
        """Take the frames that show the edit's place out of the banks, and the old thing out of their thumbnails."""
        earlier, stale = np.arange(len(index) - 1), np.zeros(index.coloured.shape, bool)
        whole = np.ones(len(index), bool)
        for patch in self.patches:
            whole[:-1] &= ~patch.in_view(index.projections[:-1], _PATCH_MARGIN, earlier)
        for projections, slack in self._placings(index, earlier):
            frames = np.flatnonzero(self.old.in_view(projections, _NEAR_VIEW))
            thinned, slack = self.old.thinned(_THUMBNAIL_BALLS), slack[frames]
            front, back = thinned.outlines(projections[frames], index.grid, slack + 1 / index.grid[0])
            whole[frames] &= ~((front > 0) & (depth_gap(index.farthest[frames], front) < _IN_FRONT)).any(axis=(1, 2))
            stale[frames] |= _within(front, back, index.inverse_depth[frames], slack[:, None, None])
        for frame in self.trace.outlined.tolist():
            whole[frame], stale[frame] = False, stale[frame] | (nearest(self._outline(frame, size), index.grid) > 0)
        usable = whole | ((index.coloured & ~stale).mean(axis=(1, 2)) > 1 - _MOST_REPAIRED)
        index = replace(index, rgb_valid=index.rgb_valid & whole, rgb_usable=index.rgb_usable & usable)
        if self.edit.geometry:
            usable = stale.mean(axis=(1, 2)) < _MOST_REPAIRED
            index = replace(index, depth_valid=index.depth_valid & whole, depth_usable=index.depth_usable & usable)
            index = replace(index, inverse_depth=np.where(stale, 0, index.inverse_depth))
        return replace(index, coloured=index.coloured & ~stale)

    def lay_into(self, canvas: Canvas, index: Index) -> None:
        """Bring a frame up to date with this edit."""
        placements = []
        for patch in self.patches:
            placement = Placement.of(patch, canvas, patch.fit_at(canvas.frame))
            if placement and canvas.exact and canvas.frame not in patch.keyframes:
                placement = Placement.of(patch, canvas, aligned(patch, canvas, placement.fit))
            placements += [placement] if placement else []
        if canvas.frame in self.trace.outlined or (len(self.old) and not self._settled(placements)):
            stale = self._stale(index, canvas, placements)
            canvas.missing |= stale
            if self.edit.geometry:
                canvas.inverse_depth[stale] = 0
        elif len(self.old):
            for placement in placements:
                canvas.missing[placement.window] |= _showing_through(placement)
        for placement in placements:
            if canvas.exact and placement.doubt > _LOST:
                canvas.lost.append(self.edit)
            if placement.patch.kind != "removed":
                placement.draw()

    def reaches(self, window: Window, index: Index, size: Size) -> bool:
        """Whether the edit lies in or near a window of the newest frame."""
        (top, bottom), (left, right) = ((one.start, one.stop) for one in window)
        crop = np.diag([size[0] / (right - left), size[1] / (bottom - top), 1, 1])
        crop[:2, 2] = -left / (right - left), -top / (bottom - top)
        projection, newest = crop @ index.projections[-1:], np.array([len(index) - 1])
        return any(patch.in_view(projection, _PATCH_MARGIN, newest)[0] for patch in self.patches)

    def graded(self, grade: Grade) -> Invalidation:
        return replace(self, patches=tuple(patch.graded(grade) for patch in self.patches))

    def without(self, mask: np.ndarray, projection: np.ndarray) -> Invalidation:
        """Drop the added things that a later edit has removed, given the mask of that and its frame's projection."""

        def stays(patch: Patch) -> bool:
            cells, inside = cells_of(*project(projection @ patch.to_world, patch.hull)[:2], size_of(mask))
            return patch.kind != "added" or (inside & mask.ravel()[cells]).mean() < 0.6

        return replace(self, patches=tuple(filter(stays, self.patches)))

    def _settled(self, placements: list[Placement]) -> bool:
        """Whether the old thing was only a marking on a plane, and the patches cover all that a frame shows of it."""
        covering = sum(_covers(one) for one in placements if one.patch.is_marking and one.area.any())
        return not self.edit.geometry and covering == len(self.patches)

    def _stale(self, index: Index, canvas: Canvas, placements: list[Placement]) -> np.ndarray:
        """Find the H×W pixels of a frame that show the old thing.

        Its volume gives a generous outline. Where a patch is found, the pictures trim that. A pixel stays if it has a
        colour of the thing's surroundings, if it needs no more than the patch, or if it moves in front.
        """
        size, spill = canvas.size, 1 + round(_SPILL * max(canvas.size))
        stale = np.zeros(size[::-1], bool)
        for projections, slack in self._placings(index, np.array([canvas.frame])):
            if not self.old.in_view(projections[0], _NEAR_VIEW):
                continue
            front, back = self.old.outlines(projections, small := grid(_OUTLINE_CELLS, size), slack)
            if front.any():
                box = scaled_window(window_of(front[0] > 0), small, size)
                to_cells, outline = rescaling(size, small) @ corner(box), cv2.merge([front[0], back[0]])
                front, back = cv2.split(warped(outline, to_cells, size_of(stale[box]), how=cv2.INTER_NEAREST))
                stale[box] |= _within(front, back, canvas.inverse_depth[box], slack)
        if found := [one for one in placements if one.fit.found and one.patch.kind != "added"]:
            colours = pixels(canvas.small, at := np.flatnonzero(stale))
            stale.flat[at] = ~np.all([one.patch.looks_like_surroundings(colours, one.fit.gain) for one in found], 0)
        box = window_of(stale, spill)
        stale[box] = cv2.dilate(stale[box].view(np.uint8), square(spill))
        for one in found:
            not_drawn = one.area & (one.hidden | (one.patch.kind == "removed"))
            as_expected = one.covered & ~not_drawn & ~grow(one.difference > _UNCHANGED, spill)
            passing = one.hidden & (one.marks > 0) & (one.gap > CHANGED_DEPTH)
            stale[one.window] &= ~(as_expected | passing)
        if not any(patch.freed for patch in self.patches):
            stale[box] &= canvas.marks[box] & LASTS == 0
        if canvas.frame in self.trace.outlined:
            stale |= cv2.dilate(self._outline(canvas.frame, size), square(spill)).view(bool)
        return stale

    def _placings(self, index: Index, frames: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """Return the frames' projections and slack, as stored and as corrected. Either may be the one that is wrong."""
        stored, anchors = (index.projections[frames], np.zeros(len(frames))), self.trace.anchors
        if not len(self.old) or not len(anchors):
            return [stored] if len(self.old) else []
        closest = np.searchsorted((anchors[1:] + anchors[:-1]) / 2, frames)
        return [stored, (stored[0] @ self.trace.corrections[closest], self.trace.slack[closest])]

    def _outline(self, frame: int, size: Size) -> np.ndarray:
        return unpacked_mask(self.trace.outlines[self.trace.outlined.tolist().index(frame)], size).view(np.uint8)


def _left_out(placement: Placement) -> np.ndarray:
    """Find the pixels that count as hidden, although nothing is known to be in front of the patch there.

    Where the patch was not found, the frame's depth may be on another scale, and so proves nothing alone.
    """
    marked = placement.marks > 0
    behind_something = (placement.gap > CHANGED_DEPTH) & (marked | placement.fit.found)
    return placement.hidden & ~behind_something


def _covers(placement: Placement) -> bool:
    """Whether a patch is drawn nearly whole. If it was not found, its surroundings must also bear out its place."""
    judged = placement.area if placement.fit.found else placement.area | placement.covered
    return bool(_left_out(placement)[judged].mean() < _SETTLED)


def _showing_through(placement: Placement) -> np.ndarray:
    """Find the pixels that a patch leaves out, and that still have the colours of the old marking.

    A sharp edge of the marking that lies a little out of place is taken for something in front of it.
    """
    seen = placement.canvas.small[placement.window]
    as_before = beyond_nearby_colours(seen, placement.expected, _MISPLACED) <= _UNCHANGED
    return placement.area & _left_out(placement) & as_before & (placement.marks == 0)


def _within(front: np.ndarray, back: np.ndarray, inverse_depth: np.ndarray, slack: np.ndarray) -> np.ndarray:
    """Find the pixels in a volume's outline that are neither in front of it nor behind. Unknown depth may be either."""
    unhidden = depth_gap(inverse_depth, front) < np.where(slack > _SURE_SLACK, _BEHIND, _IN_FRONT)
    return (front > 0) & unhidden & ((depth_gap(inverse_depth, back) > -_BEHIND) | (inverse_depth == 0))
