"""Finding the whole of a solid thing that an edit removed or changed, given the part that the edited frame shows."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import cv2
import numpy as np

from ..edits.geometry import covers_a_thing
from ..geometry.projection import SKY_INVERSE_DEPTH, TYPICAL_INVERSE_DEPTH, invert
from ..geometry.visibility import depth_gap, depth_test
from ..media.filters import distance_to, fill_holes, grid, grow, nearest, square
from ..media.images import resize
from ..store.traces import Trace
from .anchors import measure_anchors
from .patches import CHANGED_DEPTH, EditedFrame, Patch
from .shortlist import spread
from .stored_frames import Recording
from .volume import Cloud, Volume, background_planes, claimed

Outliner = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Given a picture and P×2 pixels on one thing, it returns several guesses at that thing's mask."""

_CELLS = 16_000
"""The resolution at which frames are turned into clouds of points."""
_CONSULTED = 16
"""The most earlier frames that lend their surfaces."""
_SEGMENTED = 4
"""The most earlier frames that are given to a segmenter, which is slow."""
_BALLS = 3000
"""The most balls in the old thing's volume."""
_STANDS_OUT = 0.09
"""The depth gap to its surroundings from which a surface is a thing of its own."""
_REPLACED = 0.5
"""The share of an added thing that must cover something that stood out, for that to be gone and not just hidden."""
_BEHIND = 1.0
"""How far a thing may extend behind its visible surface, as a multiple of its size."""
_BEYOND = 2.5
"""How far it may extend outside the frame that cuts it off, likewise."""
_PAINT = 0.6
"""How far a marking on a floor or a wall may extend beyond what is visible of it, likewise."""


def trace_old_thing(
    past: Recording,
    edited: EditedFrame,
    patches: list[Patch],
    geometry: bool,
    masks: Mapping[int, np.ndarray],
    outliner: Outliner | None,
) -> Trace:
    """Find the volume of what an edit of the newest frame has outdated, and correct the poses of frames that show it.

    `masks` show the thing in earlier frames. Without them an `outliner` helps where the frame cuts the thing off.
    """
    (old, new), (mask, covering) = edited.inverse_depths(), np.zeros((2, *edited.mask.shape), bool)
    for patch in patches:
        # Paint on a surface has no other sides. A thing that was there before may go on out of sight.
        if geometry or covers_a_thing(patch.before, patch.core):
            mask[patch.window] |= patch.area
        covering[patch.window] |= patch.area & (patch.kind == "added")
    if covering.any():  # What an added thing only hides is still true. What it uncovers has lost something.
        mask |= edited.mask & (depth_gap(new, old) < -CHANGED_DEPTH) & (new > 0)
    view = _EditedView.of(past, old, new, mask, covering)
    if not len(seen := view.old_surface()):
        return Trace(**_packed(masks))
    place, margin = Volume.of(seen.points, seen.ranges * view.pitch, 48), 1.0 if view.cut_off else 0.2
    anchors, corrections, slack = measure_anchors(past, place, margin)
    corrected = past.index.projections[anchors] @ corrections
    facing = place.in_view(corrected, margin)
    earlier = _Earlier(past, dict(zip(anchors[facing].tolist(), corrected[facing], strict=True)))
    if outliner and view.cut_off and not masks:
        masks = dict(earlier.outline(view, outliner))
    whole = Cloud.joined([seen, view.unseen_parts(earlier, masks)])
    balls = Volume.of(whole.points, whole.ranges * view.pitch, _BALLS).balls
    return Trace(balls, anchors, corrections, slack, **_packed(masks))


def _packed(masks: Mapping[int, np.ndarray]) -> dict[str, np.ndarray]:
    bits = np.array([np.packbits(mask) for mask in masks.values()])
    return {"outlined": np.array(list(masks), np.int64), "outlines": bits} if masks else {}


