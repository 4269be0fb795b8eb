"""A world in the sample scene, and pictures that stand in for an image editor's."""

from pathlib import Path

import cv2
import numpy as np

from ..edits.grade import Grade
from ..errors import InputError
from ..scenes.generator import SceneGenerator
from ..scenes.sample import sample_bench, sample_scene
from ..world import World

SAMPLE_EDITS = ("bench", "dusk", "night")
_DUSK = np.rint((232, 168, 150) * np.linspace(0, 1, 256)[:, None] ** (1.35, 1.35, 0.9)).astype(np.uint8)
"""A curve for each channel: warm highlights and blue shadows."""


def sample_world(size: tuple[int, int] = (640, 368), scratch: Path | None = None) -> World:
    """The first view of the town square, with its exact depth. `SceneGenerator(sample_scene())` films the rest."""
    scene = sample_scene()
    images, depths = scene.render(scene.start, size)
    return World.from_image(images[0], depths[0], scene.description, size=size, scratch=scratch)


def sample_edit(world: World, name: str) -> np.ndarray:
    """The current view with a bench (a local edit), in evening colours (a grade), or at night (a global edit)."""
    if name not in SAMPLE_EDITS:
        raise InputError(f"The sample edits are {', '.join(SAMPLE_EDITS)}, not {name!r}.")
    if name == "dusk":
        return cv2.LUT(world.view, _DUSK[:, None])
    scene = sample_scene()
    view = SceneGenerator(scene).locate(world.path[-1])
    furnished = scene.add(sample_bench())
    if name == "night":
        has_bench = any(edit.scope == "local" for edit in world.edits)
        return (furnished if has_bench else scene).relight("night").render(view, world.size)[0][0]
    before, after = (one.render(view, world.size)[0][0] for one in (scene, furnished))
    changed = (before != after).any(axis=2, keepdims=True)
    for edit in world.edits:
        if edit.scope == "grade":
            after = Grade.of_edit(edit).apply(after)
    return np.where(changed, after, world.view)
