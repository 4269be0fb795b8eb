"""What a compositor needs beside the picture: depth, and mattes that are white where something is."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from ..geometry.projection import invert, pixels, project
from ..geometry.visibility import SAME_SURFACE, depth_gap, depth_test
from ..media.filters import fill_holes, sample, unpacked_mask
from ..memory import Memory
from ..store.records import Edit, Lens
from ..store.timeline import given_frames, start_of

_BATCH = 8
"""Frames that are rendered at once, which share the choice of the frames to warp."""
_OUTLINE_POINTS = 400
"""Points of an edit that are projected into a frame, to find the window in which to look for it."""
_MARGIN = 0.04
"""The share of the frame that is added round that window, since those points are only a sample."""
_IN_VIEW = 0.7
"""Points within this distance of the frame's middle count, in frame widths. Those farther out can't reach into it."""


@dataclass(frozen=True)
class _Region:
    """A local edit, as its own frame shows it."""

    frame: int
    mask: np.ndarray
    inverse_depth: np.ndarray
    points: np.ndarray

    @classmethod
    def of(cls, edit: Edit) -> "_Region":
        mask, inverse_depth = edit.mask, invert(edit.segment.read("depth", 0))
        points = pixels(fill_holes(inverse_depth, inverse_depth > 0))[:, sample(mask, _OUTLINE_POINTS)]
        return cls(edit.frame, mask, inverse_depth.astype(np.float16), points)


@dataclass(frozen=True)
class Passes:
    """A world's passes. Each method is named as in `PASSES`, and yields one H×W array for each of the frames."""

    memory: Memory

    def depth(self, frames: Sequence[int]) -> Iterator[np.ndarray]:
        return map(self.memory.depth, frames)

    def moving(self, frames: Sequence[int]) -> Iterator[np.ndarray]:
        return (self.memory.marks(frame) > 0 for frame in frames)

    def edits(self, frames: Sequence[int]) -> Iterator[np.ndarray]:
        """Yield mattes of local edits, from their own frame on, and of what a replay changed."""
        return map(self._edited, frames)

    def generated(self, frames: Sequence[int]) -> Iterator[np.ndarray]:
        """Yield mattes of all that the user's own photo or footage doesn't supply, on every visit."""
        given, memory = self._given, self.memory
        relit = min((edit.frame for edit in memory.edits if edit.scope == "global"), default=len(memory))
        for start in range(0, len(frames), _BATCH):
            some = frames[start : start + _BATCH]
            later = sorted({frame for frame in some if len(given) <= frame < relit})
            seen = given.render(memory.index.path[later]) if later else None
            for frame in some:
                matte = self._edited(frame) | (frame >= relit)
                if seen and frame in later:
                    depth, at = memory.depth(frame), later.index(frame)
                    in_front = depth_gap(invert(depth), invert(seen.depth[at])) > SAME_SURFACE
                    matte |= ~seen.known[at] | (in_front & (seen.depth[at] > 0))
                yield matte

    @cached_property
    def _given(self) -> Memory:
        """The memory of the user's own frames alone."""
        records = self.memory.records
        lenses = [record for record in records if isinstance(record, Lens)]
        return Memory.of([start_of(records).first(given_frames(records)), *lenses], self.memory.size)

    @cached_property
    def _regions(self) -> list[_Region]:
        return [_Region.of(edit) for edit in self.memory.edits if edit.scope == "local"]

    def _edited(self, frame: int) -> np.ndarray:
        (segment, position), (width, height) = self.memory.places[frame], self.memory.size
        matte = np.zeros((height, width), bool)
        if "edited" in segment.names:
            matte[:] = unpacked_mask(segment.read("edited", position), self.memory.size)
        if earlier := [region for region in self._regions if region.frame <= frame]:
            vectors = pixels(invert(self.memory.depth(frame))).reshape(4, height, width)
            for region in earlier:
                self._draw(region, frame, vectors, matte)
        return matte

    def _draw(self, region: _Region, frame: int, vectors: np.ndarray, matte: np.ndarray) -> None:
        """Add an edit to a matte. A pixel shows it if its surface, seen from the edited frame, lies under the mask."""
        projections, size = self.memory.index.projections, self.memory.size
        back = projections[region.frame] @ np.linalg.inv(projections[frame])
        spots = np.stack(project(np.linalg.inv(back), region.points)[:2], axis=1)
        if not len(spots := spots[(np.abs(spots - 0.5) < _IN_VIEW).all(axis=1)]):
            return
        corners = np.concatenate([spots - _MARGIN, spots + _MARGIN]).clip(0, 1) * size
        x, y, width, height = cv2.boundingRect(corners.astype(np.float32))
        window = np.s_[y : y + height, x : x + width]
        test = depth_test(back, vectors[(slice(None), *window)].reshape(4, -1), region.inverse_depth)
        matte[window] |= (region.mask.ravel()[test.cells] & test.on_surface()).reshape(matte[window].shape)
