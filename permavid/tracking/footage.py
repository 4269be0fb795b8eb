"""Measuring the poses and the lens of a clip, or of some overlapping photos."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from ..camera import CameraPath
from ..errors import InputError
from ..geometry.projection import typical_inverse_depth
from .cameras import Camera
from .chunks import Measurement
from .matching import Frame
from .tracker import Tracker
from .views import View

_SCALE_ERROR = {False: 0.01, True: 0.1}
"""The share by which a frame's scale may be off, for a sensor's depth and for a model's."""
_LEAST_TURN = np.radians(6)
"""Only a turn shows the focal length: a step sideways through a longer lens looks like a longer step."""
_RECENT = 6
"""Keyframes that are too new for a match with them to close a loop."""
_MOST_LOST = 3
"""Frames in a row that may show plenty and yet match nothing, as when they are blurred or something passes by."""
_FEW_PHOTOS = 24
_JUMP = 6
"""In a clip, a step this many times the usual one is a cut."""


@dataclass(frozen=True)
class TrackedFootage(Measurement):
    lens_measured: bool


def track_footage(views: Iterable[View], intrinsics: np.ndarray, solve_lens: bool, predicted: bool) -> TrackedFootage:
    """The first frame is at the identity pose. `intrinsics` are the lens, or with `solve_lens` a guess at it."""
    frames = iter(views)
    first = next(frames)
    start = Camera.of(np.eye(4), intrinsics, first.size, fixed=True)
    guess, lens_measured, adjusted_at, lost = start.lens, False, 1, 0
    tracker: Tracker = Tracker(Frame(first, start), lambda camera: _older(tracker, camera), _SCALE_ERROR[predicted])
    for number, view in enumerate(frames, 1):
        motion = np.linalg.solve(*(camera.pose for camera in tracker.cameras[-2:])) if number > 1 else np.eye(4)
        among = tracker.keyframes[-_FEW_PHOTOS:]
        placed = tracker.add(view, start.lens, motion if tracker.measured[-1] else np.eye(4), 0.1, among)
        lost = 0 if placed else lost + tracker.textured[-1]
        if lost >= _MOST_LOST:
            break
        lens_measured = solve_lens and (lens_measured or _turned(start, tracker.cameras[-1]) > _LEAST_TURN)
        # Each adjustment covers all frames so far, so they come ever more seldom.
        if number >= adjusted_at * (1.25 if tracker.closed_a_loop else 2) and (lens_measured or tracker.closed_a_loop):
            tracker.adjust(guess if lens_measured else None, rough=True)
            adjusted_at = number
    tracker.finish()
    tracker.adjust(guess if lens_measured else None)
    _check_unbroken(tracker, first)
    for keyframe in tracker.keyframes:  # With the drift gone, views match that were too far apart before.
        tracker.tie_to_older(keyframe)
    if tracker.closed_a_loop:
        tracker.adjust(guess if lens_measured else None)
    path = CameraPath([camera.pose for camera in tracker.cameras], start.intrinsics(first.size))
    scales = np.exp([camera.log_scale for camera in tracker.cameras])
    return _on_median_scale(TrackedFootage(path, np.array(tracker.measured), scales, lens_measured))


def _on_median_scale(tracked: TrackedFootage) -> TrackedFootage:
    """No one frame's depth is surer of its unit than the others'."""
    unit = float(np.median(tracked.depth_scales))
    return replace(tracked, path=tracked.path.scaled(1 / unit), depth_scales=tracked.depth_scales / unit)


def _turned(one: Camera, other: Camera) -> float:
    return float(np.arccos(np.clip(one.pose[:3, 2] @ other.pose[:3, 2], -1, 1)))


def _older(tracker: Tracker, camera: Camera) -> Iterator[Frame]:
    """The old keyframes that stand closest and face most the same way."""
    cameras = [frame.camera for frame in tracker.keyframes]
    number = cameras.index(camera) if camera in cameras else len(cameras)
    if older := tracker.keyframes[: max(number - _RECENT, 0)]:
        apart = np.linalg.norm(np.array([one.camera.pose[:3, 2:] for one in older]) - camera.pose[:3, 2:], axis=1)
        scale = typical_inverse_depth(tracker.keyframes[number - 1].view.inverse_depth[::16, ::16].astype(np.float32))
        yield from (older[at] for at in np.argsort(apart @ (1, scale))[:2])


def _check_unbroken(tracker: Tracker, first: View) -> None:
    """Refuse footage that falls into parts which no match ties together, and a clip that jumps."""
    count, tied = len(tracker.cameras), tracker.tied_to_first()
    loose = [int(number) for number in np.flatnonzero(~tied) if tracker.textured[number]]
    if loose and count <= _FEW_PHOTOS and not (tied[loose[0] :].any() and _is_clip(tracker)):
        raise InputError(
            f"Frame {loose[0]} shares too little with the frames before it. If these are photos, let each overlap an "
            "earlier one by about half; if this is a clip with a cut, end it there."
        )
    parted = [number for number in loose if not tied[number:].any() or not tied[number : number + _MOST_LOST].any()]
    steps = _steps(tracker, first)
    usual = max(float(np.quantile(steps, 0.75)) if len(steps) else 0, 0.02)
    jumps = (1 + np.flatnonzero(steps > _JUMP * usual)).tolist() if count > _FEW_PHOTOS / 2 else []
    if cuts := [*parted, *jumps]:
        raise InputError(
            f"The footage has a cut at frame {min(cuts)}, or moves too fast to be followed there. "
            "Give one continuous shot: end it before that frame."
        )


def _is_clip(tracker: Tracker) -> bool:
    return len(tracker.cameras) > 2 * _MOST_LOST


def _steps(tracker: Tracker, first: View) -> np.ndarray:
    """From each frame to the next: the turn in radians, plus the travel in typical depths."""
    poses = np.array([camera.pose for camera in tracker.cameras])
    if len(poses) < 2:
        return np.zeros(0)
    steps = np.linalg.solve(poses[:-1], poses[1:])
    scale = typical_inverse_depth(first.inverse_depth.astype(np.float32))
    return Rotation.from_matrix(steps[:, :3, :3]).magnitude() + scale * np.linalg.norm(steps[:, :3, 3], axis=1)
