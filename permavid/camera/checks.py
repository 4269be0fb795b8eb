"""What counts as a pose and as a lens."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from ..limits import MAX_FRAMES

_ROUNDING = 1e-5
"""How far float32 or six printed digits leave a matrix from rigid."""
_MAX_STRETCH = 1.05
"""The largest ratio of a rotation's longest axis to its shortest. Rounding to two digits stays below it."""
_MAX_FOCAL = 50.0
"""The longest focal length, in image widths: a field of view of one degree."""


def check_count(poses: int) -> None:
    if not 1 <= poses <= MAX_FRAMES:
        raise InputError(f"A camera path holds 1 to {MAX_FRAMES:,} poses; this one has {poses:,}.")


def checked_matrices(matrices: ArrayLike) -> np.ndarray:
    """Give a float64 copy of (N, 4, 4) transforms that can be inverted and mirror nothing."""
    poses = _numbers(matrices, "Camera poses")
    if poses.shape[1:] != (4, 4):
        raise InputError(f"Camera poses must have the shape (N, 4, 4), not {poses.shape}.")
    check_count(len(poses))
    _refuse(~np.isfinite(poses).all(axis=(1, 2)), "holds NaN or infinity")
    with np.errstate(all="ignore"):
        volumes = np.linalg.det(poses[:, :3, :3])
    _refuse(~np.isfinite(volumes) | (np.abs(volumes) < 1e-12), "is singular: its rotation can't be inverted")
    last_row_error = np.abs(poses[:, 3] - (0, 0, 0, 1)).max(axis=1)
    _refuse(last_row_error > _ROUNDING, "doesn't end in the row 0 0 0 1; it may be transposed")
    _refuse(volumes < 0, "is mirrored: use right-handed axes with x right, y down and z forward")
    return poses


def checked_poses(matrices: ArrayLike) -> np.ndarray:
    """Give rigid (N, 4, 4) poses. A rotation that is scaled or coarsely rounded becomes the nearest true one."""
    poses = checked_matrices(matrices)
    rotations = poses[:, :3, :3]
    with np.errstate(all="ignore"):
        exact = np.abs(rotations @ rotations.transpose(0, 2, 1) - np.eye(3)).max(axis=(1, 2)) <= _ROUNDING
    left, lengths, right = np.linalg.svd(rotations[~exact])
    stretched = np.zeros(len(poses), dtype=bool)
    stretched[~exact] = lengths[:, 0] > _MAX_STRETCH * lengths[:, 2]
    _refuse(stretched, "is stretched or sheared: its first three columns must be a rotation")
    rotations[~exact] = left @ right
    return poses


def checked_lenses(intrinsics: ArrayLike, poses: int) -> np.ndarray:
    """Give one row of intrinsics for each pose, after checking that they are fractions of the image size."""
    given = _numbers(intrinsics, "Intrinsics")
    if given.shape not in ((4,), (1, 4), (poses, 4)):
        raise InputError(f"Intrinsics are fx, fy, cx, cy in the shape (4,) or ({poses}, 4), not {given.shape}.")
    lenses = given.reshape(-1, 4)
    focal, centre = lenses[:, :2], lenses[:, 2:]
    _refuse(~np.isfinite(lenses).all(axis=1), "has intrinsics with NaN or infinity")
    _refuse(focal.min(axis=1) <= 0, "has intrinsics whose focal length isn't positive")
    _refuse(
        (focal.max(axis=1) > _MAX_FOCAL) | (np.abs(centre - 0.5).max(axis=1) > 1.5),
        "has intrinsics that look like pixels: divide fx and cx by the image's width, and fy and cy by its height",
    )
    return np.broadcast_to(lenses, (poses, 4))


def _numbers(values: ArrayLike, name: str) -> np.ndarray:
    try:
        return np.asarray(values, dtype=np.float64).copy()
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must be an array of numbers: {error}") from error


def _refuse(faulty: np.ndarray, fault: str) -> None:
    if faulty.any():
        raise InputError(f"Camera pose {faulty.argmax()} {fault}.")
