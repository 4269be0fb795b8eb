"""Which stored frames show the surfaces that some coming views will see."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from ..camera import CameraPath
from ..geometry.projection import cells_of, pixels, project, projections, typical_inverse_depth, z_buffer
from ..media.filters import Size, grid, square
from .index import Index

UNSURE = 0.3
"""The weight of a surface that lies in a frame's frustum at a place where the frame has no depth."""
_AGREES, _DISAGREES = 0.05, 0.3
"""Relative depth differences between which a frame's weight falls from 1 to 0. Stored poses are not exact."""
_NO_PARALLAX = 0.04
"""Within this angle of a view, in radians as seen from the surface, a frame sees what the view sees."""


@dataclass(frozen=True)
class Survey:
    """One surface point for each cell of a coarse grid over each view."""

    index: Index
    views: CameraPath
    grid: Size
    points: np.ndarray
    """views × 4 × cells, as pixel vectors of their own view."""
    found: np.ndarray
    """views × cells. Where false, memory has no surface, and the point lies at a typical distance."""

    @classmethod
    def of(cls, index: Index, frames: np.ndarray, views: CameraPath, cells: int) -> Survey:
        """Find the surfaces by z-buffering the depth thumbnails of `frames` into each view."""
        size = grid(cells, index.grid)
        stored = index.inverse_depth[frames].astype(np.float32)
        to_views = projections(views)
        to_first = (to_views[0] @ np.linalg.inv(index.projections[frames])).astype(np.float32)
        cloud = np.hstack(list(to_first @ pixels(stored))).compress(stored.ravel() > 0, axis=1)
        typical = typical_inverse_depth(stored[-1])
        surfaces = [_surface(move, cloud, size, typical) for move in to_views @ np.linalg.inv(to_views[0])]
        points, found = map(np.stack, zip(*surfaces, strict=True))
        return cls(index, views, size, points, found)

    def shown_by(self, frames: np.ndarray, use_depth: bool = True) -> Sightings:
        """Test every point against every frame. Without `use_depth` that is plain frustum overlap."""
        to_frames = self.index.projections[frames] @ np.linalg.inv(projections(self.views))[:, None]
        moved = to_frames.reshape(len(self.views), -1, 4).astype(np.float32) @ self.points
        u, v, ahead, _ = moved.reshape(len(self.views), len(frames), 4, -1).transpose(2, 0, 1, 3)
        view, frame, point = np.nonzero((u > 0) & (u < ahead) & (v > 0) & (v < ahead))
        at = ((view * len(frames) + frame) * 4) * moved.shape[-1] + point
        u, v, ahead = (moved.ravel()[row * moved.shape[-1] :].take(at) for row in range(3))
        cell = cells_of(u / ahead, v / ahead, self.index.grid)[0] + frames[frame] * self.index.inverse_depth[0].size
        point += view * moved.shape[-1]
        weight = np.ones(len(point), np.float32)
        if use_depth:
            weight = self._weigh(frames, view * len(frames) + frame, point, cell, ahead)
        return Sightings((len(frames), self.found.size), frame, point, weight, cell, ahead)

    def _weigh(
        self, frames: np.ndarray, pair: np.ndarray, point: np.ndarray, cell: np.ndarray, ahead: np.ndarray
    ) -> np.ndarray:
        inverse_depth = self.points[:, 3].ravel().take(point)
        stored = self.index.inverse_depth.ravel().take(cell).astype(np.float32)
        # A thumbnail is coarse: a point at an object's edge, or on a slope, may lie in the cell beside its own.
        beside = _nearest_around(self.index.inverse_depth[frames]).ravel()
        beside = beside.take(
            pair % len(frames) * self.index.inverse_depth[0].size + cell % self.index.inverse_depth[0].size
        )
        mismatch = np.maximum(stored * ahead / inverse_depth - 1, 1 - beside * ahead / inverse_depth)
        weight = ((_DISAGREES - mismatch) / (_DISAGREES - _AGREES)).clip(0, 1) * self.found.ravel().take(point)
        np.putmask(weight, stored == 0, UNSURE)
        offsets = self.views.world_to_camera[:, :3] @ self.index.path.camera_to_world[frames, :, 3].T
        weight *= ~self._from_behind(offsets).ravel().take(pair * self.found.shape[1] + point % self.found.shape[1])
        parallax = np.linalg.norm(offsets, axis=1).astype(np.float32).ravel().take(pair) * inverse_depth
        return np.maximum(weight, (2 - 2 * parallax / _NO_PARALLAX).clip(0, 1))

    def _from_behind(self, offsets: np.ndarray) -> np.ndarray:
        """views × frames × cells: the frame stands on the other side of the surface, as behind a thin wall."""
        width, height = self.grid
        fx, fy, cx, cy = self.views.intrinsics.T[..., None].astype(np.float32)
        u, v, _, inverse_depth = self.points.transpose(1, 0, 2)
        down, across = np.gradient(inverse_depth.reshape(-1, height, width), 1 / height, 1 / width, axis=(1, 2))
        down, across = down.reshape(u.shape), across.reshape(u.shape)
        planes = np.stack([across * fx, down * fy, inverse_depth - across * (u - cx) - down * (v - cy)], axis=1)
        rays = np.stack([(u - cx) / fx, (v - cy) / fy, np.ones_like(u)], axis=1)
        centres = offsets.transpose(0, 2, 1).astype(np.float32)
        # Planes are unreliable at depth edges, so the frame must also stand well along the way to the point.
        return (centres @ planes > 1) & (centres @ (rays * (inverse_depth / (rays**2).sum(1))[:, None]) > 0.7)


