"""Settling the camera poses, the lens and the scale of depth for footage that is about to become a world."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..camera import CameraPath
from ..camera.lens import field_of_view, lens_for
from ..camera.script.motions import heading
from ..camera.trajectory import Trajectory
from ..geometry.projection import invert, typical_inverse_depth
from ..media.filters import grid, nearest
from ..store.thumbnails import THUMBNAIL_CELLS
from ..tracking.calibration import Calibration, Views, better_reading, calibrate, is_inside_out
from ..tracking.chunks import LEAST_SIDE
from ..tracking.depth_correction import DepthCorrection, correct_depth
from ..tracking.footage import track_footage
from ..tracking.overlays import find_overlays
from ..tracking.vertical import find_vertical
from ..tracking.views import View
from .staged_footage import StagedFootage

_USUAL_DEGREES = 65
"""The search for a clip's lens starts at this angle across the longer side, which is a phone's."""
_VERTICAL_FRAMES = 60
"""The most frames that are looked at to find which way is down."""
_REVERSED_RANGE = 5
"""In depth that is turned inside out, nothing comes nearer than the typical depth divided by this."""


@dataclass(frozen=True)
class LensChoice:
    """The lens that a new world has, and the reason for it, which the user is told."""

    intrinsics: np.ndarray
    reason: str
    assumed: bool = False

    def note_in(self, staged: StagedFootage) -> None:
        words = f"{field_of_view(self.intrinsics[0]):.0f}° wide, {self.reason}"
        staged.note("lens", words, f"The lens is {words}.")


def best_reading(staged: StagedFootage, path: CameraPath, readings: Sequence[Trajectory]) -> CameraPath:
    """Let the pictures settle what a camera file leaves open: the rotations' order, the direction and the axes."""
    if not readings or (better := better_reading(_views(staged, False), path, readings)) is None:
        return path
    sentence = "The camera file doesn't say what its numbers mean, so it is read as the pictures move."
    staged.note("camera_reading", "as the pictures move", sentence)
    return CameraPath(better.camera_to_world, path.intrinsics)


