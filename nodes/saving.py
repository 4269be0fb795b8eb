"""Nodes that write files. None replaces an earlier one."""

import re
import time
import uuid
import weakref
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from comfy import model_management
from comfy_api.latest import InputImpl, io

from ..permavid.camera import CameraPath
from ..permavid.camera.formats.conventions import CHOICES, EULER_ORDERS
from ..permavid.camera.formats.saving import SAVED_SUFFIXES
from ..permavid.errors import InputError
from ..permavid.limits import MAX_DELIVERED_SIDE, MAX_FRAMES
from ..permavid.memory.full_size import full_size
from ..permavid.world import World
from ..permavid.world.delivery import PASS_FORMATS, Shot, export_passes
from ..permavid.world.export import SPLAT_FORMATS, coloured_points, export_splat_folder
from .host import folders, progress, tensors
from .host.declaring import choice, integer, node, number, output, socket, switch, text
from .host.showing import noted, previews
from .host.sockets import ANY_FRAME, WORLD, path_in, world_in
from .host.stock import stock

METRICS = ("psnr", "ssim", "reversion", "drift", "joins")
"""The metrics that need no weights, since a node downloads nothing."""

_FIRST_FRAME = integer(0, ANY_FRAME, "Counted from 0.")
_LAST_FRAME = integer(-1, ANY_FRAME, "It is included. -1 is the world's last.")
_SIDE = integer(
    0,
    (0, MAX_DELIVERED_SIDE),
    "0 follows the picture's shape, and another shape crops. Both at 0 give the footage's size, or the world's.",
)
_SHOT = integer(
    0, (0, MAX_FRAMES), "Only this one of the shots between cuts, counted from 1. 0 is all of them.", advanced=True
)
_UPSCALE_MODEL = socket(
    io.UpscaleModel,
    "From Load Upscale Model. It enlarges what was generated; your own photo or footage gives its own detail.",
)

_written: dict[Path, str] = {}
"""Each output, with the name that it was saved under."""
_lost: Counter[str] = Counter()


def _name_in(default: str) -> Any:
    """Declare the name to save under. A bad one is refused when the workflow is queued, not after hours of work."""
    tooltip = "Goes under output/permavid/, with a new number each time."
    return text(default, tooltip, check=lambda name: folders.check_name(_dated(name)), state=_times_lost)


def _dated(name: str) -> str:
    """Fill in each `%date:yyyy-MM-dd%` in a name, as the browser does for Save Image."""
    now = time.localtime()
    parts = dict(zip("yMdhms", now, strict=False))

    def filled(field: re.Match[str]) -> str:
        return str(parts[field[0][0]] % (100 if field[0] == "yy" else 10_000)).zfill(len(field[0]))

    return re.sub(r"%date:([^%]*)%", lambda date: re.sub(r"yyyy|yy|MM?|dd?|hh?|mm?|ss?", filled, date[1]), name)


def _times_lost(name: str | None) -> int:
    """Count the outputs of this name that have been deleted, so that ComfyUI's cache doesn't stand in for one."""
    for place in [place for place in _written if not place.exists()]:
        _lost[_written.pop(place)] += 1
    return _lost.total() if name is None else _lost[name]


def _place(name: str, suffix: str = "") -> Path:
    _written[place := folders.new_output(_dated(name), suffix)] = name
    return place


def _saved(place: Path, *results: Any) -> io.NodeOutput:
    return io.NodeOutput(*results, ui=dict.fromkeys(("text", "permavid_download"), [folders.shown(place)]) | noted())


def _shot(world: World, first: int, last: int, width: int, height: int, shot: int, model: Any, fps: float = 0) -> Shot:
    """Take the part of a video that the widgets name, at their size. `model` is an upscale model, or None."""

    def upscale(picture: np.ndarray) -> np.ndarray:
        return tensors.picture(stock("ImageUpscaleWithModel", upscale_model=model, image=tensors.image_of(picture)))

    shape = np.divide(*full_size(world.memory))
    size = (width or 2 * round(height * shape / 2), height or 2 * round(width / shape / 2)) if width or height else None
    return Shot.of(world, first, last, fps, size=size, number=shot or None, upscale=model and upscale)


class _TemporaryName(str):
    """A file's name, which deletes the file when the last VIDEO that holds it is gone."""

    def __init__(self, file: Path) -> None:
        weakref.finalize(self, file.unlink, missing_ok=True)


@node("PermaVidVideo", "World to Video", "save")
@output(io.Video, "VIDEO", "H.264 in an MP4 file. Footage has its own size, bit depth and sound.")
def world_to_video(
    world: World = world_in(),
    fps: float = number(
        0,
        (0, 240),
        "Frames a second. 0 is the world's own: its footage's, or else 16, at which Wan 2.1 was trained.",
        step=1,
    ),
    *,
    first_frame: int = _FIRST_FRAME,
    last_frame: int = _LAST_FRAME,
    width: int = _SIDE,
    height: int = _SIDE,
    shot: int = _SHOT,
    upscale_model: Any = _UPSCALE_MODEL,
) -> io.NodeOutput:
    """The whole video, for Save Video. It stays on disk, so any length fits in RAM."""
    video = _shot(world, first_frame, last_frame, width, height, shot, upscale_model, fps)
    video.write_video(file := folders.scratch() / f"video-{uuid.uuid4().hex}.mp4", on_frame=progress.ticks(len(video)))
    return io.NodeOutput(InputImpl.VideoFromFile(_TemporaryName(file)), ui=noted())


