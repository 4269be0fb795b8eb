"""Measuring the poses and the lens of a clip, or of some overlapping photos."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..camera import CameraPath
from ..errors import InputError
from ..geometry.projection import view_distance
from .bundle_adjustment import Counted, FreeLens, residuals
from .cameras import Camera
from .chunks import Measurement
from .matching import Frame
from .tracker import Tracker
from .views import View

_SCALE_ERROR = {False: 0.01, True: 0.1}
"""The share by which a frame's scale may be off, for a sensor's depth and for a model's."""
_TRUST = 0.1
"""A camera is expected to go on as it did, but far less firmly than a generator is expected to follow its path."""
_LEAST_TURN = np.radians(6)
"""A turn this large always shows the focal length. A step sideways through a longer lens looks like a longer step."""

_STRONG_EVIDENCE = 0.85
"""A lens gets more freedom only if that brings the matches' cost down to this share."""
_CENTRE_EVIDENCE = 0.97
"""With a sensor's depth this is enough to move the principal point, since there are no large errors to soak up."""
_STILL_IN_ALL = 0.97
"""A camera is fixed if standing still explains this share of all the matches that its measured motion explains."""
_STILL_IN_EACH = 0.5
"""It must also explain this share in each pair of frames, or a short move in a long clip would be missed."""
_RECENT = 6
"""This many of the latest keyframes are too new for a match with them to close a loop."""
_MOST_LOST = 3
"""Frames in a row that may show plenty and yet match nothing, as when they are blurred or something passes by."""
_FEW_PHOTOS = 24
"""Up to this many frames may be photos in any order, so a lost frame is searched for in as many keyframes."""
_JUMP = 6
"""In a clip, a step this many times the usual one is a cut."""


@dataclass(frozen=True)
class TrackedFootage(Measurement):
    """The cameras that were measured for some footage."""

    depth_scales: np.ndarray
    """The factor by which each frame's depth must be multiplied to fit the poses."""
    lens_measured: bool
    """Whether the motion showed the focal length. If not, the first frame has the one that was guessed."""
    cost: float
    """How badly the cameras and the depth explain the matches, for comparing two readings of the same footage."""


def track_footage(
    views: Iterable[View], intrinsics: np.ndarray, solve_lens: bool, counted: Counted = iter
) -> TrackedFootage:
    """Measure a camera for each view, with the first at the identity pose, or raise an InputError at a cut.

    `intrinsics` are the first frame's lens, or with `solve_lens` a guess at it.
    """
    frames = iter(views)
    first = next(frames)
    start = Camera.of(np.eye(4), intrinsics, first.size, fixed=True)
    free, adjusted_at, lost = FreeLens(start.lens), 1, 0
    scale_error = _SCALE_ERROR[first.predicted]
    tracker: Tracker = Tracker(Frame(first, start), lambda camera: _older(tracker, camera), scale_error)
    for number, view in enumerate(frames, 1):
        moving = number > 1 and tracker.measured[-1]
        motion = np.linalg.solve(*(camera.pose for camera in tracker.cameras[-2:])) if moving else np.eye(4)
        located = tracker.add(view, start.lens, motion, _TRUST, tracker.keyframes[-_FEW_PHOTOS:])
        if (lost := 0 if located else lost + tracker.textured[-1]) >= _MOST_LOST:
            break
        if solve_lens and tracker.cameras[-1].pose[2, 2] < np.cos(_LEAST_TURN):
            free = FreeLens(free.guess, focal=True)
        # Each adjustment covers all frames so far, so they come ever more seldom.
        if number >= adjusted_at * (1.25 if tracker.closed_a_loop else 2) and (free.focal or tracker.closed_a_loop):
            tracker.adjust(free, rough=True)
            adjusted_at = number
    tracker.finish()
    tracker.counted = counted
    tracker.adjust(free)
    _check_unbroken(tracker)
    if _stands_still(tracker):
        path, free = CameraPath(np.tile(np.eye(4), (len(tracker.cameras), 1, 1)), intrinsics), FreeLens()
    else:
        for keyframe in counted(tracker.keyframes):  # With the drift gone, views match that were too far apart.
            tracker.close_loops(keyframe)
        if tracker.closed_a_loop:
            tracker.adjust(free)
        free = _settle_lens(tracker, free, solve_lens)
        lenses = [camera.intrinsics(first.size) for camera in tracker.cameras]
        path = CameraPath([camera.pose for camera in tracker.cameras], lenses)
    scales = np.exp([camera.log_scale for camera in tracker.cameras])
    unit = float(np.median(scales))  # No one frame's depth is surer of its unit than the others'.
    measured = np.array(tracker.measured)
    return TrackedFootage(path.scaled(1 / unit), measured, scales / unit, free.focal, tracker.cost())


