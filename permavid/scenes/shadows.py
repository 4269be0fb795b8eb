"""Where light doesn't reach: the sun's shadow map, and a plan of lamplight and of the shade under things."""

import cv2
import numpy as np

from ..camera import CameraPath
from .lights import Light
from .objects import pose
from .solids import Solids
from .tracing import Rays, trace

_SUN_DISTANCE = 600.0
"""Metres from which the sun's camera looks. So far away, its rays are all but parallel."""
_SUN_TEXELS = 1536
_PLAN_TEXELS = 256


class SunShadows:
    """A shadow map: the depth, as seen from the sun, of the scene within `reach` metres of the origin."""

    def __init__(self, solids: Solids, light: Light, reach: float) -> None:
        sun = pose(0, 0, light.azimuth + 180, -light.elevation)
        sun[:3, 3] = -sun[:3, 2] * _SUN_DISTANCE
        half_height = reach * (np.sin(np.radians(light.elevation)) + 0.3)
        lens = np.array([_SUN_DISTANCE / (2 * reach), _SUN_DISTANCE / (2 * half_height), 0.5, 0.5])
        rays = Rays(CameraPath.unchecked(sun[None], lens), (_SUN_TEXELS, _SUN_TEXELS))
        self._inverse_depth = trace(solids, rays)[1][0, 0]
        self._inverse_depth[[0, 1, -2, -1]] = self._inverse_depth[:, [0, 1, -2, -1]] = 0
        self._project = (np.linalg.inv(sun)[:3] * np.append(lens[:2] * _SUN_TEXELS, 1)[:, None]).astype(np.float32)
        self._lift = float(3.2 * max(reach, half_height) / _SUN_TEXELS)

    def lit(self, points: np.ndarray, normals: np.ndarray) -> np.ndarray:
        """Look up the share of sunlight at 3×N points, filtered between texels."""
        seen = self._project[:, :3] @ (points + normals * self._lift) + self._project[:, 3:]
        with np.errstate(divide="ignore"):  # A point of the sky can be exactly as far out as the sun.
            inverse_depth = 1 / (seen[2] - self._lift / 2)
            where = (seen[:2] / seen[2] + (_SUN_TEXELS - 1) / 2).clip(0, _SUN_TEXELS - 2)
        corner = np.floor(where)
        (across, down), index = where - corner, (corner[1] * _SUN_TEXELS + corner[0]).astype(np.intp)
        a, b, c, d = (
            self._inverse_depth.take(index + step) < inverse_depth for step in (0, 1, _SUN_TEXELS, _SUN_TEXELS + 1)
        )
        return (a * (1 - across) + b * across) * (1 - down) + (c * (1 - across) + d * across) * down


class ShadowPlan:
    """Two maps of the ground within `reach` metres of the origin: lamplight, and how much stands nearby."""

    def __init__(self, solids: Solids, reach: float) -> None:
        self._scale = float(_PLAN_TEXELS / (2 * reach))
        x, z = np.meshgrid(*[(np.arange(_PLAN_TEXELS, dtype=np.float32) - _PLAN_TEXELS / 2) / self._scale] * 2)
        lamplight = np.zeros_like(x)
        for part, (lamp_x, lamp_y, lamp_z) in zip(solids.parts, solids.unit_to_world[:, :3, 3].tolist(), strict=True):
            if part.material.pattern == "lamp":
                lamplight += (1 + ((x - lamp_x) ** 2 + (z - lamp_z) ** 2) / lamp_y**2) ** -2
        cover = np.zeros_like(x)
        for outline in solids.outlines(0.15, 1.0):
            cv2.fillConvexPoly(cover, np.round(outline * self._scale + _PLAN_TEXELS / 2).astype(np.int32), (1,))
        self._maps = np.dstack([np.minimum(lamplight, 1.2), cv2.GaussianBlur(cover, (0, 0), 0.25 * self._scale)])

    def at(self, points: np.ndarray, normals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Look up the lamplight, and the share of ambient light, at 3×N points."""
        x, z = (points[::2] + normals[::2] * 0.2) * self._scale + _PLAN_TEXELS / 2
        lamplight, cover = cv2.remap(self._maps, x[None], z[None], cv2.INTER_LINEAR)[0].T
        height = points[1] * points[1]
        return lamplight / (1 + height * 0.05), 1 - 0.75 * cover / (1 + height * 8)
