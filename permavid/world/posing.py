"""Settling the camera poses, the lens and the scale of depth for footage that is about to become a world."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..camera import CameraPath
from ..camera.lens import field_of_view, lens_for
from ..camera.script.motions import heading
from ..geometry.projection import invert
from ..media.filters import grid, nearest
from ..media.images import SKY
from ..tracking.calibration import Calibration, calibrate
from ..tracking.footage import track_footage
from ..tracking.vertical import find_vertical
from ..tracking.views import View
from .staged_footage import StagedFootage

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


def calibrated(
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
        return staged.noting("depth_scale", factor, sentence).posed(
            _in_unit(path, camera_scale or 1), lambda frame, depth: np.where(depth < SKY, depth * factor, depth)
        )
    if scale != 1:
        why = "to fit the depth" if camera_scale is None else "as asked"
        staged = staged.noting("camera_scale", scale, f"The poses' distances are multiplied by {scale:.4g}, {why}.")
    return staged.posed(_in_unit(path, scale)) if scale != 1 or found.intrinsics is not None else staged


def tracked(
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

    found = track_footage(views(), lens.intrinsics, not exact_lens, relative or staged.predictor is not None)
    if found.lens_measured:
        lens = LensChoice(found.path.intrinsics[0], "measured from the clip's motion")
    some, small = np.arange(len(staged))[:: 1 + len(staged) // 60], grid(768, staged.size)
    thumbnails = np.stack([invert(nearest(staged.read("depth", frame).astype(np.float32), small)) for frame in some])
    down = find_vertical(found.path[some], thumbnails, prefer_axes=False)
    ahead, level = heading(np.eye(4), down), np.eye(4)
    level[:3, :3] = np.cross(down, ahead), down, ahead
    path = CameraPath(level @ found.path.camera_to_world, found.path.intrinsics)
    if unsure := int((~found.measured).sum()):
        sentence = f"{unsure} frames show too little to be placed, so their poses are guessed."
        staged = staged.noting("unmeasured", unsure, sentence)
    return lens.noted_in(staged).posed(
        path,
        lambda frame, depth: np.where(depth < SKY, depth * found.depth_scales[frame], depth),
        measured=found.measured,
    )


def _in_unit(path: CameraPath, scale: float) -> CameraPath:
    poses = path.camera_to_world.copy()
    poses[:, :3, 3] *= scale
    return CameraPath(poses, path.intrinsics)
