"""Nodes that write files. None replaces an earlier one."""

import re
import time
import uuid
import weakref
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from comfy_api.latest import InputImpl, io

from ..permavid.camera import CameraPath
from ..permavid.camera.formats.conventions import CHOICES, EULER_ORDERS
from ..permavid.camera.formats.saving import SAVED_SUFFIXES
from ..permavid.errors import InputError
from ..permavid.limits import MAX_DELIVERED_SIDE, MAX_FRAMES, PASSES
from ..permavid.memory.full_size import full_size
from ..permavid.world import World
from ..permavid.world.delivery import PASS_FORMATS, Shot, export_passes
from ..permavid.world.export import SPLAT_FORMATS, coloured_points, export_splat_folder
from .host import folders, progress, tensors
from .host.checks import verdict
from .host.showing import noted
from .host.sockets import path_in, schema, world_in, world_out
from .host.stock import stock

_written: dict[Path, str] = {}
"""Each output, with the name that it was saved under."""
_lost: Counter[str] = Counter()


def name_in(default: str) -> io.Input:
    return io.String.Input("name", default=default, tooltip="Goes under output/permavid/, with a new number each time.")


def saved(output: Path, *results: Any) -> io.NodeOutput:
    return io.NodeOutput(*results, ui=dict.fromkeys(("text", "permavid_download"), [folders.shown(output)]) | noted())


def _dated(name: str) -> str:
    """Fill in each `%date:yyyy-MM-dd%` in a name, as the browser does for Save Image."""
    now = time.localtime()
    parts = dict(zip("yMdhms", now, strict=False))

    def filled(field: re.Match[str]) -> str:
        return str(parts[field[0][0]] % (100 if field[0] == "yy" else 10_000)).zfill(len(field[0]))

    return re.sub(r"%date:([^%]*)%", lambda date: re.sub(r"yyyy|yy|MM?|dd?|hh?|mm?|ss?", filled, date[1]), name)


class Saver(io.ComfyNode):
    """A node with a `name`. A bad one is refused when the workflow is queued, and not after hours of work."""

    @classmethod
    def validate_inputs(cls, name: str | None) -> bool | str:
        return verdict(folders.check_name, name and _dated(name))

    @classmethod
    def fingerprint_inputs(cls, name: str | None = None, **_: Any) -> int:
        """Return a number that grows when an output is deleted, so that ComfyUI's cache doesn't stand in for it."""
        for output in [output for output in _written if not output.exists()]:
            _lost[_written.pop(output)] += 1
        return _lost.total() if name is None else _lost[name]

    @classmethod
    def place(cls, name: str, suffix: str = "") -> Path:
        output = folders.new_output(_dated(name), suffix)
        _written[output] = name
        return output


def _range_inputs() -> list[io.Input]:
    tooltips = {"first_frame": "Counted from 0.", "last_frame": "It is included. -1 is the world's last."}
    return [
        io.Int.Input(name, default=default, min=-MAX_FRAMES, max=MAX_FRAMES, optional=True, tooltip=tooltip)
        for default, (name, tooltip) in zip((0, -1), tooltips.items(), strict=True)
    ]


def _size_inputs() -> list[io.Input]:
    """The inputs that World to Video and Export Shot have last."""
    size = "0 follows the picture's shape, and another shape crops. Both at 0 give the footage's size, or the world's."
    shot = "Only this one of the shots between cuts, counted from 1. 0 is all of them."
    model = "From Load Upscale Model. It enlarges what was generated; your own photo or footage gives its own detail."
    return [
        *(
            io.Int.Input(side, default=0, min=0, max=MAX_DELIVERED_SIDE, optional=True, tooltip=size)
            for side in ("width", "height")
        ),
        io.Int.Input("shot", default=0, min=0, max=MAX_FRAMES, optional=True, advanced=True, tooltip=shot),
        io.UpscaleModel.Input("upscale_model", optional=True, tooltip=model),
    ]


def _shot(
    world: World,
    fps: float = 0,
    first_frame: int = 0,
    last_frame: int = -1,
    width: int = 0,
    height: int = 0,
    shot: int = 0,
    upscale_model: Any = None,
) -> Shot:
    def upscale(picture: np.ndarray) -> np.ndarray:
        larger = stock("ImageUpscaleWithModel", upscale_model=upscale_model, image=tensors.image_of(picture))
        return tensors.picture(larger)

    shape = np.divide(*full_size(world.memory))
    size = (width or 2 * round(height * shape / 2), height or 2 * round(width / shape / 2)) if width or height else None
    return Shot.of(
        world, first_frame, last_frame, fps, size=size, number=shot or None, upscale=upscale_model and upscale
    )


def _ticks(count: int) -> Callable[[], object]:
    """Give a function that moves the progress bar on by one of so many steps."""
    return partial(next, progress.counted(range(count), count))


class _TemporaryName(str):
    """A file's name, which deletes the file when the last VIDEO that holds it is gone."""

    def __init__(self, file: Path) -> None:
        weakref.finalize(self, file.unlink, missing_ok=True)


