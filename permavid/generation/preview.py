"""The generator that needs no weights: memory itself, warped, with its holes filled."""

from dataclasses import replace

import cv2
import numpy as np

from ..geometry.projection import SKY_INVERSE_DEPTH, invert
from ..geometry.source_view import Warped
from ..media.filters import fill_holes
from ..memory.rendering import warp_along
from .generator import Chunk, ChunkRequest

_LIGHT = np.array([-0.45, -0.75, -0.48], np.float32)
"""The direction, in the world's axes, of the light that shades surfaces whose colour is unknown."""
_FILL_STEP = 4
"""Holes are filled from every fourth pixel, since the filling is a blur anyway."""


class Preview:
    """A generator for blocking a shot in seconds. It invents nothing: what memory never saw comes out as a blur."""

    identity = "preview"

    def generate(self, request: ChunkRequest) -> Chunk:
        path, (width, height) = request.path, request.memory.size
        frames = np.empty((len(path), height, width, 3), np.uint8)
        depth = np.empty((len(path), height, width), np.float32)
        average = np.array(cv2.mean(request.first_frame)[:3], np.float32)

        request.on_step(0, 1)
        # Nothing can move here, so what moves is left standing where it was last filmed.
        memory = replace(request.memory, frozen=int(np.flatnonzero(request.memory.index.original)[-1]))
        for view, seen in enumerate(warp_along(memory, path, (width, height), memory.continued)):
            light = _LIGHT @ path.camera_to_world[view, :3, :3]
            frames[view] = _complete(seen, path.intrinsics[view], light, average)
            depth[view] = invert(seen.inverse_depth)
        request.on_step(1, 1)
        return Chunk(frames, depth, original=False)


def _complete(seen: Warped, lens: np.ndarray, light: np.ndarray, average: np.ndarray) -> np.ndarray:
    """Fill a warped view's holes with a blur of their surroundings, and show surfaces without colour as clay."""
    rgb, coloured, inverse_depth = seen.rgb, seen.coloured, seen.inverse_depth
    if coloured.all():
        return rgb
    picture = _blur_into_holes(rgb, coloured, average)
    bare = (inverse_depth > SKY_INVERSE_DEPTH) & ~coloured
    if bare.any():
        clay = cv2.addWeighted(picture, 0.5, np.full_like(picture, min(round(average.mean() + 40), 255)), 0.5, 0)
        shade = cv2.cvtColor(_shading(inverse_depth, lens, light), cv2.COLOR_GRAY2RGB)
        cv2.copyTo(cv2.multiply(clay, shade, dtype=cv2.CV_8U), bare.view(np.uint8), picture)
    return cv2.copyTo(rgb, coloured.view(np.uint8), picture)


def _blur_into_holes(rgb: np.ndarray, coloured: np.ndarray, average: np.ndarray) -> np.ndarray:
    coarse, known = rgb[::_FILL_STEP, ::_FILL_STEP], coloured[::_FILL_STEP, ::_FILL_STEP]
    filled = fill_holes(coarse - average, known) + average
    return cv2.resize(cv2.convertScaleAbs(filled), coloured.shape[::-1])


def _shading(inverse_depth: np.ndarray, lens: np.ndarray, light: np.ndarray) -> np.ndarray:
    """Light each pixel by the direction of its surface. A plane's normal follows from the slopes of inverse depth."""
    height, width = inverse_depth.shape
    fx, fy, cx, cy = lens.tolist()
    smooth = cv2.GaussianBlur(cv2.medianBlur(inverse_depth, 5), (0, 0), 1 + width / 800)
    across = cv2.Sobel(smooth, cv2.CV_32F, 1, 0, scale=width / 8)
    down = cv2.Sobel(smooth, cv2.CV_32F, 0, 1, scale=height / 8)
    u, v = (np.linspace(0, 1, count, dtype=np.float32) for count in (width, height))
    x, y, z = across * fx, down * fy, smooth - across * (u - cx) - down * (v[:, None] - cy)
    lx, ly, lz = light.tolist()
    facing = -(x * lx + y * ly + z * lz) / np.sqrt(x * x + y * y + z * z + 1e-12)
    return 0.75 + 0.4 * facing
