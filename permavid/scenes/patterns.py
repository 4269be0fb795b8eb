"""Surface patterns, each drawn as one tile that repeats."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from .objects import COLOURS, Colour, Material, shade

TILE = 256
_CREAM, _INK, _GLASS = (244, 238, 222), (44, 42, 50), (70, 100, 132)


@lru_cache(maxsize=16)
def noise(side: int, cells: int, octaves: int) -> np.ndarray:
    """Make a square of smooth noise that repeats, roughly from -1 to 1."""
    rng, total = np.random.default_rng(cells), np.zeros((side, side), np.float32)
    for octave in range(octaves):
        count = cells << octave
        x, y = np.meshgrid(*[np.arange(side, dtype=np.float32) * (count / side)] * 2)
        values = rng.uniform(-0.6, 0.6, (count, count)).astype(np.float32)
        total += cv2.remap(values, x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_WRAP) * 0.55**octave
    return total


class Texture:
    """A tile being painted, in fractions of its sides. Alpha says how much a spot glows when the lamps are lit."""

    def __init__(self, material: Material) -> None:
        self.colour, self.text = material.colour, material.text
        self.rng = np.random.default_rng(zlib.crc32(f"{material.pattern} {material.text}".encode()))
        self.image = Image.new("RGBA", (TILE, TILE), (*material.colour, 0))
        self._draw = ImageDraw.Draw(self.image)

    def box(self, left: float, top: float, right: float, bottom: float, colour: Colour, glow: int = 0) -> None:
        self._draw.rectangle([value * TILE for value in (left, top, right, bottom)], (*colour, glow))

    def disc(self, x: float, y: float, radius: float, colour: Colour, glow: int = 0) -> None:
        self._draw.ellipse([v * TILE for v in (x - radius, y - radius, x + radius, y + radius)], (*colour, glow))

    def polygon(self, points: list[tuple[float, float]], colour: Colour) -> None:
        self._draw.polygon([(x * TILE, y * TILE) for x, y in points], (*colour, 0))

    def write(self, left: float, top: float, right: float, bottom: float, colour: Colour, glow: int = 0) -> None:
        """Write the material's text, stretched over a box."""
        font = ImageFont.load_default(64)
        letters = Image.new("L", (64 * len(self.text) + 16, 96))
        ImageDraw.Draw(letters).text((8, 8), self.text, 255, font, stroke_width=1)
        size = int((right - left) * TILE), int((bottom - top) * TILE)
        stencil = letters.crop(letters.getbbox()).resize(size)
        self.image.paste((*colour, glow), (int(left * TILE), int(top * TILE)), stencil)

    def varied(self, spread: float) -> Colour:
        return shade(self.colour, self.rng.uniform(1 - spread, 1 + spread))

    def any_colour(self) -> Colour:
        return list(COLOURS.values())[self.rng.integers(10)]


def _courses(canvas: Texture, columns: int, rows: int, joint: Colour, spread: float = 0.1) -> None:
    """Paint rows of staggered blocks: bricks, slabs, planks, roof tiles."""
    canvas.box(0, 0, 1, 1, joint)
    for row, column in np.ndindex(rows, columns):
        colour, left = canvas.varied(spread), (column + row % 2 / 2) / columns
        for x in (left, left - 1):
            canvas.box(x, row / rows, x + 1 / columns - 2 / TILE, (row + 1) / rows - 2 / TILE, colour)


def _bricks(canvas: Texture) -> None:
    _courses(canvas, 10, 32, shade(canvas.colour, 1.25), 0.14)


def _window(canvas: Texture) -> None:
    canvas.box(0, 0.96, 1, 1, shade(_CREAM, 0.92))
    canvas.box(0.27, 0.17, 0.73, 0.78, _CREAM)
    canvas.box(0.24, 0.78, 0.76, 0.81, _CREAM)
    canvas.box(0.25, 0.81, 0.75, 0.83, shade(canvas.colour, 0.6))
    for left in (0.305, 0.512):
        canvas.box(left, 0.2, left + 0.18, 0.36, shade(_GLASS, 1.3), 215)
        canvas.box(left, 0.385, left + 0.18, 0.755, _GLASS, 240)


