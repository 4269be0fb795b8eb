"""Correcting predicted depth, so that all frames put a surface in one place, and that place fits the parallax.

A depth network draws shapes well, but misjudges how far each one is, and differently in every frame. So each frame
gets a correction that varies smoothly across the picture and with depth itself: a bilateral grid. That can move a
tower without moving the town behind it, and keeps the network's sharp edges.

Two kinds of sample say what the correction should be. Where the camera travels, corners that are matched in other
frames are triangulated. And everywhere, frames that are already corrected are projected into this one. Keyframes are
corrected first and in order, with both kinds; the frames between then follow the keyframes on either side.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import gaussian_filter

from ..camera import CameraPath
from ..geometry.fitting import robust_weights
from ..geometry.projection import invert, view_distance
from ..media.filters import blur
from ..media.images import SKY
from .cameras import Camera
from .matching import Frame, Recall, follow_corners, project_grid, sampled
from .views import View

_GRID = (12, 24, 40)
"""The cells of a correction, along depth, down the picture and across it."""
_LEVELS = ((30, 30), (1.5, 30), (1.5, 6), (1, 3), (0.7, 1.5), (0.7, 1), (0.6, 0.7), (0.6, 0.7))
"""The blur of each round of fitting in cells, along depth and in the picture. The first finds one scale for all."""
_OFFSET = 0.2
"""This share of the typical inverse depth is added before taking logarithms, so that far things don't dominate."""
_SAMPLES = (64, 40)
"""A corrected frame is projected into another at this many points, across and down."""
_PRIOR = 0.02
"""The weight, in samples for each cell, of leaving the network's answer as it is."""
_PARALLAX_WEIGHT = 20
"""A well triangulated corner counts as this many projected points, since it is measured and they are only copied."""
_SURE = 0.1
"""A corner has a quarter of that weight if one pixel of parallax changes its depth by this share."""
_SAME_GRAY = 6
"""A projected point has half its weight where the pictures differ by this many levels. Something may have moved."""
_OUTLIER = 0.2
"""A sample that is this share off the fit has a quarter of its weight. Networks are seldom more wrong than that."""
_EDGE = 0.3
"""A sample has half its weight where the depth map's error is this share, as at an edge."""
_AGREED = 0.02
"""Depth stays as it is if no two keyframes disagree by more than this share. Coarse pixels alone can cause that."""
_KEY_DISTANCE = 0.12
"""The view distance from one keyframe to the next: radians of turn, plus travel in typical depths."""
_MOST_BETWEEN = 8
"""Keyframes are at most this many frames apart, since what moves uncovers surfaces even for a camera at rest."""
_PARTNERS = (-5, -2, -1, 1, 2, 5)
"""A keyframe's corners are triangulated with the keyframes that come this many before and after it."""
_REVISIT = 0.3
"""A keyframe is also fitted to the oldest one within this view distance, so that errors don't add up."""


@dataclass(frozen=True)
class DepthCorrection:
    """A smooth change to one frame's depth. Call it on a depth map of any size. Unknown depth and sky stay."""

    scale: float = 1.0
    """The factor on all depth, which comes first."""
    grid: np.ndarray | None = None
    """What is then added to `log(inverse depth + offset)`, for each cell of depth, row and column."""
    offset: float = 0.0
    span: tuple[float, float] = (0.0, 1.0)
    """The values of that logarithm at the grid's first and last cell."""

    def __call__(self, depth: np.ndarray) -> np.ndarray:
        if self.grid is None:
            return np.where(depth < SKY, depth * np.float32(self.scale), depth)
        return np.where((depth > 0) & (depth < SKY), invert(self.of_inverse(invert(depth))).clip(max=SKY), depth)

    def of_inverse(self, inverse_depth: np.ndarray) -> np.ndarray:
        """Correct a map of inverse depth that has no holes."""
        values = inverse_depth.astype(np.float32) / np.float32(self.scale)
        if self.grid is None:
            return values
        logs, (height, width) = np.log(values + np.float32(self.offset)), values.shape
        rows, columns = np.meshgrid(*(np.linspace(0, 1, n, dtype=np.float32) for n in (height, width)), indexing="ij")
        moved = np.exp(logs + _looked_up(self.grid, *_cells(logs, rows, columns, self.span))) - np.float32(self.offset)
        return np.maximum(moved, np.minimum(values, np.float32(self.offset)) / 10)


