"""Laying an edit's patches into another frame: poses and depth find the place, and the pictures make it exact."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import cv2
import numpy as np

from ..edits.alignment import Fit, magnification, smeared
from ..edits.occlusion import difference, occlusion
from ..edits.windows import Window, corner, rescaling, scaled_window, shifting, warped, window_around
from ..geometry.fitting import robust_weights
from ..geometry.projection import SKY_INVERSE_DEPTH, cells_of, invert, pixels, project, z_buffer
from ..geometry.visibility import SAME_SURFACE, depth_gap, depth_test
from ..media.filters import Size, square
from ..media.images import size_of
from ..store.records import Edit
from .index import Index
from .moving import LASTS
from .patches import CHANGED_DEPTH, Patch
from .shortlist import spread

_KEYFRAMES = 48
"""The most frames that a patch is aligned with when the edit is made, so that the cost doesn't grow with the world."""
_DRIFT = 0.3
"""The share of the picture by which stored poses may put a patch outside a frame that shows it."""
_REVISIT = 4
"""The factor by which two views count as less alike if they are not neighbours in time, since poses drift."""
_DEPTH_ERROR = 1.6
"""The greatest ratio by which a frame's depth at a patch is taken to differ from the last keyframe's."""
_STILL = 0.002
"""The share of the picture by which the view must have shifted, for the camera to count as half moving."""
_STIFFER = 30
"""How much more firmly a patch stays where the poses put it, if the camera is still."""
_MARGIN = 10
"""Pixels around a patch in which it may be smeared by blur, and in which things in front of it are outlined."""
_TRUST_IN_MARKED = 40
"""How far a pixel that is marked as moving is trusted to show the patch's surface, out of 255."""
_IN_FRONT = 0.1
"""The depth gap by which a frame's own surface must be nearer than an added thing to hide it."""
_WIDEST_GAP = 12
"""The most pixels by which the points of an added thing are spread to close the gaps between them."""


@dataclass(eq=False)
class Canvas:
    """One frame while later edits are laid into it, one after the other."""

    frame: int
    projection: np.ndarray
    small: np.ndarray
    """The frame at the working size, which is also that of the depth, the marks and `missing`."""
    inverse_depth: np.ndarray
    """H×W, with 0 where it is unknown or where a surface was removed."""
    marks: np.ndarray
    rgb: np.ndarray
    """The frame at the size that is asked for. It may be `small` itself."""
    exact: bool
    """Whether the frame is for delivery. If it is only to be warped, that is quicker in two ways.

    A patch's fit is then taken from its keyframes, with no aligning between them. And the pictures are compared only
    where depth shows something in front, since what moves is left out of a warp anyway.
    """
    missing: np.ndarray = field(init=False)
    """H×W: the pixels whose colour an edit has made wrong, and for which the right one has not been found."""
    opacity: np.ndarray = field(init=False)
    """The patches' share of each pixel of `rgb`, from 0 to 1. It is 0 wherever nothing has changed."""
    lost: list[Edit] = field(default_factory=list)
    """The edits that the frame should show, going by depth, but whose surface was not found in it."""

    def __post_init__(self) -> None:
        self.missing, self.opacity = np.zeros(self.marks.shape, bool), np.zeros(self.rgb.shape[:2], np.float32)

    @property
    def size(self) -> Size:
        return size_of(self.small)

    @property
    def depth(self) -> np.ndarray:
        return invert(self.inverse_depth)

    @cached_property
    def trust(self) -> np.ndarray:
        """uint8 H×W: how likely each pixel is to show the still scene."""
        return np.where(self.marks, np.uint8(_TRUST_IN_MARKED), np.uint8(255))


def aligned(patch: Patch, canvas: Canvas, guess: Fit) -> Fit:
    """Improve a guess at a patch's fit by aligning the picture from before the edit with the frame."""
    # Poses and depth err in proportion to the camera's motion. So a camera that has hardly moved overrules the guess.
    corners = pixels(np.full((2, 2), patch.plane[patch.contact].mean()))
    moved = np.array(project(canvas.projection @ np.linalg.inv(patch.projection), corners)[:2]) - corners[:2]
    still = float(robust_weights(np.abs(moved).max(), _STILL))
    guess = replace(guess, correction=still * np.eye(3) + (1 - still) * guess.correction)
    matrix = patch.matrix(canvas.projection, guess)
    test = depth_test(matrix, patch.samples, canvas.inverse_depth)
    homography = _to_pixels(canvas.size)[:3, :3] @ matrix[:3, :3]
    match = patch.template.match(canvas.small, canvas.trust, homography, guess.gain, 1 + _STIFFER * still)
    if not match.found:
        hidden = test.unoccluded().sum() <= test.inside.sum() / 2
        return replace(guess, gain=guess.gain if hidden else match.gain, blur=match.blur, found=False)
    correction = guess.correction @ match.correction
    if patch.rigid:
        feet = patch.samples[:3].mean(axis=1)
        correction = shifting(*(correction[:2] @ feet / (correction[2] @ feet) - feet[:2]))
    fit = replace(match, correction=correction / correction[2, 2], depth_scale=guess.depth_scale)
    test = depth_test(patch.matrix(canvas.projection, fit), patch.samples, canvas.inverse_depth)
    known = test.inside & (test.surface > 0) & (test.inverse_depth > 0)
    # Things in front can only raise the ratio, so a low quantile finds the surface itself.
    ratio = np.quantile(test.surface[known] / test.inverse_depth[known], 0.3) if known.any() else 1
    return replace(fit, depth_scale=fit.depth_scale * float(np.clip(ratio, 1 / _DEPTH_ERROR, _DEPTH_ERROR)))