def _brick_facade(canvas: Texture) -> None:
    _bricks(canvas)
    _window(canvas)


def _shuttered_facade(canvas: Texture) -> None:
    _window(canvas)
    for left in (0.14, 0.74):
        canvas.box(left, 0.19, left + 0.12, 0.77, shade(canvas.colour[::-1], 0.5))


def _shopfront(canvas: Texture) -> None:
    canvas.box(0.08, 0.12, 0.92, 0.76, shade(_GLASS, 0.75), 230)
    canvas.box(0.08, 0.8, 0.92, 0.94, shade(canvas.colour, 0.75))
    for left in np.arange(0.13, 0.85, 0.13):
        canvas.box(left, canvas.rng.uniform(0.55, 0.68), left + 0.09, 0.76, canvas.any_colour(), 90)
    canvas.box(0.49, 0.1, 0.51, 0.78, canvas.colour)
    canvas.box(0, 0.27, 1, 0.29, canvas.colour)


def _door(canvas: Texture) -> None:
    for left in (0.14, 0.55):
        canvas.box(left, 0.08, left + 0.31, 0.42, _GLASS, 230)
        canvas.box(left, 0.56, left + 0.31, 0.92, shade(canvas.colour, 0.75))
    canvas.box(0.78, 0.48, 0.92, 0.5, COLOURS["yellow"])


def _sign(canvas: Texture) -> None:
    canvas.write(0.1, 0.05, 0.9, 0.2, _CREAM if sum(canvas.colour) < 500 else _INK, 255)


def _poster(canvas: Texture) -> None:
    canvas.disc(canvas.rng.uniform(0.3, 0.7), 0.3, 0.17, (252, 222, 120))
    for top in (0.3, 0.45):
        peak = canvas.rng.uniform(0.15, 0.85)
        canvas.polygon([(peak - 0.6, 0.8), (peak, top), (peak + 0.6, 0.8)], canvas.any_colour())
    foot = 0.76 if canvas.text else 0.97
    for left, top, right, bottom in ((0, 0, 1, 0.03), (0, 0, 0.04, 1), (0.96, 0, 1, 1), (0, foot, 1, 1)):
        canvas.box(left, top, right, bottom, _CREAM)
    if canvas.text:
        canvas.write(0.12, 0.81, 0.88, 0.95, _INK)


def _clock(canvas: Texture) -> None:
    canvas.disc(0.5, 0.5, 0.48, _INK)
    canvas.disc(0.5, 0.5, 0.44, _CREAM, 255)
    for angle in np.arange(12) * np.pi / 6:
        canvas.disc(0.5 + 0.36 * np.sin(angle), 0.5 + 0.36 * np.cos(angle), 0.028, _INK)
    canvas.polygon([(0.47, 0.54), (0.5, 0.16), (0.53, 0.54)], _INK)
    canvas.polygon([(0.48, 0.45), (0.72, 0.62), (0.45, 0.52)], _INK)


def _stripes(canvas: Texture) -> None:
    canvas.box(0.25, 0, 0.75, 1, _CREAM)


def _wallpaper(canvas: Texture) -> None:
    canvas.box(0.25, 0, 0.75, 1, shade(canvas.colour, 1.07))
    canvas.disc(0.5, 0.5, 0.07, shade(canvas.colour, 0.85))


def _rug(canvas: Texture) -> None:
    for inset, colour in ((0.05, _CREAM), (0.08, shade(canvas.colour, 0.7)), (0.15, canvas.colour)):
        canvas.box(inset, inset, 1 - inset, 1 - inset, colour)
    for r, colour in ((0.3, _CREAM), (0.24, shade(canvas.colour, 0.6)), (0.12, COLOURS["yellow"])):
        canvas.polygon([(0.5 - r, 0.5), (0.5, 0.5 - r), (0.5 + r, 0.5), (0.5, 0.5 + r)], colour)


