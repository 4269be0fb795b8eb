"""What stands in scenes: street furniture and trees, the furniture of rooms, buildings, and the land under them.

Each thing is built at the origin with its front towards -z. A building's front wall lies on z = 0.
"""

import numpy as np

from .objects import COLOURS, Colour, Material, Part, SceneObject, shade

IRON = Material((44, 50, 54))
STONE = Material((206, 196, 176), "stone")
WOOD = Material((140, 98, 62), "wood")
LAMP = Material((250, 244, 222), "lamp")
LEAF = (84, 142, 58)
_DEPTH = 8.4
"""Metres from a building's front to its back."""
_GROUND_FLOOR, _STOREY = 3.6, 3.0
"""The heights of the ground floor and of each floor above it, in metres."""
_TRIM = Material((236, 228, 210))
TILES, SLATE = (172, 84, 58), (84, 92, 110)


def bench(colour: Colour) -> SceneObject:
    slats = Material(colour, "wood")
    seat = [Part("box", (1.9, 0.05, 0.15), (0, 0.44, z), slats) for z in (-0.18, -0.01, 0.16)]
    back = [Part("box", (1.9, 0.15, 0.04), (0, y, 0.16 + y * 0.17), slats, tilt=-10) for y in (0.53, 0.7, 0.87)]
    frame = [
        part
        for x in (-0.86, 0.86)
        for part in (
            Part("box", (0.06, 0.66, 0.06), (x, 0, -0.22), IRON),
            Part("box", (0.06, 1.0, 0.06), (x, 0, 0.3), IRON, tilt=-10),
            Part("box", (0.08, 0.04, 0.6), (x, 0.65, 0.03), IRON),
        )
    ]
    return SceneObject("bench", (*seat, *back, *frame))


def tree(colour: Colour = LEAF, height: float = 5.5) -> SceneObject:
    leaves, rng = Material(colour, "leaves"), np.random.default_rng(int(height * 1000))
    crown = [Part("ball", (height * 0.5, height * 0.46, height * 0.5), (0, height * 0.54, 0), leaves)]
    for angle in np.arange(6) * np.pi / 3 + rng.uniform(-0.3, 0.3, 6):
        side, base = rng.uniform(0.28, 0.4) * height, rng.uniform(0.4, 0.56) * height
        at = (np.sin(angle) * height * 0.2, base, np.cos(angle) * height * 0.2)
        crown.append(Part("ball", (side, side * 0.85, side), at, leaves))
    trunk = Part("cylinder", (0.34, height * 0.6, 0.34), (0, 0, 0), Material((98, 72, 52), "fabric"))
    return SceneObject("tree", (*crown, trunk))


def fir(colour: Colour = (46, 104, 66), height: float = 6.5) -> SceneObject:
    needles = Material(colour, "leaves")
    tiers = [
        Part("cone", (width * height, height * 0.4, width * height), (0, base * height, 0), needles, yaw=base * 200)
        for width, base in ((0.5, 0.14), (0.39, 0.37), (0.27, 0.6))
    ]
    return SceneObject("fir tree", (*tiers, Part("cylinder", (0.3, height * 0.2, 0.3), (0, 0, 0), WOOD)))


def street_lamp() -> SceneObject:
    parts = (
        Part("cylinder", (0.11, 3.3, 0.11), (0, 0, 0), IRON),
        Part("cone", (0.34, 1.3, 0.34), (0, 0, 0), IRON),
        Part("ball", (0.44, 0.48, 0.44), (0, 3.25, 0), LAMP),
        Part("cone", (0.56, 0.26, 0.56), (0, 3.64, 0), IRON),
    )
    return SceneObject("street lamp", parts)


def planter(colour: Colour) -> SceneObject:
    blooms = [Part("ball", (0.8, 0.7, 0.66), (x, 0.25, 0), Material(colour, "flowers")) for x in (-0.5, 0, 0.5)]
    return SceneObject("flower bed", (*blooms, Part("box", (1.9, 0.48, 0.75), (0, 0, 0), STONE)))


