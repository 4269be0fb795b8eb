"""The first memory of a world: from a picture, a panorama, or footage with or without its poses."""

import logging
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from ..camera import CameraPath
from ..camera.lens import exif_field_of_view, field_of_view, lens_for
from ..depth.predictor import DepthPredictor
from ..errors import InputError
from ..media.filters import Size, nearest
from ..media.framing import Framing
from ..media.images import IMAGE_SUFFIXES, as_depth, as_image, as_mask, check_orientation, size_of
from ..media.photos import open_photo
from ..memory import Memory
from ..store.records import Frames
from ..store.sources import Source, SourceFile
from ..strides import WAN
from .footage import FootageFiles
from .marking import each_mask, marked, with_masks
from .panorama import cut_views, is_panorama, look_around, sharp_views
from .posing import LensChoice, best_reading, calibrated, tracked
from .staged_footage import OnProgress, StagedFootage, check_size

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


def choose_lens(
    source: Any, image: np.ndarray, given: ArrayLike | None, predictor: DepthPredictor | None, framing: Framing
) -> LensChoice:
    """Choose the lens of the framed part of an image: as given, else from EXIF data, else as a depth model sees it."""
    size = size_of(image)
    if given is not None:
        return LensChoice(framing.lens(CameraPath(np.eye(4)[None], given).intrinsics[0]), "as given")
    if isinstance(source, Image.Image) and (degrees := exif_field_of_view(source, image)):
        return LensChoice(framing.lens(lens_for(degrees, size)), "from the photo's EXIF data")
    if (estimate := getattr(predictor, "field_of_view", None)) and (degrees := estimate(image)):
        return LensChoice(framing.lens(lens_for(degrees, size)), "as the depth model estimates it")
    default = CameraPath.origin().fitted(framing.size[0] / framing.size[1]).intrinsics[0]
    return LensChoice(default, "assumed, since nothing tells it", assumed=True)


