"""Measuring the poses of some earlier frames, the anchors, against an edited frame.

An edit's place is known exactly only in the edited frame. The stored poses of others may have drifted, or were never
measured, so each anchor gets a correction, and a slack that says how far off it may still be.
"""

from __future__ import annotations

import numpy as np
from scipy.spatial.transform import Rotation

from ..tracking.cameras import Camera
from ..tracking.chunks import LEAST_SIDE
from ..tracking.matching import Frame
from ..tracking.tracker import Tracker
from ..tracking.views import View
from .shortlist import spread
from .stored_frames import Recording
from .volume import Volume

TIGHT = np.radians(0.5)
"""The slack of a frame that has been measured."""
_LOOSE = np.radians(8)
"""The slack of a frame that nothing ever placed."""
_STRIDE = 0.1
"""The view distance from one tracked frame to the next."""
_JUMP = 0.7
"""The view distance that is too far to be tracked."""
_MOST_CHAINED = 64
"""The most frames that are tracked one after the other, so that the cost doesn't grow with the world."""
_MOST_REVISITS = 16
"""The most frames beyond those that are matched because they face the place."""
_PROOF = np.radians(30)
"""The turn over which stored poses must be true, to be believed from there on."""
_TRUE_TURN = np.radians(1.2)
"""The error of rotation below which a stored pose counts as true."""
_TRUE_SCALE = 0.08
"""The error of depth scale, as a logarithm, below which it does."""
_MOST_DRIFT = 0.1
"""The view distance by which believed poses can't be off. A match that says more is of something that looks alike."""
_SCALE_ERROR = 0.3
"""The error of depth scale, as a logarithm, that the tracker expects between frames."""
_TRUST = 0.5
"""How much the stored motion from one frame to the next counts in tracking, from 0 to 1."""
_LEFT = 0.05
"""The share of a correction, of turn and of scale, that is taken to be left over."""


def measure_anchors(past: Recording, volume: Volume, margin: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Choose and measure the anchors. Return the fields `anchors`, `corrections` and `slack` of a `Trace`.

    The camera is followed away from the edited frame until its stored poses have proved true. Of the frames beyond
    that, only some are matched: those that have the `volume` within a `margin` of their picture.
    """
    index = past.index
    facing = np.flatnonzero(volume.in_view(index.projections[:-1], margin) & index.original[:-1])
    if max(past.size) < LEAST_SIDE:
        anchors = spread(facing, _MOST_REVISITS).astype(np.int64)
        return anchors, np.tile(np.eye(4), (len(anchors), 1, 1)), np.full(len(anchors), TIGHT)
    found = [_follow(past, way, facing) for way in _ways(past)]
    anchors, corrections, slack = map(np.concatenate, zip(*found, strict=True))
    anchors, rows = np.unique(anchors, return_index=True)
    return anchors, corrections[rows], slack[rows]


def _ways(past: Recording) -> list[np.ndarray]:
    """List the orders in which to follow the camera from the last frame, so that each step is a small one.

    That is backwards in time. But before a cut, the way goes on from the view that was cut to, in both directions.
    """
    index = past.index
    frames = np.append(np.flatnonzero(index.original[:-1]), len(index) - 1)[::-1]
    if not len(jumps := np.flatnonzero(_jumps(past, frames))):
        return [frames]
    since, before = frames[: jumps[0] + 1], frames[: jumps[0] : -1]
    joint = int(index.apart(since[-1:], before).round(3).argmin())
    return [np.append(since, rest) for rest in (before[joint::-1], before[joint + 1 :]) if len(rest)]


def _follow(past: Recording, way: np.ndarray, facing: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Track the camera along one order of frames, and return their numbers, corrections and slack."""
    index, frames = past.index, [int(way[0])]
    poses, first = index.path.camera_to_world, _frame(past, frames[0])
    tracker = Tracker(first, lambda camera: [first], _SCALE_ERROR)

    def add(frame: int) -> None:
        new = _frame(past, frame)
        tracker.add(new.view, new.camera.lens, np.linalg.solve(poses[frames[-1]], poses[frame]), _TRUST, [first])
        frames.append(frame)

    proved = False
    for frame in _chain(past, way):
        add(frame)
        scales = [abs(camera.log_scale) for camera in tracker.cameras]
        true = _turns(poses[frames], tracker).max() < _TRUE_TURN and max(scales) < _TRUE_SCALE
        turned = Rotation.from_matrix(poses[frames, :3, :3] @ poses[-1, :3, :3].T).magnitude().max()
        if (proved := true and turned > _PROOF) or len(frames) > _MOST_CHAINED:
            break
    rest = way[way.tolist().index(frames[-1]) + 1 :]
    for frame in spread(rest[np.isin(rest, facing)], _MOST_REVISITS):
        add(int(frame))
    tracker.adjust()
    units = [np.diag([*[np.exp(-camera.log_scale)] * 3, 1]) for camera in tracker.cameras]
    corrections = poses[frames] @ units @ np.linalg.inv([camera.pose for camera in tracker.cameras])
    tied, off = tracker.tied_to_first(), _turns(poses[frames], tracker)
    left = TIGHT + _LEFT * (off + np.abs([camera.log_scale for camera in tracker.cameras]))
    # A frame that could not be matched may be as far off as those that could.
    slack = np.where(tied, left, np.where(index.measured[frames], left + np.median(off[tied]), _LOOSE))
    if proved:
        moved = np.linalg.norm([camera.pose[:3, 3] for camera in tracker.cameras] - poses[frames, :3, 3], axis=1)
        wrong = off + moved * index.typical_inverse_depth > _MOST_DRIFT
        corrections[wrong], slack[wrong] = np.eye(4), 1.5 * TIGHT
    return np.array(frames[1:], np.int64), corrections[1:], slack[1:]


def _chain(past: Recording, way: np.ndarray) -> list[int]:
    """Pick frames that are about a stride apart from an order of frames, up to its first jump."""
    steps = past.index.apart(way[:-1], way[1:])
    strides = np.cumsum(steps[np.cumsum(_jumps(past, way)) == 0]) // _STRIDE
    return way[1 : len(strides) + 1][np.diff(strides, append=np.inf) > 0].tolist()


def _jumps(past: Recording, way: np.ndarray) -> np.ndarray:
    """For each step along a way, whether it goes far across a cut, or across frames that only a preview made."""
    unbroken = (np.abs(np.diff(way)) == 1) & ~np.isin(np.maximum(way[:-1], way[1:]), list(past.cuts))
    return ~unbroken & (past.index.apart(way[:-1], way[1:]) > _JUMP)


def _frame(past: Recording, frame: int) -> Frame:
    view, path = View.of(past.frame(frame), past.depth(frame)), past.index.path
    return Frame(view, Camera.of(path.camera_to_world[frame], path.intrinsics[frame], view.size, fixed=True))


def _turns(stored: np.ndarray, tracker: Tracker) -> np.ndarray:
    """Return the radians between each stored pose and the measured one."""
    measured = np.array([camera.pose[:3, :3].T for camera in tracker.cameras])
    return Rotation.from_matrix(stored[:, :3, :3] @ measured).magnitude()