def post_box(colour: Colour) -> SceneObject:
    parts = (
        Part("cylinder", (0.58, 1.3, 0.58), (0, 0, 0), Material(colour)),
        Part("ball", (0.66, 0.34, 0.66), (0, 1.14, 0), Material(colour)),
        Part("cylinder", (0.64, 0.2, 0.64), (0, 0, 0), IRON),
        Part("box", (0.3, 0.06, 0.1), (0, 1.02, -0.25), IRON),
        Part("box", (0.24, 0.3, 0.1), (0, 0.58, -0.25), Material(COLOURS["white"])),
    )
    return SceneObject("post box", parts)


def car(colour: Colour) -> SceneObject:
    paint = Material(colour)
    body = (
        Part("box", (3.9, 0.62, 1.7), (0, 0.28, 0), paint),
        Part("box", (2.2, 0.08, 1.58), (0.25, 1.42, 0), paint),
        Part("box", (2.1, 0.52, 1.5), (0.25, 0.9, 0), Material((84, 116, 144))),
        *(Part("box", (0.1, 0.52, 1.54), (x, 0.9, 0), paint) for x in (-0.72, 0.3, 1.22)),
        *(Part("box", (0.06, 0.16, 0.3), (-1.95, 0.64, z), Material(COLOURS["white"])) for z in (-0.58, 0.58)),
    )
    wheels = [
        Part("cylinder", (side, width, side), (x, 0.33 - width / 2, 0), material, tilt=90)
        for x in (-1.25, 1.25)
        for side, width, material in ((0.68, 1.76, IRON), (0.34, 1.8, Material((200, 202, 206))))
    ]
    return SceneObject("car", (*body, *wheels))


def parasol(colour: Colour) -> SceneObject:
    white = Material(COLOURS["white"])
    parts = (
        Part("cone", (2.7, 0.65, 2.7), (0, 2.1, 0), Material(colour, "fabric")),
        Part("box", (0.05, 2.2, 0.05), (0, 0, 0), white),
        Part("cylinder", (1.0, 0.05, 1.0), (0, 0.72, 0), white),
        *(Part("cylinder", (0.38, 0.46, 0.38), (x, 0, 0), WOOD) for x in (-0.85, 0.85)),
    )
    return SceneObject("parasol", parts)


def stall(colour: Colour) -> SceneObject:
    fruit = [
        Part("ball", (0.7, 0.4, 0.9), (x, 0.78, 0), Material(COLOURS[name], "leaves"))
        for x, name in ((-0.8, "orange"), (0, "lime"), (0.8, "red"))
    ]
    poles = [Part("box", (0.07, 2.2, 0.07), (x, 0, z), WOOD) for x in (-1.3, 1.3) for z in (-0.6, 0.6)]
    awning = Part("gable", (3, 0.7, 1.9), (0, 2.2, 0), Material(colour, "stripes"))
    counter = Part("box", (2.6, 0.9, 1.2), (0, 0, 0), Material(WOOD.colour, "planks"))
    return SceneObject("market stall", (awning, counter, *poles, *fruit))


def billboard(colour: Colour, text: str = "VISIT") -> SceneObject:
    poster = Part("box", (1.3, 1.8, 0.14), (0, 0.55, 0), Material(colour, "poster", text))
    return SceneObject("billboard", (poster, Part("box", (1.44, 2.44, 0.1), (0, 0, 0), IRON)))