def from_picture(
    given: Any,
    depth: Any,
    intrinsics: ArrayLike | None,
    size: Size | None,
    max_pixels: int,
    projection: str,
    predictor: DepthPredictor | None,
    scratch: Path | None,
    moving: Any,
) -> tuple[StagedFootage, LensChoice]:
    """Stage a photo or a panorama, and choose its lens. `World.from_image` describes the arguments."""
    if projection not in PROJECTIONS:
        raise InputError(f"The projection is one of {', '.join(PROJECTIONS)}, not {projection!r}.")
    file = Path(given) if isinstance(given, (str, Path)) else None
    image = as_image(photo := open_photo(file) if file else given)
    depth = None if depth is None else _depth_of(depth, size_of(image))
    if projection == "panorama" or (projection == "auto" and is_panorama(image)):
        # A quarter of the way round is 90°, which is about the width of a view.
        size = snapped_size(size or (832, 480), None if size else min(max_pixels, image.shape[1] ** 2 // 16))
        return _from_panorama(image, depth, intrinsics, size, predictor, scratch, moving)
    size = snapped_size(size) if size else snapped_size(size_of(image), max_pixels)
    framing = Framing.for_working_size(size_of(image), size)
    lens = choose_lens(photo, image, intrinsics, predictor, framing)
    view, maps = CameraPath(np.eye(4)[None], lens.intrinsics), None if depth is None else [framing.cut(depth)]
    staged = StagedFootage.write([framing.cut(image)], maps, view, predictor, scratch, size)
    if (file and framing.size != size) or _is_larger(framing.size, size):  # Else the first frame is the picture.
        named = file is not None and file.suffix.lower() in IMAGE_SUFFIXES
        kept = SourceFile.copy_of(Path(given), scratch) if named else SourceFile.of_image(image, scratch)
        staged = replace(staged, source=Source((kept,), (0,), framing.size, framing.crop))
    return with_moving(lens.noted_in(_framed(staged, framing)), moving), lens


def _from_panorama(
    image: np.ndarray,
    depth: np.ndarray | None,
    intrinsics: ArrayLike | None,
    size: Size,
    predictor: DepthPredictor | None,
    scratch: Path | None,
    moving: Any,
) -> tuple[StagedFootage, LensChoice]:
    usual = CameraPath.origin().fitted(size[0] / size[1]).intrinsics
    degrees = field_of_view(np.ravel(usual if intrinsics is None else intrinsics)[0])
    lens = LensChoice(np.array(lens_for(degrees, size)), "for views that are cut from a 360° panorama")
    path = look_around(lens.intrinsics)
    staged = StagedFootage.write(*cut_views(image, depth, path, size, predictor), path, None, scratch, size)
    if moving is not None:
        whole = cv2.cvtColor(as_mask(next(each_mask(moving)), size_of(image)) * np.uint8(255), cv2.COLOR_GRAY2RGB)
        moving = list(cut_views(whole, None, path, size, None)[0])
    staged = replace(staged, stills=True, source=sharp_views(image, path, size, scratch))
    return with_moving(lens.noted_in(staged), moving), lens


@dataclass(frozen=True)
class FootageStart:
    """How footage becomes a world's first memory. `World.from_footage` describes the fields."""

    intrinsics: ArrayLike | None = None
    size: Size | None = None
    camera_scale: float | None = None
    predictor: DepthPredictor | None = None
    photos: bool | None = None
    scratch: Path | None = None
    on_progress: OnProgress = lambda stage, done, total: None

    def __post_init__(self) -> None:
        if self.camera_scale is not None and not 0 < self.camera_scale < np.inf:
            raise InputError(f"The camera scale must be a number above 0, not {self.camera_scale}.")

    def staged(
        self, images: Iterable[Any], depths: Iterable[Any] | None, path: CameraPath | None, moving: Any = None
    ) -> StagedFootage:
        """Read the footage and settle its poses. If it is `FootageFiles`, the files are kept as the source."""
        if path is None and depths is None and self.predictor is None:
            raise InputError("Footage without poses needs its depth, or a depth model, for them to be measured.")
        files = images if isinstance(images, FootageFiles) else None
        first, images = _peek(images, "The footage has no frames.")
        own, metric = size_of(as_image(first)), self.predictor is None or self.predictor.metric
        size = self.size or (snapped_size(own, PIXELS) if files and own[0] * own[1] > PIXELS else own)
        framing, path = Framing.for_working_size(own, size), path and path.for_picture(own)
        readings = path.notes.readings if path else ()
        if depths is not None:
            one, maps = _peek(depths, "There are fewer depth maps than images. Give one for each.")
            metric = getattr(one, "metric", True)
            depths = (nearest(framing.cut(_depth_of(one, own, may_be_empty=True)), size) for one in maps)
        if path is not None and path.has_lens and self.intrinsics is None:
            path = CameraPath(path.camera_to_world, framing.lens(path.intrinsics)) if framing.crop else path
            lens = LensChoice(path.intrinsics[0], "from the camera file")
        else:
            lens = choose_lens(first, as_image(first), self.intrinsics, self.predictor, framing)
            path = None if path is None else CameraPath(path.camera_to_world, lens.intrinsics)
        staged = with_moving(self._read(images, depths, path, files, framing, size), moving)
        if path is None:
            staged = tracked(staged, lens, self.intrinsics is not None, not metric)
        else:
            staged = calibrated(*best_reading(staged, path, readings), lens, self.camera_scale, not metric)
        return self._sorted_out(staged, files)

    def _read(
        self,
        images: Iterator[Any],
        depths: Iterable[np.ndarray] | None,
        path: CameraPath | None,
        files: FootageFiles | None,
        framing: Framing,
        size: Size,
    ) -> StagedFootage:
        source, compact = None, bool(files) and _is_larger(framing.size, size)
        if files:
            self._announce(
                len(files), files.bytes, framing.whole, size, compact, depths is None and bool(self.predictor)
            )
            source = files.kept(framing.crop, self.scratch, self.on_progress)
            images = self._reported(images, len(files))
        pictures = map(framing.cut, _of_one_size(images))
        staged = StagedFootage.write(pictures, depths, path, self.predictor, self.scratch, size, compact)
        return _framed(replace(staged, source=source, on_progress=self.on_progress), framing)

    def _reported(self, images: Iterator[Any], count: int) -> Iterator[Any]:
        for done, image in enumerate(images):
            self.on_progress("Reading", done, count)
            yield image

    def _announce(self, frames: int, source_bytes: int, own: Size, size: Size, compact: bool, predicts: bool) -> None:
        """Say what the start will cost, and refuse it now if the disk can't hold it."""
        chunks = frames * size[0] * size[1] * _BYTES_A_PIXEL[compact]
        minutes = frames * (_SECONDS_A_FRAME + _SECONDS_A_MEGAPIXEL * own[0] * own[1] / 1e6) / 60
        time = f"about {minutes:.0f} minutes" if minutes > 1.5 else "a minute or less"
        time += ", plus the depth model's time" * predicts
        sentence = (
            f"{frames:,} frames will take {time}, and about {max((source_bytes + chunks) / 1e9, 0.1):.1f} GB of disk"
        )
        logger.info("%s, with the world's copy of the footage.", sentence)
        self.on_progress(sentence, 0, 0)
        (folder := self.scratch or Path(tempfile.gettempdir())).mkdir(parents=True, exist_ok=True)
        needed, free = source_bytes + 2 * chunks, shutil.disk_usage(folder).free  # Posing writes each chunk anew.
        if needed > free:
            raise InputError(
                f"This footage needs {needed / 1e9:.1f} GB of disk while it is read, and {free / 1e9:.1f} GB is free. "
                "Make room, or trim the footage."
            )

    def _sorted_out(self, staged: StagedFootage, files: FootageFiles | None) -> StagedFootage:
        """Tell a set of photos, which is memory and not video, from an image sequence."""
        photos = self.photos
        if photos is None:
            photos = files is not None and not files.fps and staged.typical_step() > _SEPARATE_VIEWS
        if not photos:
            return staged
        sentence = "The pictures are taken as a set of photos: all are memory, and the video opens on the last."
        return replace(staged, stills=True).noting("photos", len(staged), sentence)


def with_moving(staged: StagedFootage, masks: Any) -> StagedFootage:
    """Add the user's masks of what moves, which are of the whole picture, before any crop."""
    if masks is not None and (framing := staged.framing):
        masks = (framing.cut(as_mask(mask, framing.whole)) for mask in each_mask(masks))
    return with_masks(staged, masks)


def with_more_moving(memory: Memory, masks: Any, whole: Size, scratch: Path | None) -> Memory:
    """Mark more of a started world as moving, without tracking it again. `whole` is its footage's uncropped size."""
    (start,) = memory.records
    assert isinstance(start, Frames)
    staged = StagedFootage(start.segments, memory.size, scratch, framing=Framing.for_working_size(whole, memory.size))
    return Memory.of([replace(start, segments=marked(with_moving(staged, masks), None).segments)], memory.size)


def _framed(staged: StagedFootage, framing: Framing) -> StagedFootage:
    if not framing.crop:
        return staged
    part = "the middle {}×{} of {}×{}".format(*framing.size, *framing.whole)
    sentence = "A size of {}×{} has another shape than the picture, so it is cropped to {}.".format(*staged.size, part)
    return replace(staged, framing=framing).noting("crop", part, sentence)


def _is_larger(size: Size, working: Size) -> bool:
    """Whether a picture has more detail than a world of this working size holds."""
    return size[0] > working[0] + WAN.patch // 2 or size[1] > working[1] + WAN.patch // 2


def _depth_of(depth: Any, picture: Size, may_be_empty: bool = False) -> np.ndarray:
    """Return a depth map in metres, if it lies as its picture does. A sensor may drop a frame of a clip."""
    if may_be_empty and not np.any(depth):
        return np.zeros(picture[::-1], np.float32)
    check_orientation("depth map", metres := as_depth(depth), picture)
    return metres


def _of_one_size(images: Iterable[Any]) -> Iterator[np.ndarray]:
    first = None
    for number, image in enumerate(map(as_image, images)):
        if size_of(image) != (first := first or size_of(image)):
            raise InputError(f"Image {number} is {image.shape[1]}×{image.shape[0]}, not {first[0]}×{first[1]}.")
        yield image


def _peek(items: Iterable[Any], if_empty: str) -> tuple[Any, Iterator[Any]]:
    """Return the first item, and an iterator over all of them."""
    rest = iter(items)
    if (first := next(rest, None)) is None:
        raise InputError(if_empty)
    return first, chain([first], rest)