def correct_depth(
    view_of: Callable[[int], View],
    path: CameraPath,
    scales: ArrayLike = 1.0,
    recall: Recall | None = None,
    on_frame: Callable[[int], object] = int,
) -> list[DepthCorrection]:
    """Find a correction for the depth of each frame of a shot, given its cameras and any `scales` already found.

    If the frames then agree, as a sensor's do, the corrections are those scales alone. With `recall` the shot continues
    a memory: its first frame stays as it is, and the others agree with the frames that are recalled too.
    """
    corrections = [DepthCorrection(float(scale)) for scale in np.broadcast_to(scales, len(path))]
    middle, poses = view_of(len(path) // 2), path.camera_to_world
    typical = middle.typical_inverse_depth / corrections[len(path) // 2].scale
    offset = _OFFSET * typical
    way = np.cumsum(np.maximum(view_distance(poses[:-1], poses[1:], typical) / _KEY_DISTANCE, 1 / _MOST_BETWEEN))
    keys = np.union1d([0, len(path) - 1], 1 + np.flatnonzero(np.diff(way // 1, prepend=0))).tolist()

    @lru_cache(3 * _MOST_BETWEEN)
    def raw(frame: int) -> Frame:
        camera = Camera.of(poses[frame], path.intrinsics[frame], middle.size)
        return Frame(view_of(frame), replace(camera, log_scale=np.log(corrections[frame].scale)))

    pairs = [(raw(keys[at - 1]), raw(keys[at])) for at in range(1, len(keys), 1 + len(keys) // 8)]
    pairs += [(older, frame) for _, frame in pairs for older in (recall(frame.camera) if recall else ())]
    if all(_disagreement(*pair, offset) < _AGREED for pair in pairs):
        return corrections

    @lru_cache(4)
    def corrected(frame: int) -> Frame:
        view = replace(raw(frame).view, inverse_depth=corrections[frame].of_inverse(raw(frame).view.inverse_depth))
        return Frame(view, replace(raw(frame).camera, log_scale=0.0))

    for number, key in list(enumerate(keys))[recall is not None :]:
        on_frame(key)
        near = np.flatnonzero(view_distance(poses[keys[:number]], poses[key], typical) < _REVISIT)
        settled = [corrected(keys[at]) for at in {*near[:1], number - 1} if at >= 0]
        settled += recall(raw(key).camera) if recall else []
        partners = {keys[np.clip(number + step, 0, len(keys) - 1)] for step in _PARTNERS} - {key}
        samples = [_projected(one, raw(key), offset) for one in settled]
        samples += [_triangulated(raw(key), raw(other), offset) for other in sorted(partners)]
        corrections[key] = _fitted(raw(key), np.hstack(samples), offset)
        for frame in range(keys[number - 1] + 1, key):
            ours, share = raw(frame), (key - frame) / (key - keys[number - 1])
            samples = [_projected(corrected(one), ours, offset) for one in keys[number - 1 : number + 1]]
            samples[0][-1], samples[1][-1] = samples[0][-1] * share, samples[1][-1] * (1 - share)
            corrections[frame] = _fitted(ours, np.hstack(samples), offset)
    return corrections


def _disagreement(source: Frame, frame: Frame, offset: float) -> float:
    """Measure the share by which two frames disagree on depth. A quarter of their surfaces disagree by more."""
    *_, have, want, weight = _projected(source, frame, offset)
    sure = weight > 0.5
    return float(np.quantile(np.abs(want - have)[sure], 0.75)) if sure.sum() > np.prod(_SAMPLES) / 10 else 0.0


def _projected(source: Frame, frame: Frame, offset: float) -> np.ndarray:
    """Take samples from a source's surfaces, where they land in a frame and look the same there. See `_samples`."""
    if not len(points := project_grid(source, frame, _SAMPLES)):
        return np.zeros((5, 0), np.float32)
    theirs = sampled(blur(source.view.gray, 1.5), points.at[None])[0] + 1
    ours = sampled(blur(frame.view.gray, 1.5), points.found[None])[0] + 1
    gain = np.median(ours / theirs)
    weight = robust_weights(ours - gain * theirs, _SAME_GRAY) * _smoothness(points.depth, offset)
    wanted = points.inverse_depth_in_target() * np.exp(-source.camera.log_scale)
    return _samples(frame, points.found, wanted, weight, offset)


def _triangulated(frame: Frame, other: Frame, offset: float) -> np.ndarray:
    """Take samples from a frame's corners, at the depth that puts each where another frame shows it. See `_samples`."""
    corners = follow_corners(frame, other, 3, every=True)
    unit = np.exp(frame.camera.log_scale)
    inverse_depth = corners.depth[:, 0]
    for _ in range(2):
        step = _SURE * (np.abs(inverse_depth) + offset * unit)
        seen, nearer = (other.camera.sees(frame.camera, corners.at, inverse_depth + more) for more in (0, step))
        line, miss = nearer - seen, corners.found - seen
        squares = (line**2).sum(axis=1)
        along = (line * miss).sum(axis=1) / (squares + 1e-4)
        inverse_depth = inverse_depth + along * step
    aside = np.linalg.norm(miss - along[:, None] * line, axis=1)
    weight = _PARALLAX_WEIGHT * (squares / (squares + 1)) ** 2 * robust_weights(aside, corners.pixel_error)
    return _samples(frame, corners.at, inverse_depth / unit, weight, offset)


def _samples(frame: Frame, pixels: np.ndarray, wanted: np.ndarray, weight: np.ndarray, offset: float) -> np.ndarray:
    """Arrange K samples as 5×K: the row and the column from 0 to 1, the value there, the wanted one, and a weight."""
    depth = frame.view.depth_at(pixels)
    columns, rows = (pixels / np.subtract(frame.view.size, 1)).T
    have, want = (np.log(one.clip(0) + offset) for one in (depth[:, 0] * np.exp(-frame.camera.log_scale), wanted))
    return np.array([rows, columns, have, want, weight * _smoothness(depth, offset)], np.float32)


def _smoothness(depth: np.ndarray, offset: float) -> np.ndarray:
    """Weigh K×2 inverse depths and their errors: near 1 on a smooth surface, and near 0 at an edge or in a hole."""
    return robust_weights(depth[:, 1] / (depth[:, 0] + offset), _EDGE)


def _fitted(frame: Frame, samples: np.ndarray, offset: float) -> DepthCorrection:
    """Fit a grid from coarse to fine. Each round adds the blurred mean of what the rounds before have left over."""
    rows, columns, have, want, weight = samples
    scale, grid = float(np.exp(frame.camera.log_scale)), np.zeros(_GRID, np.float32)
    if weight.sum() < 1:
        return DepthCorrection(scale)
    low, high = np.log(np.array(cv2.minMaxLoc(frame.view.inverse_depth.astype(np.float32))[:2]) / scale + offset)
    span = float(low), float(max(high, low + 1))
    places = _cells(have[None], rows[None], columns[None], span)
    cells = np.ravel_multi_index(tuple(np.rint(one[0]).astype(int) for one in places), _GRID)
    for along, across in _LEVELS:
        left = want - have - _looked_up(grid, *places)[0]
        weights = weight * robust_weights(left, _OUTLIER) ** 2
        sums = np.array([np.bincount(cells, one, grid.size) for one in (weights * left, weights)]).reshape(2, *_GRID)
        total, mass = gaussian_filter(sums, (0, along, across, across), truncate=2)
        grid += total / (mass + _PRIOR)
    return DepthCorrection(scale, grid, offset, span)


def _cells(logs: np.ndarray, rows: np.ndarray, columns: np.ndarray, span: tuple[float, float]) -> list[np.ndarray]:
    """Give the fractional places in a grid of values of the logarithm, and of rows and columns from 0 to 1."""
    shares = ((logs - span[0]) / (span[1] - span[0]), rows, columns)
    return [share.clip(0, 1) * (count - 1) for share, count in zip(shares, _GRID, strict=True)]


def _looked_up(grid: np.ndarray, layers: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Interpolate a grid at fractional places. For OpenCV's sake its layers are stacked into one tall picture."""
    below = np.floor(layers).clip(max=len(grid) - 2)
    pairs = np.stack([grid[:-1], grid[1:] - grid[:-1]], axis=-1).reshape(-1, grid.shape[2], 2)
    found = cv2.remap(pairs, columns, rows + below * grid.shape[1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return found[..., 0] + (layers - below) * found[..., 1]