def _stands_still(tracker: Tracker) -> bool:
    """Tell whether the camera is fixed. Large things that move pull a fit along, but the background stays in place."""
    counts = [
        ((np.linalg.norm(one.found - one.at, axis=1) < one.pixel_error).sum(), (residuals(one) < 1).sum())
        for one in tracker.matches
    ]
    still, moving = np.reshape(counts, (-1, 2)).T
    return bool(still.sum() >= _STILL_IN_ALL * moving.sum() and (still >= _STILL_IN_EACH * moving).all())


def _settle_lens(tracker: Tracker, free: FreeLens, solve_lens: bool) -> FreeLens:
    """Free the zoom, the focal length and the principal point in turn, each only if the matches clearly call for it."""
    for part in ("zoom", "focal", "centre") if solve_lens else ("zoom",):
        freer = replace(free, **{part: True})  # type: ignore[arg-type]
        share = _CENTRE_EVIDENCE if part == "centre" and not tracker.keyframes[0].view.predicted else _STRONG_EVIDENCE
        if not getattr(free, part) and tracker.try_lens(freer, share):
            free = freer
    return free


def _older(tracker: Tracker, camera: Camera) -> Iterator[Frame]:
    """Give the two old keyframes whose views are nearest to a camera's."""
    cameras = [frame.camera for frame in tracker.keyframes]
    number = cameras.index(camera) if camera in cameras else len(cameras)
    if older := tracker.keyframes[: max(number - _RECENT, 0)]:
        poses, typical = np.array([one.camera.pose for one in older]), older[-1].view.typical_inverse_depth
        yield from (older[at] for at in np.argsort(view_distance(poses, camera.pose, typical))[:2])


def _check_unbroken(tracker: Tracker) -> None:
    """Refuse footage that falls into parts which no match ties together, and a clip that jumps.

    Frames that show nothing, such as a black lead-in, need no tie.
    """
    count, tied = len(tracker.cameras), tracker.tied_to_first(int(np.argmax(tracker.textured)))
    loose = np.flatnonzero(~tied & tracker.textured).tolist()
    if loose and count <= _FEW_PHOTOS and not (tied[loose[0] :].any() and count > 2 * _MOST_LOST):
        raise InputError(
            f"Frame {loose[0]} shares too little with the frames before it. If these are photos, let each overlap an "
            "earlier one by about half; if this is a clip with a cut, end it there."
        )
    cuts = [number for number in loose if not tied[number : number + _MOST_LOST].any()]
    if count > _FEW_PHOTOS / 2:
        poses = np.array([camera.pose for camera in tracker.cameras])
        steps = view_distance(poses[:-1], poses[1:], tracker.keyframes[-1].view.typical_inverse_depth)
        cuts += (1 + np.flatnonzero(steps > _JUMP * max(float(np.quantile(steps, 0.75)), 0.02))).tolist()
    if cuts:
        raise InputError(
            f"The footage has a cut at frame {min(cuts)}, or moves too fast to be followed there. "
            "Give one continuous shot: end it before that frame."
        )
