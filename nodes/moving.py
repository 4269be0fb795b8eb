"""Nodes that add frames: the chunk loop, and its two halves for use around any sampler."""

import numpy as np
from comfy_api.latest import io
from torch import Tensor

from ..permavid.camera import CameraPath
from ..permavid.camera.script import Move
from ..permavid.depth import DepthPredictor
from ..permavid.engine.chunking import Chunking, Plan
from ..permavid.errors import InputError
from ..permavid.generation.generator import Chunk, ChunkRequest, Generator
from ..permavid.generation.wan import WanGenerator
from ..permavid.limits import MAX_FRAMES
from ..permavid.media.images import resize
from ..permavid.story import Models, Run
from ..permavid.strides import WAN, Strides
from ..permavid.world import World
from .host import made, sockets, tensors
from .host.backbone import ComfyBackbone
from .host.declaring import integer, node, output, socket, text
from .host.script_context import run_settings
from .host.showing import world_output
from .host.sockets import MAX_CHUNK_FRAMES, WORLD, path_in, world_in
from .script import Session

_THUMBNAIL = (64, 64)
"""The size at which a chunk's first frames are compared with the current view, so that fine detail doesn't count."""
_SAME_PICTURE = 3
"""The levels of 255 by which a pass through a VAE may change a picture of that size."""
_gives_longer_world = output(WORLD, "world", "With a frame for each pose after the first.")


@node("PermaVidMove", "Move", "generate", has_intermediate_output=True)
@_gives_longer_world
def move(
    world: World = world_in(),
    generator: Generator = sockets.GENERATOR_IN,
    path: CameraPath = path_in(),
    seed: int = sockets.SEED,
    chunk_frames: int = sockets.CHUNK_FRAMES,
    match_colour: bool = sockets.MATCH_COLOUR,
    *,
    depth_model: DepthPredictor | None = sockets.DEPTH_MODEL_IN,
) -> io.NodeOutput:
    """Moves the camera along a path of any length, chunk by chunk, and remembers what it sees."""
    made.list_inputs(world=world, generator=generator, depth_model=depth_model)
    settings = run_settings(seed, chunk_frames, match_colour)
    run = Run.begin(world, world.steps_along(path), Models(generator, depth_model), settings)
    return world_output(Session.of(run).advanced().run.world)


@node("PermaVidCondition", "Condition", "generate")
@output(io.Model, "model", "Sample with this one: another would ignore the camera.")
@output(io.Conditioning, "positive", "The world's prompt, its memory and the camera.")
@output(io.Conditioning, "negative", "The same with the negative prompt.")
@output(io.Latent, "latent", "Empty, with room for the references in front.")
@output(io.Int, "trim_latent", "How many references Trim Video Latent must cut off.")
def condition(
    world: World = world_in(),
    generator: Generator = sockets.GENERATOR_IN,
    path: CameraPath = path_in("One chunk's poses, such as 49. They start at the current view."),
) -> io.NodeOutput:
    """Prepares one chunk for any stock sampler."""
    if not isinstance(generator, WanGenerator) or not isinstance(backbone := generator.backbone, ComfyBackbone):
        raise InputError("Only a Wan Generator makes conditioning. Use Move with any other generator.")
    if backbone.experts[1:]:
        raise InputError("Condition gives one model. Sample two experts with Move, or from Warp Memory's guide.")
    if not 2 <= len(path) <= MAX_CHUNK_FRAMES:
        raise InputError(f"One chunk has 2 to {MAX_CHUNK_FRAMES} poses, not {len(path)}. Move takes any path.")
    request = world.request(path)
    plan = Plan((Move.along(request.path[: len(path)]),), Chunking(WAN.padded(len(path))))
    world.check_moves(plan, getattr(generator, "needs_depth", False), has_predictor=False)
    conditioning = generator.condition(request)
    positive, negative, latent = backbone.stock_inputs(conditioning, generator.prompt_for(request))
    return io.NodeOutput(backbone.model, positive, negative, {"samples": latent}, conditioning.references)


@node("PermaVidRemember", "Remember", "generate", has_intermediate_output=True)
@_gives_longer_world
def remember(
    world: World = world_in("The world that Warp Memory or Condition was given."),
    path: CameraPath = path_in("The path that Warp Memory or Condition was given."),
    images: Tensor = socket(
        io.Image, "The decoded chunk, at any size. It begins with the current view, or with the overlap."
    ),
    match_colour: bool = sockets.MATCH_COLOUR,
    *,
    depth_model: DepthPredictor | None = sockets.DEPTH_MODEL_IN,
    frame_rule: str = text(
        WAN.rule, "The same as in Warp Memory. It tells padding at the end from overlap at the start.", check=Strides.of
    ),
) -> io.NodeOutput:
    """Adds a chunk that you sampled yourself to the world and its memory."""
    strides, chunk = Strides.of(frame_rule), Chunk(np.stack(list(tensors.pictures(images))))
    _check_start(chunk.frames, world.request(path, strides=strides), len(path))
    later = world.remember(path, chunk, predictor=depth_model, match_colour=match_colour, strides=strides)
    return world_output(later, note=str(later.following(len(world) - 1) or ""))


@node("PermaVidRewind", "Rewind", "generate", has_intermediate_output=True)
@output(WORLD, "world", "The world as it was then.")
def rewind(
    world: World = world_in(),
    frames: int = integer(0, (0, MAX_FRAMES), "How many frames to keep. 0 drops the last step, a move or an edit."),
) -> io.NodeOutput:
    """Goes back to an earlier frame, with the edits and the prompt of that time, to go on from there in another way."""
    return world_output(world.rewind(frames) if frames else world.undo())


def _check_start(frames: np.ndarray, request: ChunkRequest, poses: int) -> None:
    """Refuse a chunk whose extra frames don't fit the frame rule, since each would be stored at another's pose."""
    lead, rule = max(len(frames) - len(request.path), 0), request.strides.rule
    if lead != request.lead_in(lead + 1):
        raise InputError(
            f"There are {len(frames)} frames for {poses} poses, which the frame rule {rule} doesn't explain. Give "
            "frame_rule the value in Warp Memory, or after Condition cut the references off with Trim Video Latent."
        )
    view, *starts = (resize(one, _THUMBNAIL).astype(float) for one in (request.first_frame, *frames[: lead + 1]))
    errors = [np.std(start - view) for start in starts]
    if errors[lead] > 2 * min(errors) + _SAME_PICTURE:
        raise InputError(
            f"By the frame rule {rule}, frame {lead} of the chunk is the current view, but frame {np.argmin(errors)} "
            "looks like it. Give frame_rule the value in Warp Memory."
        )
