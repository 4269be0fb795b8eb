"""Nodes that turn a world, or its memory, into pictures."""

from collections.abc import Iterable
from typing import Any

import cv2
import numpy as np
import torch
from comfy_api.latest import io
from torch import Tensor

from ..permavid.camera import CameraPath
from ..permavid.errors import InputError
from ..permavid.generation.control import control_for, parse_colour
from ..permavid.inspector import draw_map, draw_sheet, summary
from ..permavid.inspector.report import describe_edit, next_references
from ..permavid.limits import MAX_FRAMES
from ..permavid.memory import Reference, Retrieval
from ..permavid.memory.pictures import depth_pictures
from ..permavid.memory.repair import reference_pictures
from ..permavid.memory.shortlist import spread
from ..permavid.story.painting import Painting, read_painting
from ..permavid.strides import MAX_STRIDE, WAN, Strides
from ..permavid.studio.painting import with_poster
from ..permavid.world import World
from ..permavid.world.delivery import Shot
from .host import folders, made, tensors
from .host.declaring import integer, node, output, socket, switch, text
from .host.showing import previews
from .host.sockets import ANY_FRAME, PATH, RETRIEVAL_IN, overlap_in, path_in, world_in

_BLOCK = 8
"""Pictures are compared in squares of this many pixels, so that a small thing that has moved is noticed."""
_SAME_PICTURE = 3
"""Levels by which a square may differ, on average, from the picture that was painted on. A rerun rounds otherwise."""
_OUTDATED = "The painting was made on another picture, so it is left out. Press 'paint or mask' to paint on this one."


@node("PermaVidView", "Current View", "look", is_output_node=True)
@output(io.Image, "image", "The frame, with anything that was painted on it.")
@output(io.Image, "depth", "Its depth: near is white; far and unknown are black.")
@output(io.String, "prompt", "The prompt for the frames to come.")
@output(PATH, "path", "The pose of every frame so far.")
@output(io.Int, "frames", "The length of the video so far.")
@output(io.Mask, "mask", "What was masked in the mask editor. Else it is blank.")
def current_view(
    world: World = world_in(),
    frame: int = integer(-1, ANY_FRAME, "Counted from 0. -1 is the last frame, the current view."),
    *,
    image: str = text("", "The mask editor's file.", check=folders.chosen),  # That editor needs this very name.
    full_size: bool = switch(False, "Shows the frame at the size of your clip or photo."),
    poster: Tensor | None = socket(io.Image, "A picture to lay into what you mask, in perspective."),
) -> io.NodeOutput:
    """Shows the current view or an earlier frame, to paint on or to give to an image editor."""
    made.list_inputs(world=world)
    frame = world.memory.checked_frame(frame)
    view = Shot.of(world).picture(frame) if full_size else world.frame(frame)
    depth = depth_pictures([world.memory.depth(frame)])[0]
    painting = _painting(image, view) if image else None
    picture, mask = painting or (view, None)
    if poster is not None and mask is not None:
        picture, mask = with_poster(picture, tensors.picture(poster), mask)
    mask = np.zeros(picture.shape[:2]) if mask is None else mask
    pictures, masks = (tensors.image_of(picture), tensors.image_of(depth)), tensors.mask_batch([mask])
    shown: dict[str, Any] = previews(torch.cat([pictures[0], 1 - masks[..., None] * (poster is None)], dim=-1))
    if image and not painting:
        shown |= {"permavid_warning": [_OUTDATED], "permavid_outdated": [image]}
    return io.NodeOutput(*pictures, world.prompt, world.path, len(world), masks, ui=shown)


def _painting(name: str, view: np.ndarray) -> Painting | None:
    """Read a painting, or give None if it was made on another picture, which the mask editor saves beside it."""
    file = folders.existing(name)
    unpainted = file.with_name(file.name.replace("clipspace-painted-masked-", "clipspace-mask-"))
    if unpainted != file and unpainted.is_file():
        before = read_painting(unpainted, view).image
        if before.shape != view.shape or cv2.blur(cv2.absdiff(before, view), (_BLOCK, _BLOCK)).max() > _SAME_PICTURE:
            return None
    return read_painting(file, view)


@node("PermaVidFrames", "Frames", "look")
@output(io.Image, "images", "In time order.")
def some_frames(
    world: World = world_in(),
    start: int = integer(0, ANY_FRAME, "The first frame, counted from 0. A negative number counts from the end."),
    count: int = integer(49, (1, MAX_FRAMES), "At most this many. Each takes 5 MB at 832×480."),
    every: int = integer(1, (1, MAX_FRAMES), "2 takes every second frame."),
) -> io.NodeOutput:
    """Some of the video's frames as an IMAGE batch, for an upscaler or a frame interpolator."""
    frames = range(world.memory.checked_frame(start), len(world), every)[:count]
    return io.NodeOutput(tensors.image_batch(map(world.frame, frames), len(frames), world.size))


