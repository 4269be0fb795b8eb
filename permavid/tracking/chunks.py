"""Measuring where the frames of a generated chunk really are, which may differ from where they were sent."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ..camera import CameraPath
from .bundle_adjustment import FreeLens
from .cameras import Camera
from .matching import Frame, Recall, blurred_difference
from .tracker import Tracker
from .views import View

LEAST_SIDE = 96
"""Frames need this many pixels along their longer side to be measured. In smaller ones a pixel spans degrees."""
_SCALE_ERROR = 0.03
"""The share by which the scale of one frame's depth may be off within a chunk."""
_SAME_ZOOM = 0.03
"""The share of the focal length by which measuring alone may miss it."""
_ZOOM_ROUNDS = 2
"""How often a chunk that missed its zoom is tracked anew, through the lenses that were found."""
_APART = 4
"""Frames this far apart are compared to check a measurement."""


@dataclass(frozen=True)
class Measurement:
    """The cameras that were measured for some frames."""

    path: CameraPath
    measured: np.ndarray
    """Whether each frame's picture told where it is. If not, it is taken to have made the expected motion."""


def measure_chunk(views: Iterable[View], sent: CameraPath, recall: Recall = lambda camera: ()) -> Measurement:
    """Measure a chunk whose first view is at the first pose of `sent`. If the pictures agree with `sent`, it stays."""
    views = list(views)
    tracker, cameras = _track(views, sent, recall)
    for _ in range(_ZOOM_ROUNDS if np.ptp(np.log(sent.intrinsics[:, 0])) > _SAME_ZOOM else 0):
        tracker.adjust(FreeLens(zoom=True))  # Through a wrong lens, a zoom that wasn't made looks like a step back.
        lenses = np.array([camera.intrinsics(views[0].size) for camera in tracker.cameras])
        missed = np.abs(np.log(lenses[:, 0] / sent.intrinsics[:, 0])).max() > _SAME_ZOOM
        sent = CameraPath(sent.camera_to_world, lenses) if missed else sent
        tracker, cameras = _track(views, sent, recall)
        if not missed:
            break
    if tracker.fits(sent.camera_to_world):
        return Measurement(sent, np.array(tracker.measured))
    if not _explains_better(views, tracker.cameras, cameras):
        return Measurement(sent, np.arange(len(sent)) == 0)
    return Measurement(CameraPath([one.pose for one in tracker.cameras], sent.intrinsics), np.array(tracker.measured))


def _track(views: list[View], sent: CameraPath, recall: Recall) -> tuple[Tracker, list[Camera]]:
    """Locate every view, and give the tracker that did so with the cameras that were sent."""
    cameras = [
        Camera.of(*one, views[0].size, fixed=True) for one in zip(sent.camera_to_world, sent.intrinsics, strict=True)
    ]
    tracker = Tracker(Frame(views[0], cameras[0]), recall, _SCALE_ERROR)
    for view, before, camera in zip(views[1:], cameras, cameras[1:], strict=False):
        tracker.add(view, camera.lens, np.linalg.solve(before.pose, camera.pose))
    tracker.finish()
    tracker.adjust()
    return tracker, cameras


def _explains_better(views: list[View], measured: list[Camera], sent: list[Camera]) -> bool:
    """Tell whether the pictures' large shapes fit the measured cameras at least as well as those that were sent.

    Corners may follow a faint pattern that sticks to the screen, such as a decoder's grid or dirt on a lens.
    """
    gap, gain = min(_APART, len(views) - 1), 0.0
    for first in range(0, len(views) - gap, max(gap // 2, 1)):
        pair = first, first + gap
        left = np.array(
            [blurred_difference(*(Frame(views[at], cameras[at]) for at in pair)) for cameras in (sent, measured)]
        )
        if (shared := left[:, np.isfinite(left).all(axis=0)]).size:
            under_sent, under_measured = np.abs(shared - np.median(shared, axis=1, keepdims=True)).mean(axis=1)
            gain += under_sent - under_measured
    return gain >= 0
