"""Nodes that begin a world."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from comfy_api.latest import InputImpl, io
from PIL import Image
from torch import Tensor

from ..permavid.camera import CameraPath
from ..permavid.camera.footage import pair
from ..permavid.camera.lens import lens_for
from ..permavid.depth import DepthPredictor
from ..permavid.errors import InputError
from ..permavid.inspector import summary
from ..permavid.limits import MAX_SIDE
from ..permavid.media.depth_maps import read_depth
from ..permavid.media.images import IMAGE_SUFFIXES, as_image, size_of
from ..permavid.media.photos import HEIC_SUFFIXES, open_photo, with_lens_data
from ..permavid.media.video import CLIP_SUFFIXES, frames_between, image_files
from ..permavid.store.manifest import MANIFEST
from ..permavid.story.footage import FootageFiles, footage_in
from ..permavid.world import World
from ..permavid.world.creation import PIXELS, PROJECTIONS, snapped_size
from .depth import depth_kind_in
from .host import folders, progress, saved, tensors
from .host.checks import verdict
from .host.showing import sketched
from .host.sockets import depth_in, depth_model_in, path_in, prompt_in, schema, world_out
from .host.uploads import file_in


def _size_inputs() -> list[io.Input]:
    tooltip = "0 follows the picture's shape. With both at 0 it is scaled down to the area of 832×480."
    return [
        io.Int.Input(side, default=0, min=0, max=MAX_SIDE, step=16, tooltip=tooltip) for side in ("width", "height")
    ]


def _size(own: tuple[int, int], width: int, height: int) -> tuple[int, int]:
    if not width and not height:
        return snapped_size(own, PIXELS)
    return snapped_size((width or round(height * own[0] / own[1]), height or round(width * own[1] / own[0])))


def _photo(image: Tensor, file: Path | None) -> Image.Image:
    """An IMAGE has lost its file's lens data. Of a HEIC file, which is stored in tiles, it may be only one tile."""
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


class StartNode(io.ComfyNode):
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
            depth_model_in("Estimates the depth, if none is given."),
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


class FootageNode(io.ComfyNode):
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
            depth_model_in("Estimates the depth, if none is given."),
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
        depth: Any = None,
        moving: Tensor | None = None,
        depth_kind: str = "auto",
        **inputs: Any,
    ) -> io.NodeOutput:
        if footage is None and not file:
            raise InputError("There is no footage. Upload a clip or some photos, or connect `footage`.")
        maps: Any = None if depth is None else tensors.depth_maps(depth, depth_kind)
        masks: Any = tensors.masks(moving)
        if footage is None or isinstance(footage, InputImpl.VideoFromFile):
            with _files(footage, file, path) as files:
                maps = None if maps is None else files.used(maps, len(maps), "depth maps")
                masks = files.used(masks, len(masks), "masks") if masks and len(masks) > 1 else masks
                world, fps = _world(files, len(files), files.path, maps, masks, **inputs), files.fps
        else:
            fps = None if isinstance(footage, Tensor) else float(footage.get_frame_rate())
            images = footage if isinstance(footage, Tensor) else footage.get_components().images
            path = path and pair(path, len(images), (), fps)[1]
            world = _world(tensors.pictures(images), len(images), path, maps, masks, **inputs)
        return _started(world.with_fps(fps or world.fps))


@contextmanager
def _files(video: Any, name: str, path: CameraPath | None) -> Iterator[FootageFiles]:
    """A VIDEO's own file is read, since saving it again would lose frames, colour or its codec."""
    if video is None:
        yield FootageFiles.open(folders.existing(name), path)
        return
    with TemporaryDirectory(dir=folders.scratch()) as folder:
        source, window = video.get_stream_source(), video.get_active_trim_window()
        file = Path(source) if isinstance(source, str) else Path(folder, "footage")
        if not isinstance(source, str):
            file.write_bytes(source.getbuffer())
        yield FootageFiles.open(file, path, frames_between(file, *window) if any(window) else None)


def _world(
    frames: Iterable[Any],
    count: int,
    path: CameraPath | None,
    depths: Iterable[np.ndarray] | None,
    masks: Iterable[np.ndarray] | None,
    prompt: str,
    width: int,
    height: int,
    depth_model: DepthPredictor | None = None,
    camera_scale: float = 0,
) -> World:
    if not count:
        raise InputError("The footage has no frames.")
    first, tracked = next(frames := iter(frames)), progress.counted(range(count), count)
    return World.from_footage(
        progress.counted(chain([first], frames), count),
        depths,
        path,
        prompt,
        predictor=depth_model,
        size=_size(size_of(as_image(first)), width, height),
        camera_scale=camera_scale or None,
        moving=masks,
        scratch=folders.scratch(),
        on_frame=lambda: next(tracked),
    )


class LoadWorldNode(io.ComfyNode):
    """Opens a saved world, to go on from its last frame."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        tooltip = "A world's folder under output/permavid/ or input/permavid/. The newest comes first."
        inputs = [io.Combo.Input("name", saved.world_names(), tooltip=tooltip)]
        outputs = [world_out("The world as it was saved.")]
        return schema(cls, "PermaVidLoadWorld", "Load World", "start", inputs, outputs, has_intermediate_output=True)

    @classmethod
    def fingerprint_inputs(cls, name: str) -> Any:
        return folders.stamp(folders.existing(name) / MANIFEST)

    @classmethod
    def execute(cls, name: str) -> io.NodeOutput:
        return sketched(World.load(folders.existing(name), folders.scratch()))
