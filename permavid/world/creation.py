"""The first memory of a world: from a picture, a panorama, or footage with or without its poses."""

import logging
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from ..camera import CameraPath
from ..camera.lens import exif_field_of_view, field_of_view, lens_for
from ..depth.predictor import DepthPredictor
from ..errors import InputError
from ..geometry.projection import typical_inverse_depth, view_distance
from ..identity import identity_of
from ..media.filters import Size
from ..media.framing import Framing
from ..media.images import IMAGE_SUFFIXES, as_image, as_mask, size_of
from ..media.photos import open_photo
from ..memory import Memory
from ..store.recipe import Recipe
from ..store.records import Frames
from ..store.sources import Source, SourceFile
from ..store.timeline import start_of
from ..strides import WAN
from ..tracking.segmenter import Segmenter
from .footage import FootageFiles
from .panorama import cut_views, is_panorama, look_around, sharp_views
from .posing import LensChoice, best_reading, pose_as_given, pose_by_tracking
from .staged_footage import OnProgress, StagedFootage, check_size, checked_depth, each_mask

logger = logging.getLogger(__name__)

PIXELS = 832 * 480
"""The area that Wan's 480p weights were trained at."""
PROJECTIONS = ("auto", "flat", "panorama")
_SECONDS_A_FRAME = 0.14
"""About what one core takes to track, mark and store a frame at the working size."""
_SECONDS_A_MEGAPIXEL = 0.015
"""About what one core takes to decode the source and scale it down."""
_BYTES_A_PIXEL = {False: 5.3, True: 0.65}
"""What a chunk file takes for each working pixel: raw, and compressed."""
_SEPARATE_VIEWS = 0.25
"""Radians of turn, plus travel in scene depths. Pictures that are typically farther apart are not a moving picture."""


def snapped_size(size: Size, max_pixels: int | None = None) -> Size:
    """Return the nearest size that Wan takes, after scaling down to about `max_pixels`."""
    if min(size) <= 0:
        raise InputError(f"A size must be positive, not {size[0]}×{size[1]}.")
    scale = min(1.0, (max_pixels / (size[0] * size[1])) ** 0.5) if max_pixels else 1.0
    check_size(snapped := WAN.snapped((size[0] * scale, size[1] * scale)))
    return snapped


@dataclass(frozen=True, kw_only=True)
class _Start:
    """The options that `World.from_image` and `World.from_footage` have in common."""

    predictor: DepthPredictor | None = None
    """Estimates the depth if none is given, and perhaps the lens. Without it, that depth stays unknown."""
    intrinsics: ArrayLike | None = None
    size: Size | None = None
    """The working size. One of another shape than the picture crops it."""
    moving: Any = None
    """A mask of what is free to move in the first frame, or one for each frame."""
    segmenter: Segmenter | None = None
    """Finds the people and animals in the last frame, which are then free to move."""
    scratch: Path | None = None

    def _lens(self, photo: Any, image: np.ndarray, framing: Framing) -> LensChoice:
        """Choose the lens of an image's framed part: as given, else from EXIF data, else as a depth model sees it."""
        if self.intrinsics is not None:
            return LensChoice(framing.lens(CameraPath(np.eye(4)[None], self.intrinsics).intrinsics[0]), "as given")
        if isinstance(photo, Image.Image) and (degrees := exif_field_of_view(photo, image)):
            return LensChoice(framing.lens(lens_for(degrees, framing.whole)), "from the photo's EXIF data")
        if (estimate := getattr(self.predictor, "field_of_view", None)) and (degrees := estimate(image)):
            return LensChoice(framing.lens(lens_for(degrees, framing.whole)), "as the depth model estimates it")
        default = CameraPath.origin().fitted(framing.size[0] / framing.size[1]).intrinsics[0]
        return LensChoice(default, "assumed, since nothing tells it", assumed=True)

    def _memory(self, staged: StagedFootage, step: str, prompt: str) -> Memory:
        staged.mark(self.segmenter)
        recipe = Recipe.of_step(step, prompt, depth_model=identity_of(staged.predictor)).with_found(staged.notes)
        first = Frames(tuple(staged.segments), len(staged), recipe=recipe, source=staged.source, stills=staged.stills)
        return Memory.of([first], staged.size)


