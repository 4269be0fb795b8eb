"""Reading what a command starts a world from: a picture or a clip, with its depth and masks."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from ..camera import DEFAULT_INTRINSICS, CameraPath
from ..camera.lens import lens_for
from ..camera.script import Move
from ..errors import InputError
from ..generation.preview import Preview
from ..hub import fingerprint
from ..identity import digest, identity_of
from ..media.depth_maps import DepthMaps, depth_files, read_depth
from ..media.filters import Size, grid
from ..media.images import as_image, check_orientation, size_of
from ..media.photos import open_photo
from ..media.video import CLIP_SUFFIXES, count_frames, count_masks, image_files, read_masks
from ..store.history import Take
from ..store.recipe import Recipe
from ..store.timeline import start_of
from ..world import World
from ..world.creation import PIXELS, snapped_size
from ..world.footage import FootageFiles, footage_in
from .run import Models


@dataclass(frozen=True, kw_only=True)
class StartSettings:
    """What a command is told about the picture or the clip that it starts from."""

    prompt: str = ""
    size: Size | None = None
    """The working size. None is the picture's shape, at no more than the area that Wan was trained at."""
    fov: float | None = None
    """The field of view, in degrees across the picture."""
    projection: str = "auto"
    depth_kind: str = "auto"
    camera_scale: float | None = None
    """Multiplies the distances of footage's poses. None fits them to its depth."""
    moving: Path | None = field(default=None, repr=False)
    """A mask of what is free to move, or a video or a folder of one for each frame."""
    range: tuple[int, int] | None = field(default=None, repr=False)
    """The first and the last frame of footage that are used. -1 is its end."""
    photos: bool | None = field(default=None, repr=False)
    """Whether a folder is a set of photos and not an image sequence. None decides by how far apart they are."""

    def __post_init__(self) -> None:
        if self.size:
            snapped_size(self.size)

    def __str__(self) -> str:
        """Describe the settings for a recipe. Those that are not set add nothing, so that older runs still resume."""
        masks = [] if not self.moving else image_files(self.moving) if self.moving.is_dir() else [self.moving]
        chosen = [str(value) for value in (self.range, self.photos) if value is not None]
        return "".join([repr(self), *map(fingerprint, masks), *chosen])


@dataclass(frozen=True)
class Picture:
    """A photo or a panorama, with its depth in metres if the user gave any."""

    file: Path
    image: np.ndarray
    depth: np.ndarray | None
    settings: StartSettings

    @classmethod
    def read(cls, file: Path, depth: Path | None, settings: StartSettings) -> "Picture":
        metres = None if depth is None else read_depth(depth, settings.depth_kind)
        if settings.range:
            raise InputError(f"A range of frames is for footage, and {file.name} is one image.")
        image = as_image(open_photo(file))
        if metres is not None:
            check_orientation("depth map", metres, size_of(image))
        return cls(file, image, metres, settings)

    @property
    def key(self) -> str:
        """A digest of the pixels, which is the same whatever the file is called."""
        return digest(self.image.tobytes())

    @property
    def step(self) -> str:
        maps = b"" if self.depth is None else self.depth.tobytes()
        return f"start from an image ({self.key}, {digest(maps + str(self.settings).encode())})"

    def stand_in(self, will_have_depth: bool) -> World:
        """Make a cheap world on which a script can be checked before any depth model has run."""
        flat = np.ones(grid(PIXELS, size_of(self.image))[::-1], np.float32) if will_have_depth else None
        return replace(self, depth=flat if self.depth is None else self.depth).world(None, Models(Preview()))

    def world(self, scratch: Path | None, models: Models) -> World:
        options = _options(self, scratch, models, max_pixels=PIXELS, projection=self.settings.projection)
        moving = self.settings.moving and read_masks(self.settings.moving)
        return _described(World.from_image(self.file, self.depth, moving=moving, **options), self, models)