@dataclass(frozen=True)
class Sightings:
    """Every pair of a frame and a point inside its frustum."""

    shape: tuple[int, int]
    frame: np.ndarray
    point: np.ndarray
    weight: np.ndarray
    """From 0 to 1: how surely the frame shows the point."""
    cell: np.ndarray
    """Where, as a flat position in the index's thumbnails."""
    distance: np.ndarray
    """The point's depth in the frame, over its depth in the view."""

    def table(self, values: np.ndarray) -> np.ndarray:
        """frames × points, holding one value for each pair and 0 elsewhere."""
        table = np.zeros(self.shape, values.dtype)
        table.ravel()[self.frame * self.shape[1] + self.point] = values
        return table


def _nearest_around(thumbnails: np.ndarray) -> np.ndarray:
    """The greatest inverse depth among each cell and its neighbours."""
    apart = np.pad(thumbnails.astype(np.float32), ((0, 0), (0, 1), (0, 0)))
    return cv2.dilate(apart.reshape(-1, apart.shape[2]), square(1)).reshape(apart.shape)[:, :-1]


def _surface(move: np.ndarray, cloud: np.ndarray, size: Size, typical: float) -> tuple[np.ndarray, np.ndarray]:
    u, v, inverse_depth = project(move, cloud)
    cell, inside = cells_of(u, v, size)
    inside = np.flatnonzero(inside)
    cell, inverse_depth = cell.take(inside), inverse_depth.take(inside)
    front = cv2.morphologyEx(z_buffer(cell, inverse_depth, size), cv2.MORPH_CLOSE, square(1))
    points = pixels(np.where(front > 0, front, typical))
    # A real stored point stands for its cell where there is one: the cell's centre may be off the surface.
    seen = np.flatnonzero(inverse_depth > 0.8 * front.ravel().take(cell))
    chosen = np.full(front.size, -1)
    chosen[cell.take(seen)] = seen
    filled = chosen >= 0
    chosen = chosen[filled]
    points[0, filled], points[1, filled], points[3, filled] = (
        u[inside[chosen]],
        v[inside[chosen]],
        inverse_depth[chosen],
    )
    return points, front.ravel() > 0


def cover(table: np.ndarray, covered: np.ndarray, budget: int, least_gain: float) -> list[int]:
    """Greedily pick rows that raise `covered` (in place) by more than `least_gain` on average. Ties go to the first."""
    picks: list[int] = []
    gains = np.maximum(table - covered, 0).sum(axis=1)
    while len(picks) < budget and len(table) and gains.max() > least_gain * covered.size:
        picks.append(int(gains.argmax()))
        raised = np.flatnonzero(table[picks[-1]] > covered)
        new = table[picks[-1], raised]
        gains -= (table.take(raised, axis=1).clip(covered[raised], new) - covered[raised]).sum(axis=1)
        gains[picks[-1]] = 0
        covered[raised] = new
    return picks