def _books(canvas: Texture) -> None:
    for top in np.arange(4) / 4:
        canvas.box(0, top + 0.02, 1, top + 0.23, shade(canvas.colour, 0.35))
        for left in np.arange(0, 1, 1 / 14):
            canvas.box(left, top + canvas.rng.uniform(0.04, 0.11), left + 0.06, top + 0.23, canvas.any_colour())


def _dabs(canvas: Texture, count: int, radius: float, colour: Callable[[], Colour]) -> None:
    for x, y in canvas.rng.uniform(radius / 2, 1 - radius / 2, (count, 2)):
        canvas.disc(x, y, radius, colour())


def _leaves(canvas: Texture) -> None:
    _dabs(canvas, 500, 0.026, lambda: canvas.varied(0.26))


def _flowers(canvas: Texture) -> None:
    canvas.box(0, 0, 1, 1, (62, 120, 56))
    _dabs(canvas, 130, 0.034, lambda: canvas.varied(0.2))


@dataclass(frozen=True)
class Pattern:
    paint: Callable[[Texture], None] = lambda canvas: None
    metres: tuple[float, float] = (np.inf, np.inf)
    """The width and height of one tile on a surface."""
    whole: bool = False
    """Stretch tiles so that a whole number of them, at least one, covers each face."""
    grain: float = 0.04
    height: float = 1.0
    """The share of the tile, from its top, that is used. It keeps the texels of a wide picture square."""


PATTERNS = {
    "plain": Pattern(grain=0),
    "lamp": Pattern(lambda canvas: canvas.box(0, 0, 1, 1, canvas.colour, 255), grain=0),
    "plaster": Pattern(metres=(3, 3), grain=0.06),
    "fabric": Pattern(metres=(0.6, 0.6), grain=0.09),
    "grass": Pattern(metres=(7, 7), grain=0.22),
    "water": Pattern(metres=(1.6, 0.8), grain=0.25),
    "wood": Pattern(metres=(2.5, 0.25), grain=0.16),
    "bricks": Pattern(_bricks, (2.8, 3)),
    "stone": Pattern(lambda canvas: _courses(canvas, 4, 8, shade(canvas.colour, 0.75), 0.07), (3, 3)),
    "paving": Pattern(lambda canvas: _courses(canvas, 6, 8, shade(canvas.colour, 0.74), 0.08), (4, 4), grain=0.07),
    "planks": Pattern(lambda canvas: _courses(canvas, 2, 14, shade(canvas.colour, 0.65)), (2.6, 2.2)),
    "roof": Pattern(lambda canvas: _courses(canvas, 10, 10, shade(canvas.colour, 0.55), 0.14), (3.4, 3.4)),
    "leaves": Pattern(_leaves, (2.2, 2.2), grain=0.2),
    "flowers": Pattern(_flowers, (1.2, 1.2), grain=0.15),
    "stripes": Pattern(_stripes, (0.7, np.inf), whole=True),
    "wallpaper": Pattern(_wallpaper, (0.4, 0.4), grain=0.01),
    "books": Pattern(_books, (0.9, 1.7), whole=True),
    "brick facade": Pattern(_brick_facade, (2.8, 3), whole=True),
    "shuttered facade": Pattern(_shuttered_facade, (2.8, 3), whole=True),
    "shopfront": Pattern(_shopfront, (2.6, np.inf), whole=True),
    "door": Pattern(_door, whole=True),
    "sign": Pattern(_sign, whole=True, height=0.25),
    "poster": Pattern(_poster, whole=True),
    "clock": Pattern(_clock, whole=True),
    "rug": Pattern(_rug, whole=True, grain=0.08),
}


def paint_tile(material: Material) -> np.ndarray:
    """Paint a material's tile as uint8 TILE×TILE×4: red, green, blue and how much it glows."""
    canvas, pattern = Texture(material), PATTERNS[material.pattern]
    pattern.paint(canvas)
    tile = np.array(canvas.image)
    tile[..., :3] = np.clip(tile[..., :3] * (1 + pattern.grain * noise(TILE, 6, 5)[..., None]), 0, 255)
    return tile
