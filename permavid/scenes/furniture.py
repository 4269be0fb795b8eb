"""Things that stand in rooms. Each is built at the origin with its front towards -z."""

from .objects import COLOURS, Colour, Material, Part, SceneObject
from .props import IRON, LAMP, LEAF, WOOD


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
