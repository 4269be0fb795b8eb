"""Projecting pixels from one camera into another, and measuring how far apart two cameras are.

Inverse depth is in 1/m, with 0 for unknown. A pixel is the 4-vector (u, v, 1, inverse depth), with u and v as
fractions of the image. One 4×4 matrix takes it to any other camera, sky included, and planes are linear in it.
"""

import numpy as np

from ..camera.path import CameraPath
from ..media.filters import Size
from ..media.images import HORIZON

TYPICAL_INVERSE_DEPTH = 1 / 5
"""The inverse depth that is assumed where nothing at all is known about depth."""
SKY_INVERSE_DEPTH = 1 / HORIZON
"""A pixel whose inverse depth is no greater than this is sky."""


def invert(values: np.ndarray) -> np.ndarray:
    """Turn depth into inverse depth, or back. Unknown values stay 0."""
    values = values.astype(np.float32, copy=False)
    return np.divide(1, values, out=np.zeros_like(values), where=values > 0)


def typical_inverse_depth(inverse_depth: np.ndarray) -> float:
    """The median inverse depth of the pixels that are known and are not sky. It measures the scene's size."""
    solid = inverse_depth[inverse_depth > SKY_INVERSE_DEPTH]
    return float(np.median(solid)) if solid.size else TYPICAL_INVERSE_DEPTH


def lens_matrices(intrinsics: np.ndarray) -> np.ndarray:
    """...×4×4 matrices from homogeneous points in a camera's axes to pixels, for ...×4 values of fx, fy, cx and cy."""
    matrices = np.tile(np.eye(4), (*intrinsics.shape[:-1], 1, 1))
    matrices[..., [0, 1, 0, 1], [0, 1, 2, 2]] = intrinsics
    return matrices


def projections(path: CameraPath) -> np.ndarray:
    """N×4×4 matrices from homogeneous world points to pixels."""
    return lens_matrices(path.intrinsics) @ path.world_to_camera


def between(source: CameraPath, target: CameraPath) -> np.ndarray:
    """N×4×4 matrices from pixels of `source` to pixels of `target`. One of the two paths may be a single camera."""
    return projections(target) @ np.linalg.inv(projections(source))


def view_distance(poses: np.ndarray, others: np.ndarray, inverse_depth: float | np.ndarray) -> np.ndarray:
    """How different the views from two cameras are: about the angle in radians by which the picture shifts.

    That is the angle between their headings plus the parallax, which is their distance in units of the scene's depth.
    So a street and a table top are measured alike. The camera-to-world `poses` and `others` are ...×4×4 and broadcast
    against each other; `inverse_depth` is the scene's typical one.
    """
    turn, travel = np.moveaxis(np.linalg.norm(poses[..., :3, 2:] - others[..., :3, 2:], axis=-2), -1, 0)
    return turn + travel * inverse_depth


def pixels(inverse_depth: np.ndarray) -> np.ndarray:
    """The 4×(H·W) pixel vectors of H×W maps, with any leading dimensions."""
    height, width = inverse_depth.shape[-2:]
    vectors = np.ones((*inverse_depth.shape[:-2], 4, height, width), np.float32)
    vectors[..., 0, :, :] = (np.arange(width) + 0.5) / width
    vectors[..., 1, :, :] = (np.arange(height)[:, None] + 0.5) / height
    vectors[..., 3, :, :] = inverse_depth
    return vectors.reshape(*inverse_depth.shape[:-2], 4, height * width)


def project(matrices: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Where 4×P points land in a camera: their u, v and inverse depth. Those behind it land far outside its image."""
    moved = matrices.astype(np.float32, copy=False) @ points
    ahead = moved[..., 2, :]
    scale = 1 / np.maximum(ahead, 1e-6)
    u = moved[..., 0, :] * scale
    np.putmask(u, ahead < 1e-6, -1e6)
    return u, moved[..., 1, :] * scale, moved[..., 3, :] * scale


def plane_normals(inverse_depth: np.ndarray, intrinsics: np.ndarray) -> np.ndarray:
    """The H×W×3 unit normals of an H×W map's surfaces, in the camera's axes and pointing away from it.

    A plane's inverse depth is linear in the pixel, and its slopes give the normal.
    """
    (height, width), (fx, fy, cx, cy) = inverse_depth.shape, intrinsics.tolist()
    down, across = np.gradient(inverse_depth, 1 / height, 1 / width)
    u, v = pixels(inverse_depth)[:2].reshape(2, height, width)
    normals = np.array([across * fx, down * fy, inverse_depth - across * (u - cx) - down * (v - cy)])
    return np.moveaxis(normals / np.sqrt((normals**2).sum(axis=0) + 1e-12), 0, -1)


def cells_of(u: np.ndarray, v: np.ndarray, size: Size) -> tuple[np.ndarray, np.ndarray]:
    """Each point's flat cell number on a grid (the nearest, for points outside), and whether it is inside."""
    width, height = size
    inside = (u >= 0) & (u < 1) & (v >= 0) & (v < 1)
    column = np.clip(u * width, 0, width - 1).astype(np.int32)
    return np.clip(v * height, 0, height - 1).astype(np.int32) * width + column, inside


def z_buffer(cells: np.ndarray, values: np.ndarray, size: Size) -> np.ndarray:
    """An H×W grid of the largest value that lands in each cell, or 0. For inverse depth, that is the nearest point."""
    buffer = np.zeros(size[0] * size[1], np.float32)
    np.maximum.at(buffer, cells, values)
    return buffer.reshape(size[::-1])