@dataclass(frozen=True, kw_only=True)
class PictureStart(_Start):
    """How a photo or a panorama becomes a world's first memory."""

    max_pixels: int = 1280 * 720
    """The largest working area, unless a `size` is given. Either way, the sides snap to multiples of 16."""
    projection: str = "auto"
    """With `flat` or `panorama`, the picture's looks don't decide whether it shows all 360°."""

    def memory(self, given: Any, depth: Any, prompt: str) -> tuple[Memory, bool]:
        """Make the memory of an image or its file, and tell whether its lens had to be assumed."""
        if self.projection not in PROJECTIONS:
            raise InputError(f"The projection is one of {', '.join(PROJECTIONS)}, not {self.projection!r}.")
        file = Path(given) if isinstance(given, (str, Path)) else None
        image = as_image(photo := open_photo(file) if file else given)
        depth = None if depth is None else checked_depth(depth, size_of(image))
        all_around = self.projection == "panorama" or (self.projection == "auto" and is_panorama(image))
        staged, lens = self._panorama(image, depth) if all_around else self._photo(file, photo, image, depth)
        lens.note_in(staged)
        return self._memory(staged, "start from an image", prompt), lens.assumed

    def _photo(self, file: Path | None, photo: Any, image: np.ndarray, depth: Any) -> tuple[StagedFootage, LensChoice]:
        size = snapped_size(self.size) if self.size else snapped_size(size_of(image), self.max_pixels)
        framing = Framing.for_working_size(size_of(image), size)
        staged, lens = StagedFootage(size, framing, self.scratch), self._lens(photo, image, framing)
        view = CameraPath(np.eye(4)[None], lens.intrinsics)
        staged.write([image], None if depth is None else [depth], view, self.predictor)
        staged.free(self.moving)
        if (file and framing.size != size) or _is_larger(framing.size, size):  # Else the first frame is the picture.
            named = file if file and file.suffix.lower() in IMAGE_SUFFIXES else None
            kept = SourceFile.copy_of(named, self.scratch) if named else SourceFile.of_image(image, self.scratch)
            staged.source = Source((kept,), (0,), framing.size, framing.crop)
        return staged, lens

    def _panorama(self, image: np.ndarray, depth: np.ndarray | None) -> tuple[StagedFootage, LensChoice]:
        # A quarter of the way round is 90°, which is about the width of a view.
        most_pixels = min(self.max_pixels, image.shape[1] ** 2 // 16)
        size = snapped_size(self.size) if self.size else snapped_size((832, 480), most_pixels)
        usual = CameraPath.origin().fitted(size[0] / size[1]).intrinsics
        degrees = field_of_view(np.ravel(usual if self.intrinsics is None else self.intrinsics)[0])
        lens = LensChoice(np.array(lens_for(degrees, size)), "for views that are cut from a 360° panorama")
        path, staged = look_around(lens.intrinsics), StagedFootage(size, Framing(size), self.scratch, stills=True)
        staged.write(*cut_views(image, depth, path, size, self.predictor), path, None)
        if self.moving is not None:
            mask = as_mask(next(each_mask(self.moving)), size_of(image)) * np.uint8(255)
            staged.free(cut_views(as_image(mask), None, path, size, None)[0])
        staged.source = sharp_views(image, path, size, self.scratch)
        return staged, lens


@dataclass(frozen=True, kw_only=True)
class FootageStart(_Start):
    """How a clip or a set of photos becomes a world's first memory."""

    camera_scale: float | None = None
    """Multiplies the distances of given poses. By default they are fitted to the depth."""
    photos: bool | None = None
    """Whether the pictures are separate views, of which only the last is video. By default their distance decides."""
    on_progress: OnProgress = lambda stage, done, total: None

    def memory(
        self, images: Iterable[Any], depths: Iterable[Any] | None, path: CameraPath | None, prompt: str
    ) -> Memory:
        """Read the footage and settle its poses. If it is `FootageFiles`, the files are kept as the source."""
        if self.camera_scale is not None and not 0 < self.camera_scale < np.inf:
            raise InputError(f"The camera scale must be a number above 0, not {self.camera_scale}.")
        if path is None and depths is None and self.predictor is None:
            raise InputError("Footage without poses needs its depth, or a depth model, for them to be measured.")
        files = images if isinstance(images, FootageFiles) else None
        first, images = _peek(images)
        if first is None:
            raise InputError("The footage has no frames.")
        own, metric = size_of(as_image(first)), self.predictor is None or self.predictor.metric
        size = self.size or (snapped_size(own, PIXELS) if files and own[0] * own[1] > PIXELS else own)
        framing, path = Framing.for_working_size(own, size), path and path.for_picture(own)
        readings = path.notes.readings if path else ()
        if depths is not None:
            one, depths = _peek(depths)
            metric = getattr(one, "metric", True)
        if path is not None and path.has_lens and self.intrinsics is None:
            path = CameraPath(path.camera_to_world, framing.lens(path.intrinsics)) if framing.crop else path
            lens = LensChoice(path.intrinsics[0], "from the camera file")
        else:
            lens = self._lens(first, as_image(first), framing)
            path = None if path is None else CameraPath(path.camera_to_world, lens.intrinsics)

        staged = StagedFootage(size, framing, self.scratch, self.on_progress)
        compact = files is not None and _is_larger(framing.size, size)
        if files:
            self._announce(files, size, compact, predicts=depths is None and bool(self.predictor))
            staged.source = files.kept(framing.crop, self.scratch, self.on_progress)
        staged.write(staged.counted("Reading", files) if files else images, depths, path, self.predictor, compact)
        staged.free(self.moving)
        if path is None:
            pose_by_tracking(staged, lens, self.intrinsics is not None, not metric)
        else:
            pose_as_given(staged, best_reading(staged, path, readings), lens, self.camera_scale, not metric)
        if self.photos or (self.photos is None and files and not files.fps and _are_separate_views(staged)):
            sentence = "The pictures are taken as a set of photos: all are memory, and the video opens on the last."
            staged.note("photos", len(staged), sentence)
            staged.stills = True
        return self._memory(staged, "start from footage", prompt)

    def _announce(self, files: FootageFiles, size: Size, compact: bool, predicts: bool) -> None:
        """Say what the start will cost, and refuse it now if the disk can't hold it."""
        chunks = len(files) * size[0] * size[1] * _BYTES_A_PIXEL[compact]
        minutes = len(files) * (_SECONDS_A_FRAME + _SECONDS_A_MEGAPIXEL * np.prod(size_of(files.first)) / 1e6) / 60
        time = f"about {minutes:.0f} minutes" if minutes > 1.5 else "a minute or less"
        time += ", plus the depth model's time" * predicts
        gigabytes = max((files.bytes + chunks) / 1e9, 0.1)
        sentence = f"{len(files):,} frames will take {time}, and about {gigabytes:.1f} GB of disk"
        logger.info("%s, with the world's copy of the footage.", sentence)
        self.on_progress(sentence, 0, 0)
        (folder := self.scratch or Path(tempfile.gettempdir())).mkdir(parents=True, exist_ok=True)
        needed, free = files.bytes + 2 * chunks, shutil.disk_usage(folder).free  # Marking writes each chunk anew.
        if needed > free:
            raise InputError(
                f"This footage needs {needed / 1e9:.1f} GB of disk while it is read, and {free / 1e9:.1f} GB is free. "
                "Make room, or trim the footage."
            )


def with_more_moving(memory: Memory, masks: Any, whole: Size, scratch: Path | None) -> Memory:
    """Mark more of a started world as moving, without tracking it again. `whole` is its footage's uncropped size."""
    start, framing = start_of(memory.records), Framing.for_working_size(whole, memory.size)
    staged = StagedFootage(memory.size, framing, scratch, segments=list(start.segments))
    staged.free(masks)
    staged.mark(None)
    return Memory.of([replace(start, segments=tuple(staged.segments))], memory.size)


def _are_separate_views(staged: StagedFootage) -> bool:
    """Whether neighbouring frames are typically too far apart to be a moving picture."""
    poses, scene = staged.joined("camera_to_world"), typical_inverse_depth(staged.joined("nearness").astype(np.float32))
    return len(poses) > 1 and bool(np.median(view_distance(poses[1:], poses[:-1], scene)) > _SEPARATE_VIEWS)


def _is_larger(size: Size, working: Size) -> bool:
    """Whether a picture has more detail than a world of this working size holds."""
    return size[0] > working[0] + WAN.patch // 2 or size[1] > working[1] + WAN.patch // 2


def _peek(items: Iterable[Any]) -> tuple[Any, Iterator[Any]]:
    """Return the first item, or None if there is none, and an iterator that still begins with it."""
    first = next(rest := iter(items), None)
    return first, chain([first], rest)
