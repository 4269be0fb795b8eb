"""Finding one frame's points again in another."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from ..media.filters import blur, correlation
from .cameras import Camera, Link
from .views import View

_WINDOW = 17
_COARSE = 4
"""Pixels between the points at which a warp is worked out."""
_LEAST_CORRELATION = 0.55
_DISTINCT = 0.85
"""A descriptor matches only if the next best is farther by this ratio."""
_SURFACE_GRID = (20, 14)
_SMOOTH = 0.08
"""The most error, as a share of the inverse depth, that a point on a smooth surface has."""
_LEAST_NOISE, _ALIKE_ERRORS = 0.002, 1.2
"""Neighbouring points of a depth map are wrong in the same way, so each counts as if it were this much noisier."""
_OFFSETS = np.stack(np.meshgrid(*[np.arange(-6, 7, 1.5, dtype=np.float32)] * 2), axis=-1).reshape(-1, 2)


@dataclass(frozen=True, eq=False)
class Frame:
    view: View
    camera: Camera


def follow(host: Frame, target: Frame, levels: int) -> Link:
    """Match the host's corners, where the cameras are right to within about 8·2^levels pixels.

    The target is first warped into the host's view by the cameras as they stand. That takes out the change of
    perspective, so what optical flow has left to find is a plain shift, however far apart the views are.
    """
    corners = host.view.corners
    corners = corners[_inside(target.camera.sees(host.camera, corners, host.view.depth_at(corners)[:, 0]), target)]
    if not len(corners):
        return _link(host, target, corners, corners, 0)
    warp = _warp(host, target)
    warped = cv2.remap(target.view.picture, warp, None, cv2.INTER_LINEAR, borderValue=128)  # type: ignore[call-overload]
    criteria = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 0.02)
    moved, status, _ = cv2.calcOpticalFlowPyrLK(  # type: ignore[call-overload]
        host.view.picture, warped, corners, None, winSize=(_WINDOW, _WINDOW), maxLevel=levels, criteria=criteria
    )
    found = cv2.remap(warp, moved[None], None, cv2.INTER_LINEAR, borderValue=(-1e4, -1e4))[0]  # type: ignore[call-overload]
    alike = _correlations(_patches(host.view.picture, corners), _patches(warped, moved)) > _LEAST_CORRELATION
    good = (status[:, 0] > 0) & alike & _inside(found, target)
    return _link(host, target, corners[good], found[good], len(corners))


def recognise(host: Frame, target: Frame) -> Link:
    """Match by descriptors, wherever the cameras stand. Many of these matches are wrong."""
    (ours, our_descriptors), (theirs, their_descriptors) = host.view.features, target.view.features
    candidates = (
        cv2.BFMatcher().knnMatch(our_descriptors, their_descriptors, 2) if min(len(ours), len(theirs)) > 1 else []
    )
    # Many points that pick the same one would agree with any camera that is far enough away.
    picks = {best.trainIdx: best.queryIdx for best, other in candidates if best.distance < _DISTINCT * other.distance}
    return _link(host, target, ours[list(picks.values())], theirs[list(picks)], len(picks))


def surfaces(host: Frame, target: Frame) -> Link | None:
    """Points of the host's smooth surfaces, each paired with the target's surface where the cameras now put it.

    Corners on one wall can't tell a small turn from a step sideways, but the wall's slant can. How much that counts
    follows from how well the two depth maps agree: a sensor's decide it, and a depth model's hardly matter.
    """
    cells = (np.indices(_SURFACE_GRID).reshape(2, -1).T + 0.5) * np.divide(host.view.size, _SURFACE_GRID)
    found = target.camera.sees(host.camera, cells, host.view.depth_at(cells)[:, 0])
    link = _link(host, target, cells, found, len(cells))
    around = np.array([target.view.depth_at(found + step) for step in ((3, 0), (0, 3), (-3, 0), (0, -3))])
    depths = np.array([link.depth, link.found_depth, *around])
    smooth = _inside(found, target) & (depths[..., 1] < _SMOOTH * depths[..., 0]).all(axis=0)
    if smooth.sum() < len(cells) / 8:
        return None
    link = replace(link.only(smooth), slopes=np.log(around[:2, smooth, 0] / around[2:, smooth, 0]).T / 6)
    off = np.log(link.found_depth[:, 0] / link.inverse_depth_in_target())
    noise = _LEAST_NOISE + _ALIKE_ERRORS * float(np.median(np.abs(off - np.median(off))))
    return replace(link, **{name: getattr(link, name)[:, :1] * (1, noise) for name in ("depth", "found_depth")})


def agreement(host: Frame, target: Frame) -> float:
    """How well the whole pictures correlate where the cameras overlap them. A few corners can agree by chance."""
    warp = _warp(host, target)[::2, ::2]
    shared = _inside(warp.reshape(-1, 2), target)
    theirs = cv2.remap(target.view.picture, warp, None, cv2.INTER_LINEAR).ravel()[shared]  # type: ignore[call-overload]
    ours = host.view.picture[::2, ::2].ravel()[shared]
    return correlation(ours - np.float32(128), theirs - np.float32(128))


def coarse_difference(host: Frame, target: Frame) -> np.ndarray:
    """Levels between the two plain pictures at a coarse scale, on the host's pixels. NaN where they don't overlap."""
    warp = _warp(host, target)[::_COARSE, ::_COARSE]
    ours, theirs = (blur(frame.view.gray, max(frame.view.size) / 100) for frame in (host, target))
    seen = cv2.remap(theirs, warp, None, cv2.INTER_LINEAR, borderValue=np.nan)  # type: ignore[call-overload]
    return seen - ours[::_COARSE, ::_COARSE]


def overlap(host: Frame, target: Camera) -> float:
    """The share of the host's corners that lie in the target's picture."""
    corners = host.view.corners
    seen = target.sees(host.camera, corners, host.view.depth_at(corners)[:, 0])
    return float(_inside(seen, host).mean()) if len(corners) else 0.0


def _link(host: Frame, target: Frame, at: np.ndarray, found: np.ndarray, tried: int) -> Link:
    depths = host.view.depth_at(at), target.view.depth_at(found)
    return Link(host.camera, target.camera, at, found, *depths, tried, host.view.pixel_error)


def _warp(host: Frame, target: Frame) -> np.ndarray:
    """H×W×2: where each of the host's pixels lies in the target."""
    width, height = host.view.size
    coarse = width // _COARSE, height // _COARSE
    inverse_depth = cv2.resize(host.view.inverse_depth.astype(np.float32), coarse, interpolation=cv2.INTER_AREA)
    grid = (np.indices(coarse[::-1])[::-1].reshape(2, -1).T + 0.5) * np.divide(host.view.size, coarse) - 0.5
    seen = target.camera.sees(host.camera, grid, inverse_depth.ravel()).clip(-1e4, 1e4)
    return cv2.resize(seen.astype(np.float32).reshape(*inverse_depth.shape, 2), (width, height))


def _inside(pixels: np.ndarray, frame: Frame) -> np.ndarray:
    (across, down), (width, height) = pixels.T, frame.view.size
    return (across > 4) & (across < width - 5) & (down > 4) & (down < height - 5)


def _patches(picture: np.ndarray, centres: np.ndarray) -> np.ndarray:
    places = centres[:, None] + _OFFSETS
    return cv2.remap(picture, places, None, cv2.INTER_LINEAR, borderValue=128).astype(np.float32)  # type: ignore[call-overload]


def _correlations(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    first, second = (patches - patches.mean(axis=1, keepdims=True) for patches in (first, second))
    return (first * second).sum(axis=1) / np.sqrt((first**2).sum(axis=1) * (second**2).sum(axis=1) + 1)
