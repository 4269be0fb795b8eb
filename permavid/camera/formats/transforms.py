"""Pieces that several formats build their matrices from."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from ...errors import InputError
from ..checks import check_count

FLIP_Y_AND_Z = np.array([1.0, -1, -1, 1])
"""Multiplying a pose by this, element by element, swaps OpenCV's camera axes for OpenGL's, or back."""


def completed(top_rows: ArrayLike) -> np.ndarray:
    """Add the last row to N×3×4 transforms."""
    rows = np.asarray(top_rows, dtype=np.float64)
    return np.concatenate([rows, np.broadcast_to((0, 0, 0, 1), (len(rows), 1, 4))], axis=1)


def from_parts(rotations: np.ndarray, translations: np.ndarray) -> np.ndarray:
    return completed(np.concatenate([rotations, translations[:, :, None]], axis=2))


def from_quaternions(xyzw: np.ndarray, translations: np.ndarray) -> np.ndarray:
    """Make N×4×4 transforms. Quaternions far from unit length are refused: those columns must be something else."""
    from scipy.spatial.transform import Rotation

    check_count(len(xyzw))
    lengths = np.linalg.norm(xyzw, axis=1)
    faulty = ~(np.abs(lengths - 1) < 0.05)
    if faulty.any():
        raise InputError(f"Camera pose {faulty.argmax()} has a quaternion of length {lengths[faulty][0]:.3g}, not 1.")
    return from_parts(Rotation.from_quat(xyzw).as_matrix(), translations)


def in_fractions(pixels: ArrayLike, size: ArrayLike) -> np.ndarray:
    """Convert fx, fy, cx and cy from pixels to fractions of a picture of this width and height."""
    return np.asarray(pixels) / np.tile(size, 2)


def from_up(axis: str | None) -> np.ndarray:
    """Give the 4×4 turn from a world whose y or z axis points up into one whose y points down. The x axis stays."""
    return (
        np.array([[1.0, 0, 0, 0], [0, 0, -1, 0], [0, 1, 0, 0], [0, 0, 0, 1]]) if axis == "z" else np.diag(FLIP_Y_AND_Z)
    )


def to_y_down(down: np.ndarray) -> np.ndarray:
    """Give the 4×4 quarter or half turn that makes +y of the world axis nearest to gravity.

    It doesn't level the world any more finely, so that coordinates which came from another program go back unchanged.
    """
    axis = int(np.abs(down).argmax())
    y = np.eye(3)[axis] * np.sign(down[axis])
    x = np.cross(y, (0, 0, 1)) if axis == 0 else np.eye(3)[0]
    return from_parts(np.array([[x, y, np.cross(x, y)]]), np.zeros((1, 3)))[0]


def focal_of(field_of_view: ArrayLike) -> np.ndarray:
    """Convert a field of view in radians to a focal length in widths or heights of the picture."""
    return 0.5 / np.tan(np.asarray(field_of_view) / 2)


def from_vertical_angles(radians: np.ndarray, aspect: float) -> np.ndarray:
    """Make N×4 intrinsics with square pixels from vertical fields of view and the picture's width over height."""
    if not ((radians > 0) & (radians < np.pi)).all():
        raise InputError("Its field of view must stay above 0° and below 180°.")
    return np.outer(focal_of(radians), (1 / aspect, 1, 0, 0)) + (0, 0, 0.5, 0.5)


def vertical_angles(intrinsics: np.ndarray) -> np.ndarray:
    """Give the vertical field of view of each of N×4 intrinsics, in radians."""
    return 2 * np.arctan(0.5 / intrinsics[:, 1])


def recentred(poses: np.ndarray, lenses: np.ndarray, centre: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Move the lenses' principal point to `centre`, and turn the cameras so that they show nearly the same picture.

    Each turn is the one that best aligns the rays of a grid of pixels, so moving the point back undoes it exactly.
    """
    moved = np.column_stack([lenses[:, :2], np.broadcast_to(centre, (len(lenses), 2))])
    pixels, ones = (np.indices((4, 4)).reshape(2, -1).T + 0.5) / 4, np.ones((len(lenses), 16))
    old, new = (np.dstack([(pixels - one[:, None, 2:]) / one[:, None, :2], ones]) for one in (lenses, moved))
    left, _, right = np.linalg.svd(old.swapaxes(1, 2) @ new)
    return poses @ from_parts(left @ right, np.zeros((len(lenses), 3))), moved


def chosen(camera: str | None, names: list[str]) -> str:
    """Pick the name of the camera that was asked for, or else the first."""
    if not names:
        raise InputError("It holds no camera.")
    if camera is not None and camera not in names:
        raise InputError(f"It has no camera {camera!r}; choose from {', '.join(names)}.")
    return camera or names[0]
