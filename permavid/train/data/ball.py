"""A ball drawn into posed frames. It gives any clip a local edit, or a moving thing, whose truth is known."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...camera import CameraPath
from ...geometry.projection import invert, typical_inverse_depth

_RADII = (0.08, 0.2)
"""Shares of its distance."""
_SPEED = 0.15
"""Radii a frame, along each axis."""


@dataclass(frozen=True)
class Ball:
    centre: np.ndarray
    radius: float
    colour: np.ndarray
    velocity: np.ndarray
    """Metres a frame."""

    @classmethod
    def in_view(cls, view: CameraPath, depth: np.ndarray, moves: bool, rng: np.random.Generator) -> Ball:
        """Somewhere in the picture, in front of what the `depth` shows there."""
        row, column = (int(side * rng.uniform(0.25, 0.75)) for side in depth.shape)
        inverse_depth = invert(depth)
        distance = rng.uniform(0.6, 0.9) / max(inverse_depth[row, column], typical_inverse_depth(inverse_depth))
        pose, radius = view.camera_to_world[0], distance * rng.uniform(*_RADII)
        centre = pose[:3, 3] + pose[:3, :3] @ _rays(view, depth.shape)[row, column] * distance
        return cls(centre, radius, rng.uniform(0, 255, 3), moves * rng.normal(0, _SPEED * radius, 3))

    def draw(self, image: np.ndarray, depth: np.ndarray, view: CameraPath, time: int) -> np.ndarray:
        """Into the image and its depth, as it is `time` frames after the view that placed it. Gives its pixels."""
        centre = np.linalg.solve(view.camera_to_world[0], [*(self.centre + time * self.velocity), 1])[:3]
        rays = _rays(view, depth.shape)
        # A ray's point at depth z is z·ray. It is on the ball where |z·ray - centre| is the radius.
        along, length = rays @ centre.astype(np.float32), np.einsum("yxk,yxk->yx", rays, rays)
        inside = along**2 - length * np.float32(centre @ centre - self.radius**2)
        front = (along - np.sqrt(inside.clip(0))) / length
        shown = (inside > 0) & (front > 0) & ((front < depth) | (depth <= 0))
        downwards = (front[shown] * rays[shown][:, 1] - centre[1]) / self.radius
        image[shown], depth[shown] = self.colour * (0.8 - 0.2 * downwards[:, None]), front[shown]
        return shown


def _rays(view: CameraPath, shape: tuple[int, ...]) -> np.ndarray:
    """H×W×3 in the camera's axes, each with a z of 1."""
    fx, fy, cx, cy = view.intrinsics[0].tolist()
    v, u = ((np.arange(side, dtype=np.float32) + 0.5) / side for side in shape)
    return np.dstack(np.broadcast_arrays((u - cx) / fx, (v[:, None] - cy) / fy, np.float32(1)))
