"""The pack's socket types, and the parts of a schema that several nodes share."""

from typing import Any

from comfy_api.latest import io

from ...permavid.camera.trajectory import DEFAULT_MOVE_FRAMES
from ...permavid.limits import MAX_FRAMES, MAX_OVERLAP

MAX_CHUNK_FRAMES = 401
"""The longest chunk that a widget allows, which is far more than any card holds."""
SHORTEST_MOVE = 2
"""The fewest frames in a move: the view that it starts from, and one more."""

WORLD = io.Custom("PERMAVID_WORLD")
PATH = io.Custom("PERMAVID_PATH")
GENERATOR = io.Custom("PERMAVID_GENERATOR")
RETRIEVAL = io.Custom("PERMAVID_RETRIEVAL")
EDITOR = io.Custom("PERMAVID_EDITOR")
DEPTH_MODEL = io.Custom("PERMAVID_DEPTH_MODEL")
DEPTH = io.Custom("PERMAVID_DEPTH")
"""A float32 array T×H×W of metres, with 0 for unknown."""


def schema(
    node: type, node_id: str, title: str, group: str, inputs: list[Any], outputs: list[Any], **options: Any
) -> io.Schema:
    """Describe a node to ComfyUI, under the pack's name and category, with its docstring as the description."""
    return io.Schema(
        node_id=node_id,
        display_name=f"{title} (PermaVid)",
        category=f"PermaVid/{group}",
        description=" ".join((node.__doc__ or "").split()),
        inputs=inputs,
        outputs=outputs,
        **options,
    )


def world_in(tooltip: str = "The video so far, with its memory.", optional: bool = False) -> io.Input:
    return WORLD.Input("world", tooltip=tooltip, optional=optional)


def world_out(tooltip: str) -> io.Output:
    return WORLD.Output(display_name="world", tooltip=tooltip)


def path_in(tooltip: str = "The camera's course. It starts at the current view.", optional: bool = False) -> io.Input:
    return PATH.Input("path", tooltip=tooltip, optional=optional)


def generator_in() -> io.Input:
    return GENERATOR.Input("generator", tooltip="What makes the new frames: Wan, Uni3C or Preview Generator.")


def depth_model_in(tooltip: str = "Finds the depth of new frames, without which they can't be warped.") -> io.Input:
    return DEPTH_MODEL.Input("depth_model", optional=True, tooltip=tooltip)


def depth_in(subject: str) -> io.Input:
    tooltip = f"The depth of {subject}: metres from Load Depth or Estimate Depth, or a picture in which near is white."
    return io.MultiType.Input("depth", [DEPTH, io.Image], optional=True, tooltip=tooltip)


def retrieval_in() -> io.Input:
    tooltip = "How references are picked. Without it: the fewest that cover the chunk, at most 10."
    return RETRIEVAL.Input("retrieval", optional=True, tooltip=tooltip)


def prompt_in(tooltip: str = "Describes the scene for the video model, in a sentence or two.") -> io.Input:
    return io.String.Input("prompt", multiline=True, default="", tooltip=tooltip)


def match_colour_in() -> io.Input:
    tooltip = "Corrects each chunk against the oldest memory of the same surfaces, so that colour doesn't drift."
    return io.Boolean.Input("match_colour", default=True, tooltip=tooltip)


def overlap_in(default: int) -> io.Input:
    tooltip = "Frames that a chunk shares with the video before it, so that motion goes on: for Wan, 1, 5, 9 and so on."
    return io.Int.Input("overlap", default=default, min=1, max=MAX_OVERLAP, optional=True, tooltip=tooltip)


def script_inputs(tooltip: str) -> list[io.Input]:
    editor = {"widgetType": "PERMAVID_SCRIPT"}
    return [
        io.String.Input(
            "script",
            multiline=True,
            dynamic_prompts=False,
            default="smooth\nforward 1",
            extra_dict=editor,
            tooltip=tooltip,
        ),
        io.Int.Input(
            "frames",
            default=DEFAULT_MOVE_FRAMES,
            min=SHORTEST_MOVE,
            max=MAX_FRAMES,
            tooltip="The length of a move that names none, counting the frame that it starts from.",
        ),
    ]


def loop_inputs() -> list[io.Input]:
    return [
        io.Int.Input(
            "seed",
            default=0,
            min=0,
            max=2**64 - 1,
            control_after_generate=io.ControlAfterGenerate.fixed,
            tooltip="Each chunk derives its own seed from this. Keep it fixed, and finished chunks are reused.",
        ),
        io.Int.Input(
            "chunk_frames",
            default=0,
            min=0,
            max=MAX_CHUNK_FRAMES,
            tooltip="The most frames that are sampled at once. Fewer need less VRAM. 0 is the model's own length, 49.",
        ),
        match_colour_in(),
    ]
