"""A local edit as patches: pieces of the edited picture that can be laid into any other frame.

Each patch lies on a plane that is fitted to the depth under it. A point of a patch is the vector (column, row, 1,
relief), where the relief is its inverse depth less the plane's. One 4×4 matrix takes such points to another frame, and
its upper left 3×3 is the plane's homography. A flat patch has no relief, so noise in the depth can't tear it.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter

from ..edits.alignment import Fit, Template
from ..edits.grade import Grade
from ..edits.windows import Window, corner, rescaling, scaled_window, shifting, window_around, window_of
from ..geometry.fitting import robust_fit, robust_weights
from ..geometry.projection import SKY_INVERSE_DEPTH, invert, project, typical_inverse_depth
from ..geometry.visibility import depth_gap
from ..media.filters import Size, distance_to, fill_holes, grow, nearest, shrink, square
from ..media.images import resize, size_of
from ..store.layers import Layer
from .moving import LASTS

CHANGED_DEPTH = 0.03
"""The depth gap from which an edit has moved a surface."""
_SHARE_CHANGED = 0.25
"""The share of a patch that must have come nearer for it to be an added thing, or gone back for a removed one."""
_APART = 0.015
"""Changes that are twice this share of the picture's longer side apart are separate patches."""
_CONTEXT = 0.04
"""The surroundings that are aligned along with a patch: this share of the picture, plus a quarter of the patch."""
_SAME_PLANE = 0.05
"""The depth gap to a patch's plane at which a pixel counts half in aligning it."""
_RIM_OPACITY = 170
"""The opacity, out of 255, of the first pixel of the soft rim around an edit's own pixels."""
_COLOUR_BINS = 32
"""The bins on each channel of the histograms that tell a thing's colours from those around it."""
_SAMPLES = 400
"""The points at which a frame's depth is compared with a patch's."""
_POINTS = 5000
"""The most points by which an added thing's surface is carried into another frame."""
_LAYERS = 16
"""The number of steps in which an added thing's outline is continued backwards, to give it sides."""


