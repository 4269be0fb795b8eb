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
from .host import made, tensors
from .host.backbone import ComfyBackbone
from .host.checks import verdict
from .host.progress import Progress
from .host.script_context import run_settings
from .host.showing import sketched
from .host.sockets import (
    MAX_CHUNK_FRAMES,
    depth_model_in,
    generator_in,
    loop_inputs,
    match_colour_in,
    path_in,
    schema,
    world_in,
    world_out,
)
from .host.takes import Takes

_THUMBNAIL = (64, 64)
"""The size at which a chunk's first frames are compared with the current view, so that fine detail doesn't count."""
_SAME_PICTURE = 3
"""The levels of 255 by which a pass through a VAE may change a picture of that size."""


def _grown() -> list[io.Output]:
    return [world_out("With a frame for each pose after the first.")]


class MoveNode(io.ComfyNode):
    """Moves the camera along a path of any length, chunk by chunk, and remembers what it sees."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        inputs = [world_in(), generator_in(), path_in(), *loop_inputs(), depth_model_in()]
        return schema(cls, "PermaVidMove", "Move", "generate", inputs, _grown(), has_intermediate_output=True)

    @classmethod
    def execute(
        cls,
        world: World,
        generator: Generator,
        path: CameraPath,
        seed: int,
        chunk_frames: int,
        match_colour: bool,
        depth_model: DepthPredictor | None = None,
    ) -> io.NodeOutput:
        made.list_inputs(world=world, generator=generator, depth_model=depth_model)
        settings, takes = run_settings(seed, chunk_frames, match_colour), Takes.of(world)
        run = takes.resumed(Run.begin(world, world.steps_along(path), Models(generator, depth_model), settings))
        bar = Progress(len(world), run.last_frame)
        while run.next_step:
            run = bar.advance(run)
            takes.keep(run.world)
        return sketched(run.world)


class ConditionNode(io.ComfyNode):
    """Prepares one chunk for any stock sampler."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        inputs = [world_in(), generator_in(), path_in("One chunk's poses, such as 49. They start at the current view.")]
        outputs = [
            io.Model.Output(display_name="model", tooltip="Sample with this one: another would ignore the camera."),
            io.Conditioning.Output(display_name="positive", tooltip="The world's prompt, its memory and the camera."),
            io.Conditioning.Output(display_name="negative", tooltip="The same with the negative prompt."),
            io.Latent.Output(display_name="latent", tooltip="Empty, with room for the references in front."),
            io.Int.Output(display_name="trim_latent", tooltip="How many references Trim Video Latent must cut off."),
        ]
        return schema(cls, "PermaVidCondition", "Condition", "generate", inputs, outputs)

    @classmethod
    def execute(cls, world: World, generator: Generator, path: CameraPath) -> io.NodeOutput:
        if not isinstance(generator, WanGenerator) or not isinstance(backbone := generator.backbone, ComfyBackbone):
            raise InputError("Only a Wan Generator makes conditioning. Use Move with any other generator.")
        if backbone.experts[1:]:
            raise InputError("Condition gives one model. Sample two experts with Move, or from Warp Memory's guide.")
        if not 2 <= len(path) <= MAX_CHUNK_FRAMES:
            raise InputError(f"One chunk has 2 to {MAX_CHUNK_FRAMES} poses, not {len(path)}. Move takes any path.")
        request, whole = world.request(path), Chunking(WAN.padded(len(path)))
        world.check_moves(
            Plan((Move.along(request.path[: len(path)]),), whole), getattr(generator, "needs_depth", False), False
        )
        conditioning = generator.condition(request)
        positive, negative, latent = backbone.stock_inputs(conditioning, generator.prompt_for(request))
        return io.NodeOutput(backbone.model, positive, negative, {"samples": latent}, conditioning.references)


class RememberNode(io.ComfyNode):
    """Adds a chunk that you sampled yourself to the world and its memory."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        inputs = [
            world_in("The world that Warp Memory or Condition was given."),
            path_in("The path that Warp Memory or Condition was given."),
            io.Image.Input(
                "images",
                tooltip="The decoded chunk, at any size. It begins with the current view, or with the overlap.",
            ),
            match_colour_in(),
            depth_model_in(),
            io.String.Input(
                "frame_rule",
                default=WAN.rule,
                optional=True,
                tooltip="The same as in Warp Memory. It tells padding at the end from overlap at the start.",
            ),
        ]
        return schema(cls, "PermaVidRemember", "Remember", "generate", inputs, _grown(), has_intermediate_output=True)

    @classmethod
    def validate_inputs(cls, frame_rule: str | None = None) -> bool | str:
        return verdict(Strides.of, frame_rule)

    @classmethod
    def execute(
        cls,
        world: World,
        path: CameraPath,
        images: Tensor,
        match_colour: bool,
        depth_model: DepthPredictor | None = None,
        frame_rule: str = WAN.rule,
    ) -> io.NodeOutput:
        strides, chunk = Strides.of(frame_rule), Chunk(np.stack(list(tensors.pictures(images))))
        _check_start(chunk.frames, world.request(path, strides=strides), len(path))
        later = world.remember(path, chunk, predictor=depth_model, match_colour=match_colour, strides=strides)
        return sketched(later, note=str(later.following(len(world) - 1) or ""))


class RewindNode(io.ComfyNode):
    """Goes back to an earlier frame, with the edits and the prompt of that time, to go on from there in another way."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        tooltip = "How many frames to keep. 0 drops the last step, a move or an edit."
        inputs = [world_in(), io.Int.Input("frames", default=0, min=0, max=MAX_FRAMES, tooltip=tooltip)]
        outputs = [world_out("The world as it was then.")]
        return schema(cls, "PermaVidRewind", "Rewind", "generate", inputs, outputs, has_intermediate_output=True)

    @classmethod
    def execute(cls, world: World, frames: int) -> io.NodeOutput:
        return sketched(world.rewind(frames) if frames else world.undo())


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
