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
from ..permavid.studio.painting import painted
from ..permavid.world import World
from .host import made, progress, sockets, tensors
from .host.declaring import choice, integer, node, output, socket, text
from .host.showing import world_output
from .host.sockets import ANY_FRAME, DEPTH_MODEL, WORLD, depth_in, depth_kind_in, path_in, prompt_in, world_in
from .host.takes import Takes

GEOMETRY = {"auto": None, "changed": True, "unchanged": False}
_MASK_PIXELS = 2**27
"""The most pixels in all of Remove's masks together, so that a long clip's take no more than 0.5 GB."""
_REFRAME = "Reframes to this {}, by seeing more and not by cropping. 0 keeps the clip's."


@node("PermaVidEdit", "Edit", "edit", has_intermediate_output=True)
@output(WORLD, "world", "Its last frame is the edited picture.")
@output(io.Mask, "mask", "The region that counted as edited.")
@output(io.String, "decision", "The scope, and how much memory was forgotten.")
def edit(
    world: World = world_in(),
    image: Tensor = socket(io.Image, "The current view after the edit. It may have another size."),
    scope: str = choice(
        SCOPES,
        "global forgets all colour and keeps depth. local forgets one region. grade recolours all of memory, for a "
        "change of light. auto decides between global and local.",
    ),
    geometry: str = choice(
        GEOMETRY, "Whether a local edit changed the scene's shape, so that its old depth is forgotten too."
    ),
    prompt: str = prompt_in("Describes the scene from here on. If empty, the old prompt stays, in the new look."),
    *,
    mask: Tensor | None = socket(io.Mask, "The edited region. If blank, it is found from the pictures."),
    depth: Any = depth_in("the edited picture"),
    depth_model: DepthPredictor | None = socket(
        DEPTH_MODEL, "Estimates the depth of a changed shape. Without it or depth, that is guessed."
    ),
    earlier_masks: Tensor | None = socket(
        io.Mask, "The old object in each frame from the first, as SAM 3 tracks it. Else its shape decides."
    ),
    fade: int = integer(0, (0, MAX_FRAMES), "Frames over which a grade comes in."),
    depth_kind: str = depth_kind_in(),
) -> io.NodeOutput:
    """Replaces the current view with an edit of it, from any editor, and forgets what the edit contradicts."""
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
    return world_output(world, tensors.mask_batch([world.edits[-1].mask]), decision, note=note)


@node("PermaVidCut", "Cut to Frame", "edit", has_intermediate_output=True)
@output(WORLD, "world", "With one new frame: that view, as memory now has it.")
def cut(
    world: World = world_in(),
    frame: int = integer(0, ANY_FRAME, "Counted from 0. A negative number counts from the end."),
) -> io.NodeOutput:
    """Makes an earlier frame's view the current one, so that anything in the shot can be edited."""
    made.list_inputs(world=world)
    return world_output(world.cut_to(frame))


@node("PermaVidRemove", "Remove", "edit", has_intermediate_output=True)
@output(WORLD, "world", "For Replay.")
@output(io.Mask, "masks", "What is removed from each frame, at a small size.")
@output(io.String, "report", "Which frames change, and how much of the fill is real.")
def remove(
    world: World = world_in("The clip."),
    frame: int = integer(0, (0, MAX_FRAMES), "The frame in which the thing is picked."),
    points: str = text("", "Clicks on the thing, as fractions of the picture: [[0.4, 0.6]]. The player fills this in."),
    box: str = text("", "A box around the thing, as fractions of the picture: [left, top, right, bottom]."),
    *,
    mask: Tensor | None = socket(io.Mask, "The thing in that frame, or in each frame as SAM 3 tracks it."),
    strokes: str = text("", "What the player's brush has painted."),
) -> io.NodeOutput:
    """Takes a thing out of the whole clip, with its shadow and what it carries. Replay then shows what lay behind."""
    made.list_inputs(world=world)
    masks, brushed, bar = tensors.masks(mask), painted(strokes, world.size), progress.shares()
    corners, clicks = _numbers("box", box), _numbers("points", points)
    if masks and len(masks) > 1:
        world = world.remove(masks, on_progress=bar)
    elif masks or brushed is not None:
        world = world.remove(masks[0] if masks else brushed, frame=frame, on_progress=bar)
    elif corners is not None or clicks is not None:
        world = world.remove(frame=frame, box=corners, points=clicks if corners is None else None, on_progress=bar)
    else:
        raise InputError("Click the thing in the player, or connect `mask`.")
    report = Tally.of(world.edits[-1].recipe).in_words(sampled=True)
    size = grid(_MASK_PIXELS // len(world), world.size)
    removed = [resized_mask(world.removed(number), size) for number in range(len(world))]
    return world_output(world, tensors.mask_batch(removed), report, note=report)


def _numbers(widget: str, pairs: str) -> np.ndarray | None:
    try:
        return np.reshape(np.array(json.loads(pairs), float), (-1, 2)) if pairs.strip("[] ") else None
    except (ValueError, TypeError):
        raise InputError(f"`{widget}` holds pairs of numbers in brackets, such as [0.2, 0.3, 0.4, 0.8].") from None


@node("PermaVidReplay", "Replay", "edit", has_intermediate_output=True)
@output(WORLD, "world", "A new world, with every shot. Only what memory lacked was generated.")
def replay(
    world: World = world_in("The video, with its edits."),
    generator: Generator = sockets.GENERATOR_IN,
    seed: int = sockets.SEED,
    chunk_frames: int = sockets.CHUNK_FRAMES,
    *,
    stabilise: str = choice(["off", *STEADINESS], "Steadies the camera, with no crop."),
    script: str = text("", "A move to add, such as 'orbit left 10'."),
    path: CameraPath | None = path_in(
        "Another camera: one pose for each frame, in the coordinates of the saved camera."
    ),
    width: int = integer(0, (0, MAX_SIDE), _REFRAME.format("width")),
    height: int = integer(0, (0, MAX_SIDE), _REFRAME.format("height")),
) -> io.NodeOutput:
    """Films the video again with every edit in force from the first frame, from its own camera or another."""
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
    return world_output(world, note=str(Tally.of_replay(world.memory.records)))


@node("PermaVidPrompt", "Set Prompt", "edit")
@output(WORLD, "world", "With the new prompt.")
def set_prompt(world: World = world_in(), prompt: str = prompt_in()) -> io.NodeOutput:
    """Changes the prompt for the frames to come."""
    return io.NodeOutput(world.with_prompt(prompt))
