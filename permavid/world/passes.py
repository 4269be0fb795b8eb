"""What a compositor needs beside the picture: depth, and mattes that are white where something is."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from ..geometry.projection import cells_of, invert, pixels, project
from ..media.filters import fill_holes, sample
from ..memory import Memory
from ..store.records import Edit, Frames, Lens

_BATCH = 8
_SAME_SURFACE = 0.15
"""Two depths that differ by less than this share are of one surface."""
_OUTLINE_POINTS, _MARGIN = 400, 0.04
"""So many points of an edit tell where in a frame to look for it, give or take this share of the frame."""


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
    """Each method gives one H×W array for each of the frames, and is named as in `PASSES`."""

    memory: Memory

    def depth(self, frames: Sequence[int]) -> Iterator[np.ndarray]:
        return map(self.memory.depth, frames)

    def moving(self, frames: Sequence[int]) -> Iterator[np.ndarray]:
        return (self.memory.marks(frame) > 0 for frame in frames)

    def edits(self, frames: Sequence[int]) -> Iterator[np.ndarray]:
        """Local edits, from their own frame on, and what a replay filmed again. A grade or global edit has no edge."""
        return map(self._edited, frames)

    def generated(self, frames: Sequence[int]) -> Iterator[np.ndarray]:
        """All that the user's own photo or footage doesn't supply, however often the camera has since come by it."""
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
                    matte |= ~seen.known[at] | (depth > 0) & (depth < (1 - 2 * _SAME_SURFACE) * seen.depth[at])
                yield matte

    @cached_property
    def _given(self) -> Memory:
        """Memory as it started. A replay's first record holds the whole shot, and says how much of it was given."""
        first, *rest = self.memory.records
        assert isinstance(first, Frames)
        count = first.recipe.found.get("given") if first.recipe else None
        lenses = [record for record in rest if isinstance(record, Lens)]
        return Memory.of([first.first(count) if isinstance(count, int) else first, *lenses], self.memory.size)

    @cached_property
    def _regions(self) -> list[_Region]:
        return [_Region.of(edit) for edit in self.memory.edits if edit.scope == "local"]

    def _edited(self, frame: int) -> np.ndarray:
        (segment, position), (width, height) = self.memory.places[frame], self.memory.size
        matte = np.zeros((height, width), bool)
        if "edited" in segment.names:
            matte[:] = np.unpackbits(segment.read("edited", position), count=matte.size).reshape(matte.shape)
        if earlier := [region for region in self._regions if region.frame <= frame]:
            vectors = pixels(invert(self.memory.depth(frame))).reshape(4, height, width)
            for region in earlier:
                self._draw(region, frame, vectors, matte)
        return matte

    def _draw(self, region: _Region, frame: int, vectors: np.ndarray, matte: np.ndarray) -> None:
        """A pixel shows the edit if its surface, seen from the edited frame, is the one under the mask there."""
        projections, size = self.memory.index.projections, self.memory.size
        back = projections[region.frame] @ np.linalg.inv(projections[frame])
        spots = np.stack(project(np.linalg.inv(back), region.points)[:2], axis=1)
        if not len(spots := spots[(np.abs(spots - 0.5) < 0.7).all(axis=1)]):
            return
        corners = np.concatenate([spots - _MARGIN, spots + _MARGIN]).clip(0, 1) * size
        x, y, width, height = cv2.boundingRect(corners.astype(np.float32))
        window = np.s_[y : y + height, x : x + width]
        u, v, inverse_depth = project(back, vectors[(slice(None), *window)].reshape(4, -1))
        cells, inside = cells_of(u, v, size)
        there = region.inverse_depth.ravel()[cells].astype(np.float32)
        same = (np.abs(there - inverse_depth) <= _SAME_SURFACE * there + 1e-3) | (there == 0) | (inverse_depth == 0)
        matte[window] |= (region.mask.ravel()[cells] & inside & same).reshape(matte[window].shape)
