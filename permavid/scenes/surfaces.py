"""The colour and normal at points on faces, from mipmapped tiles so that nothing shimmers."""

from functools import lru_cache

import cv2
import numpy as np

from .objects import Material
from .patterns import PATTERNS, TILE, paint_tile
from .tracing import Solids

_SIDES = TILE >> np.arange(TILE.bit_length())
_LEFTS = np.cumsum([0, *(_SIDES + 2)])
_ATLAS_ROWS = 100  # OpenCV samples from pictures of up to 32,767 pixels a side.
_WHITE = Material((255, 255, 255))


@lru_cache(maxsize=256)
def _mipmaps(material: Material) -> np.ndarray:
    """Paint a material's tile at every size, side by side, each with a border that wraps round."""
    strip, tile = np.zeros((TILE + 2, _LEFTS[-1], 4), np.uint8), paint_tile(material)
    for side, left in zip(_SIDES, _LEFTS, strict=False):
        tile = cv2.resize(tile, (side, side), interpolation=cv2.INTER_AREA)
        strip[: side + 2, left : left + side + 2] = cv2.copyMakeBorder(tile, 1, 1, 1, 1, cv2.BORDER_WRAP)
    return strip


def dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Take the dot product of each pair of columns of two 3×N arrays."""
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


class Surfaces:
    def __init__(self, solids: Solids) -> None:
        materials = [part.material for part in solids.parts]
        tiled = [_WHITE if material.pattern == "plain" else material for material in materials]
        slots = {material: slot for slot, material in enumerate(dict.fromkeys(tiled))}
        column, row = np.divmod([slots[material] for material in tiled], _ATLAS_ROWS)
        origins = np.stack([column * _LEFTS[-1], row * (TILE + 2)], axis=1)
        self._atlas = np.zeros((*(origins.max(axis=0)[::-1] + (TILE + 2, _LEFTS[-1])), 4), np.uint8)
        for material, (left, top) in dict(zip(tiled, origins, strict=True)).items():
            self._atlas[top : top + TILE + 2, left : left + _LEFTS[-1]] = _mipmaps(material)

        part = solids.face_part
        tints = np.array([m.colour if m.pattern == "plain" else _WHITE.colour for m in materials]) / 255
        u, v = _tile_axes(solids)
        density = TILE * np.maximum(np.linalg.norm(u[:, :3], axis=1), np.linalg.norm(v[:, :3], axis=1))
        columns = [solids.planes[:, :3], u, v, origins[part] + 0.5, tints[part], density[:, None]]
        self._table = np.ascontiguousarray(np.hstack(columns).T, dtype=np.float32)
        self._is_ball = solids.is_ball[part] & (np.arange(len(part)) > 0)
        self._to_unit = solids.world_to_unit[part, :3].astype(np.float32)
        self._girth = np.linalg.norm(solids.unit_to_world[part, :3, 0], axis=1).astype(np.float32)

    def at(
        self, faces: np.ndarray, points: np.ndarray, directions: np.ndarray, spread: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Look up the 3×N normals, the 3×N colours and the glow at points on rays that are `spread` metres apart."""
        normals, u, v, origin, tint, (density,) = np.split(self._table.take(faces, axis=1), (3, 7, 11, 13, 16))
        uv = np.stack([dot(u, points) + u[3], dot(v, points) + v[3]])
        balls = np.flatnonzero(self._is_ball[faces])
        normals[:, balls], arcs = self._on_balls(faces[balls], points[:, balls])
        uv[:, balls] = arcs * density[balls] / TILE
        texels = self._sample(uv, origin, density * spread / np.maximum(np.abs(dot(normals, directions)), 0.02) ** 0.85)
        return normals, texels[:3] * tint, texels[3] / 255

    def _on_balls(self, faces: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Find the normals at points on balls, and their longitude and latitude in metres."""
        to_unit = self._to_unit[faces].transpose(2, 1, 0)
        unit = dot(to_unit, points) + to_unit[3]
        normals = dot(to_unit[:3].transpose(1, 0, 2), unit)
        angles = np.stack([np.arctan2(unit[0], -unit[2]), np.arcsin(unit[1].clip(-1, 1))])
        return normals / np.sqrt(dot(normals, normals)), angles * self._girth[faces]

    def _sample(self, uv: np.ndarray, origin: np.ndarray, footprint: np.ndarray) -> np.ndarray:
        """Read tiles between the two sizes that best suit each pixel, whose `footprint` is given in texels."""
        level = np.log2(footprint.clip(1, TILE - 1))
        lower, within = np.floor(level), uv - np.floor(uv)
        taps = []
        for step in (lower, lower + 1):
            side = TILE * np.exp2(-step)
            x, y = origin + within * side
            x += 2 * (TILE - side + step)  # The widths of the larger levels and of their borders.
            taps.append(cv2.remap(self._atlas, x[None], y[None], cv2.INTER_LINEAR)[0].T.astype(np.float32, order="C"))
        return taps[0] + (taps[1] - taps[0]) * (level - lower)


def _tile_axes(solids: Solids) -> tuple[np.ndarray, np.ndarray]:
    """For each face, two affine maps from the world to tiles: rightwards and downwards, as seen from outside."""
    part, normals = solids.face_part, solids.planes[:, :3]
    right = np.where(np.abs(normals[:, 1:2]) > 0.999, solids.unit_to_world[part, :3, 0], np.cross(normals, (0, 1, 0)))
    right /= np.linalg.norm(right, axis=1, keepdims=True)
    patterns = [PATTERNS[item.material.pattern] for item in solids.parts]
    metres, whole = np.array([p.metres for p in patterns])[part], np.array([p.whole for p in patterns])[part]
    maps = []
    for axis, tile in zip((right, np.cross(right, normals)), metres.T, strict=True):
        along = np.einsum("fcj,fj->fc", solids.corners[part, :, :3], axis)
        start, length = along.min(axis=1) * whole, np.ptp(along, axis=1)
        scale = np.where(whole, np.maximum(np.round(length / tile), 1) / length, 1 / tile)
        maps.append(np.column_stack([axis, -start]) * scale[:, None])
    return maps[0], maps[1] * np.array([p.height for p in patterns])[part, None]
