"""Tracing a local edit back through the frames before it: what was there, what is now, and where each frame has it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import cv2
import numpy as np

from ..geometry.projection import SKY_INVERSE_DEPTH, TYPICAL_INVERSE_DEPTH, cells_of, invert, project
from ..media.filters import distance_to, fill_holes, grid, grow, nearest, parts, square
from ..store.traces import Trace
from .anchors import Past, measure_anchors
from .body import Body
from .extent import Cloud, background_planes, bounding_planes, claimed
from .shortlist import spread

Outliner = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""See `Segmenter.outline`."""

_CELLS = 16_000
_CONSULTED, _SEGMENTED = 16, 4
"""The most earlier frames that lend their surfaces, and that are outlined."""
_BALLS = 3000
_OWN_PLANE = 0.05
"""A plane that holds this share of the object is no background."""
_IN_FRONT, _STANDS_OUT = 1.03, 1.1
_BEHIND, _BEYOND, _PAINT = 1.0, 2.5, 0.6
"""In the object's own sizes: how far it may go on behind what is seen, outside the frame, and there if it is flat."""


def trace(
    past: Past,
    mask: np.ndarray,
    new_depth: np.ndarray,
    geometry: bool,
    masks: Mapping[int, np.ndarray] | None = None,
    outliner: Outliner | None = None,
) -> Trace:
    """`masks` show the old object in earlier frames. Without them an `outliner` helps where the frame cuts it off."""
    view = _EditedView.of(past, mask, new_depth, geometry)
    seen, new = view.old_surface(), view.new_body()
    place = Body.of(view.cloud[view.mask].points, np.full(view.mask.sum(), 0.01), 48)
    margin = 1.0 if view.cut_off else 0.2
    anchors, corrections, slack = measure_anchors(past, place, margin)
    corrected = past.index.projections[anchors] @ corrections
    facing = place.in_view(corrected, margin)
    earlier = _Earlier(past, dict(zip(anchors[facing].tolist(), corrected[facing], strict=True)))
    masks = dict(masks or {})
    if len(seen) and outliner and view.cut_off and not masks:
        masks = dict(earlier.outline(view, outliner))
    clouds = [seen, view.unseen_parts(earlier, masks)] if len(seen) else [seen]
    whole = Cloud.joined(clouds)
    old = Body.of(whole.points, whole.ranges * view.pitch, _BALLS)
    bits = np.array([np.packbits(one) for one in masks.values()], np.uint8).reshape(len(masks), -(-mask.size // 8))
    return Trace(old.balls, new.balls, anchors, corrections, slack, np.array(list(masks), np.int64), bits)


@dataclass(frozen=True)
class _EditedView:
    """The edited frame, made small."""

    mask: np.ndarray
    before: np.ndarray
    """Inverse depth, with the mask's holes filled."""
    after: np.ndarray
    added: np.ndarray
    cloud: Cloud
    projection: np.ndarray
    pitch: float
    """Radians from one pixel to the next."""

    @classmethod
    def of(cls, past: Past, mask: np.ndarray, new_depth: np.ndarray, geometry: bool) -> _EditedView:
        size, whole = grid(_CELLS, past.size), mask
        mask, cell = (
            cv2.resize(mask.astype(np.float32), size, interpolation=cv2.INTER_AREA) > 0,
            past.size[0] // size[0],
        )

        def small(depth: np.ndarray) -> np.ndarray:
            """A cell on the mask's rim takes the depth of a pixel inside it."""
            inverse_depth = invert(np.asarray(depth))
            inside, around = (nearest(cv2.dilate(inverse_depth * whole, square(reach)), size) for reach in (0, cell))
            return np.where(mask, np.where(inside > 0, inside, around), nearest(inverse_depth, size))

        known, after = small(past.depth(-1)), small(new_depth)
        own = (known > 0) & mask if (known[mask] > 0).mean() > 0.3 else known > 0
        before = np.where(mask & (known == 0), fill_holes(known, own, TYPICAL_INVERSE_DEPTH), known)
        added, projection = mask & geometry & (after > _IN_FRONT * before), past.index.projections[-1]
        pitch = 1 / (past.index.path.intrinsics[-1, 0] * size[0])
        return cls(
            mask,
            before,
            after if geometry else before,
            added,
            Cloud.of(before, projection, past.frame(-1)),
            projection,
            pitch,
        )

    @property
    def cut_off(self) -> bool:
        return bool(self.mask.sum() > self.mask[1:-1, 1:-1].sum())

    def old_surface(self) -> Cloud:
        """Less the background that an added thing only hides, which is still true."""
        around = fill_holes(self.before, ~self.mask & (self.before > 0))
        return self.cloud[self.mask & (~self.added | (self.before > _STANDS_OUT * around))]

    def new_body(self) -> Body:
        """Each added thing is taken to be as deep as it is wide, unless the old surface comes first."""
        depth = np.zeros_like(self.after)
        for window, part in parts(grow(self.added, 2)):
            depth[window][part] = min(part.any(axis=0).sum(), 1.5 * np.sqrt(part.sum())) * self.pitch
        back = np.maximum(self.after / (1 + depth), self.before)
        layers = [
            Cloud.of(self.after + share * (back - self.after), self.projection) for share in np.linspace(0, 1, 12)
        ]
        whole = Cloud.joined([layer[self.added] for layer in layers])
        return Body.of(whole.points, whole.ranges * self.pitch, _BALLS)

    def unseen_parts(self, earlier: _Earlier, masks: Mapping[int, np.ndarray]) -> Cloud:
        inward = distance_to(~self.mask).clip(max=self.mask.shape[1])
        core = self.mask & ~self.added & (inward >= min(0.25 * inward.max(), 0.6 * np.median(inward[self.mask]) + 0.4))
        ours, others = self.cloud[core], self.cloud[~grow(self.mask, 1) & (self.before > SKY_INVERSE_DEPTH)]
        unsaid, inside, beside = earlier.clouds(masks)
        everything = Cloud.joined([unsaid, inside, beside])
        shown, wider = background_planes(others), bounding_planes(everything)
        planes = np.vstack([shown, wider[ours.on(wider).sum(axis=0) < _OWN_PLANE * len(ours)]])
        paint = not len(ours) or ours.on(shown).any(axis=1).mean() > 0.7
        if not paint:
            ours, others, unsaid = (cloud[cloud.on(planes).sum(axis=1) == 0] for cloud in (ours, others, unsaid))
        if not len(ours):
            return inside
        u, v, inverse_depth = project(self.projection, np.vstack([unsaid.points.T, np.ones(len(unsaid))]))
        cells, in_frame = cells_of(u, v, self.mask.shape[::-1])
        front, revealed = self.before.ravel()[cells], self.after.ravel()[cells]
        background = self.mask.ravel()[cells] & (front > _IN_FRONT * revealed) & (inverse_depth < _IN_FRONT * revealed)
        # Paint has no back, but like anything else it may go on behind a neighbour.
        not_ours = self.mask.ravel()[cells] if paint else background & (not self.cut_off)
        unseen = np.where(in_frame, (inverse_depth * _IN_FRONT < front) & ~not_ours, self.cut_off)
        extent = float(np.linalg.norm(np.ptp(np.quantile(ours.points, (0.02, 0.98), axis=0), axis=0)))
        beyond = _PAINT * extent if paint else max(_BEYOND * extent, float(np.median(ours.ranges)) / 2)
        reach = np.where(in_frame & (not paint), max(_BEHIND * extent, beyond * self.cut_off), beyond)[unseen]
        found = claimed(Cloud.joined([ours, inside]), Cloud.joined([others, beside]), unsaid[unseen], reach)
        return Cloud.joined([found, inside])


@dataclass(frozen=True)
class _Earlier:
    past: Past
    projections: dict[int, np.ndarray]
    """Of the anchors, corrected."""

    def clouds(self, masks: Mapping[int, np.ndarray]) -> list[Cloud]:
        """The surfaces of frames without a mask, those well inside a mask, and those well outside."""
        size, none = (
            grid(_CELLS, self.past.size),
            Cloud(np.zeros((0, 3)), np.zeros((0, 3)), np.zeros(0), np.zeros((0, 3))),
        )
        groups: list[list[Cloud]] = [[none], [none], [none]]
        outlined = [frame for frame in self.projections if frame in masks]
        for frame in {*spread(np.array(list(self.projections)), _CONSULTED).tolist(), *outlined[:_CONSULTED]}:
            inverse_depth = invert(nearest(self.past.depth(frame), size))
            cloud, solid = (
                Cloud.of(inverse_depth, self.projections[frame], self.past.frame(frame)),
                inverse_depth > SKY_INVERSE_DEPTH,
            )
            if frame in masks:
                mask = nearest(masks[frame].view(np.uint8), size) > 0
                groups[1].append(cloud[solid & ~grow(~mask, 1)])
                groups[2].append(cloud[solid & ~grow(mask, 3)])
            else:
                groups[0].append(cloud[solid])
        return list(map(Cloud.joined, groups))

    def outline(self, view: _EditedView, outliner: Outliner) -> Iterable[tuple[int, np.ndarray]]:
        """Point at the seen part in the frames that have it most central, and take the largest guess that fits."""
        inward, size = distance_to(~view.mask), self.past.size
        ours, others = view.cloud[inward > 0.4 * inward.max()], view.cloud[~grow(view.mask, 2)]
        places = {frame: self._visible(frame, ours) for frame in self.projections}
        frames = [frame for frame, at in places.items() if len(at) > len(ours) / 2]
        frames.sort(key=lambda frame: np.abs(places[frame].mean(axis=0) / size - 0.5).max())
        for frame in frames[: 2 * _SEGMENTED : 2]:
            own, other = places[frame], self._visible(frame, others)
            guesses = outliner(self.past.frame(frame), own[np.linspace(0, len(own) - 1, 5).astype(int)[1:-1]])
            fitting = [
                guess
                for guess in guesses
                if guess[own[:, 1], own[:, 0]].mean() > 0.7
                and guess[other[:, 1], other[:, 0]].sum() < view.mask.sum() / 5
            ]
            if fitting:
                yield frame, max(fitting, key=np.count_nonzero)

    def _visible(self, frame: int, cloud: Cloud) -> np.ndarray:
        """P×2: the pixels at which a frame shows these points."""
        u, v, inverse_depth = project(self.projections[frame], np.vstack([cloud.points.T, np.ones(len(cloud))]))
        cells, inside = cells_of(u, v, self.past.size)
        shown = inside & (invert(self.past.depth(frame).ravel()[cells]) < _STANDS_OUT * inverse_depth)
        return np.column_stack(np.divmod(cells[shown], self.past.size[0])[::-1])
