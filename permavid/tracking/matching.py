"""Finding one frame's points again in another: by optical flow, by descriptors, or by depth alone."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import cv2
import numpy as np

from ..media.filters import Size, blur, correlation
from .cameras import Camera, Matches
from .views import View

_WINDOW = 17
"""The side, in pixels, of the patch that optical flow follows."""
_COARSE = 4
"""A warp is worked out at points this many pixels apart, and interpolated between them."""
_LEAST_CORRELATION = 0.55
"""Optical flow always answers. Its match counts only if the two patches correlate this well."""
_DISTINCT = 0.85
"""A descriptor matches only if it is nearer than the next best by this ratio (Lowe's test)."""
_SURFACE_GRID = (20, 14)
"""Two frames' surfaces are compared at this many points, across and down."""
_SMOOTH = 0.08
"""The most error, as a share of the inverse depth, that a point on a smooth surface has."""
_LEAST_NOISE = 0.002
"""No depth map is trusted to a smaller share than this."""
_CORRELATED = 1.2
"""Neighbouring points of a depth map are wrong in the same way, so each counts as if it were this much noisier."""
_PATCH = np.stack(np.meshgrid(*[np.arange(-6, 7, 1.5, dtype=np.float32)] * 2), axis=-1).reshape(-1, 2)
"""The offsets, in pixels, at which two patches are compared."""


@dataclass(frozen=True, eq=False)
class Frame:
    """A picture that is ready for matching, with the current estimate of its camera."""

    view: View
    camera: Camera


Recall = Callable[[Camera], Iterable[Frame]]
"""A function that gives older frames of the place that a camera looks at, the most useful first."""


def follow_corners(host: Frame, target: Frame, levels: int, every: bool = False) -> Matches:
    """Match the host's corners in the target, given cameras that are right to within about 8·2^levels pixels.

    The target is first warped into the host's view by the cameras as they stand. That takes out the change of
    perspective, so what optical flow has left to find is a plain shift, however far apart the views are. With `every`,
    all corners are followed, and not only the few that a pose needs.
    """
    corners = _projected(host, target, host.view.all_corners if every else host.view.corners).at
    if not len(corners):
        return _matches(host, target, corners, corners, 0)
    warp = _warp(host, target)
    warped = sampled(target.view.detail, warp, 128)
    criteria = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 0.02)
    moved, status, _ = cv2.calcOpticalFlowPyrLK(  # type: ignore[call-overload]
        host.view.detail, warped, corners, None, winSize=(_WINDOW, _WINDOW), maxLevel=levels, criteria=criteria
    )
    found = sampled(warp, moved[None], -1e4)[0]
    ours, theirs = sampled(host.view.detail, corners[:, None] + _PATCH), sampled(warped, moved[:, None] + _PATCH)
    good = (status[:, 0] > 0) & (_correlations(ours, theirs) > _LEAST_CORRELATION) & _inside(found, target)
    return _matches(host, target, corners[good], found[good], len(corners))


def match_descriptors(host: Frame, target: Frame) -> Matches:
    """Match two frames by their SIFT descriptors, wherever the cameras stand. Many of these matches are wrong."""
    (ours, our_descriptors), (theirs, their_descriptors) = host.view.features, target.view.features
    candidates = (
        cv2.BFMatcher().knnMatch(our_descriptors, their_descriptors, 2) if min(len(ours), len(theirs)) > 1 else []
    )
    # Many points that pick the same one would agree with any camera that is far enough away.
    picks = {best.trainIdx: best.queryIdx for best, other in candidates if best.distance < _DISTINCT * other.distance}
    return _matches(host, target, ours[list(picks.values())], theirs[list(picks)], len(picks))


def project_grid(host: Frame, target: Frame, grid: Size) -> Matches:
    """Pair an even grid of the host's pixels with the places where the cameras and the depth put them in the target."""
    return _projected(host, target, _grid_points(grid, host.view.size))


