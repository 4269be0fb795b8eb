"""The unknowns of tracking, and the matches that tell of them."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..media.filters import Size


@dataclass(eq=False)
class Camera:
    """One frame's estimate, which adjustment changes in place unless it is `fixed`."""

    pose: np.ndarray
    """4×4, camera to world."""
    lens: np.ndarray
    """fx, fy, cx, cy in pixels of the working size, with pixel centres at whole numbers."""
    log_scale: float = 0.0
    """Of the factor by which the frame's depth must be multiplied to fit the others'."""
    fixed: bool = False
    zoom: float = 0.0
    """The log of the zoom that it was sent on, since the first frame of its chunk."""

    @classmethod
    def of(cls, pose: np.ndarray, intrinsics: np.ndarray, size: Size, fixed: bool = False) -> Camera:
        return cls(pose.copy(), intrinsics * np.tile(size, 2) - (0, 0, 0.5, 0.5), fixed=fixed)

    def intrinsics(self, size: Size) -> np.ndarray:
        return (self.lens + (0, 0, 0.5, 0.5)) / np.tile(size, 2)

    def rays(self, pixels: np.ndarray) -> np.ndarray:
        """K×3 in the camera's axes, with z = 1."""
        rays = np.ones((len(pixels), 3))
        rays[:, :2] = (pixels - self.lens[2:]) / self.lens[:2]
        return rays

    def sees(self, other: Camera, pixels: np.ndarray, inverse_depth: np.ndarray) -> np.ndarray:
        """Where pixels of another camera lie in this one. Those behind it land far outside the picture."""
        move = np.linalg.solve(self.pose, other.pose)
        points = other.rays(pixels) @ move[:3, :3].T + np.outer(inverse_depth * np.exp(-other.log_scale), move[:3, 3])
        ahead = points[:, 2:] > 1e-3
        return np.where(ahead, points[:, :2] / np.where(ahead, points[:, 2:], 1) * self.lens[:2] + self.lens[2:], -1e4)


@dataclass(frozen=True, eq=False)
class Link:
    """Points of the `host` frame that were found again in the `target` frame."""

    host: Camera
    target: Camera
    at: np.ndarray
    """K×2 pixels of the host."""
    found: np.ndarray
    depth: np.ndarray
    """K×2: each point's inverse depth in the host, and its error."""
    found_depth: np.ndarray
    tried: int
    """How many points were looked for."""
    pixel_error: float
    slopes: np.ndarray | None = None
    """Given for points that were not found by their looks, and so must only lie on the target's surface.

    K×2: how the log of the target's inverse depth changes with each pixel across and down.
    """

    def __len__(self) -> int:
        return len(self.at)

    def inverse_depth_in_target(self) -> np.ndarray:
        """Of the host's points, on the scale of the host's depth map."""
        move = np.linalg.solve(self.target.pose, self.host.pose)
        depth = self.host.rays(self.at) @ move[2, :3] / self.depth[:, 0] + move[2, 3] * np.exp(-self.host.log_scale)
        return 1 / np.maximum(depth, 1e-3)

    def only(self, points: np.ndarray) -> Link:
        return replace(self, **{name: getattr(self, name)[points] for name in ("at", "found", "depth", "found_depth")})


@dataclass(frozen=True, eq=False)
class Expectation:
    """What the motion from one frame to the next is thought to be. It decides only what the pictures leave open."""

    before: Camera
    after: Camera
    motion: np.ndarray
    """4×4, in the axes of `before`."""
    errors: np.ndarray
    """Radians about three axes, metres along them, and how far the log scale of the later depth may be from 0."""