def fountain(colour: Colour = STONE.colour) -> SceneObject:
    stone, water = Material(colour, "plaster"), Material((84, 168, 204), "water")
    tiers = [
        part
        for width, base, height in ((4.2, 0, 0.5), (2.1, 1.3, 0.2), (1.1, 2.15, 0.14))
        for part in (
            Part("cylinder", (width, height, width), (0, base, 0), stone),
            Part("cylinder", (width * 0.88, 0.02, width * 0.88), (0, base + height, 0), water),
        )
    ]
    column = Part("cone", (0.9, 3.0, 0.9), (0, 0, 0), stone)
    return SceneObject("fountain", (*tiers, column, Part("ball", (0.34,) * 3, (0, 2.75, 0), Material((226, 180, 70)))))


def obelisk(colour: Colour = STONE.colour) -> SceneObject:
    parts = (
        Part("box", (0.8, 4.2, 0.8), (0, 1.2, 0), Material(colour, "plaster")),
        Part("pyramid", (0.8, 0.9, 0.8), (0, 5.4, 0), Material((226, 180, 70))),
        Part("box", (1.4, 0.9, 1.4), (0, 0.3, 0), Material(shade(colour, 0.85), "stone")),
        Part("box", (2.2, 0.3, 2.2), (0, 0, 0), STONE),
    )
    return SceneObject("obelisk", parts)


def _legs(width: float, height: float, depth: float) -> list[Part]:
    return [
        Part("box", (0.06, height, 0.06), (x * width, 0, z * depth), WOOD) for x in (-0.5, 0.5) for z in (-0.5, 0.5)
    ]


def sofa(colour: Colour, seats: int = 3) -> SceneObject:
    cloth, width = Material(colour, "fabric"), seats * 0.66
    cushions = [Part("box", (0.63, 0.14, 0.7), ((i + 0.5) * 0.66 - width / 2, 0.34, -0.1), cloth) for i in range(seats)]
    parts = (
        Part("box", (width, 0.22, 0.84), (0, 0.12, 0), cloth),
        Part("box", (width, 0.66, 0.2), (0, 0.3, 0.32), cloth, tilt=-8),
        *(Part("box", (0.18, 0.54, 0.88), (side * (width / 2 + 0.09), 0.12, 0), cloth) for side in (-1, 1)),
        Part("ball", (0.44, 0.42, 0.2), (0.33 - width / 2, 0.44, 0.12), Material((240, 226, 190), "fabric"), tilt=-15),
    )
    return SceneObject("sofa" if seats > 1 else "armchair", (*parts, *cushions, *_legs(width, 0.12, 0.7)))


def armchair(colour: Colour) -> SceneObject:
    return sofa(colour, seats=1)


def table(colour: Colour) -> SceneObject:
    top = Part("box", (1.5, 0.06, 0.9), (0, 0.72, 0), Material(colour, "wood"))
    vase = Part("cylinder", (0.13, 0.24, 0.13), (0.2, 0.78, 0), Material(COLOURS["white"]))
    flowers = Part("ball", (0.34, 0.28, 0.34), (0.2, 0.98, 0), Material(COLOURS["pink"], "flowers"))
    return SceneObject("table", (top, vase, flowers, *_legs(1.34, 0.72, 0.74)))


def chair(colour: Colour) -> SceneObject:
    seat = Part("box", (0.48, 0.06, 0.48), (0, 0.44, 0), Material(colour, "wood"))
    back = Part("box", (0.46, 0.52, 0.05), (0, 0.48, 0.23), seat.material, tilt=-6)
    return SceneObject("chair", (seat, back, *_legs(0.38, 0.44, 0.38)))


def bookcase(colour: Colour) -> SceneObject:
    case = Part("box", (1.8, 2.0, 0.36), (0, 0, 0), Material(colour, "wood"))
    return SceneObject("bookcase", (case, Part("box", (1.68, 1.84, 0.02), (0, 0.1, -0.18), Material(colour, "books"))))


