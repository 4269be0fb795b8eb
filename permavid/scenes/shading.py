"""Colouring the faces that rays have met. Edges are smoothed with five rays a pixel; depth is the centre ray's."""

import cv2
import numpy as np

from .lights import Light, sky_colours
from .objects import Colour
from .shadows import ShadowPlan, SunShadows
from .solids import Solids
from .surfaces import Surfaces, dot
from .tracing import Rays

OFFSETS = np.array([(0, 0), (-0.2, -0.4), (0.4, -0.2), (0.2, 0.4), (-0.4, 0.2)])
_BLOCK = 16_000  # Points shaded at once: they stay in the processor's cache.
_LAMPLIGHT = np.array([[1.0], [0.66], [0.3]], np.float32)
_GLOW = np.array([[255], [220], [140]], np.float32)
_SNOW = np.array([[240], [244], [250]], np.float32)


def _column(values: tuple[float, ...]) -> np.ndarray:
    return np.array(values, np.float32)[:, None]


def _daylight(
    light: Light, normals: np.ndarray, sunlit: np.ndarray | float, open_sky: np.ndarray | float
) -> np.ndarray:
    """Sum the linear light at N points, as 3×N. More comes from above and the sun's side, so form shows in shade."""
    towards_sun = light.to_sun @ normals
    ambient = (0.9 - 0.16 * normals[1] + 0.16 * towards_sun) * open_sky
    return _column(light.ambient) * ambient + _column(light.sun) * (np.maximum(towards_sun, 0) * sunlit)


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
        pose = rays.path.camera_to_world[frame, :3].astype(np.float32)
        x, y = (np.broadcast_to(a, faces.shape)[wanted] for a in (rays.x[frame, :, None], rays.y[frame, :, :, None]))
        directions = pose[:, :1] * x + pose[:, 1:2] * y + pose[:, 2:3]
        step = float(1 / (rays.path.intrinsics[frame, 0] * width))
        faces, inverse_depth = faces[wanted], inverse_depth[wanted]
        blocks = [slice(start, start + _BLOCK) for start in range(0, len(faces), _BLOCK)]
        colours = np.hstack(
            [self._shade(faces[b], inverse_depth[b], pose[:, 3:], directions[:, b], step) for b in blocks]
        )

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
        energy = _daylight(light, normals, self._sun.lit(points, normals), open_sky)
        colours *= np.sqrt(energy + _LAMPLIGHT * (lamplight * open_sky * lamps))
        colours += (_GLOW - colours) * (glow * min(1.0, lamps * 1.2))
        distance = depth * np.sqrt(dot(directions, directions))
        colours += (_column(light.horizon) - colours) * (distance / (distance + light.visibility))
        sky = np.flatnonzero(faces == 0)
        if len(sky):
            colours[:, sky] = sky_colours(light, directions[:, sky])
        return colours.clip(0, 255)
