"""What a world starts from, as files give it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from PIL import Image
from tqdm import tqdm

from ..camera import DEFAULT_INTRINSICS, CameraPath
from ..camera.lens import lens_for
from ..camera.script import Move
from ..depth.predictor import DepthPredictor
from ..errors import InputError
from ..hub import fingerprint
from ..identity import digest, identity_of
from ..limits import MAX_SIDE
from ..media.depth_maps import DepthMaps, depth_files, read_depth
from ..media.files import numbered_files
from ..media.filters import Size, grid
from ..media.images import IMAGE_SUFFIXES, as_image, check_orientation, read_mask, size_of
from ..media.photos import open_photo
from ..media.video import CLIP_SUFFIXES, image_files
from ..store.recipe import Recipe
from ..store.records import Frames
from ..store.take import Take
from ..tracking.segmenter import Segmenter
from ..world import World
from ..world.creation import PIXELS, snapped_size
from .footage import FootageFiles
from .models import Models


@dataclass(frozen=True, kw_only=True)
class StartSettings:
    prompt: str = ""
    size: Size | None = None
    """None is the picture's shape, at no more than the area that Wan was trained at."""
    fov: float | None = None
    """Degrees across the picture."""
    projection: str = "auto"
    depth_kind: str = "auto"
    camera_scale: float | None = None
    """Multiplies the distances of footage's poses. None fits them to its depth."""
    moving: Path | None = field(default=None, repr=False)
    """A mask of what is free to move, or a folder of one for each frame."""

    def __post_init__(self) -> None:
        if self.size:
            snapped_size(self.size)

    def __str__(self) -> str:
        return repr(self) + "".join(map(fingerprint, self.mask_files))

    @property
    def mask_files(self) -> list[Path]:
        return (
            []
            if not self.moving
            else numbered_files(self.moving, IMAGE_SUFFIXES)
            if self.moving.is_dir()
            else [self.moving]
        )

    def masks(self) -> Iterator[np.ndarray] | None:
        return map(read_mask, self.mask_files) if self.moving else None


@dataclass(frozen=True)
class Picture:
    photo: Image.Image
    image: np.ndarray
    depth: np.ndarray | None
    settings: StartSettings

    @classmethod
    def read(cls, file: Path, depth: Path | None, settings: StartSettings) -> "Picture":
        metres = None if depth is None else read_depth(depth, settings.depth_kind)
        # A panorama is about four views wide.
        image = as_image(photo := open_photo(file, min(4 * max(settings.size or (832,)), MAX_SIDE)))
        if metres is not None:
            check_orientation("depth map", metres, size_of(image))
        return cls(photo, image, metres, settings)

    @property
    def key(self) -> str:
        """The same for the same pixels, whatever the file is called."""
        return digest(self.image.tobytes())

    @property
    def step(self) -> str:
        maps = b"" if self.depth is None else self.depth.tobytes()
        return f"start from an image ({self.key}, {digest(maps + str(self.settings).encode())})"

    def stand_in(self, will_have_depth: bool) -> World:
        """The world as far as it is known before a depth model has run, for checking a script."""
        flat = np.ones(grid(PIXELS, size_of(self.image))[::-1], np.float32) if will_have_depth else None
        return replace(self, depth=flat if self.depth is None else self.depth)._world(None, None, None)

    def world(self, scratch: Path | None, models: Models) -> World:
        return _described(self._world(scratch, models.predictor, models.segmenter), self, models)

    def _world(self, scratch: Path | None, predictor: DepthPredictor | None, segmenter: Segmenter | None) -> World:
        fov = self.settings.fov
        return World.from_image(
            self.photo,
            self.depth,
            predictor=predictor,
            intrinsics=lens_for(fov, size_of(self.image)) if fov else None,
            size=self.settings.size,
            max_pixels=PIXELS,
            projection=self.settings.projection,
            moving=self.settings.masks(),
            segmenter=segmenter,
            scratch=scratch,
        )


