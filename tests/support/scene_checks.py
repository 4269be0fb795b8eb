"""Checks of depth, poses and paths that share no code with what makes them."""

import cv2
import numpy as np


def reprojection_errors(path, depths, a, b):
    """Relative depth errors of frame `a`'s surface in frame `b`, where it lands on a plane there."""
    height, width = depths[a].shape
    rows, columns = np.nonzero(depths[a] < 100)
    fx, fy, cx, cy = path.intrinsics[a]
    rays = np.stack([((columns + 0.5) / width - cx) / fx, ((rows + 0.5) / height - cy) / fy, np.ones(len(rows))])
    move = np.linalg.solve(path.camera_to_world[b], path.camera_to_world[a])
    x, y, z = move[:3, :3] @ (rays * depths[a][rows, columns]) + move[:3, 3:]
    fx, fy, cx, cy = path.intrinsics[b]
    u, v = (x / z * fx + cx) * width - 0.5, (y / z * fy + cy) * height - 0.5
    inside = (z > 0.1) & (u > 1) & (u < width - 2) & (v > 1) & (v < height - 2)
    u, v, z, inverse_depth = u[inside], v[inside], z[inside], 1 / depths[b].astype(np.float64)
    left, top = u.astype(int), v.astype(int)
    on_plane = np.abs(cv2.Laplacian(inverse_depth, -1)) < 1e-3 * inverse_depth
    corner = inverse_depth[top, left]
    found = (
        corner
        + (inverse_depth[top, left + 1] - corner) * (u - left)
        + (inverse_depth[top + 1, left] - corner) * (v - top)
    )
    return np.abs(found * z - 1)[on_plane[top, left] & on_plane[top + 1, left + 1]]


def inside_anything(scene, points):
    """Tested against the solids themselves, and not against the floor plan that the agent steers by."""
    solids, homogeneous = scene.solids, np.column_stack([points, np.ones(len(points))]).T
    furthest = np.maximum.reduceat(solids.planes @ homogeneous, solids.first_face[:-1])
    in_ball = np.linalg.norm(solids.world_to_unit[solids.is_ball, :3] @ homogeneous, axis=1) < 1
    return (furthest[~solids.is_ball] < 0).any() or in_ball.any()
