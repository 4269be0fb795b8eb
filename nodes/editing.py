"""Nodes that change a world between moves."""

import json
from typing import Any

import numpy as np
from comfy_api.latest import io
from torch import Tensor

from ..permavid.camera import CameraPath
from ..permavid.camera.refilming import STEADINESS
from ..permavid.depth import DepthPredictor
from ..permavid.engine.finished_frames import Tally
from ..permavid.errors import InputError
from ..permavid.generation.generator import Generator
from ..permavid.inspector import describe_edit, summary
from ..permavid.limits import MAX_FRAMES, MAX_SIDE, SCOPES
from ..permavid.media.filters import grid, resized_mask
from ..permavid.memory.full_size import full_size
from ..permavid.studio.strokes import painted
from ..permavid.world import World
from .depth import depth_kind_in
from .host import made, progress, tensors
from .host.showing import sketched
from .host.sockets import (
    depth_in,
    depth_model_in,
    generator_in,
    loop_inputs,
    path_in,
    prompt_in,
    schema,
    world_in,
    world_out,
)
from .host.takes import Takes

GEOMETRY = {"auto": None, "changed": True, "unchanged": False}
_MASK_PIXELS = 2**27
"""The most pixels in all of Remove's masks together, so that a long clip's take no more than 0.5 GB."""


class EditNode(io.ComfyNode):
    """Replaces the current view with an edit of it, from any editor, and forgets what the edit contradicts."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        inputs = [
            world_in(),
            io.Image.Input("image", tooltip="The current view after the edit. It may have another size."),
            io.Combo.Input(
                "scope",
                list(SCOPES),
                tooltip="global forgets all colour and keeps depth. local forgets one region. grade recolours all "
                "of memory, for a change of light. auto decides between global and local.",
            ),
            io.Combo.Input(
                "geometry",
                list(GEOMETRY),
                tooltip="Whether a local edit changed the scene's shape, so that its old depth is forgotten too.",
            ),
            prompt_in("Describes the scene from here on. If empty, the old prompt stays, in the new look."),
            io.Mask.Input("mask", optional=True, tooltip="The edited region. If blank, it is found from the pictures."),
            depth_in("the edited picture"),
            depth_model_in("Estimates the depth of a changed shape. Without it or depth, that is guessed."),
            io.Mask.Input(
                "earlier_masks",
                optional=True,
                tooltip="The old object in each frame from the first, as SAM 3 tracks it. Else its shape decides.",
            ),
            io.Int.Input(
                "fade", default=0, min=0, max=MAX_FRAMES, optional=True, tooltip="Frames over which a grade comes in."
            ),
            depth_kind_in(),
        ]
        outputs = [
            world_out("Its last frame is the edited picture."),
            io.Mask.Output(display_name="mask", tooltip="The region that counted as edited."),
            io.String.Output(display_name="decision", tooltip="The scope, and how much memory was forgotten."),
        ]
        return schema(cls, "PermaVidEdit", "Edit", "edit", inputs, outputs, has_intermediate_output=True)

    @classmethod
    def execute(
        cls,
        world: World,
        image: Tensor,
        scope: str,
        geometry: str,
        prompt: str,
        mask: Tensor | None = None,
        depth: Any = None,
        depth_model: DepthPredictor | None = None,
        earlier_masks: Tensor | None = None,
        fade: int = 0,
        depth_kind: str = "auto",
    ) -> io.NodeOutput:
        world = world.edit(
            tensors.picture(image),
            tensors.painted(mask),
            scope,
            prompt=prompt.strip() or None,
            depth=tensors.depth_map(depth, depth_kind),
            geometry=GEOMETRY[geometry],
            fade=fade,
            earlier_masks=tensors.masks(earlier_masks),
            predictor=depth_model,
        )
        decision = describe_edit(summary(world)["edits"][-1])
        note = f"{decision} The prompt is now: {world.prompt}"
        return sketched(world, tensors.mask_batch([world.edits[-1].mask]), decision, note=note)


class CutNode(io.ComfyNode):
    """Makes an earlier frame's view the current one, so that anything in the shot can be edited."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        tooltip = "Counted from 0. A negative number counts from the end."
        inputs = [world_in(), io.Int.Input("frame", default=0, min=-MAX_FRAMES, max=MAX_FRAMES, tooltip=tooltip)]
        outputs = [world_out("With one new frame: that view, as memory now has it.")]
        return schema(cls, "PermaVidCut", "Cut to Frame", "edit", inputs, outputs, has_intermediate_output=True)

    @classmethod
    def execute(cls, world: World, frame: int) -> io.NodeOutput:
        made.list_inputs(world=world)
        return sketched(world.cut_to(frame))


