"""Settling the camera poses, the lens and the scale of depth for footage that is about to become a world."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..camera import CameraPath
from ..camera.lens import field_of_view, lens_for
from ..camera.script.motions import heading
from ..camera.trajectory import Trajectory
from ..geometry.projection import invert, typical_inverse_depth
from ..media.filters import grid, nearest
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
_REVERSED_RANGE = 5
"""In depth that is turned inside out, nothing comes nearer than the typical depth divided by this."""


@dataclass(frozen=True)
class LensChoice:
    """The lens that a new world has, and the reason for it, which the user is told."""

    intrinsics: np.ndarray
    reason: str
    assumed: bool = False

    def __str__(self) -> str:
        return f"{field_of_view(self.intrinsics[0]):.0f}° wide, {self.reason}"

    def noted_in(self, staged: StagedFootage) -> StagedFootage:
        return staged.noting("lens", str(self), f"The lens is {self}.")


def best_reading(
    staged: StagedFootage, path: CameraPath, readings: Sequence[Trajectory]
) -> tuple[StagedFootage, CameraPath]:
    """Let the pictures settle what a camera file leaves open: the rotations' order, the direction and the axes."""
    if not readings or (better := better_reading(_views(staged, False), path, readings)) is None:
        return staged, path
    path = CameraPath(better.camera_to_world, path.intrinsics)
    sentence = "The camera file doesn't say what its numbers mean, so it is read as the pictures move."
    return staged.noting("camera_reading", "as the pictures move", sentence).posed(path), path


def calibrated(
    staged: StagedFootage, path: CameraPath, lens: LensChoice, camera_scale: float | None, relative: bool
) -> StagedFootage:
    """Bring given poses and the depth to one unit, and make the frames' depth agree.

    Depth in metres decides the unit. `relative` depth has none of its own, and follows the poses.
    """
    if not any(staged.read("depth", frame).any() for frame in (0, len(staged) // 2)):
        return lens.noted_in(staged).posed(_in_unit(path, camera_scale or 1))
    staged = _right_way_round(staged, path) if relative else staged
    views, found, factor = _views(staged, relative), Calibration(), 1.0
    if (camera_scale is None or lens.assumed or relative) and np.ptp(path.intrinsics, axis=0).max() < 1e-3:
        found = calibrate(views, path, lens.assumed)
    if found.intrinsics is not None:
        lens = LensChoice(found.intrinsics, "measured from the clip's motion")
        path = CameraPath(path.camera_to_world, lens.intrinsics)
    staged, scale = lens.noted_in(staged), found.scale if camera_scale is None else camera_scale
    if relative and found.scale != 1:
        scale, factor = camera_scale or 1, (camera_scale or 1) / found.scale
        sentence = f"The depth has no unit of its own, so it is scaled by {factor:.4g} to fit the poses."
        staged = staged.noting("depth_scale", factor, sentence)
    elif scale != 1:
        why = "to fit the depth" if camera_scale is None else "as asked"
        staged = staged.noting("camera_scale", scale, f"The poses' distances are multiplied by {scale:.4g}, {why}.")
    path = _in_unit(path, scale)
    # The user's own poses and metres are obeyed. Poses that have drifted would only bend a sensor's depth.
    if max(staged.size) < LEAST_SIDE or not (relative or staged.predictor):
        return staged.posed(path, lambda frame, depth: DepthCorrection(factor)(depth))
    corrections = correct_depth(views, path, factor, on_frame=_reporter(staged))
    return staged.posed(path, lambda frame, depth: corrections[frame](depth))


def tracked(staged: StagedFootage, lens: LensChoice, exact_lens: bool, relative: bool) -> StagedFootage:
    """Measure the poses of footage that has none, and make the frames' depth agree.

    The world's y axis points down, and its first view faces along z from the origin.
    """
    if lens.assumed:
        focal = lens_for(_USUAL_DEGREES, staged.size)[0] * max(staged.size) / np.array(staged.size)
        lens = replace(lens, intrinsics=np.array([*focal, 0.5, 0.5]), reason="assumed, since no motion shows it")
    views = _views(staged, relative)

    def adjusting(items: Sequence[object]) -> Iterator[object]:
        for done, one in enumerate(items):
            staged.on_progress("Adjusting the cameras", done, len(items))
            yield one

    found = track_footage(map(views, staged.counted("Tracking")), lens.intrinsics, not exact_lens, adjusting)
    if relative and (turned := _right_way_round(staged, found.path)) is not staged:
        staged, views = turned, _views(turned, relative)
        found = track_footage(map(views, staged.counted("Tracking")), lens.intrinsics, not exact_lens, adjusting)
    if found.lens_measured:
        lens = LensChoice(found.path.intrinsics[0], "measured from the clip's motion")
    if (zoom := found.path.intrinsics[:, 0].max() / found.path.intrinsics[:, 0].min()) > 1:
        staged = staged.noting("zoom", float(zoom), f"The clip zooms by a factor of {zoom:.2f}.")
    if unsure := int((~found.measured).sum()):
        sentence = f"{unsure} frames show too little to be placed, so their poses are guessed."
        staged = staged.noting("unmeasured", unsure, sentence)
    corrections = correct_depth(views, found.path, found.depth_scales, on_frame=_reporter(staged))
    some, small = np.arange(len(staged))[:: 1 + len(staged) // 60], grid(768, staged.size)
    maps = [corrections[frame](nearest(staged.read("depth", frame).astype(np.float32), small)) for frame in some]
    down = find_vertical(found.path[some], invert(np.stack(maps)), prefer_axes=False)
    ahead, level = heading(np.eye(4), down), np.eye(4)
    level[:3, :3] = np.cross(down, ahead), down, ahead
    path = CameraPath(level @ found.path.camera_to_world, found.path.intrinsics)
    return lens.noted_in(staged).posed(path, lambda frame, depth: corrections[frame](depth), measured=found.measured)


def _views(staged: StagedFootage, relative: bool, changed: Callable[[np.ndarray], np.ndarray] = np.asarray) -> Views:
    """Make a function that prepares a frame for tracking, without its overlays and what the user marked as moving."""
    overlays = find_overlays(lambda frame: staged.read("rgb", frame), len(staged))

    def view(frame: int) -> View:
        ignored, depth = overlays(frame) | (staged.marks(frame) > 0), changed(staged.read("depth", frame))
        return View.of(staged.read("rgb", frame), depth, ignored, relative or staged.predictor is not None)

    return view


def _right_way_round(staged: StagedFootage, path: CameraPath) -> StagedFootage:
    """Exchange near and far in depth files without a unit, if the parallax shows that they were taken inside out."""
    typical = 1 / typical_inverse_depth(invert(staged.read("depth", len(staged) // 2)))

    def reverse(depth: np.ndarray) -> np.ndarray:
        return typical**2 * invert(np.minimum(depth, _REVERSED_RANGE * typical))

    if staged.predictor or not is_inside_out(_views(staged, True), _views(staged, True, reverse), path):
        return staged
    sentence = "The clip's parallax shows that its depth is the other way round, so near and far are exchanged."
    return staged.noting("depth_reversed", True, sentence).posed(path, lambda frame, depth: reverse(depth))


def _reporter(staged: StagedFootage) -> Callable[[int], object]:
    return lambda frame: staged.on_progress("Making the depth agree", frame, len(staged))


def _in_unit(path: CameraPath, scale: float) -> CameraPath:
    """Multiply the poses' distances from the origin, which stays where it is."""
    poses = path.camera_to_world.copy()
    poses[:, :3, 3] *= scale
    return CameraPath(poses, path.intrinsics)