@node("PermaVidSaveWorld", "Save World", "save", is_output_node=True)
@output(WORLD, "world", "The same world.")
def save_world(world: World = world_in(), name: str = _name_in("world")) -> io.NodeOutput:
    """Saves a world with its memory, for Load World or the command line."""
    world.save(folder := _place(name))
    return _saved(folder, world)


@node("PermaVidSaveCamera", "Save Camera", "save", is_output_node=True)
def save_camera(
    path: CameraPath = path_in("Any path. Current View gives a whole world's."),
    name: str = _name_in("camera"),
    *,
    format: str = choice(
        [suffix[1:] for suffix in SAVED_SUFFIXES],
        "txt is RealEstate10K rows; chan is for Nuke or Blender; gltf and glb are for any 3D program.",
    ),
    world: World | None = world_in("Gives the frame rate, the vertical and the points."),
    points: bool = switch(False, "Puts the world's points in a gltf or glb."),
    order: str = choice(EULER_ORDERS, "Of a chan's turns: zxy is Nuke's, xyz Blender's.", advanced=True),
    up: str = choice(CHOICES["up"], "The axis that points up in a chan.", advanced=True),
    scale: float = number(1, (1e-6, 1e6), "Units to the metre: 100 for cm.", advanced=True),
) -> io.NodeOutput:
    """Saves a camera path for Blender or Nuke, or as the pose rows that CameraCtrl and Load Camera read."""
    how: dict[str, Any] = {"order": order, "up": up} if format == "chan" else {}
    if world is not None:
        how |= {"fps": world.fps, "down": world.memory.down, "points": coloured_points(world) if points else None}
    elif points:
        raise InputError("Connect the world whose points are to be saved.")
    path.save(file := _place(name, f".{format}"), scale=scale, **how)
    return _saved(file)


@node("PermaVidExportShot", "Export Shot", "save", is_output_node=True)
def export_shot(
    world: World = world_in(),
    name: str = _name_in("shot"),
    format: str = choice(
        ["prores", *PASS_FORMATS, "mp4"],
        "prores is a .mov file and mp4 is H.264, both with the footage's sound and timecode. "
        "exr and png write a folder for each pass that is switched on.",
    ),
    *,
    first_frame: int = _FIRST_FRAME,
    last_frame: int = _LAST_FRAME,
    rgb: bool = switch(True, "The picture."),
    depth: bool = switch(True, "Metres in an EXR, millimetres in a PNG."),
    generated: bool = switch(True, "A matte of all that your own photo or footage doesn't supply."),
    moving: bool = switch(True, "A matte of what moves."),
    edits: bool = switch(True, "A matte of local edits."),
    width: int = _SIDE,
    height: int = _SIDE,
    shot: int = _SHOT,
    upscale_model: Any = _UPSCALE_MODEL,
) -> io.NodeOutput:
    """Writes the shot for editing or compositing: ProRes, or numbered pictures with depth and mattes."""
    video = _shot(world, first_frame, last_frame, width, height, shot, upscale_model)
    if format in PASS_FORMATS:
        switches = {"rgb": rgb, "depth": depth, "generated": generated, "moving": moving, "edits": edits}
        passes = [one for one, wanted in switches.items() if wanted]
        tick = progress.ticks(len(passes) * len(video))
        export_passes(world, place := _place(name), format, passes, video, on_file=tick)
    else:
        place = _place(name, ".mov" if format == "prores" else ".mp4")
        video.write_video(place, format == "prores", progress.ticks(len(video)))
    return _saved(place)


@node("PermaVidExportSplat", "Export for Splats", "save", is_output_node=True)
def export_for_splats(
    world: World = world_in(),
    name: str = _name_in("splat"),
    format: str = choice(SPLAT_FORMATS, "nerfstudio writes transforms.json; colmap writes a model in sparse/0."),
) -> io.NodeOutput:
    """Writes the valid memory as a folder for splat training: frames, cameras and a point cloud."""
    export_splat_folder(world, folder := _place(name), format)
    return _saved(folder)


@node("PermaVidEvaluate", "Evaluate", "look", is_output_node=True)
@output(io.String, "table", "Every figure, and the reason for any that is missing.")
@output(io.Image, "worst_pairs", "The revisits that match least, side by side.")
def evaluate_world(
    world: World = world_in("A world whose path comes back to poses that it has visited."),
    name: str = _name_in("evaluation"),
) -> io.NodeOutput:
    """Measures how well revisited views match, whether edits stayed, and how far colour drifted."""
    from ..permavid.evaluate import Footage, evaluate, write_report  # Late, so that ComfyUI starts sooner.

    result = evaluate(
        Footage.from_world(world), METRICS, tick=model_management.throw_exception_if_processing_interrupted
    )
    write_report(report := _place(name, ".html"), result)
    table, worst = result.text(), tensors.image_of(result.worst_sheet())
    shown = _saved(report, table, worst)
    shown.ui |= previews(*[worst] * bool(result.worst)) | {"permavid_table": [table]}
    return shown
