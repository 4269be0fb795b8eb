"""Nodes that turn a world, or its memory, into pictures."""

from collections.abc import Iterable

import numpy as np
from comfy_api.latest import io
from torch import Tensor

from ..permavid.camera import CameraPath
from ..permavid.errors import InputError
from ..permavid.generation.control import control_for, parse_colour
from ..permavid.inspector import draw_map, draw_sheet, summary
from ..permavid.inspector.report import describe_edit, next_references
from ..permavid.limits import MAX_FRAMES
from ..permavid.memory import Reference, Retrieval
from ..permavid.memory.repair import reference_pictures
from ..permavid.memory.shortlist import spread
from ..permavid.strides import MAX_STRIDE, WAN, Strides
from ..permavid.world import World
from .host import tensors
from .host.checks import verdict
from .host.showing import previews
from .host.sockets import overlap_in, path_in, retrieval_in, schema, world_in


class FramesNode(io.ComfyNode):
    """Some of the video's frames as an IMAGE batch, for an upscaler or a frame interpolator."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        inputs = [
            world_in(),
            _frame_in("start", 0, "The first frame, counted from 0. A negative number counts from the end."),
            io.Int.Input(
                "count", default=49, min=1, max=MAX_FRAMES, tooltip="At most this many. Each takes 5 MB at 832×480."
            ),
            io.Int.Input("every", default=1, min=1, max=MAX_FRAMES, tooltip="2 takes every second frame."),
        ]
        outputs = [io.Image.Output(display_name="images", tooltip="In time order.")]
        return schema(cls, "PermaVidFrames", "Frames", "look", inputs, outputs)

    @classmethod
    def execute(cls, world: World, start: int, count: int, every: int) -> io.NodeOutput:
        frames = range(world.memory.checked_frame(start), len(world), every)[:count]
        return io.NodeOutput(tensors.image_batch(map(world.frame, frames), len(frames), world.size))


class BanksNode(io.ComfyNode):
    """The valid entries of the RGB bank and of the depth bank, as the model would be given them."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        tooltip = "The most entries of each bank, spread evenly over time."
        inputs = [world_in(), io.Int.Input("limit", default=24, min=1, max=MAX_FRAMES, tooltip=tooltip)]
        outputs = [
            io.Image.Output(display_name="rgb", tooltip="Frames that no edit has outdated."),
            io.Image.Output(display_name="depth", tooltip="Near is white. An empty bank gives one black picture."),
        ]
        return schema(cls, "PermaVidBanks", "Memory Banks", "look", inputs, outputs)

    @classmethod
    def execute(cls, world: World, limit: int) -> io.NodeOutput:
        index = world.memory.index
        rgb, depth = (spread(np.flatnonzero(valid), limit).tolist() for valid in (index.rgb_valid, index.depth_valid))
        return io.NodeOutput(
            _reference_batch(world, [Reference(frame, "rgb") for frame in rgb], Retrieval()),
            _reference_batch(world, [Reference(frame, "depth") for frame in depth], Retrieval()),
        )