@dataclass(frozen=True)
class Clip:
    """A video or a folder of images. Its depth is a folder, a video or a stack with one map for each frame."""

    footage: FootageFiles
    depth: Path | None
    settings: StartSettings
    quiet: bool = True

    @classmethod
    def read(cls, source: Path, depth: Path | None, path: CameraPath | None, settings: StartSettings) -> "Clip":
        if path is None and settings.camera_scale is not None:
            raise InputError("A camera scale is for the poses of a camera file, and this footage has none.")
        first, last = settings.range or (0, -1)
        frames = settings.range and range(first, (count_frames(footage_in(source)) if last < 0 else last + 1))
        clip = cls(FootageFiles.open(source, path, frames), depth, settings)
        clip._depths(), clip._masks()  # Their errors come before any model is loaded.
        return clip

    @property
    def image(self) -> np.ndarray:
        return self.footage.first

    def _depths(self) -> Iterable[np.ndarray] | None:
        maps = self.depth and DepthMaps.open(self.depth, self.settings.depth_kind)
        return maps.read(self.footage.matching(len(maps), f"depth maps in {self.depth}")) if maps else None

    def _masks(self) -> Iterable[np.ndarray] | None:
        if not (source := self.settings.moving):
            return None
        count = count_masks(source)
        return read_masks(source, None if count == 1 else self.footage.matching(count, f"masks in {source}"))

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
        """Make a cheap world on which a script can be checked: as many frames, small and all in one place."""
        shape = (len(self.footage), *snapped_size(size_of(self.image), 32 * 32)[::-1])
        depths = np.ones(shape, np.float32) if will_have_depth or self.depth else None
        still = CameraPath(np.tile(np.eye(4), (len(self.footage), 1, 1)), DEFAULT_INTRINSICS)
        return World.from_footage(np.zeros((*shape, 3), np.uint8), depths, still, camera_scale=1)

    def world(self, scratch: Path | None, models: Models) -> World:
        options = _options(self, scratch, models, camera_scale=self.settings.camera_scale, photos=self.settings.photos)
        with tqdm(unit="", disable=self.quiet, leave=False, delay=1) as bar:
            options |= {"moving": self._masks(), "on_progress": partial(_show, bar)}
            world = World.from_footage(self.footage, self._depths(), self.footage.path, **options)
        return _described(world, self, models)


Start = Picture | Clip


def _options(start: Start, scratch: Path | None, models: Models, **more: Any) -> dict[str, Any]:
    """The options that a world takes from the settings and the models, whether it starts from a picture or a clip."""
    size, fov = start.settings.size, start.settings.fov
    view = {"size": size and snapped_size(size), "intrinsics": lens_for(fov, size_of(start.image)) if fov else None}
    return view | {"predictor": models.predictor, "segmenter": models.segmenter, "scratch": scratch} | more


def _show(bar: tqdm, stage: str, done: int, total: int) -> None:
    if (done or total) and not bar.disable and stage != bar.desc:
        bar.set_description_str(stage, refresh=False)
        bar.reset(total)
    bar.update(done - bar.n)


def read_start(source: Path, depth: Path | None, path: CameraPath | None, settings: StartSettings) -> Start:
    """Read what a world starts from. Anything but a single image is footage."""
    if path is not None or source.is_dir() or source.suffix.lower() in CLIP_SUFFIXES:
        return Clip.read(source, depth, path, settings)
    return Picture.read(source, depth, settings)


def earlier_start(start: Start, takes: Iterable[Take], models: Models) -> Take | None:
    """Find a take that started from the same files and settings, and return its start.

    It is reused, since a depth model need not give the very same numbers twice.
    """
    wanted = _recipe(start, "", models)
    for take in takes:
        recipe = start_of(take.records).recipe
        if recipe and wanted.same_work(recipe.model_copy(update={"prompt": ""})):
            return replace(take, records=take.records[:1], prompt=recipe.prompt)
    return None


def _described(world: World, start: Start, models: Models) -> World:
    """Give a new world the user's prompt, or else the captioner's, and a record of how it started."""
    prompt = start.settings.prompt or (models.captioner(world.view) if models.captioner else "")
    return with_start_recipe(world.with_prompt(prompt), _recipe(start, prompt, models))


def with_start_recipe(world: World, recipe: Recipe) -> World:
    """Say how a new world's first frames came about, and keep what was found out about them."""
    first, rest = start_of(world.memory.records), world.memory.records[1:]
    recipe = recipe.with_found(first.recipe.found if first.recipe else {})
    stored = replace(world.memory.stored, records=(replace(first, recipe=recipe), *rest))
    return replace(world, memory=replace(world.memory, stored=stored))


def _recipe(start: Start, prompt: str, models: Models) -> Recipe:
    depth_model = identity_of(models.predictor if start.depth is None else None)
    captions = identity_of(None if start.settings.prompt else models.captioner)
    return Recipe.of_step(
        start.step, prompt, depth_model=depth_model, captioner=captions, segmenter=identity_of(models.segmenter)
    )
