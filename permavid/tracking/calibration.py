"""Checking given poses against the pictures: how their numbers are meant, their unit, and the lens they lack."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from ..camera import CameraPath
from ..camera.trajectory import Trajectory
from ..errors import InputError
from .footage import TrackedFootage, track_footage
from .views import View

_FRAMES = 16
"""The length of a stretch of frames that is tracked to check the poses."""
_TRIES = 3
"""So many stretches are tried before the poses are taken as they are."""
_LEAST_MOTION = 0.02
"""A stretch tells nothing unless it turns this many radians, or travels this many typical depths."""
_SAME_SHAPE = 0.2
"""The share by which the measured positions may differ from the given ones, once both have one scale."""
_SAME_UNIT = 0.06
"""Measuring alone could change the scale by this share, so poses that are this close stay exactly as they are."""
_SAME_LENS = 0.04
"""The same holds for the focal length."""
_FITS = 0.4
"""A reading of a camera file fits the pictures if it misses under this share of their motion."""
_CLEARLY_BETTER = 0.5
"""Another reading is taken only if it misses under this share of what the usual one does."""
_LEAST_PARALLAX = 0.03
"""The camera must travel this many typical depths to tell near from far. With less, either way may fit best."""
_BETTER_REVERSED = 0.75
"""Depth is turned inside out only if that brings the matches' cost down to this share."""

Views = Callable[[int], View]


@dataclass(frozen=True)
class Calibration:
    """What the pictures and their depth say about some given poses."""

    scale: float = 1.0
    """How many of the depth's units make one of the poses'."""
    intrinsics: np.ndarray | None = None
    """The lens that the clip's motion shows, if it is not the one that was assumed."""


def calibrate(view_of: Views, path: CameraPath, solve_lens: bool) -> Calibration:
    """Track a few frames where the camera travels the most, and compare. What can't be told stays as given."""
    for frames, tracked, inverse_depth in _tracked_stretches(view_of, path, solve_lens):
        found, given = (_motion(one)[1] for one in (tracked.path, path[frames]))
        lens = tracked.path.intrinsics[0]
        other_lens = tracked.lens_measured and abs(np.log(lens[0] / path.intrinsics[0, 0])) > _SAME_LENS
        scale, travelled = _scale(given, found), np.linalg.norm(found, axis=1).max() * inverse_depth > _LEAST_MOTION
        if not travelled or np.linalg.norm(found - scale * given) < _SAME_SHAPE * np.linalg.norm(found):
            other_unit = travelled and abs(np.log(scale)) > _SAME_UNIT
            return Calibration(scale if other_unit else 1.0, lens if other_lens else None)
    return Calibration()


def better_reading(view_of: Views, path: CameraPath, readings: Sequence[Trajectory]) -> Trajectory | None:
    """Find another of the `readings` of a camera file that clearly moves more as the pictures do than `path`.

    The stretches that turn the most are tried: every reading agrees on how far, and turning tells them apart.
    """
    for frames, tracked, inverse_depth in _tracked_stretches(view_of, path, False, by_turn=True):
        sure = np.union1d([0], np.flatnonzero(tracked.measured))
        errors = [_missed(one[frames[sure]], tracked.path[sure], inverse_depth) for one in (path, *readings)]
        if (best := int(np.argmin(errors))) and errors[best] < min(_FITS, _CLEARLY_BETTER * errors[0]):
            return readings[best - 1]
        if errors[0] < _FITS:
            break
    return None


def is_inside_out(view_of: Views, reversed_view_of: Views, path: CameraPath) -> bool:
    """Tell whether the parallax along a path clearly fits the depth better with near and far exchanged."""
    for frames, ours, inverse_depth in _tracked_stretches(view_of, path, False):
        if np.linalg.norm(_motion(ours.path)[1], axis=1).max() * inverse_depth < _LEAST_PARALLAX:
            return False
        with suppress(InputError):
            other = track_footage(map(reversed_view_of, frames.tolist()), path.intrinsics[frames[0]], False)
            return other.cost < _BETTER_REVERSED * ours.cost
    return False


def _tracked_stretches(
    view_of: Views, path: CameraPath, solve_lens: bool, by_turn: bool = False
) -> Iterator[tuple[np.ndarray, TrackedFootage, float]]:
    """Track the stretches that travel or turn the most. Give each one's frames, cameras and typical inverse depth.

    A long clip is thinned out, since its frames lie close together.
    """
    every = np.arange(0, len(path), int(np.clip(len(path) // 120, 1, 4)))
    stretches = [every[start : start + _FRAMES] for start in range(0, max(len(every) - _FRAMES, 0) + 1, _FRAMES // 2)]
    stretches.sort(key=lambda some: -np.linalg.norm(_motion(path[some])[not by_turn]))
    for frames in stretches[: _TRIES if len(path) > 1 else 0]:
        views = [view_of(frame) for frame in frames.tolist()]
        with suppress(InputError):
            yield frames, track_footage(views, path.intrinsics[frames[0]], solve_lens), views[0].typical_inverse_depth


def _missed(given: Trajectory, measured: Trajectory, inverse_depth: float) -> float:
    """Give the share of the measured motion that poses in any unit miss. Travel counts by the parallax it makes."""
    (turns, way), (true_turns, true_way) = _motion(given), _motion(measured)
    whole = np.hypot(np.linalg.norm(true_turns), inverse_depth * np.linalg.norm(true_way))
    off = _scale(way, true_way) * way - true_way
    missed = np.hypot(np.linalg.norm(turns - true_turns), inverse_depth * np.linalg.norm(off))
    return float(missed / whole) if whole > _LEAST_MOTION else np.inf


def _scale(given: np.ndarray, measured: np.ndarray) -> float:
    """Find the factor, 0 or more, that best takes some given positions to the measured ones."""
    return float(max((given * measured).sum(), 0) / max((given**2).sum(), 1e-18))


def _motion(path: Trajectory) -> tuple[np.ndarray, np.ndarray]:
    """Give each camera's rotation vector and its position, in the first camera's axes."""
    relative = np.linalg.solve(path.camera_to_world[0], path.camera_to_world)
    return Rotation.from_matrix(relative[:, :3, :3]).as_rotvec(), relative[:, :3, 3]
