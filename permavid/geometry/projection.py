"""Projection, in terms of inverse depth.

Inverse depth is in 1/m, with 0 for unknown. A pixel is the 4-vector (u, v, 1, inverse depth), with u and v as
fractions of the image. One 4×4 matrix takes it to any other camera, sky included, and planes are linear in it.
"""

import numpy as np

from ..camera.path import CameraPath
from ..media.filters import Size
from ..media.images import HORIZON

TYPICAL_INVERSE_DEPTH = 1 / 5
"""Stands in where nothing at all is known about depth."""
SKY_INVERSE_DEPTH = 1 / HORIZON


def invert(values: np.ndarray) -> np.ndarray:
    """Depth to inverse depth, or back. Unknown stays 0."""
    values = values.astype(np.float32, copy=False)
    return np.divide(1, values, out=np.zeros_like(values), where=values > 0)


def typical_inverse_depth(inverse_depth: np.ndarray) -> float:
    """The median of what is known and is not sky."""
    solid = inverse_depth[inverse_depth > SKY_INVERSE_DEPTH]
    return float(np.median(solid)) if solid.size else TYPICAL_INVERSE_DEPTH


def projections(path: CameraPath) -> np.ndarray:
    """N×4×4 matrices from homogeneous world points to pixels."""
    lens = np.tile(np.eye(4), (len(path), 1, 1))
    lens[:, [0, 1, 0, 1], [0, 1, 2, 2]] = path.intrinsics
    return lens @ path.world_to_camera


def pixels(inverse_depth: np.ndarray) -> np.ndarray:
    """The 4×(H·W) pixel vectors of H×W maps, with any leading dimensions."""
    height, width = inverse_depth.shape[-2:]
    vectors = np.ones((*inverse_depth.shape[:-2], 4, height, width), np.float32)
    vectors[..., 0, :, :] = (np.arange(width) + 0.5) / width
    vectors[..., 1, :, :] = (np.arange(height)[:, None] + 0.5) / height
    vectors[..., 3, :, :] = inverse_depth
    return vectors.reshape(*inverse_depth.shape[:-2], 4, height * width)


def project(matrices: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """u, v and inverse depth of 4×P points. Those behind a camera land far outside its image."""
    moved = matrices.astype(np.float32, copy=False) @ points
    ahead = moved[..., 2, :]
    scale = 1 / np.maximum(ahead, 1e-6)
    u = moved[..., 0, :] * scale
    np.putmask(u, ahead < 1e-6, -1e6)
    return u, moved[..., 1, :] * scale, moved[..., 3, :] * scale


def cells_of(u: np.ndarray, v: np.ndarray, size: Size) -> tuple[np.ndarray, np.ndarray]:
    """Each point's flat cell number on a grid (the nearest, for points outside), and whether it is inside."""
    width, height = size
    inside = (u >= 0) & (u < 1) & (v >= 0) & (v < 1)
    column = np.clip(u * width, 0, width - 1).astype(np.int32)
    return np.clip(v * height, 0, height - 1).astype(np.int32) * width + column, inside


def z_buffer(cells: np.ndarray, values: np.ndarray, size: Size) -> np.ndarray:
    """The largest value that lands in each cell, or 0."""
    buffer = np.zeros(size[0] * size[1], np.float32)
    np.maximum.at(buffer, cells, values)
    return buffer.reshape(size[::-1])