@dataclass(frozen=True)
class Clip:
    """A video or a folder of images. Its depth is a folder, a video or a stack with one map for each frame."""

    footage: FootageFiles
    image: np.ndarray
    """The first frame."""
    depth: Path | None
    settings: StartSettings
    quiet: bool = True

    @classmethod
    def read(cls, source: Path, depth: Path | None, path: CameraPath | None, settings: StartSettings) -> "Clip":
        if path is None and settings.camera_scale is not None:
            raise InputError("A camera scale is for the poses of a camera file, and this footage has none.")
        footage = FootageFiles.open(source, path)
        clip = cls(footage, as_image(next(iter(footage))), depth, settings)
        clip._depths(), clip._masks()  # Their errors come before any model is loaded.
        return clip

    def _depths(self) -> Iterable[np.ndarray] | None:
        maps = self.depth and DepthMaps.open(self.depth, self.settings.depth_kind)
        return self.footage.used(maps, len(maps), f"depth maps in {self.depth}") if maps else None

    def _masks(self) -> Iterable[np.ndarray] | None:
        masks, count = self.settings.masks(), len(self.settings.mask_files)
        return self.footage.used(masks, count, f"masks in {self.settings.moving}") if masks and count != 1 else masks

    @property
    def key(self) -> str:
        return digest(self.image.tobytes())

    @property
    def step(self) -> str:
        source, path = self.footage.source, self.footage.path
        files = image_files(source) if source.is_dir() else [source]
        content = [fingerprint(file) for file in (*files, *(depth_files(self.depth) if self.depth else ()))]
        poses = path and Move.along(path).text
        return f"start from footage ({self.key}, {digest(repr([content, poses, str(self.settings)]).encode())})"

    def stand_in(self, will_have_depth: bool) -> World:
        """As many frames as there will be, at a small size and all in one place."""
        shape = (len(self.footage), *snapped_size(size_of(self.image), 32 * 32)[::-1])
        depths = np.ones(shape, np.float32) if will_have_depth or self.depth else None
        still = CameraPath(np.tile(np.eye(4), (len(self.footage), 1, 1)), DEFAULT_INTRINSICS)
        return World.from_footage(np.zeros((*shape, 3), np.uint8), depths, still, camera_scale=1)

    def world(self, scratch: Path | None, models: Models) -> World:
        own, fov, size = size_of(self.image), self.settings.fov, self.settings.size
        if size is None and self.footage.path is None and own[0] * own[1] > PIXELS:
            size = snapped_size(own, PIXELS)
        hidden = self.quiet or self.footage.path is not None
        with tqdm(desc="Tracking", total=len(self.footage), unit="frame", disable=hidden, leave=False) as bar:
            world = World.from_footage(
                self.footage,
                self._depths(),
                self.footage.path,
                predictor=models.predictor,
                moving=self._masks(),
                segmenter=models.segmenter,
                intrinsics=lens_for(fov, own) if fov else None,
                size=size and snapped_size(size),
                camera_scale=self.settings.camera_scale,
                scratch=scratch,
                on_frame=bar.update,
            )
        return _described(world.with_fps(self.footage.fps or world.fps), self, models)


Start = Picture | Clip


def read_start(source: Path, depth: Path | None, path: CameraPath | None, settings: StartSettings) -> Start:
    """Anything but a single image is footage."""
    if path is not None or source.is_dir() or source.suffix.lower() in CLIP_SUFFIXES:
        return Clip.read(source, depth, path, settings)
    return Picture.read(source, depth, settings)


def earlier_start(start: Start, takes: Iterable[Take], models: Models) -> Take | None:
    """The beginning of a take that started just so. A depth model need not give the very same numbers twice."""
    wanted = _recipe(start, "", models)
    for take in takes:
        recipe = getattr(take.records[0], "recipe", None)
        if recipe and wanted.same_work(recipe.model_copy(update={"prompt": ""})):
            return replace(take, records=take.records[:1], prompt=recipe.prompt)
    return None


def _described(world: World, start: Start, models: Models) -> World:
    """With the user's prompt, or else the captioner's, and with a record of how it started."""
    prompt = start.settings.prompt or (models.captioner(world.view) if models.captioner else "")
    return with_start_recipe(world.with_prompt(prompt), _recipe(start, prompt, models))


def with_start_recipe(world: World, recipe: Recipe) -> World:
    first, *rest = world.memory.records
    assert isinstance(first, Frames)
    recipe = recipe.model_copy(update={"found": first.recipe.found if first.recipe else {}})
    stored = replace(world.memory.stored, records=(replace(first, recipe=recipe), *rest))
    return replace(world, memory=replace(world.memory, stored=stored))


def _recipe(start: Start, prompt: str, models: Models) -> Recipe:
    depth_model = identity_of(models.predictor if start.depth is None else None)
    captions = identity_of(None if start.settings.prompt else models.captioner)
    return Recipe.of_step(
        start.step, prompt, depth_model=depth_model, captioner=captions, segmenter=identity_of(models.segmenter)
    )
