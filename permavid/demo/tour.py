"""The demo's story, and its film with captions and a map."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw

from ..camera.script import follow, parse_script
from ..generation.preview import Preview
from ..inspector import style
from ..inspector.map import Plan
from ..memory.points import point_cloud
from ..scenes import sample_scene
from ..scenes.generator import SceneGenerator
from ..world import World
from .sample import sample_edit

_BAR = 64
"""The height of the caption, in pixels."""
_PAUSE = 14
"""Frames for which the film rests on an edit."""


@dataclass(frozen=True)
class Act:
    """One part of the demo: a caption, perhaps one of the sample edits, and then a camera script."""

    title: str
    note: str
    script: str
    edit: str | None = None
    scope: str = "auto"


ACTS = (
    Act(
        "Look around",
        "A renderer stands in for the video model. Every frame enters the RGB and depth memories.",
        "turn left 45 for 21 frames ease, turn right 150 and forward 0.4 for 49 frames ease, "
        "go back to frame 0 for 33 frames ease",
    ),
    Act(
        "A local edit: a bench appears",
        "From here on, every pixel comes from memory. Look away, come back: the bench is still there.",
        "turn right 100 for 33 frames ease, turn left 103 and forward 0.35 for 33 frames ease",
        edit="bench",
    ),
    Act(
        "A grade: dusk falls on one frame",
        "The whole RGB memory follows, so places seen only by day come back at dusk, brick for brick.",
        "turn right 95 for 33 frames ease, go back to frame 0 for 33 frames ease",
        edit="dusk",
        scope="grade",
    ),
    Act(
        "A global edit: night",
        "Old colour is dropped and depth stays. A video model paints these same shapes in the new look.",
        "turn right 60 for 33 frames ease, hold for 9 frames",
        edit="night",
        scope="global",
    ),
)


def play(world: World) -> Iterator[World]:
    """Play the acts in turn, and give the world after each."""
    for act in ACTS:
        if act.edit:
            world = world.edit(sample_edit(world, act.edit), scope=act.scope)
        generator = Preview() if act.edit else SceneGenerator(sample_scene())
        world = world.move(follow(parse_script(act.script), world.asked_path, world.surroundings), generator)
        yield world


def film(worlds: Sequence[World]) -> Iterator[np.ndarray]:
    """Draw the demo's film from the worlds after each act: every frame beside a map of memory, above a caption."""
    side, first = worlds[0].size[1], 0
    clouds = [point_cloud(world.memory, 24, 30_000) for world in worlds]
    plan = Plan.around(worlds[-1].path, clouds[0], worlds[0].memory.down, side)
    for act, world, cloud in zip(ACTS, worlds, clouds, strict=True):
        page = _page(act, world, plan.ground(cloud, world.path))
        for frame in [first] * (_PAUSE if act.edit else 0) + list(range(first, len(world))):
            picture, panel = page.copy(), page.crop((world.size[0], 0, page.width, side))
            plan.frustum(ImageDraw.Draw(panel, "RGBA"), world.path[frame], style.COMING, side / 6)
            picture.paste(Image.fromarray(world.frame(frame)))
            picture.paste(panel, (world.size[0], 0))
            yield np.asarray(picture)
        first = len(world) - 1


def _page(act: Act, world: World, ground: Image.Image) -> Image.Image:
    width, height = world.size
    page = Image.new("RGB", (width + height, height + _BAR), style.BACKGROUND)
    page.paste(ground, (width, 0))
    draw = ImageDraw.Draw(page)
    draw.text(
        (width + 12, 8), "Memory, from above", style.TEXT, style.font(14), stroke_width=2, stroke_fill=style.BACKGROUND
    )
    draw.text((14, height + 8), act.title, style.EDIT if act.edit else style.RGB, style.font(21))
    draw.text((14, height + 37), act.note, style.TEXT, style.font(16))
    return page
