"""A scene's parts as arrays of planes, and which of their faces each ray meets, how far away.

Everything works in inverse depth, 1 / z-depth, in which a plane is linear across the picture. A ray is inside a
convex part between the least inverse depth of the planes that face the camera and the greatest of the others.
"""

from collections.abc import Sequence
from itertools import product

import cv2
import numpy as np

from ..camera import CameraPath
from .objects import SceneObject

_NEAR = 1e-3
"""Parts are cut off at this many metres before the camera."""
CENTRE = np.zeros((1, 2))
"""The offsets for one ray through the centre of each pixel."""
_CUBE = np.array([(*corner, 1) for corner in product((-1, 1), repeat=3)], dtype=np.float64)
_CUBE_EDGES = np.array([(a, a | bit) for a in range(8) for bit in (1, 2, 4) if not a & bit])


def _sides(count: int, taper: bool = False) -> list[tuple[float, ...]]:
    """List the planes of the walls of a regular prism, or of a pyramid, that fits the unit cube."""
    reach = 1.0 if count == 4 else np.cos(np.pi / count)
    slope, offset = (-reach / 2, -reach / 2) if taper else (0.0, -reach)
    return [(np.sin(angle), slope, np.cos(angle), offset) for angle in np.arange(count) * 2 * np.pi / count]


_TOP, _BASE = (0, -1, 0, -1), (0, 1, 0, -1)
_UNIT_PLANES = {
    "box": np.array([*_sides(4), _TOP, _BASE]),
    "cylinder": np.array([*_sides(12), _TOP, _BASE]),
    "cone": np.array([*_sides(9, taper=True), _BASE]),
    "pyramid": np.array([*_sides(4, taper=True), _BASE]),
    "gable": np.array([*_sides(4, taper=True)[::2], *_sides(4)[1::2], _BASE]),
    "ball": np.array([_TOP]),  # A ball has one face, and its plane is never used.
}


class Solids:
    """Parts and their faces. Face 0 is the sky; a point p is inside a face's plane where `plane · (p, 1) < 0`."""

    def __init__(self, objects: Sequence[SceneObject]) -> None:
        self.parts = [part for item in objects for part in item.parts]
        self.unit_to_world = np.concatenate([np.empty((0, 4, 4)), *(item.unit_to_world for item in objects)])
        self.world_to_unit = np.linalg.inv(self.unit_to_world)
        self.corners = _CUBE @ self.unit_to_world.transpose(0, 2, 1)
        self.owner = np.repeat(np.arange(len(objects)), [len(item.parts) for item in objects])
        self.is_ball = np.array([part.shape == "ball" for part in self.parts], dtype=bool)

        planes = [_UNIT_PLANES[p.shape] @ to_unit for p, to_unit in zip(self.parts, self.world_to_unit, strict=True)]
        counts = [len(faces) for faces in planes]
        self.first_face = np.cumsum([1, *counts])
        self.face_part = np.append(0, np.repeat(np.arange(len(counts)), counts))
        self.face_owner = np.append(-1, np.repeat(self.owner, counts)).astype(np.int16)
        self.planes = np.concatenate([[_TOP], *planes], dtype=np.float64)
        self.planes /= np.linalg.norm(self.planes[:, :3], axis=1, keepdims=True)

    def outlines(self, low: float, high: float) -> list[np.ndarray]:
        """List the convex outlines on the ground of the parts that reach between two heights."""
        heights = -self.corners[:, :, 1]
        between = (heights.max(axis=1) > low) & (heights.min(axis=1) < high)
        return [cv2.convexHull(corners[:, ::2].astype(np.float32))[:, 0] for corners in self.corners[between]]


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
        face, end = solids.first_face[part : part + 2]
        if solids.is_ball[part]:
            entry, hit = _enter_ball((solids.world_to_unit[part] @ rays.path.camera_to_world[frames])[:, :3], x, y)
        elif facing[frames, face:end].any():
            entry, hit, face = _enter_convex(int(face), slopes[frames, face:end], facing[frames, face:end], x, y)
        else:
            continue
        hit &= entry > inverse_depth[window]
        np.copyto(inverse_depth[window], entry, where=hit)
        np.copyto(faces[window], face, casting="unsafe", where=hit)
    return faces, inverse_depth


def _windows(solids: Solids, rays: Rays) -> list[tuple[int, slice, slice, slice, float]]:
    """List the parts in view, nearest first, each with the frames, rows and columns that it may cover.

    The last value is the inverse depth of the part's nearest corner.
    """
    corners = np.einsum("fij,pcj->icpf", rays.path.world_to_camera[:, :3], solids.corners, optimize=True)
    a, b = corners[:, _CUBE_EDGES[:, 0]], corners[:, _CUBE_EDGES[:, 1]]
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


def _enter_convex(
    first: int, slopes: np.ndarray, facing: np.ndarray, x: np.ndarray, y: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Find at what inverse depth each ray enters a part, whether it does, and by which face, counting from `first`."""
    fronts, backs = np.flatnonzero(facing.any(axis=0)), np.flatnonzero(~facing.all(axis=0))
    entering = np.where(facing[..., None], slopes, np.array([0, 0, np.inf], np.float32))
    entering[~facing.any(axis=1)] = 0  # From inside, a part is not drawn.
    leaving = np.where(facing[..., None], np.float32(0), slopes)
    entry = _linear(entering[:, fronts[0]], x, y)
    face, hit = np.full(entry.shape, first + fronts[0], np.uint16), entry > 0
    for index in fronts[1:]:
        plane = _linear(entering[:, index], x, y)
        np.copyto(face, np.uint16(first + index), where=plane < entry)
        np.minimum(entry, plane, out=entry)
    for index in backs:
        hit &= entry >= _linear(leaving[:, index], x, y)
    return entry, hit, face


def _enter_ball(camera_to_unit: np.ndarray, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find at what inverse depth w each ray enters a ball, and whether it does.

    It solves |w·origin + direction| = w, in a form that keeps its precision from far away.
    """
    origin, axes = camera_to_unit[:, :, 3], camera_to_unit[:, :, :3]
    outside = np.maximum((origin**2).sum(axis=1) - 1, 1e-9)
    across = np.cross(origin[:, :, None], axes, axis=1).astype(np.float32)
    room = sum(_linear(axes[:, i].astype(np.float32), x, y) ** 2 - _linear(across[:, i], x, y) ** 2 for i in range(3))
    along = _linear(np.einsum("fi,fij->fj", origin, axes).astype(np.float32), x, y)
    scale = np.where(outside > 1e-9, 1 / outside, 0).astype(np.float32)[:, None, None, None]
    return (np.sqrt(np.maximum(room, 0)) - along) * scale, np.greater(room, 0)