def followed(patch: Patch, index: Index, frames: np.ndarray, canvas_of: Callable[[int], Canvas]) -> Patch:
    """Align a patch of the newest frame with some of the earlier `frames`, and return it with those keyframes.

    Each keyframe starts from the fit of the most similar one in which it was found. So the patch is followed outwards
    from its own view in small steps, however far the poses drift.
    """
    facing = frames[patch.in_view(index.projections[frames], _DRIFT, frames)]
    frames = np.append(spread(facing, _KEYFRAMES), len(index) - 1)
    apart, thumbnails = index.apart(frames, frames[:, None]), index.brightness[frames] / np.float32(255)
    apart += np.abs(thumbnails - thumbnails[:, None]).mean(axis=(2, 3))
    apart *= np.where(np.abs(np.subtract.outer(*[np.arange(len(frames))] * 2)) > 1, _REVISIT, 1)
    fits, differences = {len(frames) - 1: Fit()}, [patch.usual_difference]
    while left := [number for number in range(len(frames)) if number not in fits]:
        done = [number for number, fit in fits.items() if fit.found]
        row, column = divmod(int(apart[np.ix_(left, done)].argmin()), len(done))
        canvas, fit = canvas_of(int(frames[left[row]])), replace(fits[done[column]], found=False)
        if Placement.of(patch, canvas, fit, _DRIFT / 3):
            fit = aligned(patch, canvas, fit)
        if placement := Placement.of(patch, canvas, fit):
            differences.append(placement.unexplained())
        fits[left[row]] = fit
    rows = np.array([fits[number].row for number in range(len(frames))])
    usual = cv2.dilate(np.median(differences, axis=0).astype(np.uint8), square(1))
    return replace(patch, keyframes=frames, fits=rows, usual_difference=usual)


