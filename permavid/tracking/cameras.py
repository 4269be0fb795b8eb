"""What tracking solves for, and what it solves from: cameras, matched points, and priors on the motion."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..geometry.projection import lens_matrices, project
from ..media.filters import Size


@dataclass(eq=False)
class Camera:
    """The estimate of one frame's pose, lens and depth scale. Bundle adjustment changes it in place."""

    pose: np.ndarray
    """The 4×4 matrix from the camera's axes to the world's."""
    lens: np.ndarray
    """The intrinsics fx, fy, cx and cy in pixels of the tracked picture, with pixel centres at whole numbers."""
    log_scale: float = 0.0
    """The logarithm of the factor by which this frame's depth must be multiplied to fit the other frames'."""
    fixed: bool = False
    """Whether the pose, the zoom and the depth scale are known, and must stay as they are."""

    @classmethod
    def of(cls, pose: np.ndarray, intrinsics: np.ndarray, size: Size, fixed: bool = False) -> Camera:
        """Make a camera for a picture of this size, from intrinsics that are fractions of the picture."""
        return cls(pose.copy(), intrinsics * np.tile(size, 2) - (0, 0, 0.5, 0.5), fixed=fixed)

    def intrinsics(self, size: Size) -> np.ndarray:
        """Give the lens as fractions of a picture of this size, as a `CameraPath` holds it."""
        return (self.lens + (0, 0, 0.5, 0.5)) / np.tile(size, 2)

    def rays(self, pixels: np.ndarray) -> np.ndarray:
        """Give the K×3 directions, in the camera's axes and with z = 1, in which K×2 pixels look."""
        rays = np.ones((len(pixels), 3))
        rays[:, :2] = (pixels - self.lens[2:]) / self.lens[:2]
        return rays

    def sees(self, other: Camera, pixels: np.ndarray, inverse_depth: np.ndarray) -> np.ndarray:
        """Find where K×2 pixels of another camera lie in this one. Those behind it land far outside the picture."""
        return np.column_stack(_carried(other, self, pixels, inverse_depth)[:2]).clip(-1e4, 1e4)


def _carried(host: Camera, target: Camera, pixels: np.ndarray, inverse_depth: np.ndarray) -> tuple[np.ndarray, ...]:
    """Project K×2 pixels into a target: their columns, rows and inverse depth there, on the scale of the host's map."""
    move = lens_matrices(target.lens) @ np.linalg.solve(target.pose, host.pose)
    move[:3, 3] *= np.exp(-host.log_scale)
    return project(move, np.vstack([host.rays(pixels).T, inverse_depth]))


@dataclass(frozen=True, eq=False)
class Matches:
    """Points of one frame, the host, that were found again in another, the target."""

    host: Camera
    target: Camera
    at: np.ndarray
    """The K×2 pixels of the points in the host."""
    found: np.ndarray
    """The K×2 pixels of the points in the target."""
    depth: np.ndarray
    """Each point's inverse depth in the host's depth map, and the error of that value, as K×2."""
    found_depth: np.ndarray
    """The same two values from the target's depth map."""
    tried: int
    """How many points were looked for."""
    pixel_error: float
    """How many pixels a good match is off."""
    slopes: np.ndarray | None = None
    """The K×2 gradients of the target's log inverse depth, across and down, for points that were paired by depth.

    Such a point was not recognised by its looks. It must lie on the target's surface, but may slide along it.
    """

    def __len__(self) -> int:
        return len(self.at)

    def inverse_depth_in_target(self) -> np.ndarray:
        """Give the inverse depth that the host's points have from the target, on the scale of the host's depth map."""
        return _carried(self.host, self.target, self.at, self.depth[:, 0])[2]

    def only(self, points: np.ndarray) -> Matches:
        """Keep the matches that a mask or an index picks."""
        return replace(self, **{name: getattr(self, name)[points] for name in ("at", "found", "depth", "found_depth")})


@dataclass(frozen=True, eq=False)
class MotionPrior:
    """The motion that is expected from one camera to the next. It decides only what the pictures leave open."""

    before: Camera
    after: Camera
    motion: np.ndarray
    """The 4×4 pose that the later camera should have in the axes of the earlier one."""
    errors: np.ndarray
    """Eight standard deviations: of the turn in radians (3), the step in metres (3), the log scale and the zoom.

    The later camera's log scale is expected to be 0.
    """
    zoom: float = 0.0
    """The logarithm of the factor by which the focal length should grow."""
