"""Nodes that begin a world."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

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
from .host import folders, progress, saved, tensors
from .host.declaring import choice, integer, node, number, output, socket, switch
from .host.lineage import image_file
from .host.showing import world_output
from .host.sockets import DEPTH_MODEL, WORLD, depth_in, depth_kind_in, path_in, prompt_in
from .host.takes import started
from .host.uploads import file_in

_FOLDER_HOLDS = {"auto": None, "photos": True, "image sequence": False}
_DEPTH_MODEL = socket(DEPTH_MODEL, "Estimates the depth, if none is given.", unless="depth")
_SIDE = integer(
    0,
    (0, MAX_SIDE),
    "The working size. 0 follows the picture's shape, and another shape crops. Both at 0 give about 832×480.",
    step=16,
)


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
    return world_output(world, note=note)


@node("PermaVidStart", "Start World", "start", has_intermediate_output=True)
@output(WORLD, "world", "A world of one frame, or of a look all around a panorama.")
def start_world(
    image: Tensor = socket(io.Image, "The video's first frame."),
    prompt: str = prompt_in(),
    width: int = _SIDE,
    height: int = _SIDE,
    field_of_view: float = number(
        0,
        (0, 170),
        "Degrees across the image. 0 takes it from the photo's EXIF data, or from MoGe or DA3, or else assumes the "
        "lens that the weights know best.",
        step=1,
    ),
    *,
    depth: Any = depth_in("the image"),
    depth_model: DepthPredictor | None = _DEPTH_MODEL,
    projection: str = choice(PROJECTIONS, "Whether it is a 360° panorama."),
    moving: Tensor | None = socket(io.Mask, "What is free to move: people, water, smoke or leaves."),
    depth_kind: str = depth_kind_in(),
) -> io.NodeOutput:
    """Begins a world with one image."""
    own = size_of(as_image(photo := _photo(image, image_file("image"))))
    depth_file = image_file("depth")  # It knows its own number of bits.
    world = World.from_image(
        photo,
        read_depth(depth_file, depth_kind) if depth_file else tensors.depth_map(depth, depth_kind),
        prompt,
        predictor=depth_model,
        intrinsics=lens_for(field_of_view, own) if field_of_view else None,
        size=_size(own, width, height) if width or height else None,
        max_pixels=PIXELS,
        projection=projection,
        moving=tensors.united(moving),
        scratch=folders.scratch(),
    )
    return _started(world)


def _footage_stamps(file: str | None) -> Any:
    source = file and footage_in(folders.existing(file))
    return source and [folders.stamp(one) for one in (image_files(source) if source.is_dir() else [source])]


@node("PermaVidFootage", "Start from Footage", "start", has_intermediate_output=True)
@output(WORLD, "world", "A world that remembers the whole clip.")
def start_from_footage(
    prompt: str = prompt_in(),
    width: int = _SIDE,
    height: int = _SIDE,
    *,
    footage: Any = socket(
        io.MultiType, "The clip, unless `file` names it. A VIDEO is read a frame at a time.", types=[io.Image, io.Video]
    ),
    path: CameraPath | None = path_in("One pose for each frame. Without it, the poses and the lens are measured."),
    depth: Any = depth_in("each frame"),
    depth_model: DepthPredictor | None = _DEPTH_MODEL,
    camera_scale: float = number(0, (0, 1e6), "Multiplies the path's distances. 0 fits them to the depth.", step=0.01),
    moving: Tensor | None = socket(
        io.Mask, "What is free to move, besides what is seen to: a mask for each frame, or one for the first."
    ),
    file: str = file_in(
        (*CLIP_SUFFIXES, *IMAGE_SUFFIXES), "A clip or a folder of photos, in place of `footage`.", _footage_stamps
    ),
    depth_kind: str = depth_kind_in(),
    track_with_mask: bool = switch(
        False,
        "Keeps what `moving` covers out of the tracking, for a subject that pulls the camera along. Each change of "
        "the mask then tracks the clip again.",
    ),
    folder_holds: str = choice(
        _FOLDER_HOLDS,
        "Photos are memory, and the video opens on the last. auto goes by how far apart they are.",
        advanced=True,
    ),
) -> io.NodeOutput:
    """Begins a world with a clip or some overlapping photos, so that you can edit it and go on from its last frame."""
    if footage is None and not file:
        raise InputError("There is no footage. Upload a clip or some photos, or connect `footage`.")

    def track() -> World:
        maps = None if depth is None else tensors.depth_maps(depth, depth_kind)
        return World.from_footage(
            files,
            None if maps is None else tensors.some_maps(maps, files.matching(len(maps), "depth maps")),
            files.path,
            prompt,
            predictor=depth_model,
            size=_size(size_of(files.first), width, height),
            camera_scale=camera_scale or None,
            moving=masks if track_with_mask else None,
            photos=_FOLDER_HOLDS[folder_holds],
            scratch=folders.scratch(),
            on_progress=progress.stages(),
        )

    masks = tensors.masks(moving)
    with _files(footage, file, path) as files:
        if masks and len(masks) > 1:
            masks = [masks[frame] for frame in files.matching(len(masks), "masks")]
        world = started(track, prompt) if track_with_mask else started(track, prompt, "moving")
        if masks and not track_with_mask:
            world = replace(world, memory=with_more_moving(world.memory, masks, size_of(files.first), world.scratch))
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


@node("PermaVidLoadWorld", "Load World", "start", has_intermediate_output=True)
@output(WORLD, "world", "The world as it was saved.")
def load_world(
    name: str = choice(
        saved.world_names,
        "A world's folder or zip file under output/permavid/ or input/permavid/. The newest comes first.",
        check=saved.world_folder,
        state=lambda name: folders.stamp(saved.world_folder(name) / MANIFEST),
        extra_dict={"permavid_upload": [".zip"]},
    ),
) -> io.NodeOutput:
    """Opens a saved world, to go on from its last frame."""
    return world_output(World.load(saved.world_folder(name), folders.scratch()))
