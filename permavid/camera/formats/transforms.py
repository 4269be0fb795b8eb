"""Pieces that several formats build their matrices from."""

import warnings

import numpy as np
from numpy.typing import ArrayLike

from ...errors import InputError

FLIP_Y_AND_Z = np.array([1.0, -1, -1, 1])
"""Multiplying a pose by this, element by element, swaps OpenCV's camera axes for OpenGL's, or back."""


def completed(top_rows: np.ndarray) -> np.ndarray:
    """Add the last row to N×3×4 transforms."""
    return np.concatenate([top_rows, np.broadcast_to((0.0, 0, 0, 1), (len(top_rows), 1, 4))], axis=1)


def from_parts(rotations: np.ndarray, translations: np.ndarray) -> np.ndarray:
    """Make N×4×4 transforms from N×3×3 rotations and N×3 translations."""
    return completed(np.dstack([rotations, translations]))


def from_quaternions(xyzw: np.ndarray, translations: np.ndarray) -> np.ndarray:
    """Make N×4×4 transforms. Quaternions far from unit length are refused: those columns must be something else."""
    from scipy.spatial.transform import Rotation

    lengths = np.linalg.norm(xyzw, axis=1)
    faulty = ~(np.abs(lengths - 1) < 0.05)
    if faulty.any():
        raise InputError(f"Camera pose {faulty.argmax()} has a quaternion of length {lengths[faulty][0]:.3g}, not 1.")
    return from_parts(Rotation.from_quat(xyzw).as_matrix(), translations)


def euler_angles(rotations: np.ndarray, order: str) -> np.ndarray:
    """Convert N×3×3 rotations to N×3 degrees, about the axes of an `order` as SciPy spells it."""
    from scipy.spatial.transform import Rotation

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Gimbal lock")  # The third angle is then 0, and the rotation still right.
        return Rotation.from_matrix(rotations.copy()).as_euler(order, degrees=True)


def in_fractions(pixels: ArrayLike, size: ArrayLike) -> np.ndarray:
    """Convert fx, fy, cx and cy from pixels to fractions of a picture of this width and height."""
    return np.asarray(pixels) / np.tile(size, 2)


def from_up(axis: str | None) -> np.ndarray:
    """Give the 4×4 turn from a world whose y or z axis points up into one whose y points down. The x axis stays."""
    return to_y_down(-np.eye(3)[2 if axis == "z" else 1])


def to_y_down(down: np.ndarray) -> np.ndarray:
    """Give the 4×4 quarter or half turn that makes +y of the world axis nearest to gravity.

    It doesn't level the world any more finely, so that coordinates which came from another program go back unchanged.
    """
    axis = int(np.abs(down).argmax())
    y = np.eye(3)[axis] * np.sign(down[axis])
    x = np.cross(y, (0, 0, 1)) if axis == 0 else np.eye(3)[0]
    return from_parts(np.array([[x, y, np.cross(x, y)]]), np.zeros((1, 3)))[0]


def focal_of(radians: np.ndarray) -> np.ndarray:
    """Convert fields of view to focal lengths in widths or heights of the picture."""
    if not ((radians > 0) & (radians < np.pi)).all():
        raise InputError("Its field of view must stay above 0° and below 180°.")
    return 0.5 / np.tan(radians / 2)


def centred(across: ArrayLike, down: ArrayLike) -> np.ndarray:
    """Make N×4 intrinsics with a central principal point from focal lengths in widths and in heights."""
    return np.column_stack(np.broadcast_arrays(across, down, 0.5, 0.5))


def from_vertical_angles(radians: np.ndarray, aspect: float) -> np.ndarray:
    """Make N×4 intrinsics with square pixels from vertical fields of view and the picture's width over height."""
    return centred(focal_of(radians) * (1 / aspect), focal_of(radians))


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
