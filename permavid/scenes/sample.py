"""The demo's scene: a town square with a different landmark in each direction."""

from . import props
from .objects import COLOURS, Material, Part, SceneObject
from .props import SLATE, clock_tower, house, land, temple
from .scene import Scene


def sample_scene() -> Scene:
    """A clock tower ahead, a museum to the right, a park behind and a market to the left."""
    extent = (16.0, 18.0)
    objects = (*land(extent, (196, 184, 166)), *_ahead(), *_right(), *_behind(), *_left())
    return Scene("A town square", "outdoor", "rich", extent, objects)


def sample_bench() -> SceneObject:
    """A bench for the free spot that the start looks at."""
    return props.bench(COLOURS["red"]).placed(1.3, 4.4, 24)


def _ahead() -> list[SceneObject]:
    inlay = [
        Part("cylinder", (width, 0.1, width), (0, top - 0.1, 0), Material(colour, "paving"))
        for width, top, colour in ((8.4, 0.01, (168, 112, 92)), (7.2, 0.02, (214, 204, 186)))
    ]
    return [
        clock_tower().placed(1.5, 21),
        house((176, 88, 66), 9, 1, "BOOKS", (34, 96, 78), brick=True, roof=SLATE).placed(-5.4, 19),
        house((238, 200, 124), 9, 2, "CAFE", (186, 52, 48)).placed(8.4, 19),
        house((150, 186, 206), 8.4, 2, "HOTEL", (40, 60, 116)).placed(-14.2, 18.6),
        house((228, 164, 150), 8.4, 1, "BAKERY", (110, 66, 44), roof=SLATE).placed(17.2, 18.6),
        SceneObject("pavement", tuple(inlay), fixed=True).placed(-2.6, 10),
        props.fountain().placed(-2.6, 10),
        props.parasol(COLOURS["red"]).placed(6.2, 14.5),
        props.parasol(COLOURS["white"]).placed(9.6, 14, 40),
        props.tree().placed(-10, 12.5),
        props.street_lamp().placed(4.2, 7.4),
        props.street_lamp().placed(-7.5, 15),
        props.planter(COLOURS["pink"]).placed(6, 7.6, 24),
    ]


def _right() -> list[SceneObject]:
    return [
        temple((230, 222, 204), 13).placed(17, 1, 90),
        house((136, 72, 60), 9, 2, "CINEMA", (214, 150, 40), brick=True).placed(17.5, -11, 90),
        props.tree((222, 140, 48), 6).placed(14, 10.5),
        props.billboard(COLOURS["teal"], "ART").placed(10, -3.2, 100),
        props.street_lamp().placed(12.5, 4.5),
        props.car(COLOURS["yellow"]).placed(12.5, -10, 90),
    ]


def _behind() -> list[SceneObject]:
    return [
        props.obelisk().placed(0.5, -12, 180),
        props.tree((240, 164, 190), 5.2).placed(-5.5, -13),
        props.tree(height=7).placed(7, -21),
        props.tree(height=6.2).placed(-12, -22),
        props.fir(height=9).placed(-4, -25),
        props.fir().placed(13, -22),
        props.bench(COLOURS["green"]).placed(4.5, -9.5, 165),
        props.planter(COLOURS["yellow"]).placed(-2.4, -8.5, 190),
        props.street_lamp().placed(6.5, -9),
    ]


def _left() -> list[SceneObject]:
    return [
        house((186, 204, 160), 9, 1, "FLOWERS", (128, 66, 140)).placed(-17, 8.5, -90),
        house((240, 232, 214), 9, 2, "POST", (48, 96, 176), roof=SLATE).placed(-17.4, -0.6, -90),
        house((200, 120, 76), 9, 1, "MUSIC", (30, 120, 128), brick=True).placed(-17, -9.7, -90),
        props.stall(COLOURS["green"]).placed(-10, 3, -80),
        props.stall(COLOURS["orange"]).placed(-10.5, -4, -105),
        props.post_box(COLOURS["blue"]).placed(-7, -0.6, -90),
        props.street_lamp().placed(-9, -1.2),
    ]
