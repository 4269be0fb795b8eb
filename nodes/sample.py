"""Nodes for the built-in scene, with which the pack can be tried without any download."""

from comfy_api.latest import io

from ..permavid.demo import SAMPLE_EDITS, sample_edit, sample_world
from ..permavid.limits import MAX_SIDE
from ..permavid.scenes import sample_scene
from ..permavid.scenes.generator import SceneGenerator
from ..permavid.world import World
from ..permavid.world.creation import snapped_size
from .host import folders, made, tensors
from .host.declaring import choice, integer, node, output
from .host.showing import world_output
from .host.sockets import GENERATOR, WORLD, world_in


@node("PermaVidSample", "Sample Scene", "start", has_intermediate_output=True)
@output(WORLD, "world", "A world of one frame.")
@output(GENERATOR, "generator", "Films the square as it was before any edit. Look around with it, to fill the memory.")
def start_in_sample(
    width: int = integer(640, (16, MAX_SIDE), "The video's width.", step=16),
    height: int = integer(368, (16, MAX_SIDE), "The video's height.", step=16),
) -> io.NodeOutput:
    """Begins a world in the built-in town square, with exact depth."""
    world = sample_world(snapped_size((width, height)), folders.scratch())
    return world_output(world, made.identified(SceneGenerator(sample_scene())))


@node("PermaVidSampleEdit", "Sample Edit", "edit")
@output(io.Image, "image", "The edited view, for Edit.")
def edit_sample(
    world: World = world_in("A world that began with Sample Scene."),
    edit: str = choice(
        SAMPLE_EDITS, "bench is a local edit, ahead of the first view. dusk is a grade. night is a global edit."
    ),
) -> io.NodeOutput:
    """Stands in for an image editor in the built-in town square: the current view with a bench, at dusk or at night."""
    return io.NodeOutput(tensors.image_of(sample_edit(world, edit)))