def match_surfaces(host: Frame, target: Frame) -> Matches | None:
    """Pair points of the host's smooth surfaces with the target's surface, where the cameras now put them.

    Corners on one wall can't tell a small turn from a step sideways, but the wall's slant can. How much that counts
    follows from how well the two depth maps agree: a sensor's decide it, and a depth model's hardly matter.
    """
    pairs = project_grid(host, target, _SURFACE_GRID)
    around = np.array([target.view.depth_at(pairs.found + step) for step in ((3, 0), (0, 3), (-3, 0), (0, -3))])
    depths = np.array([pairs.depth, pairs.found_depth, *around])
    smooth = (depths[..., 1] < _SMOOTH * depths[..., 0]).all(axis=0)
    if smooth.sum() < pairs.tried / 8:
        return None
    pairs = replace(pairs.only(smooth), slopes=np.log(around[:2, smooth, 0] / around[2:, smooth, 0]).T / 6)
    off = np.log(pairs.found_depth[:, 0] / pairs.inverse_depth_in_target())
    noise = _LEAST_NOISE + _CORRELATED * float(np.median(np.abs(off - np.median(off))))
    return replace(pairs, **{name: getattr(pairs, name)[:, :1] * (1, noise) for name in ("depth", "found_depth")})


def warped_correlation(host: Frame, target: Frame) -> float:
    """Measure how well two whole pictures correlate once the cameras align them. A few corners can agree by chance."""
    warp = _warp(host, target)[::2, ::2]
    shared = _inside(warp.reshape(-1, 2), target)
    ours, theirs = host.view.detail[::2, ::2].ravel()[shared], sampled(target.view.detail, warp).ravel()[shared]
    return correlation(ours - np.float32(128), theirs - np.float32(128))


def blurred_difference(host: Frame, target: Frame) -> np.ndarray:
    """Subtract two blurred pictures once the cameras align them, on a coarse grid. NaN is where they don't overlap."""
    ours, theirs = (blur(frame.view.gray, max(frame.view.size) / 100) for frame in (host, target))
    return sampled(theirs, _warp(host, target)[::_COARSE, ::_COARSE], np.nan) - ours[::_COARSE, ::_COARSE]


def overlap(host: Frame, target: Frame) -> float:
    """Measure the share of the host's corners that lie in the target's picture."""
    return len(_projected(host, target, host.view.corners)) / max(len(host.view.corners), 1)


def sampled(picture: np.ndarray, places: np.ndarray, outside: float = 128) -> np.ndarray:
    """Interpolate a picture at H×W×2 pixel positions."""
    places = places.astype(np.float32, copy=False)
    return cv2.remap(picture, places, None, cv2.INTER_LINEAR, borderValue=(outside,) * 4)  # type: ignore[call-overload]


def _matches(host: Frame, target: Frame, at: np.ndarray, found: np.ndarray, tried: int) -> Matches:
    depths = host.view.depth_at(at), target.view.depth_at(found)
    return Matches(host.camera, target.camera, at, found, *depths, tried, host.view.pixel_error)


def _projected(host: Frame, target: Frame, at: np.ndarray) -> Matches:
    """Pair those of the host's pixels that the cameras put in the target's picture with their places there."""
    found = target.camera.sees(host.camera, at, host.view.depth_at(at)[:, 0])
    inside = _inside(found, target)
    return _matches(host, target, at[inside], found[inside], len(at))


def _grid_points(grid: Size, size: Size) -> np.ndarray:
    """Give the centres of a grid's cells, row by row, as pixels of a picture of this size."""
    return (np.indices(grid[::-1])[::-1].reshape(2, -1).T + 0.5) * np.divide(size, grid) - 0.5


def _warp(host: Frame, target: Frame) -> np.ndarray:
    """Find where each of the host's pixels lies in the target, as H×W×2."""
    width, height = host.view.size
    coarse = width // _COARSE, height // _COARSE
    inverse_depth = cv2.resize(host.view.inverse_depth.astype(np.float32), coarse, interpolation=cv2.INTER_AREA)
    seen = target.camera.sees(host.camera, _grid_points(coarse, host.view.size), inverse_depth.ravel())
    return cv2.resize(seen.astype(np.float32).reshape(*inverse_depth.shape, 2), (width, height))


def _inside(pixels: np.ndarray, frame: Frame) -> np.ndarray:
    """Tell which pixels lie far enough inside a frame for a patch around them to be matched."""
    (across, down), (width, height) = pixels.T, frame.view.size
    return (across > 4) & (across < width - 5) & (down > 4) & (down < height - 5)


def _correlations(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Correlate each row of one array of patches with the same row of another."""
    first, second = (patches - patches.mean(axis=1, keepdims=True, dtype=np.float32) for patches in (first, second))
    return (first * second).sum(axis=1) / np.sqrt((first**2).sum(axis=1) * (second**2).sum(axis=1) + 1)
