"""Nodes that begin a world."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from comfy_api.latest import InputImpl, io
from PIL import Image
from torch import Tensor

from ..permavid.camera import CameraPath
from ..permavid.camera.lens import lens_for
from ..permavid.depth import DepthPredictor
from ..permavid.errors import InputError
from ..permavid.inspector import summary
from ..permavid.limits import MAX_SIDE
from ..permavid.media.depth_maps import read_depth
from ..permavid.media.images import IMAGE_SUFFIXES, as_image, size_of
from ..permavid.media.photos import HEIC_SUFFIXES, open_photo, with_lens_data
from ..permavid.media.video import CLIP_SUFFIXES, frames_between, image_files, write_video
from ..permavid.store.manifest import MANIFEST
from ..permavid.strides import WAN_FPS
from ..permavid.world import World
from ..permavid.world.creation import PIXELS, PROJECTIONS, snapped_size, with_more_moving
from ..permavid.world.footage import FootageFiles, footage_in
from .depth import depth_kind_in
from .host import folders, progress, saved, tensors
from .host.checks import verdict
from .host.showing import sketched
from .host.sockets import DEPTH_MODEL, depth_in, path_in, prompt_in, schema, world_out
from .host.takes import started
from .host.uploads import file_in

_FOLDER_HOLDS = {"auto": None, "photos": True, "image sequence": False}


def _depth_model_input() -> io.Input:
    tooltip = "Estimates the depth, if none is given."
    return DEPTH_MODEL.Input("depth_model", optional=True, lazy=True, tooltip=tooltip)


def _size_inputs() -> list[io.Input]:
    tooltip = "The working size. 0 follows the picture's shape, and another shape crops. Both at 0 give about 832×480."
    return [
        io.Int.Input(side, default=0, min=0, max=MAX_SIDE, step=16, tooltip=tooltip) for side in ("width", "height")
    ]


def _size(own: tuple[int, int], width: int, height: int) -> tuple[int, int]:
    if not width and not height:
        return snapped_size(own, PIXELS)
    return snapped_size((width or round(height * own[0] / own[1]), height or round(width * own[1] / own[0])))


def _photo(image: Tensor, file: Path | None) -> Image.Image:
    """Return an IMAGE as a photo with its file's lens data. A HEIC file is read again, since ComfyUI gives one tile."""
    if file is not None and file.suffix.lower() in HEIC_SUFFIXES:
        return open_photo(file)
    photo = Image.fromarray(tensors.picture(image))
    if file is not None:
        with suppress(OSError, Image.DecompressionBombError), Image.open(file) as original:
            with_lens_data(photo, original.getexif(), original.size)
    return photo


def _started(world: World) -> io.NodeOutput:
    found = summary(world)["start"]
    note = ". ".join(f"{name.replace('_', ' ').capitalize()}: {value}" for name, value in found.items())
    return sketched(world, note=note)


class _Starter(io.ComfyNode):
    """A node that loads its depth model only if no depth is given."""

    @classmethod
    def check_lazy_status(cls, depth: Any = None, **inputs: Any) -> list[str]:
        return ["depth_model"] if depth is None and inputs.get("depth_model", 0) is None else []