class VideoNode(io.ComfyNode):
    """The whole video, for Save Video. It stays on disk, so any length fits in RAM."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        tooltip = "Frames a second. 0 is the world's own: its footage's, or else 16, at which Wan 2.1 was trained."
        inputs = [
            world_in(),
            io.Float.Input("fps", default=0, min=0, max=240, step=1, tooltip=tooltip),
            *_range_inputs(),
            *_size_inputs(),
        ]
        outputs = [io.Video.Output(tooltip="H.264 in an MP4 file. Footage has its own size, bit depth and sound.")]
        return schema(cls, "PermaVidVideo", "World to Video", "save", inputs, outputs)

    @classmethod
    def execute(cls, world: World, **inputs: Any) -> io.NodeOutput:
        file, shot = folders.scratch() / f"video-{uuid.uuid4().hex}.mp4", _shot(world, **inputs)
        shot.write_video(file, on_frame=_ticks(len(shot)))
        return io.NodeOutput(InputImpl.VideoFromFile(_TemporaryName(file)), ui=noted())


class SaveWorldNode(Saver):
    """Saves a world with its memory, for Load World or the command line."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        inputs, outputs = [world_in(), name_in("world")], [world_out("The same world.")]
        return schema(cls, "PermaVidSaveWorld", "Save World", "save", inputs, outputs, is_output_node=True)

    @classmethod
    def execute(cls, world: World, name: str) -> io.NodeOutput:
        world.save(folder := cls.place(name))
        return saved(folder, world)


class SaveCameraNode(Saver):
    """Saves a camera path for Blender or Nuke, or as the pose rows that CameraCtrl and Load Camera read."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        formats = "txt is RealEstate10K rows; chan is for Nuke or Blender; gltf and glb are for any 3D program."
        rare: dict[str, Any] = {"optional": True, "advanced": True}
        inputs = [
            path_in("Any path. Current View gives a whole world's."),
            name_in("camera"),
            io.Combo.Input("format", [suffix[1:] for suffix in SAVED_SUFFIXES], optional=True, tooltip=formats),
            world_in("Gives the frame rate, the vertical and the points.", True),
            io.Boolean.Input(
                "points", default=False, optional=True, tooltip="Puts the world's points in a gltf or glb."
            ),
            io.Combo.Input(
                "order", list(EULER_ORDERS), tooltip="Of a chan's turns: zxy is Nuke's, xyz Blender's.", **rare
            ),
            io.Combo.Input("up", list(CHOICES["up"]), tooltip="The axis that points up in a chan.", **rare),
            io.Float.Input("scale", default=1, min=1e-6, max=1e6, tooltip="Units to the metre: 100 for cm.", **rare),
        ]
        return schema(cls, "PermaVidSaveCamera", "Save Camera", "save", inputs, [], is_output_node=True)

    @classmethod
    def execute(
        cls,
        path: CameraPath,
        name: str,
        format: str = "txt",
        world: World | None = None,
        points: bool = False,
        order: str = "zxy",
        up: str = "y",
        scale: float = 1,
    ) -> io.NodeOutput:
        how: dict[str, Any] = {"order": order, "up": up} if format == "chan" else {}
        if world is not None:
            how |= {"fps": world.fps, "down": world.memory.down, "points": coloured_points(world) if points else None}
        elif points:
            raise InputError("Connect the world whose points are to be saved.")
        path.save(file := cls.place(name, f".{format}"), scale=scale, **how)
        return saved(file)


class ExportSplatNode(Saver):
    """Writes the valid memory as a folder for splat training: frames, cameras and a point cloud."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        tooltip = "nerfstudio writes transforms.json; colmap writes a model in sparse/0."
        inputs = [world_in(), name_in("splat"), io.Combo.Input("format", list(SPLAT_FORMATS), tooltip=tooltip)]
        return schema(cls, "PermaVidExportSplat", "Export for Splats", "save", inputs, [], is_output_node=True)

    @classmethod
    def execute(cls, world: World, name: str, format: str) -> io.NodeOutput:
        export_splat_folder(world, folder := cls.place(name), format)
        return saved(folder)


class ExportShotNode(Saver):
    """Writes the shot for editing or compositing: ProRes, or numbered pictures with depth and mattes."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        tooltips = {
            "rgb": "The picture.",
            "depth": "Metres in an EXR, millimetres in a PNG.",
            "generated": "A matte of all that your own photo or footage doesn't supply.",
            "moving": "A matte of what moves.",
            "edits": "A matte of local edits.",
        }
        tooltip = (
            "prores is a .mov file and mp4 is H.264, both with the footage's sound and timecode. "
            "exr and png write a folder for each pass that is switched on."
        )
        inputs = [
            world_in(),
            name_in("shot"),
            io.Combo.Input("format", ["prores", *PASS_FORMATS, "mp4"], tooltip=tooltip),
            *_range_inputs(),
            *(io.Boolean.Input(name, default=True, optional=True, tooltip=tooltips[name]) for name in PASSES),
            *_size_inputs(),
        ]
        return schema(cls, "PermaVidExportShot", "Export Shot", "save", inputs, [], is_output_node=True)

    @classmethod
    def execute(cls, world: World, name: str, format: str, **inputs: Any) -> io.NodeOutput:
        passes = [one for one in PASSES if inputs.pop(one, True)]
        shot = _shot(world, **inputs)
        if format in PASS_FORMATS:
            on_file = _ticks(len(passes) * len(shot))
            export_passes(world, output := cls.place(name), format, passes, shot, on_file=on_file)
        else:
            output = cls.place(name, ".mov" if format == "prores" else ".mp4")
            shot.write_video(output, format == "prores", _ticks(len(shot)))
        return saved(output)


NODES = (VideoNode, SaveWorldNode, SaveCameraNode, ExportShotNode, ExportSplatNode)
