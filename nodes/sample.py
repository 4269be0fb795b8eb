"""Nodes for the built-in scene, with which the pack can be tried without any download."""

import numpy as np
from comfy_api.latest import io

from ..permavid.beginning import snapped_size
from ..permavid.limits import MAX_SIDE
from ..permavid.scenes import sample_scene
from ..permavid.scenes.generator import SceneGenerator
from ..permavid.scenes.sample import sample_bench
from ..permavid.world import World
from . import folders, tensors
from .sockets import DEPTH, GENERATOR, schema, world_in, world_out
from .starting import begun

BENCH, DUSK = "add a bench", "dusk"
_DUSK_GAIN, _DUSK_GAMMA = np.float32([0.9, 0.62, 0.6]), np.float32([1.15, 1.3, 1.1])


class Sample(io.ComfyNode):
    """Begins a world in the built-in town square, with exact depth."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        inputs = [
            io.Int.Input(side, default=pixels, min=16, max=MAX_SIDE, step=16, tooltip=f"The video's {side}.")
            for side, pixels in (("width", 640), ("height", 368))
        ]
        outputs = [
            world_out("A world of one frame."),
            GENERATOR.Output(
                display_name="generator",
                tooltip="Films the square as it was before any edit. Look around with it, to fill the memory.",
            ),
        ]
        return schema(cls, "PermaVidSample", "Sample Scene", "start", inputs, outputs, has_intermediate_output=True)

    @classmethod
    def execute(cls, width: int, height: int) -> io.NodeOutput:
        scene, size = sample_scene(), snapped_size((width, height))
        (image,), (depth,) = scene.render(scene.start, size)
        world = World.from_image(image, depth, scene.description, size=size, scratch=folders.scratch())
        return begun(world, SceneGenerator(scene))


class SampleEdit(io.ComfyNode):
    """Stands in for an image editor in the built-in town square: the current view with a bench, or at dusk."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        inputs = [
            world_in("A world that began with Sample Scene."),
            io.Combo.Input("edit", [BENCH, DUSK], tooltip="The bench stands 4 metres ahead of the first view."),
        ]
        outputs = [
            io.Image.Output(display_name="image", tooltip="The edited view, for Edit."),
            DEPTH.Output(display_name="depth", tooltip="Its exact depth."),
        ]
        return schema(cls, "PermaVidSampleEdit", "Sample Edit", "edit", inputs, outputs)

    @classmethod
    def execute(cls, world: World, edit: str) -> io.NodeOutput:
        image, depth = _with_bench(world) if edit == BENCH else (_at_dusk(world.view), world.memory.depth(-1))
        return io.NodeOutput(tensors.image_of(image), depth[None])


def _with_bench(world: World) -> tuple[np.ndarray, np.ndarray]:
    """The bench and its shadow, painted over the current view in the world's present grade."""
    scene = sample_scene()
    view = SceneGenerator(scene).locate(world.path[-1])
    (plain,), _ = scene.render(view, world.size)
    (image,), (depth,) = scene.add(sample_bench()).render(view, world.size)
    changed = (image != plain).any(axis=2, keepdims=True)
    for edit in world.edits:
        image = edit.grade.apply(image) if edit.scope == "grade" else image
    return np.where(changed, image, world.view), depth


def _at_dusk(image: np.ndarray) -> np.ndarray:
    return np.rint(255 * _DUSK_GAIN * (image / np.float32(255)) ** _DUSK_GAMMA).astype(np.uint8)
