"""The first memory of a world: from a picture, a panorama, or footage with or without its poses."""

from collections.abc import Callable, Iterable, Iterator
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
from ..media.images import as_depth, as_image, as_mask, check_orientation, size_of
from ..strides import WAN
from .camera_conventions import best_reading
from .marking import each_mask, with_masks
from .panorama import cut_views, is_panorama, look_around
from .posing import LensChoice, calibrated, tracked
from .staged_footage import StagedFootage, check_size

PIXELS = 832 * 480
"""The area that Wan's 480p weights were trained at."""
PROJECTIONS = ("auto", "flat", "panorama")


def snapped_size(size: Size, max_pixels: int | None = None) -> Size:
    """The nearest size that Wan takes, after scaling down to about `max_pixels`."""
    if min(size) <= 0:
        raise InputError(f"A size must be positive, not {size[0]}×{size[1]}.")
    scale = min(1.0, (max_pixels / (size[0] * size[1])) ** 0.5) if max_pixels else 1.0
    check_size(snapped := WAN.snapped((size[0] * scale, size[1] * scale)))
    return snapped


def choose_lens(
    source: Any, image: np.ndarray, given: ArrayLike | None, predictor: DepthPredictor | None
) -> LensChoice:
    """The user's word comes first, then the photo's own, then a depth model's. `source` may be a PIL image."""
    size = size_of(image)
    if given is not None:
        return LensChoice(CameraPath(np.eye(4)[None], given).intrinsics[0], "as given")
    if isinstance(source, Image.Image) and (degrees := exif_field_of_view(source, image)):
        return LensChoice(np.array(lens_for(degrees, size)), "from the photo's EXIF data")
    if (estimate := getattr(predictor, "field_of_view", None)) and (degrees := estimate(image)):
        return LensChoice(np.array(lens_for(degrees, size)), "as the depth model estimates it")
    default = CameraPath.origin().fitted(size[0] / size[1]).intrinsics[0]
    return LensChoice(default, "assumed, since nothing tells it", assumed=True)


def from_picture(
    source: Any,
    depth: Any,
    intrinsics: ArrayLike | None,
    size: Size | None,
    max_pixels: int,
    projection: str,
    predictor: DepthPredictor | None,
    scratch: Path | None,
    moving: Any,
) -> tuple[StagedFootage, LensChoice]:
    """See `World.from_image`."""
    if projection not in PROJECTIONS:
        raise InputError(f"The projection is one of {', '.join(PROJECTIONS)}, not {projection!r}.")
    image = as_image(source)
    depth = None if depth is None else _depth_of(depth, size_of(image))
    if projection == "panorama" or (projection == "auto" and is_panorama(image)):
        # A quarter of the way round is 90°, which is about the width of a view.
        size = snapped_size(size or (832, 480), None if size else min(max_pixels, image.shape[1] ** 2 // 16))
        usual = CameraPath.origin().fitted(size[0] / size[1]).intrinsics
        degrees = field_of_view(np.ravel(usual if intrinsics is None else intrinsics)[0])
        lens = LensChoice(np.array(lens_for(degrees, size)), "for views that are cut from a 360° panorama")
        path = look_around(lens.intrinsics)
        staged = StagedFootage.write(*cut_views(image, depth, path, size, predictor), path, None, scratch)
        if moving is not None:
            whole = cv2.cvtColor(as_mask(next(each_mask(moving)), size_of(image)) * np.uint8(255), cv2.COLOR_GRAY2RGB)
            moving = list(cut_views(whole, None, path, size, None)[0])
    else:
        size = snapped_size(size) if size else snapped_size(size_of(image), max_pixels)
        lens = choose_lens(source, image, intrinsics, predictor)  # Before snapping stretches the picture.
        view = CameraPath(np.eye(4)[None], lens.intrinsics)
        staged = StagedFootage.write(
            [image], None if depth is None else [nearest(depth, size)], view, predictor, scratch, size
        )
    return with_masks(lens.noted_in(staged), moving), lens


def from_footage(
    images: Iterable[Any],
    depths: Iterable[Any] | None,
    path: CameraPath | None,
    intrinsics: ArrayLike | None,
    size: Size | None,
    camera_scale: float | None,
    predictor: DepthPredictor | None,
    scratch: Path | None,
    progress: Callable[[], object],
    moving: Any,
) -> StagedFootage:
    """See `World.from_footage`."""
    if camera_scale is not None and not 0 < camera_scale < np.inf:
        raise InputError(f"The camera scale must be a number above 0, not {camera_scale}.")
    if path is None and depths is None and predictor is None:
        raise InputError("Footage without poses needs its depth, or a depth model, for them to be measured.")
    first, images = _peek(images, "The footage has no frames.")
    own, metric = size_of(as_image(first)), predictor is None or predictor.metric
    path = path and path.for_picture(own)
    readings = path.notes.readings if path else ()
    if depths is not None:
        one, maps = _peek(depths, "There are fewer depth maps than images. Give one for each.")
        depths, metric = (nearest(_depth_of(one, own, True), size or own) for one in maps), getattr(one, "metric", True)
    if path is not None and path.has_lens and intrinsics is None:
        lens = LensChoice(path.intrinsics[0], "from the camera file")
    else:
        lens = choose_lens(first, as_image(first), intrinsics, predictor)
        path = None if path is None else CameraPath(path.camera_to_world, lens.intrinsics)
    staged = with_masks(StagedFootage.write(images, depths, path, predictor, scratch, size), moving)
    if path is None:
        return tracked(staged, lens, intrinsics is not None, not metric, progress)
    return calibrated(*best_reading(staged, path, readings), lens, camera_scale, not metric)


def _depth_of(depth: Any, picture: Size, may_be_empty: bool = False) -> np.ndarray:
    """It must lie as its picture does, whatever shape the world will have. A sensor may drop a frame of a clip."""
    if may_be_empty and not np.any(depth):
        return np.zeros(picture[::-1], np.float32)
    check_orientation("depth map", metres := as_depth(depth), picture)
    return metres


def _peek(items: Iterable[Any], if_empty: str) -> tuple[Any, Iterator[Any]]:
    """The first item, and all of them."""
    rest = iter(items)
    if (first := next(rest, None)) is None:
        raise InputError(if_empty)
    return first, chain([first], rest)