@node("PermaVidBanks", "Memory Banks", "look")
@output(io.Image, "rgb", "Frames that no edit has outdated.")
@output(io.Image, "depth", "Near is white. An empty bank gives one black picture.")
def memory_banks(
    world: World = world_in(),
    limit: int = integer(24, (1, MAX_FRAMES), "The most entries of each bank, spread evenly over time."),
) -> io.NodeOutput:
    """The valid entries of the RGB bank and of the depth bank, as the model would be given them."""
    index = world.memory.index
    rgb, depth = (spread(np.flatnonzero(valid), limit).tolist() for valid in (index.rgb_valid, index.depth_valid))
    return io.NodeOutput(
        _reference_batch(world, [Reference(frame, "rgb") for frame in rgb], Retrieval()),
        _reference_batch(world, [Reference(frame, "depth") for frame in depth], Retrieval()),
    )


@node("PermaVidRetrieve", "Retrieve", "look")
@output(io.Image, "references", "In time order. If there are none, one black picture.")
@output(io.String, "summary", "Each one's frame, and whether it is RGB or depth.")
def retrieve(
    world: World = world_in(), path: CameraPath = path_in(), *, retrieval: Retrieval | None = RETRIEVAL_IN
) -> io.NodeOutput:
    """The references that the permavid method would get for the next chunk."""
    references = next_references(world, path, retrieval)
    return io.NodeOutput(_reference_batch(world, references, retrieval or Retrieval()), _listed(references))


@node("PermaVidWarp", "Warp Memory", "look")
@output(io.Image, "control_video", "For VACE: colour to keep, depth to follow, holes.")
@output(io.Mask, "control_masks", "1 where the model generates.")
@output(io.Image, "colour", "Colour alone, with the hole colour where the mask is 1.")
@output(io.Image, "depth", "Depth alone: near is white; far and unknown are black.")
def warp_memory(
    world: World = world_in(),
    path: CameraPath = path_in(),
    depth_only: bool = switch(False, "Keeps no colour after the first frame, and steers by depth alone."),
    *,
    overlap: int = overlap_in(1),
    frame_rule: str = text(
        WAN.rule, "The lengths that the model takes: 4n+1 for Wan, 8n+1 for LTX, n for any.", check=Strides.of
    ),
    size_step: int = integer(
        WAN.patch, (1, MAX_STRIDE), "The pictures are stretched to multiples of this: 16 for Wan, 32 for LTX."
    ),
    hole_colour: str = text(
        "#7f7f7f", "What the model reads as missing: gray for Wan, #66ff00 for LTX's inpainting.", check=parse_colour
    ),
    sure_only: bool = switch(
        True,
        "On for a model that copies what it is shown. Off for one trained on raw warps: all known colour is shown, "
        "and holes don't grow.",
    ),
    mixed: bool = switch(
        True, "Off for Wan 2.2 VACE-Fun, which takes colour to keep or depth to follow, but not both."
    ),
) -> io.NodeOutput:
    """Memory warped along a path, as the guide for any video model. Remember takes that model's frames back."""
    strides, hole = Strides.of(frame_rule, size_step), parse_colour(hole_colour)
    size = strides.snapped(world.size)
    tensors.check_fits(3 * strides.padded(len(path)), size)
    request = world.request(path, strides=strides)
    if request.path.travels and not world.memory.index.inverse_depth[-1].any():
        raise InputError(
            "This world has no depth, so its memory can't be warped along a path that travels. "
            "Connect `depth` or `depth_model` to Start World."
        )
    control = control_for(request, depth_only=depth_only, overlap=overlap, hole=hole, sure_only=sure_only, mixed=mixed)
    guides = control.video, control.colour, control.depth[..., None]
    video, colour, depth = (tensors.image_batch(frames, len(frames), size) for frames in guides)
    return io.NodeOutput(video, tensors.mask_batch(control.mask), colour, depth)


@node("PermaVidInspect", "Inspect Memory", "look", is_output_node=True)
@output(io.Image, "map", "Stored surfaces, cameras and edits, from above.")
@output(io.Image, "sheet", "Stored frames, edits, references and coverage.")
@output(io.String, "summary", "The same in words.")
def inspect_memory(
    world: World = world_in(),
    *,
    path: CameraPath | None = path_in("A coming path, to see its references and its coverage."),
    retrieval: Retrieval | None = RETRIEVAL_IN,
) -> io.NodeOutput:
    """Shows what memory holds, what each edit invalidated, and what the next chunk will be given."""
    images = [tensors.image_of(draw(world, path, retrieval)) for draw in (draw_map, draw_sheet)]
    report = summary(world)
    lines = [f"{len(world)} frames: {report['rgb_entries']} valid as RGB, {report['depth_entries']} as depth."]
    lines += map(describe_edit, report["edits"])
    lines += [] if path is None else [_listed(next_references(world, path, retrieval))]
    return io.NodeOutput(*images, "\n".join(lines), ui=previews(*images))


def _reference_batch(world: World, references: list[Reference], retrieval: Retrieval) -> Tensor:
    """Draw references as the model is given them, or one black picture if there are none: an IMAGE can't be empty."""
    if not references:
        return tensors.image_of(np.zeros_like(world.view))
    images = (reference_pictures(world.memory, [reference], retrieval)[0] for reference in references)
    return tensors.image_batch(images, len(references), world.size)


def _listed(references: Iterable[Reference]) -> str:
    return f"References: {', '.join(f'frame {one.frame} as {one.modality}' for one in references) or 'none'}."
