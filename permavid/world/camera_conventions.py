"""Letting footage settle what its camera file leaves open: the rotations' order, the direction and the axes."""

from collections.abc import Sequence

import numpy as np

from ..camera import CameraPath
from ..camera.trajectory import Trajectory
from ..errors import InputError
from ..geometry.projection import typical_inverse_depth
from ..tracking.footage import track_footage
from .staged_footage import StagedFootage

_FRAMES, _TRIES = 8, 3
_LEAST_MOTION = 0.03
"""Radians by which the picture must move over those frames to tell anything."""
_FITS, _CLEARLY_BETTER = 0.4, 0.5
"""A reading's error as a share of the measured motion, and as a share of the usual reading's error."""


def best_reading(
    staged: StagedFootage, path: CameraPath, readings: Sequence[Trajectory]
) -> tuple[StagedFootage, CameraPath]:
    """Track a few frames, and take another of the `readings` if it clearly moves more as they do than `path`."""
    if not readings or len(path) < 2:
        return staged, path
    for frames in _stretches(path):
        views = [staged.view(frame) for frame in frames]
        try:
            tracked = track_footage(views, path.intrinsics[frames[0]], False, staged.predictor is not None)
        except InputError:
            continue
        inverse_depth = typical_inverse_depth(views[0].inverse_depth.astype(np.float32))
        sure = np.union1d([0], np.flatnonzero(tracked.measured))
        errors = [_error(one[frames[sure]], tracked.path[sure], inverse_depth) for one in (path, *readings)]
        if (best := int(np.argmin(errors))) and errors[best] < min(_FITS, _CLEARLY_BETTER * errors[0]):
            path = CameraPath(readings[best - 1].camera_to_world, path.intrinsics)
            sentence = "The camera file doesn't say what its numbers mean, so it is read as the pictures move."
            return staged.noting("camera_reading", "as the pictures move", sentence).posed(path), path
        if errors[0] < _FITS:
            break
    return staged, path


def _stretches(path: CameraPath) -> list[np.ndarray]:
    """Those that turn the most come first: every reading agrees on how far, and turning tells them apart."""
    frames = np.arange(0, len(path), int(np.clip(len(path) // 120, 1, 4)))
    stretches = [frames[start : start + _FRAMES] for start in range(0, max(len(frames) - _FRAMES, 0) + 1, _FRAMES // 2)]
    return sorted(stretches, key=lambda some: -np.linalg.norm(_motion(path[some[[0, -1]]])[0]))[:_TRIES]


def _error(given: Trajectory, measured: Trajectory, inverse_depth: float) -> float:
    """Turns count in radians, and travel by the parallax that it makes. The given poses may have any unit."""
    (turns, way), (true_turns, true_way) = _motion(given), _motion(measured)
    scale = max((way * true_way).sum(), 0) / max((way**2).sum(), 1e-18)
    whole = np.hypot(np.linalg.norm(true_turns), inverse_depth * np.linalg.norm(true_way))
    missed = np.hypot(np.linalg.norm(turns - true_turns), inverse_depth * np.linalg.norm(scale * way - true_way))
    return float(missed / whole) if whole > _LEAST_MOTION else np.inf


def _motion(path: Trajectory) -> tuple[np.ndarray, np.ndarray]:
    """Each turn and each position, in the first camera's axes."""
    from scipy.spatial.transform import Rotation

    relative = np.linalg.solve(path.camera_to_world[0], path.camera_to_world)
    return Rotation.from_matrix(relative[:, :3, :3]).as_rotvec(), relative[:, :3, 3]
