"""Lighting and colouring the faces that rays have met. Five rays a pixel smooth the edges, and one gives depth."""

import cv2
import numpy as np

from ..camera import CameraPath
from .lights import Light, sky_colours
from .objects import Colour, pose
from .surfaces import Surfaces, dot
from .tracing import Rays, Solids, trace

OFFSETS = np.array([(0, 0), (-0.2, -0.4), (0.4, -0.2), (0.2, 0.4), (-0.4, 0.2)])
_BLOCK = 16_000  # Points shaded at once: they stay in the processor's cache.
_LAMPLIGHT = np.array([[1.0], [0.66], [0.3]], np.float32)
_GLOW = np.array([[255], [220], [140]], np.float32)
_SNOW = np.array([[240], [244], [250]], np.float32)
_SUN_DISTANCE = 600.0
"""Metres from which the sun's camera looks. So far away, its rays are all but parallel."""
_SUN_TEXELS = 1536
"""The side of the sun's shadow map, which gives shadows to a few centimetres."""
_PLAN_TEXELS = 256
"""The side of the maps of lamplight and shade, which are smooth."""


def _column(values: tuple[float, ...]) -> np.ndarray:
    return np.array(values, np.float32)[:, None]


class FlatShader:
    """A shader that gives each face one colour, and the sky another. A light is a tint on all of them."""

    def __init__(self, solids: Solids, light: Light, sky: Colour) -> None:
        colours = np.array([sky, *(solids.parts[part].material.colour for part in solids.face_part[1:])], np.float32)
        colours[1:] *= 0.86 + solids.planes[1:, :3] @ [[-0.1], [-0.1], [-0.06]]
        colours = colours * light.tint + light.veil
        # Four 16-bit channels in one word, so that a pixel's rays are summed with one addition each.
        channels = np.zeros((len(colours), 4), np.uint16)
        channels[:, :3] = colours.clip(0, 255).round()
        self._palette = channels.view(np.uint64)[:, 0]

    def paint(self, rays: Rays, faces: np.ndarray, inverse_depth: np.ndarray) -> np.ndarray:
        frames, samples, height, width = rays.shape
        total = self._palette.take(faces).sum(axis=1).view(np.uint16).reshape(-1, width, 4)
        mean = cv2.convertScaleAbs(total, alpha=1 / samples)
        return cv2.cvtColor(mean, cv2.COLOR_RGBA2RGB).reshape(frames, height, width, 3)


class RichShader:
    """A shader that paints patterns, sun and shadows, lamps, haze and a clouded sky."""

    def __init__(self, solids: Solids, light: Light, reach: float, indoors: bool) -> None:
        self._light, self._indoors = light, indoors
        self._surfaces = Surfaces(solids)
        self._sun, self._plan = SunShadows(solids, light, reach), ShadowPlan(solids, reach)

    def paint(self, rays: Rays, faces: np.ndarray, inverse_depth: np.ndarray) -> np.ndarray:
        return np.stack([self._frame(rays, frame, faces[frame], inverse_depth[frame]) for frame in range(len(faces))])

    def _frame(self, rays: Rays, frame: int, faces: np.ndarray, inverse_depth: np.ndarray) -> np.ndarray:
        """Shades each pixel's centre, and its other rays only where they meet another face."""
        samples, height, width = faces.shape
        wanted = faces != faces[0]
        wanted[0] = True
        view = rays.path.camera_to_world[frame, :3].astype(np.float32)
        x, y = (np.broadcast_to(a, faces.shape)[wanted] for a in (rays.x[frame, :, None], rays.y[frame, :, :, None]))
        directions = view[:, :1] * x + view[:, 1:2] * y + view[:, 2:3]
        step = float(1 / (rays.path.intrinsics[frame, 0] * width))
        faces, inverse_depth = faces[wanted], inverse_depth[wanted]
        blocks = [slice(start, start + _BLOCK) for start in range(0, len(faces), _BLOCK)]
        shaded = [self._shade(faces[b], inverse_depth[b], view[:, 3:], directions[:, b], step) for b in blocks]
        colours = np.hstack(shaded)

        picture, pixels = colours[:, : height * width], np.flatnonzero(wanted[1:]) % (height * width)
        changes = (colours[:, height * width :] - picture[:, pixels]) / samples
        for channel, change in zip(picture, changes, strict=True):
            np.add.at(channel, pixels, change)
        return cv2.merge([cv2.convertScaleAbs(channel.reshape(height, width)) for channel in picture])

    def _shade(
        self, faces: np.ndarray, inverse_depth: np.ndarray, eye: np.ndarray, directions: np.ndarray, step: float
    ) -> np.ndarray:
        light, depth = self._light, 1 / np.maximum(inverse_depth, 1e-3)
        points = eye + directions * depth
        normals, colours, glow = self._surfaces.at(faces.astype(np.intp), points, directions, depth * step)
        if light.snow and not self._indoors:
            colours = colours + (_SNOW - colours) * np.clip(0.15 - normals[1] * 1.1, 0.15, 0.88)
        lamplight, open_sky = self._plan.at(points, normals)
        lamps = max(light.lamps, 0.45) if self._indoors else light.lamps
        towards_sun = light.to_sun @ normals
        # More light comes from above and from the sun's side, so that form shows in shade too.
        energy = _column(light.ambient) * ((0.9 - 0.16 * normals[1] + 0.16 * towards_sun) * open_sky)
        energy = energy + _column(light.sun) * (np.maximum(towards_sun, 0) * self._sun.lit(points, normals))
        colours *= np.sqrt(energy + _LAMPLIGHT * (lamplight * open_sky * lamps))
        colours += (_GLOW - colours) * (glow * min(1.0, lamps * 1.2))
        distance = depth * np.sqrt(dot(directions, directions))
        colours += (_column(light.horizon) - colours) * (distance / (distance + light.visibility))
        sky = np.flatnonzero(faces == 0)
        if len(sky):
            colours[:, sky] = sky_colours(light, directions[:, sky])
        return colours.clip(0, 255)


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
