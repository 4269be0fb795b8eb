"""A long corridor papered with photos: real textures, at any pose, with exact depth."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
from skimage import data

from permavid import CameraPath
from permavid.geometry.projection import pixels, projections

_HALF_WIDTH, _HALF_HEIGHT, _HALF_LENGTH = 2.0, 1.5, 45.0
_TILE, _TILE_METRES, _TILES, _LEVELS = 256, 2.0, 7, 7


@dataclass(frozen=True)
class Corridor:
    """It runs along z, through the origin. It films like a `Scene`."""

    seed: int = 0
    start: CameraPath = CameraPath.origin()
    description = "a corridor papered with photos"

    def render(self, path: CameraPath, size: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        path = path if path.has_lens else path.fitted(size[0] / size[1])
        images, depths = zip(*(self._view(path[frame], *size) for frame in range(len(path))), strict=True)
        return np.stack(images), np.stack(depths)

    def _view(self, view: CameraPath, width: int, height: int) -> tuple[np.ndarray, np.ndarray]:
        """Four rays to a pixel, each reading the paper at the fineness that its footprint allows."""
        depth, wall, points = _trace(view, 2 * width, 2 * height)
        across = np.where(wall == 2, points[0], points[2])
        paper = np.dstack(
            [
                across,
                np.where(wall == 1, points[0], points[1])
                + 5 * wall
                + 2 * (np.where(wall == 1, points[1], points[0]) > 0) * (wall < 2),
            ]
        )
        footprint = depth / (view.intrinsics[0, 0] * 2 * width) * _TILE / _TILE_METRES
        level = np.log2(np.maximum(footprint * np.sqrt(np.maximum(depth / _HALF_WIDTH, 1)), 1)).clip(max=_LEVELS - 1)
        tiles = (paper / _TILE_METRES + 0.4) / _TILES
        texels = ((tiles - np.floor(tiles)) * _TILES * _TILE).astype(np.float32)
        image = np.zeros((2 * height, 2 * width, 3), np.float32)
        for number, texture in enumerate(_paper(self.seed)):
            weight = (1 - np.abs(level - number)).clip(0).astype(np.float32)
            left, top, columns, rows = cv2.boundingRect(np.uint8(weight > 0))
            if columns:
                used = np.s_[top : top + rows, left : left + columns]
                places = texels[used] / 2**number - 0.5
                colours = cv2.remap(texture, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
                image[used] += colours * weight[used][..., None]
        picture = cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA).round().astype(np.uint8)
        return picture, _trace(view, width, height)[0]


def _trace(view: CameraPath, width: int, height: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each pixel's depth, the axis that its wall faces along, and its point."""
    rays = (np.linalg.inv(projections(view)[0])[:3] @ pixels(np.zeros((height, width)))).astype(np.float32)
    origin, half = (
        view.camera_to_world[0, :3, 3:].astype("f4"),
        np.float32([[_HALF_WIDTH], [_HALF_HEIGHT], [_HALF_LENGTH]]),
    )
    reach = (half - np.sign(rays) * origin) / np.maximum(np.abs(rays), 1e-9)
    depth, shape = reach.min(axis=0), (height, width)
    return depth.reshape(shape), reach.argmin(axis=0).reshape(shape), (origin + rays * depth).reshape(3, *shape)


@cache
def _paper(seed: int) -> list[np.ndarray]:
    """Random crops of the photos that come with scikit-image, at each level of fineness."""
    photos, rng = [data.astronaut(), data.coffee(), data.chelsea(), data.rocket()], np.random.default_rng(seed)

    def tile() -> np.ndarray:
        photo = photos[rng.integers(len(photos))]
        top, left = (rng.integers(side - _TILE) for side in photo.shape[:2])
        return np.rot90(photo[top : top + _TILE, left : left + _TILE], rng.integers(4))

    paper = np.vstack([np.hstack([tile() for _ in range(_TILES)]) for _ in range(_TILES)]).astype(np.float32)
    return [
        cv2.resize(paper, None, fx=0.5**level, fy=0.5**level, interpolation=cv2.INTER_AREA) for level in range(_LEVELS)
    ]
