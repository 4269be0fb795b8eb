"""Laying out a random room or town square from a seed."""

import colorsys
import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import TypeVar, get_args

import numpy as np

from ..errors import InputError
from . import props
from .floor import Floor
from .objects import COLOURS, Colour, Material, Part, SceneObject, Shape, pose
from .scene import Kind, Scene, Style
from .tracing import Solids

T = TypeVar("T")
Random = np.random.Generator
Extent = tuple[float, float]

_SIDES = (0, 90, 180, 270)
_CEILING = 3.0
"""The height of a room, in metres."""
_NEARBY = 5.5
"""Clutter stays within this many metres of the start."""
_SHOPS = ("CAFE", "BOOKS", "HOTEL", "BAKERY", "MUSIC", "POST", "TOYS", "BANK", "PIZZA", "FLOWERS", "CINEMA", "TEA")
_BRICKS = ((176, 88, 66), (136, 72, 60), (200, 120, 76), (190, 160, 120))
_WOODS = ((176, 130, 84), (132, 90, 58), (204, 170, 124))
_FOLIAGE = (props.LEAF, props.LEAF, (112, 160, 60), (222, 140, 48), (240, 164, 190), (176, 62, 48))
_BLOCKS: dict[str, Shape] = {"box": "box", "pillar": "cylinder", "pyramid": "pyramid", "tent": "gable"}
_OUTDOOR = (props.bench, props.planter, props.post_box, props.parasol, props.billboard, props.stall, props.car)
_INDOOR = (props.armchair, props.table, props.chair, props.plant)


def make_scene(seed: int, kind: Kind = "outdoor", style: Style = "rich", light: str = "day") -> Scene:
    """Lay out a scene. The same arguments always give the same one, and `light` changes nothing else.

    A `simple` scene is a few large shapes in flat, bold colours, for tiny models and tiny pictures.
    """
    if kind not in get_args(Kind) or style not in get_args(Style):
        raise InputError(f"no {style!r} {kind!r} scenes: kinds are {get_args(Kind)} and styles {get_args(Style)}")
    if seed < 0:
        raise InputError(f"a scene's seed can't be negative, as {seed} is")
    rng = np.random.default_rng([seed, get_args(Kind).index(kind)])
    builders = {"rich": {"room": _room, "outdoor": _square}, "simple": {"room": _simple_room, "outdoor": _ring}}
    return builders[style][kind](rng).relight(light)


def random_object(rng: Random, kind: Kind, style: Style) -> SceneObject:
    """Build a random object that suits a scene of this kind and style, at the origin."""
    if style == "rich":
        makers: Sequence[Callable[[Colour], SceneObject]] = _INDOOR if kind == "room" else _OUTDOOR
        return pick(rng, makers)(_paint(rng))
    name, width = pick(rng, list(_BLOCKS)), rng.uniform(1.0, 1.6)
    size = (width, rng.uniform(1.3, 2.6), width)
    return SceneObject(name, (Part(_BLOCKS[name], size, (0, 0, 0), Material(_bold(rng))),))


def cluttered(scene: Scene, count: int, rng: Random) -> Scene:
    """Add up to `count` objects round a scene's start, of the kind that a local edit adds."""
    items = [random_object(rng, scene.kind, scene.style) for _ in range(count)]
    reach = (min(scene.extent[0], _NEARBY), min(scene.extent[1], _NEARBY))
    return replace(scene, objects=_scatter(rng, reach, list(scene.objects), items, 0.1, 1.5))


def pick(rng: Random, options: Sequence[T]) -> T:
    return options[int(rng.integers(len(options)))]


def _paint(rng: Random) -> Colour:
    return pick(rng, list(COLOURS.values())[:10])


def _hue(rng: Random, saturation: tuple[float, float], value: tuple[float, float]) -> Colour:
    red, green, blue = colorsys.hsv_to_rgb(rng.random(), rng.uniform(*saturation), rng.uniform(*value))
    return int(red * 255), int(green * 255), int(blue * 255)


def _bold(rng: Random) -> Colour:
    return _hue(rng, (0.55, 1), (0.5, 1))


def _side(extent: Extent, yaw: int) -> tuple[float, float]:
    """Half the length of the side that a camera with this yaw faces, and its distance."""
    return extent if yaw % 180 == 0 else extent[::-1]


def _against(item: SceneObject, yaw: float, along: float, distance: float) -> SceneObject:
    x, _, z, _ = pose(0, 0, yaw) @ (along, 0, distance, 1)
    return item.placed(x, z, yaw)


