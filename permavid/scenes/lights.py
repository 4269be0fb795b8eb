"""Times of day and weather: they change a scene's look and leave its geometry."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from .objects import Colour, Vector, pose
from .patterns import noise

SKY_TEXELS = 1024


@dataclass(frozen=True, kw_only=True)
class Light:
    """A time of day or a weather: the sun, the sky, the haze and the lamps."""

    phrase: str
    """The words that end a caption of a scene in this light."""
    prompt: str
    """The words that ask an image editor for this look."""
    sun: Vector
    """The sun's light as linear red, green and blue; 1 leaves a colour as it is."""
    ambient: Vector
    azimuth: float
    elevation: float
    zenith: Colour
    horizon: Colour
    cloud: Colour
    tint: Vector
    """A simple scene takes only this and `veil` from the light: its colours become colour × tint + veil."""
    veil: float = 0.0
    lamps: float = 0.0
    """How brightly lamps and windows shine, from 0 to 1."""
    visibility: float = 900.0
    """Metres at which haze hides half of a colour."""
    snow: bool = False
    stars: bool = False

    @property
    def to_sun(self) -> np.ndarray:
        return pose(0, 0, self.azimuth, self.elevation)[:3, 2].astype(np.float32)


LIGHTS = {
    "day": Light(
        phrase="on a sunny day",
        prompt="change the time to a sunny day",
        sun=(0.92, 0.82, 0.64),
        ambient=(0.42, 0.47, 0.6),
        azimuth=-128,
        elevation=44,
        zenith=(58, 122, 216),
        horizon=(196, 220, 242),
        cloud=(255, 255, 255),
        tint=(1, 1, 1),
    ),
    "dawn": Light(
        phrase="at dawn",
        prompt="change the time to dawn",
        sun=(0.85, 0.5, 0.45),
        ambient=(0.36, 0.32, 0.56),
        azimuth=105,
        elevation=22,
        zenith=(112, 122, 200),
        horizon=(252, 196, 196),
        cloud=(255, 218, 206),
        tint=(0.85, 0.6, 0.9),
        lamps=0.2,
        visibility=260,
    ),
    "dusk": Light(
        phrase="at dusk",
        prompt="change the time to dusk",
        sun=(1.15, 0.44, 0.12),
        ambient=(0.22, 0.15, 0.24),
        azimuth=-150,
        elevation=21,
        zenith=(58, 54, 126),
        horizon=(255, 152, 86),
        cloud=(250, 138, 124),
        tint=(1.0, 0.58, 0.3),
        lamps=0.8,
        visibility=500,
    ),
    "night": Light(
        phrase="at night",
        prompt="change the time to night",
        sun=(0.05, 0.08, 0.17),
        ambient=(0.035, 0.055, 0.14),
        azimuth=28,
        elevation=36,
        zenith=(8, 12, 38),
        horizon=(32, 44, 88),
        cloud=(46, 56, 92),
        tint=(0.25, 0.32, 0.58),
        lamps=1.0,
        stars=True,
    ),
    "fog": Light(
        phrase="in thick fog",
        prompt="fill the air with thick fog",
        sun=(0.1, 0.1, 0.1),
        ambient=(0.62, 0.66, 0.68),
        azimuth=-128,
        elevation=60,
        zenith=(186, 194, 202),
        horizon=(208, 213, 216),
        cloud=(204, 209, 214),
        tint=(0.45, 0.5, 0.45),
        veil=90,
        lamps=0.3,
        visibility=14,
    ),
    "snow": Light(
        phrase="in winter, white with snow",
        prompt="change the season to a snowy winter",
        sun=(0.42, 0.4, 0.36),
        ambient=(0.54, 0.64, 0.84),
        azimuth=160,
        elevation=32,
        zenith=(140, 166, 204),
        horizon=(226, 232, 242),
        cloud=(240, 243, 250),
        tint=(0.5, 0.6, 0.75),
        veil=75,
        lamps=0.3,
        visibility=110,
        snow=True,
    ),
}


def sky_colours(light: Light, directions: np.ndarray) -> np.ndarray:
    """Look up the sky's colours along 3×N directions, as 3×N levels from 0 to 255."""
    x, y, z = directions
    scale = (SKY_TEXELS / 2) / (np.sqrt(x * x + y * y + z * z) + np.abs(y))
    middle = (SKY_TEXELS - 1) / 2
    where = (x * scale + middle)[None], (z * scale + middle)[None]
    return cv2.remap(_dome(light), *where, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)[0].T


@lru_cache(maxsize=len(LIGHTS))
def _dome(light: Light) -> np.ndarray:
    """Paint the upper half of the sky, in stereographic projection."""
    u, v = np.meshgrid(*[np.linspace(-1, 1, SKY_TEXELS, dtype=np.float32)] * 2)
    scale = 2 / (1 + u * u + v * v)
    x, up, z = u * scale, np.maximum(scale - 1, 0), v * scale
    sky = _mix(np.array(light.zenith, np.float32), light.horizon, (1 - up) ** 3)
    if light.stars:
        sky = _mix(sky, (255, 255, 255), (np.random.default_rng(0).random(up.shape) > 0.9988) * np.sqrt(up))
    closeness = np.maximum(x * light.to_sun[0] - up * light.to_sun[1] + z * light.to_sun[2], 0)
    glare = 0.6 * closeness**90 * max(light.sun) + np.clip((closeness - 0.9991) * 5000, 0, 1)
    sky = _mix(sky, (255, 246, 220), np.minimum(glare, 1) * min(1, light.visibility / 200))
    reach = 80 / (up + 0.22)
    cover = cv2.remap(noise(512, 7, 6), x * reach, z * reach, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
    return _mix(sky, light.cloud, np.clip((cover - 0.08) * 2.4, 0, 0.92) * np.minimum(up * 7, 1)).astype(np.uint8)


def _mix(picture: np.ndarray, colour: Colour, share: np.ndarray) -> np.ndarray:
    return picture + (np.array(colour, np.float32) - picture) * share[..., None].astype(np.float32)
