"""The geometry of a camera path, and what counts as a pose and a lens.

`CameraPath` adds scripts and files, whose readers are built on this.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from ..limits import MAX_FRAMES

if TYPE_CHECKING:
    from typing_extensions import Self

DEFAULT_INTRINSICS = (0.5, 0.8667, 0.5, 0.5)
"""The lens that the released weights know best: 90 by 60 degrees at 832x480."""
DEFAULT_ASPECT = 832 / 480
"""The width over the height of the pictures that the released weights were trained on."""
DEFAULT_MOVE_FRAMES = 49
"""The length of a move that names none, which is one chunk of the released weights."""
_STILL = 1e-3
"""A camera that travels fewer metres than this counts as only turning, and needs no depth."""
_ROUNDING = 1e-5
"""How far float32 or six printed digits leave a matrix from rigid."""
_MAX_STRETCH = 1.05
"""The largest ratio of a rotation's longest axis to its shortest. Rounding to two digits stays below it."""
_MAX_FOCAL = 50.0
"""The longest focal length, in image widths: a field of view of one degree."""


class Trajectory:
    """An immutable sequence of camera poses, each with its intrinsics.

    `camera_to_world` is (N, 4, 4), with OpenCV axes (x right, y down, z forward), in metres. `intrinsics` is (N, 4):
    fx, fy, cx, cy as fractions of the image's width and height, with pixel centres at half-integers. A path made
    without intrinsics carries the default ones and has `has_lens` false, so that it takes on the lens of any world.
    """

    camera_to_world: np.ndarray
    intrinsics: np.ndarray
    has_lens: bool

    def __init__(self, camera_to_world: ArrayLike, intrinsics: ArrayLike | None = None) -> None:
        poses = _checked_poses(camera_to_world)
        self._hold(poses, None if intrinsics is None else _checked_lenses(intrinsics, len(poses)))

    def _hold(self, poses: np.ndarray, lenses: np.ndarray | None) -> None:
        self.has_lens = lenses is not None
        self.camera_to_world = poses.view()
        self.camera_to_world.flags.writeable = False
        self.intrinsics = np.broadcast_to(DEFAULT_INTRINSICS if lenses is None else lenses, (len(poses), 4))

    @classmethod
    def unchecked(cls, camera_to_world: np.ndarray, intrinsics: np.ndarray | None) -> Self:
        """A path over float64 arrays that come from other paths, with no copy and no check."""
        path = cls.__new__(cls)
        path._hold(camera_to_world, intrinsics)
        return path

    @classmethod
    def concatenate(cls, paths: Sequence[Trajectory]) -> Self:
        """Every pose of every path, as it is."""
        check_count(sum(len(path) for path in paths))
        lenses = np.concatenate([path.intrinsics for path in paths]) if any(p.has_lens for p in paths) else None
        return cls.unchecked(np.concatenate([path.camera_to_world for path in paths]), lenses)

    def __len__(self) -> int:
        return len(self.camera_to_world)

    def __getitem__(self, frames: int | slice | Sequence[int] | np.ndarray) -> Self:
        """Some of the poses, always as a path."""
        index = [frames] if isinstance(frames, (int, np.integer)) else frames
        return self.unchecked(self.camera_to_world[index], self.intrinsics[index] if self.has_lens else None)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {len(self)} poses>"

    @property
    def world_to_camera(self) -> np.ndarray:
        return np.linalg.inv(self.camera_to_world)

    @property
    def lenses(self) -> np.ndarray | None:
        """The intrinsics, if they are the path's own."""
        return self.intrinsics if self.has_lens else None

    @property
    def in_world(self) -> bool:
        """Whether a world is to take the poses where they are. Only a camera file can ask for that."""
        return False

    @property
    def travels(self) -> bool:
        """Whether the camera leaves its place. Turning and zooming show no parallax, and so need no depth."""
        return bool(np.ptp(self.camera_to_world[:, :3, 3], axis=0).max() > _STILL)

    def starting_at(self, view: Trajectory) -> Self:
        """The same motion and zoom, beginning at the last pose and lens of `view`."""
        check_count(len(self))
        poses = view.camera_to_world[-1] @ np.linalg.inv(self.camera_to_world[0]) @ self.camera_to_world
        focal = view.intrinsics[-1, :2] * self.intrinsics[:, :2] / self.intrinsics[0, :2]
        centre = view.intrinsics[-1, 2:] + self.intrinsics[:, 2:] - self.intrinsics[0, 2:]
        return type(self)(poses, np.hstack([focal, centre]))

    def fitted(self, aspect: float, made_for: float = DEFAULT_ASPECT) -> Self:
        """The lens on a picture of another width-to-height ratio, as a centre crop would leave it."""
        scale = (made_for / aspect, 1, 1, 1) if made_for > aspect else (1, aspect / made_for, 1, 1)
        return self.unchecked(self.camera_to_world, self.intrinsics * scale)

    def scaled(self, factor: float) -> Self:
        """The same turns, with every distance from the first pose multiplied by `factor`."""
        if not 0 <= factor < np.inf:
            raise InputError(f"A path's scale must be a number of 0 or more, not {factor}.")
        poses = self.camera_to_world.copy()
        poses[:, :3, 3] = poses[0, :3, 3] + factor * (poses[:, :3, 3] - poses[0, :3, 3])
        return type(self)(poses, self.lenses)

    def resampled(self, frames: int) -> Self:
        """The same route and timing in `frames` poses; the first and the last stay."""
        check_count(frames)
        return self.at(np.linspace(0, len(self) - 1, frames))

    def at(self, times: np.ndarray) -> Self:
        """The views at fractional frame numbers: straight travel and the shortest turn between neighbours."""
        from scipy.spatial.transform import Rotation

        before = times.astype(int)
        share = (times - before)[:, None]
        start, end = self[before], self[np.minimum(before + 1, len(self) - 1)]
        poses = start.camera_to_world.copy()
        turns = Rotation.from_matrix(poses[:, :3, :3].transpose(0, 2, 1) @ end.camera_to_world[:, :3, :3])
        poses[:, :3, :3] = poses[:, :3, :3] @ Rotation.from_rotvec(share * turns.as_rotvec()).as_matrix()
        poses[:, :3, 3] += share * (end.camera_to_world[:, :3, 3] - poses[:, :3, 3])
        lenses = start.intrinsics + share * (end.intrinsics - start.intrinsics)
        return self.unchecked(poses, lenses if self.has_lens else None)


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


def _checked_poses(matrices: ArrayLike) -> np.ndarray:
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


def _checked_lenses(intrinsics: ArrayLike, poses: int) -> np.ndarray:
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
