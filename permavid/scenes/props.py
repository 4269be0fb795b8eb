"""Things that stand outdoors. Each is built at the origin with its front towards -z."""

import numpy as np

from .objects import COLOURS, Colour, Material, Part, SceneObject, shade

IRON = Material((44, 50, 54))
STONE = Material((206, 196, 176), "stone")
WOOD = Material((140, 98, 62), "wood")
LAMP = Material((250, 244, 222), "lamp")
LEAF = (84, 142, 58)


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