@dataclass(frozen=True)
class Placement:
    """A patch in one frame. Its arrays cover the `window` of the frame in which the patch lies."""

    patch: Patch
    canvas: Canvas
    fit: Fit
    window: Window
    matrix: np.ndarray
    """The 4×4 matrix from points of the patch to (column, row, 1, inverse depth) in the window."""

    @classmethod
    def of(cls, patch: Patch, canvas: Canvas, fit: Fit, reach: float = 0) -> Placement | None:
        """Place a patch, unless it faces away or lies outside the picture by more than the share `reach`."""
        matrix = _to_pixels(canvas.size) @ patch.matrix(canvas.projection, fit)
        x, y, _ = project(matrix, patch.hull)
        behind, margin = x < -1e5, _MARGIN + round(reach * max(canvas.size))
        if behind.all() or (patch.kind != "added" and np.linalg.det(matrix[:3, :3]) <= 0):
            return None
        box = (0, 0, *canvas.size) if behind.any() else (x.min(), y.min(), x.max(), y.max())
        window = window_around(box, margin, canvas.size)
        matrix[:3] = shifting(-window[1].start, -window[0].start) @ matrix[:3]
        return cls(patch, canvas, fit, window, matrix) if min(canvas.marks[window].shape) > 1 else None

    @property
    def marks(self) -> np.ndarray:
        return self.canvas.marks[self.window]

    @cached_property
    def inverse_depth(self) -> np.ndarray:
        """The patch's own inverse depth at each pixel. For an added thing it is 0 beside the thing."""
        height, width = self.marks.shape
        if self.patch.kind != "added":
            across, down, level = np.linalg.solve(self.matrix[:3, :3].T, self.matrix[3, :3]).tolist()
            return np.add.outer(np.arange(height, dtype="f4") * down, np.arange(width, dtype="f4") * across + level)
        x, y, inverse_depth = project(self.matrix, self.patch.hull)
        cells, inside = cells_of((x + 0.5) / width, (y + 0.5) / height, (width, height))
        splat = z_buffer(cells[inside], inverse_depth[inside], (width, height))
        steps = np.sort((np.diff(x) ** 2 + np.diff(y) ** 2)[inside[1:]])
        gap = steps[len(steps) * 4 // 5] ** 0.5 if len(steps) else 1
        closed = cv2.morphologyEx(splat, cv2.MORPH_CLOSE, square(int(min(gap / 2 + 1, _WIDEST_GAP))))
        return np.where(closed > 0, closed, cv2.dilate(closed, square(1)))

    @cached_property
    def points(self) -> np.ndarray:
        """3×h×w: the column, the row and the relief of the point of the patch that each pixel shows."""
        height, width = self.inverse_depth.shape
        pixels = np.ones((4, height, width), np.float32)
        pixels[0], pixels[1], pixels[3] = np.arange(width), np.arange(height)[:, None], self.inverse_depth
        points = np.reshape(project(np.linalg.inv(self.matrix), pixels.reshape(4, -1)), (3, height, width))
        if self.patch.kind == "added":
            np.putmask(points[0], self.inverse_depth == 0, -1e4)
        return points.clip(-1e4, 1e4, out=points)

    def looked_up(self, image: np.ndarray, border: int = cv2.BORDER_CONSTANT) -> np.ndarray:
        """Warp an array that covers the patch's window into this one."""
        return cv2.remap(image, self.points[0], self.points[1], cv2.INTER_LINEAR, borderMode=border)

    @cached_property
    def expected(self) -> np.ndarray:
        """What the frame shows if nothing is in the way: the picture before the edit, or its own where that is void."""
        before = self.looked_up(self._filtered(self.patch.before, 1), cv2.BORDER_REPLICATE)
        valid = (self.covered & ~self.canvas.missing[self.window]).view(np.uint8)
        return cv2.copyTo(cv2.transform(before, np.diag(self.fit.gain)), valid, self.canvas.small[self.window].copy())

    @property
    def difference(self) -> np.ndarray:
        """The levels by which the frame differs from what is expected."""
        return difference(self.expected, self.canvas.small[self.window])

    @cached_property
    def covered(self) -> np.ndarray:
        """The pixels that the patch or its surroundings reach."""
        return self.looked_up(np.full(self.patch.area.shape, 255, np.uint8)) == 255

    @cached_property
    def gap(self) -> np.ndarray:
        """The depth gap by which the frame's surface is nearer than it should be, forgiving edges of still things."""
        relief = self.looked_up(cv2.dilate(self.patch.relief[0].clip(min=0), square(3)))
        expected = self.inverse_depth * (1 + relief / self.looked_up(self.patch.plane).clip(min=SKY_INVERSE_DEPTH))
        own, marked = self.canvas.inverse_depth[self.window], self.marks > 0
        own = np.where(marked, own, cv2.erode(own, square(2)))
        return depth_gap(own, np.abs(expected)) * (self.covered & (own > 0))

    @property
    def hidden(self) -> np.ndarray:
        """The pixels in which something stands in front of the patch. The user's masks outrank all else."""
        return self._occlusion[0] if self.patch.freed else self._occlusion[0] | (self.marks & LASTS > 0)

    @cached_property
    def _occlusion(self) -> tuple[np.ndarray, np.ndarray]:
        marked, seen = self.marks > 0, self.canvas.small[self.window]
        if self.patch.kind == "added":
            gap = depth_gap(self.canvas.inverse_depth[self.window], self.inverse_depth)
            return (gap > _IN_FRONT) | marked & (gap > 0), np.ones_like(gap)
        if self.fit.found and not self.canvas.exact and self._in_the_open():
            return np.zeros_like(marked), np.ones(marked.shape, np.float32)
        # What is behind a rigid patch is not on its plane, so still pixels may differ by any amount.
        usual = np.uint8(255) * ~marked if self.patch.rigid else self.looked_up(self.patch.usual_difference)
        return occlusion(self.expected, seen, usual, self.gap, marked, self.fit.found)

    def _in_the_open(self) -> bool:
        """Whether the frame's depth shows next to nothing in front of the patch."""
        matrix = self.patch.matrix(self.canvas.projection, self.fit)
        test = depth_test(matrix, self.patch.samples.clip(min=0), self.canvas.inverse_depth)
        return bool((test.gap > SAME_SURFACE).mean() < 0.02)

    @property
    def doubt(self) -> float:
        """The share of a flat patch that is left out although neither depth nor motion shows anything in front."""
        if self.patch.kind != "flat":
            return 0
        return float((self.hidden & self._clear & self.area).sum() / (self.area.sum() + 1))

    @cached_property
    def area(self) -> np.ndarray:
        """The pixels that the patch would change if nothing hid it."""
        return self.looked_up(self.patch.rgba)[..., 3] > 0

    @property
    def _clear(self) -> np.ndarray:
        return (self.gap < SAME_SURFACE / 2) & (self.marks == 0)

    def unexplained(self) -> np.ndarray:
        """Return, in the patch's own window, the difference that nothing in front of the patch accounts for."""
        if self.patch.kind == "added":
            return np.zeros(self.patch.area.shape, np.uint8)
        return warped(self.difference * self._clear, self.matrix[:3, :3], size_of(self.patch.area), cv2.BORDER_CONSTANT)

    def draw(self) -> None:
        """Lay the patch over the canvas, with the frame's exposure and blur, and behind whatever is in front of it."""
        canvas, window = self.canvas, self.window
        shown = (~self.hidden).astype(np.float32)
        maps = [*self.points[:2], cv2.blur(shown, (3, 3)) * shown, self._occlusion[1]]
        opacity = self._composite(canvas.small[window], self.patch.premultiplied[0], maps, 1, 1)
        large, share = window, opacity
        if canvas.rgb is not canvas.small:
            large = scaled_window(window, canvas.size, size := size_of(canvas.rgb))
            shrink = np.linalg.solve(corner(window), rescaling(size, canvas.size) @ corner(large))
            maps, to_detail = [warped(one, shrink, size_of(canvas.rgb[large])) for one in maps], self.patch.to_detail
            maps[:2] = cv2.split(cv2.transform(cv2.merge(maps[:2]), to_detail[:2]))
            zoom = size[0] / canvas.size[0]
            share = self._composite(canvas.rgb[large], self.patch.premultiplied[1], maps, to_detail[0, 0], zoom)
        canvas.opacity[large] += share * (1 - canvas.opacity[large])
        missing, inverse_depth = canvas.missing[window], canvas.inverse_depth[window]
        if (added := self.patch.kind == "added") or missing.any():
            new_surface = opacity > 0.5 if added else (opacity > 0.5) & missing & (inverse_depth == 0)
            np.maximum(self.inverse_depth, SKY_INVERSE_DEPTH, out=inverse_depth, where=new_surface)
            missing &= opacity < 0.95
        if added:
            missing |= (opacity > 0) & self._sides()

    def _sides(self) -> np.ndarray:
        """Find the pixels that show a side or the back of an added thing, which the edited picture doesn't."""
        # The homography of a plane that faces the edited view mirrors the picture once the camera is behind that plane.
        facing = self.matrix[:3, :3] + np.outer(self.matrix[:3, 3], self.patch.facing)
        if np.linalg.det(facing) <= 0:
            return np.ones(self.inverse_depth.shape, bool)
        plane, front = cv2.split(self.looked_up(self.patch.front))
        sides = depth_gap(front, plane + self.points[2]) > CHANGED_DEPTH
        return cv2.morphologyEx(sides.view(np.uint8), cv2.MORPH_CLOSE, square(1)).view(bool)

    def _composite(
        self, under: np.ndarray, rgba: np.ndarray, maps: list[np.ndarray], scale: float, zoom: float
    ) -> np.ndarray:
        """Blend the patch into a window of a picture, in place, and return its opacity there.

        The four `maps` are each pixel's column and row in `rgba`, its visibility and its light. That is
        premultiplied and `scale` times the working size, and the picture `zoom` times.
        """
        columns, rows, visible, light = maps
        how = cv2.INTER_CUBIC if self.canvas.exact else cv2.INTER_LINEAR
        *colours, alpha = cv2.split(cv2.remap(self._filtered(rgba, scale, zoom), columns, rows, how).astype(np.float32))
        opacity, gains = alpha * (visible / 255), zip(colours, self.fit.gain.tolist(), strict=True)
        lit = cv2.merge([np.minimum(colour * (light * gain), alpha) * visible for colour, gain in gains])
        under[:] = cv2.convertScaleAbs(lit + under * cv2.merge([1 - opacity] * 3))
        return opacity

    def _filtered(self, image: np.ndarray, scale: float, zoom: float = 1) -> np.ndarray:
        """Blur a picture of the patch, `scale` times its working size, as the frame is blurred and shrinking needs."""
        if self.patch.kind == "added":  # It doesn't lie in the plane for which all this was measured.
            return image
        shrunk = scale / max(zoom * magnification(self.matrix[:3, :3], size_of(self.patch.area)), 0.1)
        return smeared(image, self.fit.blur * scale**2 + np.eye(2) * max(shrunk**2 - 1.5, 0) / 6)


def _to_pixels(size: Size) -> np.ndarray:
    """Return the 4×4 matrix from (u, v, 1, inverse depth) to (column, row, 1, inverse depth)."""
    return np.array([[size[0], 0, -0.5, 0], [0, size[1], -0.5, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