def _scatter(
    rng: Random, extent: Extent, standing: list[SceneObject], items: Iterable[SceneObject], gap: float, start: float
) -> tuple[SceneObject, ...]:
    """Add to the `standing` objects those `items` that fit `gap` metres from the rest and `start` from the origin."""
    floor, placed = Floor.empty(extent).under(Solids(standing)), list(standing)
    for item in items:
        tries = (
            item.placed(rng.uniform(-1, 1) * extent[0], rng.uniform(-1, 1) * extent[1], rng.uniform(0, 360))
            for _ in range(20)
        )
        if found := next((spot for spot in tries if floor.fits(spot, gap, np.zeros(2), start)), None):
            floor = floor.under(Solids([found]))
            placed.append(found)
    return tuple(placed)


def _slab(kind: str, extent: Extent, base: float, material: Material) -> SceneObject:
    return SceneObject(kind, (Part("box", (2 * extent[0], 0.2, 2 * extent[1]), (0, base, 0), material),), fixed=True)


def _simple_room(rng: Random) -> Scene:
    extent = (rng.uniform(4, 5.5), rng.uniform(4, 5.5))
    span = (extent[0] + 1, extent[1] + 1)
    fixed = [
        _slab("floor", span, -0.2, Material(_hue(rng, (0.2, 0.7), (0.35, 0.7)))),
        _slab("ceiling", span, 3.4, Material(_hue(rng, (0.1, 0.5), (0.8, 1)))),
    ]
    for yaw in _SIDES:
        half, distance = _side(extent, yaw)
        joint = rng.uniform(-0.4, 0.4) * half
        for left, right in ((-half - 0.5, joint), (joint, half + 0.5)):
            wall = Part("box", (right - left, 3.5, 0.5), (0, 0, 0.25), Material(_bold(rng)))
            fixed.append(_against(SceneObject("wall", (wall,), fixed=True), yaw, (left + right) / 2, distance))
    blocks = [random_object(rng, "room", "simple") for _ in range(rng.integers(3, 6))]
    return Scene("A room of plain shapes", "room", "simple", extent, _scatter(rng, extent, fixed, blocks, 0.3, 2.2))


def _ring(rng: Random) -> Scene:
    """Stand boxes round the start, against the sky. Most are near one colour, so that one view hints at the others."""
    sky, count = _hue(rng, (0.1, 0.6), (0.6, 1)), rng.integers(7, 11)
    main = next(colour for _ in itertools.count() if math.dist(colour := _bold(rng), sky) > 130)
    objects = [_slab("ground", (300, 300), -0.2, Material(_hue(rng, (0.2, 0.7), (0.3, 0.7))))]
    for yaw in (np.arange(count) + rng.uniform(-0.25, 0.25, count)) * 360 / count + rng.uniform(0, 360):
        distance, (red, green, blue) = rng.uniform(3.5, 7), np.clip(main + rng.integers(-25, 26, 3), 0, 255).tolist()
        size = (2 * distance * np.tan(np.radians(rng.uniform(15, 40) / 2)), rng.uniform(1, 2.2 + distance / 2), 1.2)
        box = Part("box", size, (0, 0, 0.6), Material((red, green, blue) if rng.random() < 2 / 3 else _bold(rng)))
        objects.append(_against(SceneObject("box", (box,)), yaw, 0, distance))
    return Scene("A ring of plain boxes", "outdoor", "simple", (8.0, 8.0), tuple(objects), sky=sky)


def _square(rng: Random) -> Scene:
    extent = (rng.uniform(12, 18), rng.uniform(12, 18))
    fixed = props.land(extent, _hue(rng, (0.04, 0.14), (0.62, 0.8)))
    signs = [str(sign) for sign in rng.permutation(_SHOPS * 2)]
    for yaw, landmark in zip(_SIDES, rng.permutation(["tower", "museum", "park", "shops"]), strict=True):
        half, distance = _side(extent, yaw)
        fixed += [_against(item, yaw, along, distance + back) for item, along, back in _row(rng, landmark, half, signs)]
    items = [
        pick(rng, (props.fountain(), props.obelisk())),
        *(props.tree(pick(rng, _FOLIAGE), rng.uniform(5, 7)) for _ in range(3)),
        *(props.street_lamp() for _ in range(5)),
        *(random_object(rng, "outdoor", "rich") for _ in range(10)),
    ]
    return Scene("A town square", "outdoor", "rich", extent, _scatter(rng, extent, fixed, items, 1.6, 3))


