"""The one camera type."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

DEFAULT_INTRINSICS = (0.5, 0.8667, 0.5, 0.5)
"""The lens that the released weights know best: 90 by 60 degrees at 832x480."""
DEFAULT_ASPECT = 832 / 480


class CameraPath:
    """Poses and intrinsics; immutable.

    `camera_to_world` is (N, 4, 4), with OpenCV axes (x right, y down, z forward), in metres. `intrinsics` is (N, 4):
    fx, fy, cx, cy as fractions of the image's width and height, with pixel centres at half-integers. A path made
    without intrinsics carries the default ones and has `has_lens` false, so that it takes on the lens of any world.
    """

    def __init__(self, camera_to_world: ArrayLike, intrinsics: ArrayLike | None = None) -> None:
        self.has_lens = intrinsics is not None
        self.camera_to_world = np.array(camera_to_world, dtype=np.float64)
        lens = np.array(DEFAULT_INTRINSICS if intrinsics is None else intrinsics, dtype=np.float64)
        self.intrinsics = np.broadcast_to(lens, (len(self.camera_to_world), 4))
        self.camera_to_world.flags.writeable = False

    def __len__(self) -> int:
        return len(self.camera_to_world)

    def __getitem__(self, frames: int | slice | Sequence[int] | np.ndarray) -> CameraPath:
        """Some of the poses, always as a path."""
        index = [frames] if isinstance(frames, (int, np.integer)) else frames
        return CameraPath(self.camera_to_world[index], self.intrinsics[index] if self.has_lens else None)

    @classmethod
    def concatenate(cls, paths: Sequence[CameraPath]) -> CameraPath:
        """Every pose of every path, as it is."""
        lenses = np.concatenate([path.intrinsics for path in paths]) if any(p.has_lens for p in paths) else None
        return cls(np.concatenate([path.camera_to_world for path in paths]), lenses)

    @property
    def world_to_camera(self) -> np.ndarray:
        return np.linalg.inv(self.camera_to_world)

    def starting_at(self, view: CameraPath) -> CameraPath:
        """The same motion and zoom, beginning at the last pose and lens of `view`."""
        poses = view.camera_to_world[-1] @ np.linalg.inv(self.camera_to_world[0]) @ self.camera_to_world
        focal = view.intrinsics[-1, :2] * self.intrinsics[:, :2] / self.intrinsics[0, :2]
        centre = view.intrinsics[-1, 2:] + self.intrinsics[:, 2:] - self.intrinsics[0, 2:]
        return CameraPath(poses, np.hstack([focal, centre]))

    def fitted(self, aspect: float, made_for: float = DEFAULT_ASPECT) -> CameraPath:
        """The lens on a picture of another width-to-height ratio, as a centre crop would leave it."""
        scale = (made_for / aspect, 1, 1, 1) if made_for > aspect else (1, aspect / made_for, 1, 1)
        return CameraPath(self.camera_to_world, self.intrinsics * scale)