@dataclass(frozen=True)
class _EditedView:
    """The edited frame at a small size."""

    mask: np.ndarray
    before: np.ndarray
    """Inverse depth before the edit, with the holes under the mask filled."""
    after: np.ndarray
    added: np.ndarray
    """The cells that an added thing covers."""
    cloud: Cloud
    projection: np.ndarray
    pitch: float
    """The radians from one cell to the next."""

    @classmethod
    def of(
        cls, past: Recording, old: np.ndarray, new: np.ndarray, whole: np.ndarray, covering: np.ndarray
    ) -> _EditedView:
        """Shrink the newest frame's `old` and `new` inverse depth, and the masks of the thing and of added ones."""
        size = grid(_CELLS, past.size)
        mask, added = (resize(one.astype(np.float32), size) > 0 for one in (whole, covering))

        def small(inverse_depth: np.ndarray) -> np.ndarray:
            """Shrink inverse depth so that a cell on the mask's rim has that of a pixel inside the mask."""
            reaches = 0, past.size[0] // size[0]
            inside, around = (nearest(cv2.dilate(inverse_depth * whole, square(reach)), size) for reach in reaches)
            return np.where(mask, np.where(inside > 0, inside, around), nearest(inverse_depth, size))

        known = small(old)
        own = (known > 0) & mask if (known[mask] > 0).sum() > 0.3 * mask.sum() else known > 0
        before = np.where(mask & (known == 0), fill_holes(known, own, TYPICAL_INVERSE_DEPTH), known)
        projection, pitch = past.index.projections[-1], 1 / past.index.path.intrinsics[-1, 0] / size[0]
        return cls(mask, before, small(new), added, Cloud.of(before, projection), projection, pitch)

    @property
    def cut_off(self) -> bool:
        """Whether the mask touches the picture's border."""
        return bool(self.mask.sum() > self.mask[1:-1, 1:-1].sum())

    def old_surface(self) -> Cloud:
        """Return the points under the mask, without the background that an added thing only hides."""
        around = fill_holes(self.before, ~self.mask & (self.before > 0))
        replaced = self.added & (depth_gap(self.before, around) > _STANDS_OUT)
        gone = self.mask & ~self.added
        return self.cloud[gone | replaced if replaced.sum() > _REPLACED * self.added.sum() else gone]

    def unseen_parts(self, earlier: _Earlier, masks: Mapping[int, np.ndarray]) -> Cloud:
        """Find the points of earlier frames that belong to the thing, but that this view can't see."""
        inward = distance_to(~self.mask).clip(max=self.mask.shape[1])
        core = self.mask & ~self.added & (inward >= min(0.25 * inward.max(), 0.6 * np.median(inward[self.mask]) + 0.4))
        ours, others = self.cloud[core], self.cloud[~grow(self.mask, 1) & (self.before > SKY_INVERSE_DEPTH)]
        unknown, inside, beside = earlier.clouds(masks)
        planes = background_planes(others)
        paint = not len(ours) or ours.on(planes).any(axis=1).mean() > 0.7
        if not paint:
            ours, others, unknown = (cloud[cloud.on(planes).sum(axis=1) == 0] for cloud in (ours, others, unknown))
        if not len(ours):
            return inside
        test = depth_test(self.projection, unknown.homogeneous, self.before)
        masked, revealed = self.mask.ravel()[test.cells], self.after.ravel()[test.cells]
        uncovered = depth_gap(test.surface, revealed) > CHANGED_DEPTH
        background = masked & uncovered & (depth_gap(test.inverse_depth, revealed) < CHANGED_DEPTH)
        # Paint has no back, but like anything else it may go on behind a neighbour.
        not_ours = masked if paint else background & (not self.cut_off)
        unseen = np.where(test.inside, (test.gap > CHANGED_DEPTH) & ~not_ours, self.cut_off)
        extent = float(np.linalg.norm(np.ptp(np.quantile(ours.points, (0.02, 0.98), axis=0), axis=0)))
        beyond = _PAINT * extent if paint else max(_BEYOND * extent, float(np.median(ours.ranges)) / 2)
        reach = np.where(test.inside & (not paint), max(_BEHIND * extent, beyond * self.cut_off), beyond)[unseen]
        found = claimed(Cloud.joined([ours, inside]), Cloud.joined([others, beside]), unknown[unseen], reach)
        return Cloud.joined([found, inside])


@dataclass(frozen=True)
class _Earlier:
    """The earlier frames that face the edited place."""

    past: Recording
    projections: dict[int, np.ndarray]
    """Their corrected projections, by frame number."""

    def clouds(self, masks: Mapping[int, np.ndarray]) -> list[Cloud]:
        """Return three clouds: the surfaces of frames without a mask, those well inside one, and those well outside."""
        size, none = grid(_CELLS, self.past.size), Cloud(np.zeros((0, 3)), np.zeros((0, 3)), np.zeros(0))
        groups: list[list[Cloud]] = [[none], [none], [none]]
        outlined = [frame for frame in self.projections if frame in masks]
        for frame in {*spread(np.array(list(self.projections)), _CONSULTED).tolist(), *outlined[:_CONSULTED]}:
            inverse_depth = invert(nearest(self.past.depth(frame), size))
            cloud = Cloud.of(inverse_depth, self.projections[frame])
            solid = (inverse_depth > SKY_INVERSE_DEPTH) & (nearest(self.past.marks(frame), size) == 0)
            if frame in masks:
                mask = nearest(masks[frame].view(np.uint8), size) > 0
                groups[1].append(cloud[solid & ~grow(~mask, 1)])
                groups[2].append(cloud[solid & ~grow(mask, 3)])
            else:
                groups[0].append(cloud[solid])
        return list(map(Cloud.joined, groups))

    def outline(self, view: _EditedView, outliner: Outliner) -> Iterable[tuple[int, np.ndarray]]:
        """Point the segmenter at the thing where it is most central, and take the largest mask that fits."""
        inward, size = distance_to(~view.mask), self.past.size
        ours, others = view.cloud[inward > 0.4 * inward.max()], view.cloud[~grow(view.mask, 2)]
        places = {frame: self._visible(frame, ours) for frame in self.projections}
        often = [frame for frame, at in places.items() if 2 * len(at) > len(ours)]
        shown = {frame: np.column_stack(np.divmod(places[frame], size[0])[::-1]) for frame in often}
        frames = sorted(shown, key=lambda frame: np.abs(shown[frame].mean(axis=0) / size - 0.5).max())
        for frame in frames[: 2 * _SEGMENTED : 2]:
            own, other = places[frame], self._visible(frame, others)
            guesses = outliner(self.past.frame(frame), shown[frame][np.linspace(0, len(own) - 1, 5).astype(int)[1:-1]])
            whole = (guess for guess in guesses if guess.flat[own].mean() > 0.7)
            if fitting := [guess for guess in whole if guess.flat[other].sum() < view.mask.sum() / 5]:
                yield frame, max(fitting, key=np.count_nonzero)

    def _visible(self, frame: int, cloud: Cloud) -> np.ndarray:
        """Return the flat numbers of the pixels at which a frame shows the points of a cloud."""
        test = depth_test(self.projections[frame], cloud.homogeneous, invert(self.past.depth(frame)))
        return test.cells[test.unoccluded(_STANDS_OUT)]
