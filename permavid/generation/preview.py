"""The generator that needs no weights: memory itself, warped, with its holes filled."""

from dataclasses import replace

import cv2
import numpy as np

from ..geometry.projection import SKY_INVERSE_DEPTH, invert, plane_normals
from ..geometry.source_view import Warped
from ..media.filters import blur, fill_holes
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
    filled = fill_holes(rgb[::_FILL_STEP, ::_FILL_STEP] - average, coloured[::_FILL_STEP, ::_FILL_STEP]) + average
    picture = cv2.resize(cv2.convertScaleAbs(filled), coloured.shape[::-1])
    bare = (inverse_depth > SKY_INVERSE_DEPTH) & ~coloured
    if bare.any() and min(bare.shape) > 1:
        clay = cv2.addWeighted(picture, 0.5, np.full_like(picture, min(round(average.mean() + 40), 255)), 0.5, 0)
        smooth = blur(cv2.medianBlur(inverse_depth, 5), 1 + rgb.shape[1] / 800)
        shade = cv2.cvtColor(0.75 - 0.4 * plane_normals(smooth, lens) @ light.astype(np.float32), cv2.COLOR_GRAY2RGB)
        cv2.copyTo(cv2.multiply(clay, shade, dtype=cv2.CV_8U), bare.view(np.uint8), picture)
    return cv2.copyTo(rgb, coloured.view(np.uint8), picture)
