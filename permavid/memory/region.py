"""The part of space that a local edit changed, and its outline in other views."""

from __future__ import annotations

import math
from dataclasses import dataclass

import cv2
import numpy as np

from .geometry import TYPICAL_NEARNESS, Size, cells_of, fill_holes, invert, project, square, z_buffer

_CELLS = 160
_LAYERS = 7
_STANDS_OUT = 1.04
"""A surface this much nearer than its surroundings belongs to an object, which has an unseen back."""
_SKY = 1e-4


@dataclass(frozen=True)
class Region:
    """A bundle of rays from the edited view, each between two distances."""

    to_world: np.ndarray
    u: np.ndarray
    v: np.ndarray
    front: np.ndarray
    """Nearness at which each ray enters the region."""
    back: np.ndarray
    spacing: float
    """Radians between rays."""

    @classmethod
    def of(cls, mask: np.ndarray, depth: np.ndarray, projection: np.ndarray, focal: float) -> Region:
        """The surfaces under a mask, and the bodies behind them. `focal` is in pixels."""
        height, width = mask.shape
        nearness = invert(depth)
        step = max(2, int(np.ceil(np.sqrt(mask.sum() / _CELLS))))
        rows, columns = np.nonzero(mask)
        cells, ray = np.unique(rows // step * width + columns // step, return_inverse=True)
        surface = nearness[mask]
        front = z_buffer(ray, surface, (len(cells), 1))[0]
        back = invert(z_buffer(ray, invert(surface), (len(cells), 1))[0])
        v, u = (np.bincount(ray, axis + 0.5) / np.bincount(ray) for axis in (rows, columns))

        stride = max(1, width // 200)
        coarse, outside = nearness[::stride, ::stride], ~mask[::stride, ::stride]
        behind = fill_holes(coarse, outside & (coarse > 0))[v.astype(int) // stride, u.astype(int) // stride]
        body = 1 + 1.5 * np.sqrt(mask.sum()) / focal  # about as deep as it is wide
        back = np.where(front > _STANDS_OUT * behind, np.minimum(back, np.maximum(front / body, behind)), back)

        unknown = front == 0
        if unknown.all():
            front[:], back[:] = 2 * (behind.max() or 2 * TYPICAL_NEARNESS), behind.min() / 2
        else:
            front[unknown], back[unknown] = front.max(), np.minimum(behind[unknown], back[~unknown].min())
        return cls(np.linalg.inv(projection), u / width, v / height, front, np.maximum(back, _SKY), step / focal)

    def cloud(self, spread: float = 1) -> Cloud:
        """Points that fill the region, stretched along its rays by a factor each way."""
        front, back = self.front * spread, self.back / spread
        layers = np.ceil((1 - back / front) / self.spacing).clip(0, _LAYERS - 1).astype(int) + 1
        ray = np.repeat(np.arange(len(layers)), layers)
        gap = ((front - back) / np.maximum(layers - 1, 1))[ray]
        nearness = front[ray] - gap * (np.arange(len(ray)) - (np.cumsum(layers) - layers)[ray])
        points = np.stack([self.u[ray], self.v[ray], np.ones(len(ray)), nearness]).astype(np.float32)
        return Cloud(self.to_world, points, gap.astype(np.float32), self.spacing)


@dataclass(frozen=True)
class Cloud:
    to_world: np.ndarray
    points: np.ndarray
    """4×P pixel vectors of the edited view."""
    gaps: np.ndarray
    """Nearness between each point and the next on its ray."""
    spacing: float

    def outline(
        self, projection: np.ndarray, lens: np.ndarray, size: Size, slack: float = 0
    ) -> tuple[np.ndarray, np.ndarray] | None:
        """The cloud's front and back nearness over a view, 0 beside it; None if the view misses it.

        `slack` is how far the view's stored rotation may be off, in radians.
        """
        move = projection @ self.to_world
        u, v, nearness = project(move, self.points)
        fx, fy, cx, cy = lens.tolist()
        x, y, z = move[:3, 3].tolist()
        baseline = math.hypot((x - cx * z) / fx, (y - cy * z) / fy, z)
        reach = (0.75 * self.spacing + 0.5 * baseline * self.gaps) * np.minimum(nearness / self.points[3], 8)
        across, down = np.arctan((u - cx) / fx), np.arctan((v - cy) / fy)
        margin = reach + slack
        close = (u > -1e5) & (across + margin > np.arctan(-cx / fx)) & (across - margin < np.arctan((1 - cx) / fx))
        close &= (down + margin > np.arctan(-cy / fy)) & (down - margin < np.arctan((1 - cy) / fy))
        if not close.any():
            return None
        u, v, nearness = u[close].clip(0, 1), v[close].clip(0, 1), nearness[close]
        stretch = 1 + max(float(np.abs(u - cx).max()) / fx, float(np.abs(v - cy).max()) / fy) ** 2
        angle = min(float(np.median(reach[close])) * 1.5 + slack, 1.0)
        kernel = square(min(int(np.ceil(angle * stretch * fx * size[0])), max(size)))
        cell = cells_of(u, v, size)[0]
        front = cv2.dilate(z_buffer(cell, nearness, size), kernel)
        return front, invert(cv2.dilate(z_buffer(cell, 1 / nearness, size), kernel))