@dataclass(frozen=True, eq=False)
class Patch:
    """One connected piece of a local edit. Its arrays cover a window of the edited frame, with some surroundings."""

    kind: Literal["flat", "added", "removed"]
    """A removed thing's patch is only aligned, never drawn, since other frames may show what was really behind it."""
    window: Window
    projection: np.ndarray
    """The projection of the edited frame."""
    to_world: np.ndarray
    """The 4×4 matrix from points of the patch to the world."""
    contact: np.ndarray
    """The pixels at which the patch lies on its plane: all of its own, or the ground round an added thing's feet."""
    rigid: bool
    """Whether alignment may only shift the patch, because its surroundings say nothing about its shape.

    That is so for an added thing, and over a hole in the depth with no plane around it, where it faces the camera.
    """
    plane: np.ndarray
    """The plane's inverse depth at each pixel."""
    relief: np.ndarray
    """2×h×w: the relief before the edit, and after it."""
    before: np.ndarray
    """The picture before the edit."""
    rgba: np.ndarray
    """The picture after the edit, opaque only where it changed."""
    detail: np.ndarray
    """The same at the size of the user's source."""
    to_detail: np.ndarray
    """The 3×3 matrix from the pixels of `rgba` to those of `detail`."""
    marks: np.ndarray
    """The marks on what moved, before the edit."""
    usual_difference: np.ndarray
    """The median levels by which the keyframes differ from `before`."""
    keyframes: np.ndarray = field(default_factory=lambda: np.zeros(1, np.int64))
    """The frames that the patch was aligned with, in time order. Until there are any, one stands for all."""
    fits: np.ndarray = field(default_factory=lambda: Fit().row[None])
    """The `Fit.row` of each keyframe."""

    @cached_property
    def area(self) -> np.ndarray:
        """The mask of the pixels that the edit changed."""
        return self.rgba[..., 3] > 0

    @property
    def core(self) -> np.ndarray:
        """The same without the soft rim."""
        return self.rgba[..., 3] > (255 + _RIM_OPACITY) / 2

    @cached_property
    def premultiplied(self) -> list[np.ndarray]:
        """`rgba` and `detail`, with their colours multiplied by their opacity."""
        return [cv2.cvtColor(one, cv2.COLOR_RGBA2mRGBA) for one in (self.rgba, self.detail)]

    @cached_property
    def freed(self) -> bool:
        """Whether the patch lies on something that the user marked as moving, so that those marks can't hide it."""
        return bool((self.marks[self.area] & LASTS > 0).mean() > 0.5)

    @cached_property
    def is_marking(self) -> bool:
        """Whether the patch is flat, wholly in the picture, and in one plane with its surroundings, as a poster is."""
        uneven = np.abs(depth_gap(self.plane + self.relief[0], self.plane))[grow(self.area, 6)] > _SAME_PLANE
        return bool(self.kind == "flat" and self.area.sum() == self.area[1:-1, 1:-1].sum() and uneven.mean() < 0.1)

    @cached_property
    def template(self) -> Template:
        """The picture before the edit, weighted towards the still pixels that are near the patch and on its plane."""
        near = robust_weights(distance_to(self.contact), 0.4 * np.sqrt(self.contact.sum()) + 4) ** 2
        on_plane = robust_weights(depth_gap(self.plane + self.relief[0], self.plane), _SAME_PLANE)
        return Template(self.before, (near * on_plane * np.where(self.marks, 0.2, 1)).astype(np.float32))

    @cached_property
    def samples(self) -> np.ndarray:
        """4×P: some points of the surface under the patch, as it was before the edit."""
        return _points(self.contact, self.relief[0], _SAMPLES)

    @cached_property
    def hull(self) -> np.ndarray:
        """4×P points that span the patch in any view: the corners of a flat one, and all sides of an added thing.

        An added thing is taken to be as deep as it is wide, unless the old surface comes first.
        """
        if self.kind != "added":
            rows, columns = ((side.start, side.stop) for side in window_of(self.area))
            return np.array([(x, y, 1, 0) for x in columns for y in rows], np.float32).T
        old, new = self.plane + self.relief
        solid = self.core & (depth_gap(new, old) > CHANGED_DEPTH)
        width = min(solid.any(axis=0).sum(), 1.5 * np.sqrt(solid.sum())) * np.linalg.norm(self.to_world[:3, 0])
        back, rim = np.maximum(new / (1 + width), old), solid & grow(~np.pad(solid, 1), 1)[1:-1, 1:-1]
        front, rear = (_points(rim, self.relief[1] + behind, _POINTS // 4) for behind in (0, back - new))
        sides = np.linspace(front, rear, _LAYERS, axis=-1, dtype=np.float32)
        return np.hstack([_points(self.area, self.relief[1], _POINTS), sides.reshape(4, -1)])

    @cached_property
    def front(self) -> np.ndarray:
        """Two inverse depths for each pixel of the patch, as h×w×2, by which the sides of a solid thing are found.

        The first is that of the patch's plane. The second is that of the farthest edited surface next to the pixel.
        """
        return cv2.merge([self.plane, self.plane + cv2.erode(self.relief[1], square(1))])

    @cached_property
    def facing(self) -> np.ndarray:
        """The factors of (column, row, 1) that give the relief of a plane through the patch that faces the camera."""
        slopes = self.plane[0, 1] - self.plane[0, 0], self.plane[1, 0] - self.plane[0, 0], self.plane[0, 0]
        return np.array([0, 0, np.median((self.plane + self.relief[1])[self.area])]) - slopes

    def looks_like_surroundings(self, colours: np.ndarray, gain: np.ndarray) -> np.ndarray:
        """For some colours at the exposure `gain`, whether each was far more common around the patch than under it."""
        bins = (colours / gain).clip(max=255).astype(np.uint8) // (256 // _COLOUR_BINS)
        return self._surrounding_colours[bins[..., 0], bins[..., 1], bins[..., 2]]

    @cached_property
    def _surrounding_colours(self) -> np.ndarray:
        def histogram(where: np.ndarray) -> np.ndarray:
            counts = cv2.calcHist([self.before], [0, 1, 2], where.view(np.uint8), [_COLOUR_BINS] * 3, [0, 256] * 3)
            return gaussian_filter(np.asarray(counts).reshape((_COLOUR_BINS,) * 3), 0.7) / (where.sum() + 1)

        inner = shrink(self.core, 2)
        return histogram(~self.area) > 4 * histogram(inner if inner.any() else self.area) + 1e-5

    def fit_at(self, frame: int) -> Fit:
        """Return a keyframe's fit, or for any other frame a blend of the keyframes on either side in time."""
        if (number := self.keyframes.searchsorted(frame)) < len(self.fits) and self.keyframes[number] == frame:
            return Fit.of_row(self.fits[number])
        return Fit.of_row(self._rows(np.array([frame]))[0])

    def matrix(self, projection: np.ndarray, fit: Fit) -> np.ndarray:
        """Return the 4×4 matrix from points of the patch to (u, v, 1, inverse depth) in a frame."""
        matrix = projection @ self.to_world
        matrix[:, :3] = matrix[:, :3] @ fit.correction
        matrix[3] *= fit.depth_scale
        return matrix

    def in_view(self, projections: np.ndarray, margin: float, frames: np.ndarray) -> np.ndarray:
        """For each of some frames, whether the patch's box reaches to within a share of the picture of its borders."""
        corrections = np.tile(np.eye(4), (len(frames), 1, 1))
        corrections[:, :3, :3] = self._rows(frames)[:, :9].reshape(-1, 3, 3)
        u, v, _ = project(projections @ self.to_world @ corrections, self.hull[:, :: 1 + self.hull.shape[1] // 100])
        places, ahead = np.array([u, v]), u > -1e5
        return np.all([(within & ahead).any(axis=-1) for within in (places > -margin, places < 1 + margin)], (0, 1))

    def graded(self, grade: Grade) -> Patch:
        """Return the patch in the look that a later grade gives to all of memory."""
        rgba, detail = (np.dstack([grade.apply(one[..., :3].copy()), one[..., 3]]) for one in (self.rgba, self.detail))
        return replace(self, before=grade.apply(self.before), rgba=rgba, detail=detail)

    def _rows(self, frames: np.ndarray) -> np.ndarray:
        """Interpolate the rows of the keyframes' fits at some frames."""
        position = np.interp(frames, self.keyframes, np.arange(len(self.keyframes)))
        first, last = (self.fits[side(position).astype(int)] for side in (np.floor, np.ceil))
        return first + (position % 1)[:, None] * (last - first)


@dataclass(frozen=True)
class EditedFrame:
    """An edited frame, before and after its edit."""

    projection: np.ndarray
    before: np.ndarray
    after: np.ndarray
    depths: tuple[np.ndarray, np.ndarray]
    """The depth before the edit and after it, in metres."""
    marks: np.ndarray
    mask: np.ndarray
    """The edited region, with a margin."""
    layer: Layer | None
    """The pixels that the edit changed, on a picture of `full_size`."""
    full_size: Size

    def inverse_depths(self, where: Any = ...) -> list[np.ndarray]:
        """Return the inverse depth before the edit and after it, in the whole frame or `where` an index says."""
        return [invert(depth[where]) for depth in self.depths]

    @property
    def uncovered(self) -> np.ndarray:
        """The H×W pixels of the mask that show something farther away than they did."""
        uncovered = self.mask.copy()
        uncovered[self.mask] = np.greater(*self.inverse_depths(self.mask))
        return uncovered

    def patches(self) -> Iterator[Patch]:
        """Cut the edit into one patch for each group of changes.

        Every load of a world does this for each edit, so only the part of the frame that changed is looked at.
        """
        size, full = size_of(self.before), np.zeros((*self.full_size[::-1], 4), np.uint8)
        if not self.layer:
            return
        full[self.layer.window] = self.layer.rgba
        opacity, labels = resize(cv2.extractChannel(full, 3), size), np.zeros(size[::-1], np.int32)
        rows, columns = window_of(opacity, 1 + int(_APART * max(size)))
        # OpenCV numbers the groups by pairs of rows, and stored keyframes go by those numbers.
        near = np.s_[rows.start // 2 * 2 : rows.stop, columns]
        groups = grow(opacity[near] > 0, _APART * max(size)).view(np.uint8)
        _, labels[near], boxes, _ = cv2.connectedComponentsWithStats(groups)
        boxes[:, :2] += near[1].start, near[0].start
        for label, (left, top, width, height, _) in enumerate(boxes[1:].tolist(), start=1):
            context = round((_CONTEXT - _APART) * max(size) + max(width, height) / 4)
            window = window_around((left, top, left + width, top + height), context, size)
            if (patch := self._patch(window, labels[window] == label, opacity[window], full)).area.any():
                yield patch

    def _patch(self, window: Window, own: np.ndarray, opacity: np.ndarray, full: np.ndarray) -> Patch:
        size, area = size_of(self.before), own & (opacity > 0)
        (old, new), everywhere = self.inverse_depths(window), invert(self.depths[0][::8, ::8])
        old = fill_holes(old, known := old > 0, typical_inverse_depth(everywhere))
        new = np.where(new > 0, new, old)
        gap = depth_gap(new, old) * area
        nearer, farther = ((side * gap[area] > CHANGED_DEPTH).mean() > _SHARE_CHANGED for side in (1, -1))
        if farther and not nearer:  # Parts of a removed thing may have matched what lay behind them.
            opacity = np.maximum(opacity, self.mask[window] * np.uint8(255))
        if nearer:  # Pixels on the thing's edge go with it, and what it has uncovered is left to other frames.
            new = cv2.dilate(np.where(area, new, 0), square(2))
            new = np.where(new > 0, new, cv2.dilate(new, square(2))).clip(min=SKY_INVERSE_DEPTH)
            own = own & (depth_gap(new, old) > -CHANGED_DEPTH)
            rows = np.nonzero(area)[0]
            area = grow(area & (np.arange(len(area))[:, None] >= np.quantile(rows, 0.9)), np.ptp(rows) / 8 + 2)
        slopes, plane = _plane(old, area)
        if unsupported := known[area].mean() < 0.5 and everywhere.any() and not _framed(area, old * known, plane):
            slopes, plane = _plane(np.full_like(old, np.median(old[area])), area)
        to_frame = np.diag([1 / size[0], 1 / size[1], 1]) @ shifting(window[1].start + 0.5, window[0].start + 0.5)
        lift = np.block([[to_frame, np.zeros((3, 1))], [slopes, 1]])
        large = scaled_window(window, size, self.full_size)
        detail = full[large].copy()
        detail[..., 3] *= nearest(own.view(np.uint8), size_of(detail))
        rgba = np.dstack([self.after[window], opacity * own])
        if nearer:  # A solid takes no rim of background along.
            for alpha in (rgba[..., 3], detail[..., 3]):
                alpha[:] = np.interp(alpha, (_RIM_OPACITY, 255), (0, 255))
        return Patch(
            kind="added" if nearer else "removed" if farther else "flat",
            window=window,
            projection=self.projection,
            to_world=np.linalg.solve(self.projection, lift),
            contact=area,
            rigid=bool(nearer or unsupported),
            plane=plane,
            relief=np.array([old, new]) - plane,
            before=self.before[window].copy(),
            rgba=rgba,
            detail=detail,
            to_detail=np.linalg.solve(corner(large), rescaling(size, self.full_size) @ corner(window)),
            marks=self.marks[window].copy(),
            usual_difference=np.zeros_like(opacity),
        )


def moved_surfaces(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Find the pixels whose inverse depth an edit has changed, among those for which both are known."""
    return (np.abs(depth_gap(new, old)) > CHANGED_DEPTH) & (old > 0) & (new > 0)


def _points(where: np.ndarray, relief: np.ndarray, most: int) -> np.ndarray:
    """Return 4×P points of a patch, on a grid that takes at most about `most` of the pixels `where`."""
    stride = int(np.ceil(np.sqrt(where.sum() / most))) or 1
    rows, columns = np.multiply(np.nonzero(where[::stride, ::stride]), stride)
    return np.array([columns, rows, np.ones(len(rows)), relief[rows, columns]], np.float32)


def _framed(area: np.ndarray, inverse_depth: np.ndarray, plane: np.ndarray) -> bool:
    """Whether at least half of a ring around an area is known to lie on a plane."""
    on_plane = (inverse_depth > 0) & (np.abs(depth_gap(inverse_depth, plane)) < _SAME_PLANE)
    return bool(2 * on_plane[ring := grow(area, 6) & ~grow(area, 2)].sum() >= ring.sum())


def _plane(inverse_depth: np.ndarray, area: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Fit a plane to most of an area. Return the factors of (column, row, 1) that give its inverse depth, and that."""
    (rows, columns), step = np.indices(area.shape, np.float32), 1 + area.sum() // 1000
    places, values = _points(area, inverse_depth, area.size)[:3, ::step].T.astype(float), inverse_depth[area][::step]
    middle, level = places.mean(axis=0) * (1, 1, 0), max(float(np.median(values)), SKY_INVERSE_DEPTH)
    factors = robust_fit(places - middle, values, start=np.array([0, 0, level]), ridge=np.array([1, 1, 0]), strict=True)
    factors[2] -= factors @ middle
    return factors, (factors[0] * columns + factors[1] * rows + factors[2]).astype(np.float32)
