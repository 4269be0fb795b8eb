"""Nodes for the built-in scene, with which the pack can be tried without any download."""

from comfy_api.latest import io

from ..permavid.demo import SAMPLE_EDITS, sample_edit, sample_world
from ..permavid.limits import MAX_SIDE
from ..permavid.scenes import sample_scene
from ..permavid.scenes.generator import SceneGenerator
from ..permavid.world import World
from ..permavid.world.creation import snapped_size
from .host import folders, made, tensors
from .host.showing import sketched
from .host.sockets import GENERATOR, schema, world_in, world_out


class SampleNode(io.ComfyNode):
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
        world = sample_world(snapped_size((width, height)), folders.scratch())
        return sketched(world, made.identified(SceneGenerator(sample_scene())))


class SampleEditNode(io.ComfyNode):
    """Stands in for an image editor in the built-in town square: the current view with a bench, at dusk or at night."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        tooltip = "bench is a local edit, ahead of the first view. dusk is a grade. night is a global edit."
        inputs = [
            world_in("A world that began with Sample Scene."),
            io.Combo.Input("edit", list(SAMPLE_EDITS), tooltip=tooltip),
        ]
        outputs = [io.Image.Output(display_name="image", tooltip="The edited view, for Edit.")]
        return schema(cls, "PermaVidSampleEdit", "Sample Edit", "edit", inputs, outputs)

    @classmethod
    def execute(cls, world: World, edit: str) -> io.NodeOutput:
        return io.NodeOutput(tensors.image_of(sample_edit(world, edit)))