def _row(rng: Random, landmark: str, half: float, signs: list[str]) -> list[tuple[SceneObject, float, float]]:
    """Lay out one side of a square, as objects with how far along it and how far back they stand."""
    if landmark == "park":
        trees = [
            props.fir(height=rng.uniform(6, 10)) if i % 2 else props.tree(pick(rng, _FOLIAGE), rng.uniform(5, 8))
            for i in range(6)
        ]
        return [(tree, (i / 2.5 - 1) * half, rng.uniform(3, 9)) for i, tree in enumerate(trees)]
    width, row = 2 * half / 3, []
    for along in (-width, 0, width):
        brick, roof = rng.random() < 0.4, pick(rng, (props.TILES, props.SLATE))
        colour = pick(rng, _BRICKS) if brick else _hue(rng, (0.15, 0.45), (0.78, 0.95))
        item = props.house(colour, width - 0.2, int(rng.integers(1, 4)), signs.pop(), _paint(rng), brick, roof)
        if along == 0 and landmark == "tower":
            item = props.clock_tower(colour, _paint(rng))
        elif along == 0 and landmark == "museum":
            item = props.temple(_hue(rng, (0.05, 0.15), (0.85, 0.95)), width - 0.2)
        row.append((item, along, rng.uniform(0.4, 1.2)))
    return row


def _room(rng: Random) -> Scene:
    extent = (rng.uniform(3.8, 5.5), rng.uniform(3.8, 5.5))
    span = (extent[0] + 0.2, extent[1] + 0.2)
    fixed = [
        _slab("floor", span, -0.2, Material(pick(rng, _WOODS), "planks")),
        _slab("ceiling", span, _CEILING, Material((250, 248, 242))),
        props.meadow((104, 148, 70)),
        props.rug(_paint(rng)).placed(rng.uniform(-1, 1), rng.uniform(-1, 1), pick(rng, _SIDES)),
        props.pendant(_CEILING).placed(*rng.uniform(-1, 1, 2)),
    ]
    large = [props.sofa(_paint(rng)), props.bookcase(pick(rng, _WOODS)), props.dresser(_paint(rng))]
    large.append(props.floor_lamp())
    for yaw, index, window in zip(_SIDES, rng.permutation(4), rng.permutation([True, True, True, False]), strict=True):
        half, distance = _side(extent, yaw)
        along = pick(rng, (-0.42, 0.42)) * half
        fixed += [
            _against(_wall(rng, half + 0.2, along if window else None), yaw, 0, distance),
            _against(large[index], yaw, -along, distance - 0.5),
            _against(props.painting(_paint(rng), pick(rng, _SHOPS)), yaw, along * (0.02 if window else 1), distance),
            _against(props.tree(pick(rng, _FOLIAGE), rng.uniform(4, 6)), yaw, along * 2.5, distance + 9),
        ]
    items = [props.table(pick(rng, _WOODS)), *(random_object(rng, "room", "rich") for _ in range(5))]
    return Scene("A living room", "room", "rich", extent, _scatter(rng, extent, fixed, items, 0.5, 1.5))


def _wall(rng: Random, half: float, window: float | None) -> SceneObject:
    """Build a wall behind z = 0, with an opening centred at x = `window`."""
    paper = Material(_hue(rng, (0.15, 0.42), (0.78, 0.95)), pick(rng, ("plaster", "wallpaper", "plaster", "bricks")))
    white = Material(COLOURS["white"])
    pieces, frame = [(-half, half, 0.0, _CEILING)], []
    if window is not None:
        left, right = window - 0.9, window + 0.9
        pieces = [(-half, left, 0, _CEILING), (right, half, 0, _CEILING), (left, right, 0, 0.9)]
        pieces.append((left, right, 2.5, _CEILING))
        frame = [Part("box", (0.07, 1.6, 0.24), (x, 0.9, 0.1), white) for x in (left, right)]
        frame += [Part("box", (1.95, 0.07, 0.3), (window, y, 0.1), white) for y in (0.86, 2.47)]
        frame += [Part("box", (0.05, 1.6, 0.05), (window, 0.9, 0.1), white)]
        frame += [Part("box", (1.8, 0.05, 0.04), (window, 1.95, 0.1), white)]
    parts = [Part("box", (x1 - x0, y1 - y0, 0.2), ((x0 + x1) / 2, y0, 0.1), paper) for x0, x1, y0, y1 in pieces]
    return SceneObject("wall", (*parts, *frame, Part("box", (2 * half, 0.14, 0.05), (0, 0, 0), white)), fixed=True)
