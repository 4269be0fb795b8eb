"""The pack's socket types, and the inputs that several nodes share."""

from typing import Any

from comfy_api.latest import io

from ...permavid.camera.trajectory import DEFAULT_MOVE_FRAMES
from ...permavid.limits import MAX_FRAMES, MAX_OVERLAP
from .declaring import integer, socket, switch, text

MAX_CHUNK_FRAMES = 401
"""The longest chunk that a widget allows, which is far more than any card holds."""
SHORTEST_MOVE = 2
"""The fewest frames in a move: the view that it starts from, and one more."""
ANY_FRAME = (-MAX_FRAMES, MAX_FRAMES)
"""The limits of a frame's number, which counts from the end if it is negative."""

WORLD = io.Custom("PERMAVID_WORLD")
PATH = io.Custom("PERMAVID_PATH")
GENERATOR = io.Custom("PERMAVID_GENERATOR")
RETRIEVAL = io.Custom("PERMAVID_RETRIEVAL")
EDITOR = io.Custom("PERMAVID_EDITOR")
DEPTH_MODEL = io.Custom("PERMAVID_DEPTH_MODEL")
DEPTH = io.Custom("PERMAVID_DEPTH")
"""A float32 array T×H×W of metres, with 0 for unknown."""

GENERATOR_IN = socket(GENERATOR, "What makes the new frames: Wan, Uni3C or Preview Generator.")
DEPTH_MODEL_IN = socket(DEPTH_MODEL, "Finds the depth of new frames, without which they can't be warped.")
RETRIEVAL_IN = socket(RETRIEVAL, "How references are picked. Without it: the fewest that cover the chunk, at most 10.")
MOVE_FRAMES = integer(
    DEFAULT_MOVE_FRAMES,
    (SHORTEST_MOVE, MAX_FRAMES),
    "The length of a move that names none, counting the frame that it starts from.",
)
SEED = integer(
    0,
    (0, 2**64 - 1),
    "Each chunk derives its own seed from this. Keep it fixed, and finished chunks are reused.",
    control_after_generate=io.ControlAfterGenerate.fixed,
)
CHUNK_FRAMES = integer(
    0,
    (0, MAX_CHUNK_FRAMES),
    "The most frames that are sampled at once. Fewer need less VRAM. 0 is the model's own length, 49.",
)
MATCH_COLOUR = switch(
    True, "Corrects each chunk against the oldest memory of the same surfaces, so that colour doesn't drift."
)


def world_in(tooltip: str = "The video so far, with its memory.") -> Any:
    return socket(WORLD, tooltip)


def path_in(tooltip: str = "The camera's course. It starts at the current view.") -> Any:
    return socket(PATH, tooltip)


def depth_in(subject: str) -> Any:
    tooltip = f"The depth of {subject}: metres from Load Depth or Estimate Depth, or a picture in which near is white."
    return socket(io.MultiType, tooltip, types=[DEPTH, io.Image])


def depth_kind_in(subject: str = "an IMAGE on `depth`") -> Any:
    return text(
        "auto",
        f"What {subject} holds: metres, millimetres, a number of units to the metre, inverse (near is white) or "
        "relative (near is black). auto goes by the file's type, and refuses a map that looks otherwise.",
    )


def prompt_in(tooltip: str = "Describes the scene for the video model, in a sentence or two.") -> Any:
    return text("", tooltip, multiline=True)


def overlap_in(default: int) -> Any:
    tooltip = "Frames that a chunk shares with the video before it, so that motion goes on: for Wan, 1, 5, 9 and so on."
    return integer(default, (1, MAX_OVERLAP), tooltip)


def script_in(tooltip: str, **hooks: Any) -> Any:
    """Declare a script, which the browser shows in the camera editor."""
    editor = {"widgetType": "PERMAVID_SCRIPT"}
    return text("smooth\nforward 1", tooltip, multiline=True, dynamic_prompts=False, extra_dict=editor, **hooks)
