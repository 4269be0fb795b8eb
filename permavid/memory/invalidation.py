"""What a local edit outdates: whole frames as references, and only its own pixels for warping."""

from __future__ import annotations

from dataclasses import dataclass, replace

import cv2
import numpy as np

from .geometry import Size, grid, invert, nearest, square
from .index import Index
from .region import Cloud, Region
from .slack import TIGHT, rotation_slack

_SPREADS = (1.05, 1.35)
"""Factors by which depth may be off: in frames that are in place, and in the rest."""
_OUTLINE_CELLS = 12_000


@dataclass(frozen=True)
class Cut:
    """One local edit's effect on the frames before it."""

    frame: int
    geometry: bool
    old: tuple[Cloud, ...]
    """What was there, at each of the spreads."""
    new: tuple[Cloud, ...]
    """What now stands in space that was empty, at each of the spreads. Empty if nothing does."""
    slack: np.ndarray
    """For each earlier frame, the radians by which its rotation may be off."""

    @classmethod
    def of(cls, index: Index, mask: np.ndarray, before: np.ndarray, after: np.ndarray, geometry: bool) -> Cut:
        """`mask` and the depth `before` and `after` the edit belong to the index's last frame."""
        focal = index.path.intrinsics[-1, 0] * mask.shape[1]

        def clouds(where: np.ndarray, depth: np.ndarray) -> tuple[Cloud, ...]:
            if not where.any():
                return ()
            region = Region.of(where, depth, index.projections[-1], focal)
            return tuple(region.cloud(spread) for spread in _SPREADS)

        added = mask & (invert(after) > 1.03 * invert(before)) & geometry
        return cls(len(index) - 1, geometry, clouds(mask, before), clouds(added, after), rotation_slack(index))

    def applied_to(self, index: Index) -> Index:
        """Bar the earlier frames that show the region or look through it, and mark where they do."""
        rgb_valid, depth_valid = index.rgb_valid.copy(), index.depth_valid.copy()
        coloured, nearness = index.coloured.copy(), index.nearness.copy()
        for frame in self._facing(index):
            spread = _SPREADS[self._loose(frame)]
            farthest = index.farthest[frame].astype(np.float32)
            old, new = (self._outline(clouds, index, frame, index.grid) for clouds in (self.old, self.new))
            if any(outline and (farthest < outline[0] * spread).any() for outline in (old, new)):
                rgb_valid[frame] = False
                depth_valid[frame] &= not self.geometry
            if old:
                stale = _within(old, nearness[frame].astype(np.float32), spread)
                coloured[frame] &= ~stale
                nearness[frame][stale & self.geometry] = 0
        return replace(index, rgb_valid=rgb_valid, depth_valid=depth_valid, coloured=coloured, nearness=nearness)

    def stale_pixels(self, index: Index, frame: int, nearness: np.ndarray) -> np.ndarray:
        """Where an earlier frame, with this H×W nearness, shows what the edit replaced."""
        size = nearness.shape[1], nearness.shape[0]
        outline = self._outline(self.old, index, frame, grid(_OUTLINE_CELLS, size))
        if outline is None:
            return np.zeros(nearness.shape, bool)
        front, back = (nearest(side, size) for side in outline)
        stale = _within((front, back), nearness, _SPREADS[self._loose(frame)])
        # Colour spills over depth edges, the more so with predicted depth.
        return cv2.dilate(stale.view(np.uint8), square(2 + size[0] // 200)).view(bool)

    def hidden_behind(self, projection: np.ndarray, lens: np.ndarray, size: Size) -> np.ndarray | None:
        """For a new view, the nearness below which an added object hides what earlier frames saw."""
        outline = self.new[0].outline(projection, lens, grid(_OUTLINE_CELLS, size)) if self.new else None
        return None if outline is None else nearest(outline[0], size)

    def _loose(self, frame: int) -> bool:
        return bool(self.slack[frame] > TIGHT)

    def _facing(self, index: Index) -> np.ndarray:
        """Earlier frames, less those that have the whole region behind them."""
        ahead = np.zeros(self.frame, bool)
        for cloud in (self.old[-1], *self.new[-1:]):
            low, high = cloud.points.min(axis=1), cloud.points.max(axis=1)
            depth_row = index.projections[: self.frame, 2] @ cloud.to_world
            ahead |= np.maximum(depth_row * low, depth_row * high).sum(axis=1) > 0
        return np.flatnonzero(ahead)

    def _outline(
        self, clouds: tuple[Cloud, ...], index: Index, frame: int, size: Size
    ) -> tuple[np.ndarray, np.ndarray] | None:
        if not clouds:
            return None
        lens = index.path.intrinsics[frame]
        return clouds[self._loose(frame)].outline(index.projections[frame], lens, size, float(self.slack[frame]))


def _within(outline: tuple[np.ndarray, np.ndarray], nearness: np.ndarray, spread: float) -> np.ndarray:
    """Pixels in the outline that are neither in front of the region nor behind it. Unknown depth may be either."""
    front, back = outline
    return (nearness < front * spread) & ((nearness > back / spread) | (nearness == 0))
