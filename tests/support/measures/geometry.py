"""How well a world's poses and depth fit a clip that has no true poses. It shares no code with the tracker."""

from dataclasses import dataclass

import cv2
import numpy as np

from ..truth import locate, surface

WIDTH = 512
"""Errors are given in pixels of a picture this wide."""


@dataclass(frozen=True)
class Fit:
    pixels: np.ndarray
    """For each point followed from one frame to another: how far from there the poses and the depth put it."""
    depth: np.ndarray
    """For each such point: the share by which the two frames disagree on its depth."""
    psnr: float
    """Of one frame warped onto the other, without the tenth of the pixels that differ most, where things move."""


def followed_points(images, first, last):
    """Corners of one frame and their places in another, by optical flow through every frame between, and back."""
    way = 1 if last > first else -1
    grays = [cv2.cvtColor(images[frame], cv2.COLOR_RGB2GRAY) for frame in range(first, last + way, way)]
    start = points = cv2.goodFeaturesToTrack(grays[0], 400, 0.005, grays[0].shape[1] / 50)
    for before, after in zip(grays, grays[1:], strict=False):
        moved = cv2.calcOpticalFlowPyrLK(before, after, points, None, winSize=(13, 13))[0]
        back = cv2.calcOpticalFlowPyrLK(after, before, moved, None, winSize=(13, 13))[0]
        kept = np.linalg.norm(back - points, axis=2)[:, 0] < 0.15
        kept &= ((moved[:, 0] > 3) & (moved[:, 0] < np.subtract(after.shape[::-1], 4))).all(axis=1)
        start, points = start[kept], moved[kept]
    rigid = cv2.findFundamentalMat(start, points, cv2.FM_RANSAC, 1.0, 0.999)[1][:, 0] > 0
    return start[rigid, 0], points[rigid, 0]


def frame_pairs(count):
    """Half of the clip apart, in both directions."""
    return [(first, (first + count // 2) % count) for first in range(1, count, max(count // 6, 1))]


def fit_of(images, depths, path):
    pixels, shares, scores, shape = [], [], [], depths[0].shape
    for first, last in frame_pairs(len(images)):
        start, end = followed_points(images, first, last)
        seen = locate(surface(np.maximum(depths[first], 1e-3), path[first]), path[last], shape)
        column, row, depth = (values.reshape(shape).astype(np.float32) for values in seen)
        places = np.dstack([column, row]) - 0.5
        at, there = (tuple(np.rint(one).astype(int).T[::-1]) for one in (start, end))
        pixels.append(np.linalg.norm(places[at] - end, axis=1) * WIDTH / shape[1])
        shares.append(np.abs(np.log(np.maximum(depth[at], 1e-3) / np.maximum(depths[last][there], 1e-3))))
        inside = (column > 1) & (column < shape[1] - 1) & (row > 1) & (row < shape[0] - 1)
        warped = cv2.remap(images[last], places, None, cv2.INTER_LINEAR)
        squares = np.sort(((warped.astype(np.float32) - images[first]) ** 2).mean(axis=2)[inside])
        scores.append(10 * np.log10(255**2 / squares[: len(squares) * 9 // 10].mean()))
    return Fit(np.concatenate(pixels), np.concatenate(shares), float(np.mean(scores)))