class StartNode(_Starter):
    """Begins a world with one image."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        inputs = [
            io.Image.Input("image", tooltip="The video's first frame."),
            prompt_in(),
            *_size_inputs(),
            io.Float.Input(
                "field_of_view",
                default=0,
                min=0,
                max=170,
                step=1,
                tooltip="Degrees across the image. 0 takes it from the photo's EXIF data, or from MoGe or DA3, or else "
                "assumes the lens that the weights know best.",
            ),
            depth_in("the image"),
            _depth_model_input(),
            io.Combo.Input("projection", list(PROJECTIONS), optional=True, tooltip="Whether it is a 360° panorama."),
            io.Mask.Input("moving", optional=True, tooltip="What is free to move: people, water, smoke or leaves."),
            depth_kind_in(),
        ]
        outputs = [world_out("A world of one frame, or of a look all around a panorama.")]
        options = {"has_intermediate_output": True, "hidden": [io.Hidden.dynprompt, io.Hidden.unique_id]}
        return schema(cls, "PermaVidStart", "Start World", "start", inputs, outputs, **options)

    @classmethod
    def execute(
        cls,
        image: Tensor,
        prompt: str,
        width: int,
        height: int,
        field_of_view: float,
        depth: Any = None,
        depth_model: DepthPredictor | None = None,
        projection: str = "auto",
        moving: Tensor | None = None,
        depth_kind: str = "auto",
    ) -> io.NodeOutput:
        file_behind = partial(folders.loaded_image, cls.hidden.dynprompt, cls.hidden.unique_id)
        picture = as_image(photo := _photo(image, file_behind("image")))
        depth_file = None if depth is None else file_behind("depth")  # It knows its own number of bits.
        world = World.from_image(
            photo,
            read_depth(depth_file, depth_kind) if depth_file else tensors.depth_map(depth, depth_kind),
            prompt,
            predictor=depth_model,
            intrinsics=lens_for(field_of_view, size_of(picture)) if field_of_view else None,
            size=_size(size_of(picture), width, height) if width or height else None,
            max_pixels=PIXELS,
            projection=projection,
            moving=tensors.united(moving),
            scratch=folders.scratch(),
        )
        return _started(world)


class FootageNode(_Starter):
    """Begins a world with a clip or some overlapping photos, so that you can edit it and go on from its last frame."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        inputs = [
            io.MultiType.Input(
                "footage",
                [io.Image, io.Video],
                optional=True,
                tooltip="The clip, unless `file` names it. A VIDEO is read a frame at a time.",
            ),
            path_in("One pose for each frame. Without it, the poses and the lens are measured.", optional=True),
            prompt_in(),
            *_size_inputs(),
            depth_in("each frame"),
            _depth_model_input(),
            io.Float.Input(
                "camera_scale",
                default=0,
                min=0,
                max=1e6,
                step=0.01,
                optional=True,
                tooltip="Multiplies the path's distances. 0 fits them to the depth.",
            ),
            io.Mask.Input(
                "moving",
                optional=True,
                tooltip="What is free to move, besides what is seen to: a mask for each frame, or one for the first.",
            ),
            file_in((*CLIP_SUFFIXES, *IMAGE_SUFFIXES), "A clip or a folder of photos, in place of `footage`.", True),
            depth_kind_in(),
            io.Boolean.Input(
                "track_with_mask",
                default=False,
                optional=True,
                tooltip="Keeps what `moving` covers out of the tracking, for a subject that pulls the camera along. "
                "Each change of the mask then tracks the clip again.",
            ),
            io.Combo.Input(
                "folder_holds",
                list(_FOLDER_HOLDS),
                optional=True,
                advanced=True,
                tooltip="Photos are memory, and the video opens on the last. auto goes by how far apart they are.",
            ),
        ]
        outputs = [world_out("A world that remembers the whole clip.")]
        return schema(
            cls, "PermaVidFootage", "Start from Footage", "start", inputs, outputs, has_intermediate_output=True
        )

    @classmethod
    def validate_inputs(cls, file: str | None = None) -> bool | str:
        return verdict(folders.existing, file or None)

    @classmethod
    def fingerprint_inputs(cls, file: str | None = None, **_: Any) -> Any:
        source = file and footage_in(folders.existing(file))
        return source and [folders.stamp(one) for one in (image_files(source) if source.is_dir() else [source])]

    @classmethod
    def execute(
        cls,
        footage: Any = None,
        file: str = "",
        path: CameraPath | None = None,
        moving: Tensor | None = None,
        track_with_mask: bool = False,
        prompt: str = "",
        **inputs: Any,
    ) -> io.NodeOutput:
        if footage is None and not file:
            raise InputError("There is no footage. Upload a clip or some photos, or connect `footage`.")
        masks = tensors.masks(moving)
        with _files(footage, file, path) as files:
            if masks and len(masks) > 1:
                masks = [masks[frame] for frame in files.matching(len(masks), "masks")]
            begin = partial(_tracked, files, masks if track_with_mask else None, prompt, **inputs)
            world = started(begin, prompt) if track_with_mask else started(begin, prompt, "moving")
            if masks and not track_with_mask:
                world = replace(
                    world, memory=with_more_moving(world.memory, masks, size_of(files.first), world.scratch)
                )
        return _started(world)