def pose_as_given(
    staged: StagedFootage, path: CameraPath, lens: LensChoice, camera_scale: float | None, relative: bool
) -> None:
    """Give footage the user's poses, in one unit with its depth, and make the frames' depth agree.

    Depth in metres decides the unit. `relative` depth has none of its own, and follows the poses.
    """
    if not any(staged.read("depth", frame).any() for frame in (0, len(staged) // 2)):
        lens.note_in(staged)
        staged.pose(_in_unit(path, camera_scale or 1))
        return
    if relative:
        _reverse_if_inside_out(staged, path)
    views, found, factor = _views(staged, relative), Calibration(), 1.0
    if (camera_scale is None or lens.assumed or relative) and np.ptp(path.intrinsics, axis=0).max() < 1e-3:
        found = calibrate(views, path, lens.assumed)
    if found.intrinsics is not None:
        lens = LensChoice(found.intrinsics, "measured from the clip's motion")
        path = CameraPath(path.camera_to_world, lens.intrinsics)
    lens.note_in(staged)
    scale = found.scale if camera_scale is None else camera_scale
    if relative and found.scale != 1:
        scale, factor = camera_scale or 1, (camera_scale or 1) / found.scale
        sentence = f"The depth has no unit of its own, so it is scaled by {factor:.4g} to fit the poses."
        staged.note("depth_scale", factor, sentence)
    elif scale != 1:
        why = "to fit the depth" if camera_scale is None else "as asked"
        staged.note("camera_scale", scale, f"The poses' distances are multiplied by {scale:.4g}, {why}.")
    path = _in_unit(path, scale)
    # The user's own poses and metres are obeyed. Poses that have drifted would only bend a sensor's depth.
    if max(staged.size) < LEAST_SIDE or not (relative or staged.predictor):
        staged.pose(path, [DepthCorrection(factor)] * len(staged))
    else:
        staged.pose(path, correct_depth(views, path, factor, on_frame=_reporter(staged)))


def pose_by_tracking(staged: StagedFootage, lens: LensChoice, exact_lens: bool, relative: bool) -> None:
    """Measure the poses of footage that has none, and make the frames' depth agree.

    The world's y axis points down, and its first view faces along z from the origin.
    """
    if lens.assumed:
        focal = lens_for(_USUAL_DEGREES, staged.size)[0] * max(staged.size) / np.array(staged.size)
        lens = replace(lens, intrinsics=np.array([*focal, 0.5, 0.5]), reason="assumed, since no motion shows it")
    views, adjusting = _views(staged, relative), partial(staged.counted, "Adjusting the cameras")
    frames = partial(staged.counted, "Tracking", range(len(staged)))
    found = track_footage(map(views, frames()), lens.intrinsics, not exact_lens, adjusting)
    if relative and _reverse_if_inside_out(staged, found.path):
        found = track_footage(map(views, frames()), lens.intrinsics, not exact_lens, adjusting)
    if found.lens_measured:
        lens = LensChoice(found.path.intrinsics[0], "measured from the clip's motion")
    if (zoom := found.path.intrinsics[:, 0].max() / found.path.intrinsics[:, 0].min()) > 1:
        staged.note("zoom", float(zoom), f"The clip zooms by a factor of {zoom:.2f}.")
    if unsure := int((~found.measured).sum()):
        staged.note("unmeasured", unsure, f"{unsure} frames show too little to be placed, so their poses are guessed.")
    corrections = correct_depth(views, found.path, found.depth_scales, on_frame=_reporter(staged))
    some, small = np.arange(len(staged))[:: 1 + len(staged) // _VERTICAL_FRAMES], grid(THUMBNAIL_CELLS, staged.size)
    maps = [corrections[frame](nearest(staged.read("depth", frame).astype(np.float32), small)) for frame in some]
    down = find_vertical(found.path[some], invert(np.stack(maps)), prefer_axes=False)
    ahead, level = heading(np.eye(4), down), np.eye(4)
    level[:3, :3] = np.cross(down, ahead), down, ahead
    path = CameraPath(level @ found.path.camera_to_world, found.path.intrinsics)
    lens.note_in(staged)
    staged.pose(path, corrections, measured=found.measured)


def _views(staged: StagedFootage, relative: bool, changed: Callable[[np.ndarray], np.ndarray] = np.asarray) -> Views:
    """Make a function that prepares a frame for tracking, without its overlays and what the user marked as moving."""
    overlays = find_overlays(lambda frame: staged.read("rgb", frame), len(staged))

    def view(frame: int) -> View:
        ignored, depth = overlays(frame) | (staged.freed_in(frame) > 0), changed(staged.read("depth", frame))
        return View.of(staged.read("rgb", frame), depth, ignored, relative or staged.predictor is not None)

    return view


def _reverse_if_inside_out(staged: StagedFootage, path: CameraPath) -> bool:
    """Exchange near and far in depth files without a unit, if the parallax calls for it. Tell whether it did."""
    typical = 1 / typical_inverse_depth(invert(staged.read("depth", len(staged) // 2)))

    def reverse(depth: np.ndarray) -> np.ndarray:
        return typical**2 * invert(np.minimum(depth, _REVERSED_RANGE * typical))

    if staged.predictor or not is_inside_out(_views(staged, True), _views(staged, True, reverse), path):
        return False
    sentence = "The clip's parallax shows that its depth is the other way round, so near and far are exchanged."
    staged.note("depth_reversed", True, sentence)
    staged.pose(path, [reverse] * len(staged))
    return True


def _reporter(staged: StagedFootage) -> Callable[[int], object]:
    return lambda frame: staged.on_progress("Making the depth agree", frame, len(staged))


def _in_unit(path: CameraPath, scale: float) -> CameraPath:
    """Multiply the poses' distances from the origin, which stays where it is."""
    poses = path.camera_to_world.copy()
    poses[:, :3, 3] *= scale
    return CameraPath(poses, path.intrinsics)