class RetrieveNode(io.ComfyNode):
    """The references that the permavid method would get for the next chunk."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        outputs = [
            io.Image.Output(display_name="references", tooltip="In time order. If there are none, one black picture."),
            io.String.Output(display_name="summary", tooltip="Each one's frame, and whether it is RGB or depth."),
        ]
        return schema(cls, "PermaVidRetrieve", "Retrieve", "look", [world_in(), path_in(), retrieval_in()], outputs)

    @classmethod
    def execute(cls, world: World, path: CameraPath, retrieval: Retrieval | None = None) -> io.NodeOutput:
        references = next_references(world, path, retrieval)
        return io.NodeOutput(_reference_batch(world, references, retrieval or Retrieval()), _listed(references))


class WarpNode(io.ComfyNode):
    """Memory warped along a path, as the guide for any video model. Remember takes that model's frames back."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        tooltip = "Keeps no colour after the first frame, and steers by depth alone."
        inputs = [
            world_in(),
            path_in(),
            io.Boolean.Input("depth_only", default=False, tooltip=tooltip),
            overlap_in(1),
            io.String.Input(
                "frame_rule",
                default=WAN.rule,
                optional=True,
                tooltip="The lengths that the model takes: 4n+1 for Wan, 8n+1 for LTX, n for any.",
            ),
            io.Int.Input(
                "size_step",
                default=WAN.patch,
                min=1,
                max=MAX_STRIDE,
                optional=True,
                tooltip="The pictures are stretched to multiples of this: 16 for Wan, 32 for LTX.",
            ),
            io.String.Input(
                "hole_colour",
                default="#7f7f7f",
                optional=True,
                tooltip="What the model reads as missing: gray for Wan, #66ff00 for LTX's inpainting.",
            ),
            io.Boolean.Input(
                "sure_only",
                default=True,
                optional=True,
                tooltip="On for a model that copies what it is shown. Off for one trained on raw warps: all known "
                "colour is shown, and holes don't grow.",
            ),
            io.Boolean.Input(
                "mixed",
                default=True,
                optional=True,
                tooltip="Off for Wan 2.2 VACE-Fun, which takes colour to keep or depth to follow, but not both.",
            ),
        ]
        outputs = [
            io.Image.Output(display_name="control_video", tooltip="For VACE: colour to keep, depth to follow, holes."),
            io.Mask.Output(display_name="control_masks", tooltip="1 where the model generates."),
            io.Image.Output(display_name="colour", tooltip="Colour alone, with the hole colour where the mask is 1."),
            io.Image.Output(display_name="depth", tooltip="Depth alone: near is white; far and unknown are black."),
        ]
        return schema(cls, "PermaVidWarp", "Warp Memory", "look", inputs, outputs)

    @classmethod
    def validate_inputs(cls, frame_rule: str | None = None, hole_colour: str | None = None) -> bool | str:
        rule = verdict(Strides.of, frame_rule)
        return verdict(parse_colour, hole_colour) if rule is True else rule

    @classmethod
    def execute(
        cls,
        world: World,
        path: CameraPath,
        frame_rule: str = WAN.rule,
        size_step: int = WAN.patch,
        hole_colour: str = "#7f7f7f",
        overlap: int = 1,
        **settings: bool,
    ) -> io.NodeOutput:
        strides = Strides.of(frame_rule, size_step)
        size = strides.snapped(world.size)
        tensors.check_fits(3 * strides.padded(len(path)), size)
        request = world.request(path, strides=strides)
        if request.path.travels and not world.memory.index.inverse_depth[-1].any():
            raise InputError(
                "This world has no depth, so its memory can't be warped along a path that travels. "
                "Connect `depth` or `depth_model` to Start World."
            )
        control = control_for(request, overlap=overlap, hole=parse_colour(hole_colour), **settings)
        video, colour, depth = (
            tensors.image_batch(frames, len(frames), size)
            for frames in (control.video, control.colour, control.depth[..., None])
        )
        return io.NodeOutput(video, tensors.mask_batch(control.mask), colour, depth)


class InspectNode(io.ComfyNode):
    """Shows what memory holds, what each edit invalidated, and what the next chunk will be given."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        inputs = [world_in(), path_in("A coming path, to see its references and its coverage.", True), retrieval_in()]
        outputs = [
            io.Image.Output(display_name="map", tooltip="Stored surfaces, cameras and edits, from above."),
            io.Image.Output(display_name="sheet", tooltip="Stored frames, edits, references and coverage."),
            io.String.Output(display_name="summary", tooltip="The same in words."),
        ]
        return schema(cls, "PermaVidInspect", "Inspect Memory", "look", inputs, outputs, is_output_node=True)

    @classmethod
    def execute(cls, world: World, path: CameraPath | None = None, retrieval: Retrieval | None = None) -> io.NodeOutput:
        images = [tensors.image_of(draw(world, path, retrieval)) for draw in (draw_map, draw_sheet)]
        report = summary(world)
        lines = [f"{len(world)} frames: {report['rgb_entries']} valid as RGB, {report['depth_entries']} as depth."]
        lines += map(describe_edit, report["edits"])
        lines += [] if path is None else [_listed(next_references(world, path, retrieval))]
        return io.NodeOutput(*images, "\n".join(lines), ui=previews(*images))


def _frame_in(name: str, default: int, tooltip: str) -> io.Input:
    return io.Int.Input(name, default=default, min=-MAX_FRAMES, max=MAX_FRAMES, tooltip=tooltip)


def _reference_batch(world: World, references: list[Reference], retrieval: Retrieval) -> Tensor:
    """An IMAGE can't be empty."""
    if not references:
        return tensors.image_of(np.zeros_like(world.view))
    images = (reference_pictures(world.memory, [reference], retrieval)[0] for reference in references)
    return tensors.image_batch(images, len(references), world.size)


def _listed(references: Iterable[Reference]) -> str:
    return f"References: {', '.join(f'frame {one.frame} as {one.modality}' for one in references) or 'none'}."