@contextmanager
def _files(footage: Any, name: str, path: CameraPath | None) -> Iterator[FootageFiles]:
    """Open the footage as a file. A VIDEO's own is read, since saving it again would lose frames, colour or sound."""
    if footage is None:
        yield FootageFiles.open(folders.existing(name), path)
        return
    with TemporaryDirectory(dir=folders.scratch()) as folder:
        file, frames, crop = Path(folder, "footage.mov"), None, None
        if isinstance(footage, InputImpl.VideoFromFile):
            source, window = footage.get_stream_source(), footage.get_active_trim_window()
            if isinstance(source, str):
                file = Path(source)
            else:
                file.write_bytes(source.getbuffer())
            frames = frames_between(file, *window) if any(window) else None
            if corner := getattr(footage, "_VideoFromFile__crop", None):  # Crop Video's, which has no public name.
                width, height = footage.get_dimensions()
                crop = max(corner[0], 0) // 2 * 2, max(corner[1], 0) // 2 * 2, width, height
        else:
            images = footage if isinstance(footage, Tensor) else footage.get_components().images
            fps = (path and path.notes.fps) if isinstance(footage, Tensor) else float(footage.get_frame_rate())
            write_video(file, tensors.pictures(images), fps or WAN_FPS, crf=0)
        files = FootageFiles.open(file, path, frames, crop)
        assert files.video
        with closing(files.video):
            yield files


def _tracked(
    files: FootageFiles,
    masks: list[np.ndarray] | None,
    prompt: str,
    width: int,
    height: int,
    depth: Any = None,
    depth_kind: str = "auto",
    depth_model: DepthPredictor | None = None,
    camera_scale: float = 0,
    folder_holds: str = "auto",
) -> World:
    maps = None if depth is None else tensors.depth_maps(depth, depth_kind)
    update = progress.shares()

    def on_progress(stage: str, done: int, total: int) -> None:
        if not (done and total):
            progress.say(f"{stage}: step {done}" if done else stage)
        update(done if total else 0, total or 1)

    return World.from_footage(
        files,
        None if maps is None else tensors.some_maps(maps, files.matching(len(maps), "depth maps")),
        files.path,
        prompt,
        predictor=depth_model,
        size=_size(size_of(files.first), width, height),
        camera_scale=camera_scale or None,
        moving=masks,
        photos=_FOLDER_HOLDS[folder_holds],
        scratch=folders.scratch(),
        on_progress=on_progress,
    )


class LoadWorldNode(io.ComfyNode):
    """Opens a saved world, to go on from its last frame."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        tooltip = "A world's folder or zip file under output/permavid/ or input/permavid/. The newest comes first."
        inputs = [
            io.Combo.Input("name", saved.world_names(), tooltip=tooltip, extra_dict={"permavid_upload": [".zip"]})
        ]
        outputs = [world_out("The world as it was saved.")]
        return schema(cls, "PermaVidLoadWorld", "Load World", "start", inputs, outputs, has_intermediate_output=True)

    @classmethod
    def validate_inputs(cls, name: str) -> bool | str:
        return verdict(saved.world_folder, name)

    @classmethod
    def fingerprint_inputs(cls, name: str) -> Any:
        return folders.stamp(saved.world_folder(name) / MANIFEST)

    @classmethod
    def execute(cls, name: str) -> io.NodeOutput:
        return sketched(World.load(saved.world_folder(name), folders.scratch()))
