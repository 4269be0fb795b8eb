"""Buildings and the land they stand on. A building's front wall lies on z = 0 and faces -z."""

import numpy as np

from .objects import Colour, Material, Part, SceneObject, shade
from .props import STONE

DEPTH = 8.4
"""Metres from a building's front to its back."""
_GROUND_FLOOR, _STOREY = 3.6, 3.0
"""The heights of the ground floor and of each floor above it, in metres."""
_TRIM = Material((236, 228, 210))
TILES, SLATE = (172, 84, 58), (84, 92, 110)


def house(
    colour: Colour, width: float, storeys: int, sign: str, accent: Colour, brick: bool = False, roof: Colour = TILES
) -> SceneObject:
    """Build a house with a shop on the ground floor, and `storeys` floors above it."""
    eaves, middle = _GROUND_FLOOR + storeys * _STOREY, DEPTH / 2
    facade = Material(colour, "brick facade" if brick else "shuttered facade")
    wall = Material(colour, "bricks" if brick else "plaster")
    parts = (
        Part("box", (width, storeys * _STOREY, DEPTH), (0, _GROUND_FLOOR, middle), facade),
        Part("box", (width, _GROUND_FLOOR, DEPTH), (0, 0, middle), wall),
        Part("box", (width + 0.1, 0.25, DEPTH + 0.5), (0, eaves, middle), _TRIM),
        Part("gable", (width, 3.4, DEPTH + 0.7), (0, eaves + 0.25, middle), Material(roof, "roof")),
        Part("box", (0.9, 3.2, 0.7), (width * 0.28, eaves + 0.5, 2.4), Material((150, 84, 66), "bricks")),
        Part("box", (width - 3.8, 2.5, 0.16), (-1.4, 0, 0), Material(accent, "shopfront")),
        Part("gable", (width - 3.6, 0.5, 2.0), (-1.4, 2.4, 0), Material(accent, "stripes")),
        Part("box", (0.5 * len(sign) + 0.6, 0.72, 0.2), (-1.4, 2.94, 0), Material(accent, "sign", sign)),
        Part("box", (1.1, 2.3, 0.14), (width / 2 - 2.4, 0, 0), Material(shade(accent, 0.8), "door")),
        Part("box", (1.1, 1.55, 0.06), (width / 2 - 0.95, 0.9, 0), Material(accent, "poster", sign)),
    )
    return SceneObject("building", parts, fixed=True)


def clock_tower(colour: Colour = STONE.colour, spire: Colour = (74, 150, 134)) -> SceneObject:
    parts = (
        Part("box", (4.6, 10.5, 4.6), (0, 0, 2), Material(colour, "stone")),
        Part("box", (5.1, 0.35, 5.1), (0, 10.5, 2), _TRIM),
        Part("box", (4.8, 0.25, 4.8), (0, 6.2, 2), _TRIM),
        Part("pyramid", (4.9, 4.6, 4.9), (0, 10.85, 2), Material(spire, "roof")),
        Part("box", (3, 3, 4.7), (0, 7, 2), Material(colour, "clock")),
        Part("box", (1.9, 3.2, 0.2), (0, 0, -0.3), Material((110, 66, 44), "door")),
        Part("box", (2.4, 3.45, 0.1), (0, 0, -0.3), _TRIM),
    )
    return SceneObject("clock tower", parts, fixed=True)


def temple(colour: Colour, width: float, sign: str = "MUSEUM") -> SceneObject:
    stone, middle = Material(colour, "plaster"), DEPTH / 2
    columns = [Part("cylinder", (0.8, 5.4, 0.8), (x, 0.6, 0.9), stone) for x in np.linspace(-0.42, 0.42, 6) * width]
    parts = (
        Part("box", (width - 0.6, 5.4, DEPTH - 2.4), (0, 0.6, middle + 1.2), Material(colour, "stone")),
        *(Part("box", (width, 0.2, DEPTH - y * 3), (0, y, middle), STONE) for y in (0, 0.2, 0.4)),
        Part("box", (width, 1.1, DEPTH - 0.4), (0, 6, middle), stone),
        Part("gable", (DEPTH, 2.3, width + 0.6), (0, 7.1, middle), stone, yaw=90),
        Part("box", (4.6, 0.9, 0.1), (0, 6.1, 0.2), Material(colour, "sign", sign)),
        Part("box", (1.7, 3.4, 0.2), (0, 0.6, 2.4), Material((120, 40, 40), "door")),
        *columns,
    )
    return SceneObject("museum", parts, fixed=True)


def land(extent: tuple[float, float], paving: Colour, grass: Colour = (104, 148, 70)) -> list[SceneObject]:
    """Build a paved square in a meadow, ringed by hills."""
    slab = Part("box", (2 * extent[0] + 3, 0.5, 2 * extent[1] + 3), (0, -0.5, 0), Material(paving, "paving"))
    rng, turf = np.random.default_rng(sum(paving)), Material(shade(grass, 0.9), "grass")
    hills = [
        Part("ball", (130, 2 * height, 130), (170 * np.sin(angle), -height, 170 * np.cos(angle)), turf)
        for angle, height in zip(np.arange(10) * np.pi / 5, rng.uniform(8, 24, 10), strict=True)
    ]
    return [SceneObject("pavement", (slab,), fixed=True), meadow(grass), SceneObject("hills", tuple(hills), fixed=True)]


def meadow(colour: Colour) -> SceneObject:
    return SceneObject("meadow", (Part("box", (500, 1, 500), (0, -1.04, 0), Material(colour, "grass")),), fixed=True)
