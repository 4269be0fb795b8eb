"""Which face each ray meets, and how far away.

Everything works in inverse depth, 1 / z-depth, in which a plane is linear across the picture. A ray is inside a
convex part between the least inverse depth of the planes that face the camera and the greatest of the others.
"""

import numpy as np

from ..camera import CameraPath
from .solids import CUBE_EDGES, Solids

_NEAR = 1e-3
CENTRE = np.zeros((1, 2))


class Rays:
    """Rays through every pixel of a few frames, at each of some offsets from the pixel's centre."""

    def __init__(self, path: CameraPath, size: tuple[int, int], offsets: np.ndarray = CENTRE) -> None:
        self.path, self.size = path, size
        lens = path.intrinsics[:, :, None, None]
        columns, rows = (np.arange(side) + 0.5 + offsets[:, axis, None] for axis, side in enumerate(size))
        self.x = ((columns / size[0] - lens[:, 2]) / lens[:, 0]).astype(np.float32)
        """frames × offsets × width: the ray is (x, y, 1) in the camera's frame."""
        self.y = ((rows / size[1] - lens[:, 3]) / lens[:, 1]).astype(np.float32)
        self.shape = (len(path), len(offsets), size[1], size[0])


def trace(solids: Solids, rays: Rays) -> tuple[np.ndarray, np.ndarray]:
    """Find the face that each ray meets, and its inverse depth: both frames × offsets × H × W, and 0 for the sky."""
    faces, inverse_depth = np.zeros(rays.shape, np.uint16), np.zeros(rays.shape, np.float32)
    planes = solids.planes @ rays.path.camera_to_world
    offsets = np.where(np.abs(planes[..., 3]) < 1e-9, -1e-9, planes[..., 3])  # A camera on a plane is just behind it.
    facing, slopes = offsets > 0, (-planes[..., :3] / offsets[..., None]).astype(np.float32)
    for part, frames, rows, columns, nearest in _windows(solids, rays):
        window = (frames, slice(None), rows, columns)
        if nearest < inverse_depth[window].min():
            continue
        x, y = rays.x[frames, :, None, columns], rays.y[frames, :, rows, None]
        first, end = solids.first_face[part : part + 2]
        if solids.is_ball[part]:
            camera_to_unit = solids.world_to_unit[part] @ rays.path.camera_to_world[frames]
            _draw_ball(faces[window], inverse_depth[window], first, camera_to_unit[:, :3], x, y)
        else:
            own = (frames, slice(first, end))
            _draw_convex(faces[window], inverse_depth[window], first, slopes[own], facing[own], x, y)
    return faces, inverse_depth


def _windows(solids: Solids, rays: Rays) -> list[tuple[int, slice, slice, slice, float]]:
    """List the parts in view, nearest first, each with the frames, rows and columns that it may cover.

    The last value is the inverse depth of the part's nearest corner.
    """
    corners = np.einsum("fij,pcj->icpf", rays.path.world_to_camera[:, :3], solids.corners, optimize=True)
    a, b = corners[:, CUBE_EDGES[:, 0]], corners[:, CUBE_EDGES[:, 1]]
    crosses = (a[2] < _NEAR) != (b[2] < _NEAR)
    cuts = a + (b - a) * np.divide(_NEAR - a[2], b[2] - a[2], out=np.zeros_like(a[2]), where=crosses)
    points, ahead = np.concatenate([corners, cuts], axis=1), np.concatenate([corners[2] >= _NEAR, crosses])
    lens, size = rays.path.intrinsics.T[:, None, None], np.array(rays.size)[:, None, None]
    pixels = (points[:2] / np.maximum(points[2], _NEAR) * lens[:2] + lens[2:]) * size[..., None]
    low = np.floor(np.where(ahead, pixels, np.inf).min(axis=1)).clip(0, size).astype(int)
    high = np.ceil(np.where(ahead, pixels, -np.inf).max(axis=1)).clip(0, size).astype(int)
    seen = (high > low).all(axis=0)
    low, high = np.where(seen, low, size).min(axis=2), np.where(seen, high, 0).max(axis=2)
    start, stop = seen.argmax(axis=1), seen.shape[1] - seen[:, ::-1].argmax(axis=1)
    nearest = 1 / np.maximum(corners[2].min(axis=(0, 2)), _NEAR)
    return [
        (i, slice(start[i], stop[i]), slice(low[1, i], high[1, i]), slice(low[0, i], high[0, i]), nearest[i])
        for i in np.argsort(-nearest, kind="stable")
        if seen[i].any()
    ]


def _linear(slopes: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Evaluate `slopes · (x, y, 1)` for each ray, with three slopes for each frame."""
    a, b, c = slopes.T[:, :, None, None, None]
    return a * x + (b * y + c)


def _draw_convex(
    faces: np.ndarray,
    inverse_depth: np.ndarray,
    first: int,
    slopes: np.ndarray,
    facing: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
) -> None:
    fronts, backs = np.flatnonzero(facing.any(axis=0)), np.flatnonzero(~facing.all(axis=0))
    if not len(fronts):
        return
    entering = np.where(facing[..., None], slopes, np.array([0, 0, np.inf], np.float32))
    entering[~facing.any(axis=1)] = 0  # From inside, a part is not drawn.
    leaving = np.where(facing[..., None], np.float32(0), slopes)
    entry, face = _linear(entering[:, fronts[0]], x, y), np.full(faces.shape, first + fronts[0], np.uint16)
    for index in fronts[1:]:
        plane = _linear(entering[:, index], x, y)
        np.copyto(face, np.uint16(first + index), where=plane < entry)
        np.minimum(entry, plane, out=entry)
    hit = entry > inverse_depth
    for index in backs:
        hit &= entry >= _linear(leaving[:, index], x, y)
    np.copyto(inverse_depth, entry, where=hit)
    np.copyto(faces, face, where=hit)


def _draw_ball(
    faces: np.ndarray, inverse_depth: np.ndarray, face: int, camera_to_unit: np.ndarray, x: np.ndarray, y: np.ndarray
) -> None:
    """Solves |w·origin + direction| = w for the inverse depth w, in a form that keeps its precision from far away."""
    origin, axes = camera_to_unit[:, :, 3], camera_to_unit[:, :, :3]
    outside = np.maximum((origin**2).sum(axis=1) - 1, 1e-9)
    across = np.cross(origin[:, :, None], axes, axis=1).astype(np.float32)
    room = sum(_linear(axes[:, i].astype(np.float32), x, y) ** 2 - _linear(across[:, i], x, y) ** 2 for i in range(3))
    along = _linear(np.einsum("fi,fij->fj", origin, axes).astype(np.float32), x, y)
    scale = np.where(outside > 1e-9, 1 / outside, 0).astype(np.float32)[:, None, None, None]
    entry = (np.sqrt(np.maximum(room, 0)) - along) * scale
    hit = (entry > inverse_depth) & (room > 0)
    np.copyto(inverse_depth, entry, where=hit)
    np.copyto(faces, np.uint16(face), where=hit)
