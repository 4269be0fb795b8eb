"""The first memory of a world: from a picture, a panorama, or footage with or without its poses."""

from collections.abc import Callable, Iterable, Iterator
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
from ..camera.script.motions import heading
from ..depth.predictor import DepthPredictor
from ..errors import InputError
from ..geometry.projection import invert
from ..media.filters import Size, grid, nearest
from ..media.images import as_depth, as_image, as_mask, check_orientation, size_of
from ..strides import WAN
from ..tracking.calibration import Calibration, calibrate
from ..tracking.footage import track_footage
from ..tracking.vertical import find_vertical
from ..tracking.views import View
from .camera_conventions import best_reading
from .marking import each_mask, with_masks
from .panorama import cut_views, is_panorama, look_around
from .staged_footage import StagedFootage, check_size

PIXELS = 832 * 480
"""The area that Wan's 480p weights were trained at."""
PROJECTIONS = ("auto", "flat", "panorama")
_USUAL_DEGREES = 65
"""Across the longer side of a phone's picture: where the search for a clip's lens starts."""


@dataclass(frozen=True)
class LensChoice:
    intrinsics: np.ndarray
    reason: str
    assumed: bool = False

    def __str__(self) -> str:
        return f"{field_of_view(self.intrinsics[0]):.0f}° wide, {self.reason}"

    def noted_in(self, staged: StagedFootage) -> StagedFootage:
        return staged.noting("lens", str(self), f"The lens is {self}.")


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
        return _tracked(staged, lens, intrinsics is not None, not metric, progress)
    return _calibrated(*best_reading(staged, path, readings), lens, camera_scale, not metric)


def _depth_of(depth: Any, picture: Size, may_be_empty: bool = False) -> np.ndarray:
    """It must lie as its picture does, whatever shape the world will have. A sensor may drop a frame of a clip."""
    if may_be_empty and not np.any(depth):
        return np.zeros(picture[::-1], np.float32)
    check_orientation("depth map", metres := as_depth(depth), picture)
    return metres


def _calibrated(
    staged: StagedFootage, path: CameraPath, lens: LensChoice, camera_scale: float | None, relative: bool
) -> StagedFootage:
    """Bring given poses and the depth to one unit. Metric depth decides it; relative depth follows the poses."""
    has_depth, found = any(staged.read("depth", frame).any() for frame in (0, len(staged) // 2)), Calibration()
    if (
        has_depth
        and (camera_scale is None or lens.assumed or relative)
        and np.ptp(path.intrinsics, axis=0).max() < 1e-3
    ):
        found = calibrate(staged.view, path, lens.assumed, relative or staged.predictor is not None)
    if found.intrinsics is not None:
        lens = LensChoice(found.intrinsics, "measured from the clip's motion")
        path = CameraPath(path.camera_to_world, lens.intrinsics)
    staged, scale = lens.noted_in(staged), found.scale if camera_scale is None else camera_scale
    if relative and found.scale != 1:
        factor = (camera_scale or 1) / found.scale
        sentence = f"The depth has no unit of its own, so it is scaled by {factor:.4g} to fit the poses."
        return staged.noting("depth_scale", factor, sentence).posed(_in_unit(path, camera_scale or 1), factor)
    if scale != 1:
        why = "to fit the depth" if camera_scale is None else "as asked"
        staged = staged.noting("camera_scale", scale, f"The poses' distances are multiplied by {scale:.4g}, {why}.")
    return staged.posed(_in_unit(path, scale)) if scale != 1 or found.intrinsics is not None else staged


def _tracked(
    staged: StagedFootage, lens: LensChoice, exact_lens: bool, relative: bool, progress: Callable[[], object]
) -> StagedFootage:
    """Measure the poses. The world's y axis points down, and its first view faces along z from the origin."""
    if lens.assumed:
        focal = lens_for(_USUAL_DEGREES, staged.size)[0] * max(staged.size) / np.array(staged.size)
        lens = replace(lens, intrinsics=np.array([*focal, 0.5, 0.5]), reason="assumed, since the camera never turns")

    def views() -> Iterator[View]:
        for frame in range(len(staged)):
            progress()
            yield staged.view(frame)

    tracked = track_footage(views(), lens.intrinsics, not exact_lens, relative or staged.predictor is not None)
    if tracked.lens_measured:
        lens = LensChoice(tracked.path.intrinsics[0], "measured from the clip's motion")
    some, small = np.arange(len(staged))[:: 1 + len(staged) // 60], grid(768, staged.size)
    thumbnails = np.stack([invert(nearest(staged.read("depth", frame).astype(np.float32), small)) for frame in some])
    down = find_vertical(tracked.path[some], thumbnails, prefer_axes=False)
    ahead, level = heading(np.eye(4), down), np.eye(4)
    level[:3, :3] = np.cross(down, ahead), down, ahead
    path = CameraPath(level @ tracked.path.camera_to_world, tracked.path.intrinsics)
    if unsure := int((~tracked.measured).sum()):
        sentence = f"{unsure} frames show too little to be placed, so their poses are guessed."
        staged = staged.noting("unmeasured", unsure, sentence)
    return lens.noted_in(staged).posed(path, tracked.depth_scales, measured=tracked.measured)


def _peek(items: Iterable[Any], if_empty: str) -> tuple[Any, Iterator[Any]]:
    """The first item, and all of them."""
    rest = iter(items)
    if (first := next(rest, None)) is None:
        raise InputError(if_empty)
    return first, chain([first], rest)


def _in_unit(path: CameraPath, scale: float) -> CameraPath:
    poses = path.camera_to_world.copy()
    poses[:, :3, 3] *= scale
    return CameraPath(poses, path.intrinsics)