class RemoveNode(io.ComfyNode):
    """Takes a thing out of the whole clip, with its shadow and what it carries. Replay then shows what lay behind."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        picks = {
            "points": "Clicks on the thing, as fractions of the picture: [[0.4, 0.6]]. The player fills this in.",
            "box": "A box around the thing, as fractions of the picture: [left, top, right, bottom].",
        }
        inputs = [
            world_in("The clip."),
            io.Int.Input("frame", default=0, min=0, max=MAX_FRAMES, tooltip="The frame in which the thing is picked."),
            *(io.String.Input(name, default="", tooltip=tooltip) for name, tooltip in picks.items()),
            io.Mask.Input(
                "mask", optional=True, tooltip="The thing in that frame, or in each frame as SAM 3 tracks it."
            ),
            io.String.Input("strokes", default="", optional=True, tooltip="What the player's brush has painted."),
        ]
        outputs = [
            world_out("For Replay."),
            io.Mask.Output(display_name="masks", tooltip="What is removed from each frame, at a small size."),
            io.String.Output(display_name="report", tooltip="Which frames change, and how much of the fill is real."),
        ]
        return schema(cls, "PermaVidRemove", "Remove", "edit", inputs, outputs, has_intermediate_output=True)

    @classmethod
    def execute(
        cls, world: World, frame: int, points: str, box: str, mask: Tensor | None = None, strokes: str = ""
    ) -> io.NodeOutput:
        made.list_inputs(world=world)
        masks, brushed = tensors.masks(mask) or [], painted(strokes, world.size)
        picks = [
            {"mask": masks} if len(masks) > 1 else masks and {"mask": masks[0], "frame": frame},
            brushed is not None and {"mask": brushed, "frame": frame},
            *(
                {name: _numbers(name, text), "frame": frame}
                for name, text in (("box", box), ("points", points))
                if text.strip("[] ")
            ),
        ]
        if not (pick := next(filter(None, picks), None)):
            raise InputError("Click the thing in the player, or connect `mask`.")
        world = world.remove(**pick, on_progress=progress.shares())
        report, size = str(Tally.of(world.edits[-1].recipe)), grid(_MASK_PIXELS // len(world), world.size)
        removed = [resized_mask(world.removed(number), size) for number in range(len(world))]
        return sketched(world, tensors.mask_batch(removed), report, note=report)


def _numbers(widget: str, text: str) -> Any:
    try:
        return np.reshape(np.array(json.loads(text), float), (-1, 2))
    except (ValueError, TypeError):
        raise InputError(f"`{widget}` holds pairs of numbers in brackets, such as [0.2, 0.3, 0.4, 0.8].") from None


class ReplayNode(io.ComfyNode):
    """Films the video again with every edit in force from the first frame, from its own camera or another."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        reframe = "Reframes to this {}, by seeing more and not by cropping. 0 keeps the clip's."
        inputs = [
            world_in("The video, with its edits."),
            generator_in(),
            *loop_inputs()[:2],
            io.Combo.Input(
                "stabilise", ["off", *STEADINESS], optional=True, tooltip="Steadies the camera, with no crop."
            ),
            io.String.Input("script", default="", optional=True, tooltip="A move to add, such as 'orbit left 10'."),
            path_in("Another camera: one pose for each frame, in the coordinates of the saved camera.", True),
            *(
                io.Int.Input(side, default=0, min=0, max=MAX_SIDE, optional=True, tooltip=reframe.format(side))
                for side in ("width", "height")
            ),
        ]
        outputs = [world_out("A new world, with every shot. Only what memory lacked was generated.")]
        return schema(cls, "PermaVidReplay", "Replay", "edit", inputs, outputs, has_intermediate_output=True)

    @classmethod
    def execute(
        cls,
        world: World,
        generator: Generator,
        seed: int,
        chunk_frames: int,
        stabilise: str = "off",
        script: str = "",
        path: CameraPath | None = None,
        width: int = 0,
        height: int = 0,
    ) -> io.NodeOutput:
        made.list_inputs(world=world)
        full = full_size(world.memory)
        world = world.replay(
            generator,
            path=path,
            size=(width or full[0], height or full[1]),
            stabilise=None if stabilise == "off" else stabilise,
            script=script.strip(),
            seed=seed,
            chunk_frames=chunk_frames or None,
            on_progress=progress.shares(),
            journal=Takes.of(world).journal,
        )
        return sketched(world, note=str(Tally.of_replay(world.memory.records)))


class PromptNode(io.ComfyNode):
    """Changes the prompt for the frames to come."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        outputs = [world_out("With the new prompt.")]
        return schema(cls, "PermaVidPrompt", "Set Prompt", "edit", [world_in(), prompt_in()], outputs)

    @classmethod
    def execute(cls, world: World, prompt: str) -> io.NodeOutput:
        return io.NodeOutput(world.with_prompt(prompt))
