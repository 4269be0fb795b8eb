"""The node that shows a frame, and takes what is painted on it in ComfyUI's mask editor."""

from typing import Any

import cv2
import numpy as np
import torch
from comfy_api.latest import io

from ..permavid.limits import MAX_FRAMES
from ..permavid.memory.pictures import depth_pictures
from ..permavid.story.painting import Painting, read_painting
from ..permavid.studio.poster import with_poster
from ..permavid.world import World
from ..permavid.world.delivery import Shot
from .host import folders, made, tensors
from .host.checks import verdict
from .host.showing import previews
from .host.sockets import PATH, schema, world_in

_BLOCK = 8
"""Pictures are compared in squares of this many pixels, so that a small thing that has moved is noticed."""
_SAME_PICTURE = 3
"""Levels by which a square may differ, on average, from the picture that was painted on. A rerun rounds otherwise."""
_OUTDATED = "The painting was made on another picture, so it is left out. Press 'paint or mask' to paint on this one."


class ViewNode(io.ComfyNode):
    """Shows the current view or an earlier frame, to paint on or to give to an image editor."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        tooltip = "Counted from 0. -1 is the last frame, the current view."
        inputs = [
            world_in(),
            io.Int.Input("frame", default=-1, min=-MAX_FRAMES, max=MAX_FRAMES, tooltip=tooltip),
            # The mask editor saves to the widget of this name.
            io.String.Input("image", default="", optional=True, tooltip="The mask editor's file."),
            io.Boolean.Input(
                "full_size", default=False, optional=True, tooltip="Shows the frame at the size of your clip or photo."
            ),
            io.Image.Input("poster", optional=True, tooltip="A picture to lay into what you mask, in perspective."),
        ]
        outputs = [
            io.Image.Output(display_name="image", tooltip="The frame, with anything that was painted on it."),
            io.Image.Output(display_name="depth", tooltip="Its depth: near is white; far and unknown are black."),
            io.String.Output(display_name="prompt", tooltip="The prompt for the frames to come."),
            PATH.Output(display_name="path", tooltip="The pose of every frame so far."),
            io.Int.Output(display_name="frames", tooltip="The length of the video so far."),
            io.Mask.Output(display_name="mask", tooltip="What was masked in the mask editor. Else it is blank."),
        ]
        return schema(cls, "PermaVidView", "Current View", "look", inputs, outputs, is_output_node=True)

    @classmethod
    def validate_inputs(cls, image: str | None = None) -> bool | str:
        return verdict(folders.existing, image or None)

    @classmethod
    def execute(
        cls, world: World, frame: int, image: str = "", full_size: bool = False, poster: torch.Tensor | None = None
    ) -> io.NodeOutput:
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