def dresser(colour: Colour) -> SceneObject:
    paint = Material(colour, "wood")
    drawers = [Part("box", (1.28, 0.22, 0.06), (0, y, -0.24), paint) for y in (0.16, 0.42, 0.68)]
    handles = [Part("box", (0.3, 0.03, 0.06), (0, y, -0.28), IRON) for y in (0.26, 0.52, 0.78)]
    body = Part("box", (1.4, 0.85, 0.48), (0, 0.1, 0), paint)
    return SceneObject("dresser", (body, *drawers, *handles, *_legs(1.25, 0.1, 0.36)))


def plant(colour: Colour) -> SceneObject:
    pot = Part("cylinder", (0.44, 0.45, 0.44), (0, 0, 0), Material(colour, "plaster"))
    leaves = [
        Part("ball", (side, side, side), (x, base, 0), Material(LEAF, "leaves"))
        for side, x, base in ((0.66, 0.06, 0.65), (0.52, -0.12, 1.05), (0.4, 0.08, 1.36))
    ]
    return SceneObject("plant pot", (pot, Part("box", (0.05, 0.5, 0.05), (0, 0.4, 0), WOOD), *leaves))


def floor_lamp() -> SceneObject:
    parts = (
        Part("cylinder", (0.04, 1.5, 0.04), (0, 0, 0), IRON),
        Part("cylinder", (0.34, 0.04, 0.34), (0, 0, 0), IRON),
        Part("cylinder", (0.44, 0.36, 0.44), (0, 1.45, 0), LAMP),
    )
    return SceneObject("floor lamp", parts)


def pendant(ceiling: float) -> SceneObject:
    cord = Part("box", (0.02, 0.3, 0.02), (0, ceiling - 0.3, 0), IRON)
    return SceneObject("ceiling lamp", (Part("ball", (0.4, 0.32, 0.4), (0, ceiling - 0.6, 0), LAMP), cord), fixed=True)


def painting(colour: Colour, title: str = "") -> SceneObject:
    picture = Part("box", (0.9, 1.1, 0.08), (0, 1.25, 0), Material(colour, "poster", title))
    return SceneObject("painting", (picture, Part("box", (1.0, 1.2, 0.06), (0, 1.2, 0), IRON)))


def rug(colour: Colour) -> SceneObject:
    return SceneObject("rug", (Part("box", (2.8, 0.015, 2.0), (0, 0, 0), Material(colour, "rug")),))


def house(
    colour: Colour, width: float, storeys: int, sign: str, accent: Colour, brick: bool = False, roof: Colour = TILES
) -> SceneObject:
    """Build a house with a shop on the ground floor, and `storeys` floors above it."""
    eaves, middle = _GROUND_FLOOR + storeys * _STOREY, _DEPTH / 2
    facade = Material(colour, "brick facade" if brick else "shuttered facade")
    wall = Material(colour, "bricks" if brick else "plaster")
    parts = (
        Part("box", (width, storeys * _STOREY, _DEPTH), (0, _GROUND_FLOOR, middle), facade),
        Part("box", (width, _GROUND_FLOOR, _DEPTH), (0, 0, middle), wall),
        Part("box", (width + 0.1, 0.25, _DEPTH + 0.5), (0, eaves, middle), _TRIM),
        Part("gable", (width, 3.4, _DEPTH + 0.7), (0, eaves + 0.25, middle), Material(roof, "roof")),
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
    stone, middle = Material(colour, "plaster"), _DEPTH / 2
    columns = [Part("cylinder", (0.8, 5.4, 0.8), (x, 0.6, 0.9), stone) for x in np.linspace(-0.42, 0.42, 6) * width]
    parts = (
        Part("box", (width - 0.6, 5.4, _DEPTH - 2.4), (0, 0.6, middle + 1.2), Material(colour, "stone")),
        *(Part("box", (width, 0.2, _DEPTH - y * 3), (0, y, middle), STONE) for y in (0, 0.2, 0.4)),
        Part("box", (width, 1.1, _DEPTH - 0.4), (0, 6, middle), stone),
        Part("gable", (_DEPTH, 2.3, width + 0.6), (0, 7.1, middle), stone, yaw=90),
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
