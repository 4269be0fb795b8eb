"""Checking given poses against the pictures and their depth: what their unit is, and which lens they lack."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..camera import CameraPath
from ..errors import InputError
from ..geometry.projection import typical_inverse_depth
from .footage import track_footage
from .views import View

_FRAMES, _TRIES = 16, 3
_LEAST_TRAVEL = 0.02
"""In typical depths. A shorter way shows too little parallax to be measured."""
_SAME_SHAPE = 0.2
"""The share by which the measured way may differ from the given one, once both have one scale."""
_SAME_UNIT, _SAME_LENS = 0.06, 0.04
"""Differences that measuring alone could make. Given values that are this close stay exactly as they are."""


@dataclass(frozen=True)
class Calibration:
    scale: float = 1.0
    """The depth's units to one of the poses'."""
    intrinsics: np.ndarray | None = None
    """Given where the clip's motion shows a lens other than the one that was assumed."""


def calibrate(view_of: Callable[[int], View], path: CameraPath, solve_lens: bool, predicted: bool) -> Calibration:
    """Track a few frames where the camera travels the most, and compare. What can't be told stays as given."""
    for frames in _stretches(path):
        views = [view_of(frame) for frame in frames]
        try:
            tracked = track_footage(views, path.intrinsics[frames[0]], solve_lens, predicted)
        except InputError:
            continue
        found, given = (_way(one) for one in (tracked.path, path[frames]))
        lens = tracked.path.intrinsics[0]
        other_lens = tracked.lens_measured and abs(np.log(lens[0] / path.intrinsics[0, 0])) > _SAME_LENS
        scale = float((found * given).sum() / max((given**2).sum(), 1e-18))
        travelled = np.linalg.norm(found, axis=1).max() * typical_inverse_depth(
            views[0].inverse_depth.astype(np.float32)
        )
        alike = np.linalg.norm(found - scale * given) < _SAME_SHAPE * np.linalg.norm(found)
        if travelled < _LEAST_TRAVEL or (alike and scale > 0):
            other_unit = travelled >= _LEAST_TRAVEL and abs(np.log(scale)) > _SAME_UNIT
            return Calibration(scale if other_unit else 1.0, lens if other_lens else None)
    return Calibration()


def _stretches(path: CameraPath) -> list[np.ndarray]:
    """The frames to try, the most promising first. A long clip is thinned out, since its frames lie close together."""
    if len(path) < 2:
        return []
    frames = np.arange(0, len(path), int(np.clip(len(path) // 120, 1, 4)))
    starts = range(0, max(len(frames) - _FRAMES, 0) + 1, _FRAMES // 2)
    stretches = [frames[start : start + _FRAMES] for start in starts]
    return sorted(stretches, key=lambda some: -np.linalg.norm(_way(path[some])))[:_TRIES]


def _way(path: CameraPath) -> np.ndarray:
    """Each position, in the first camera's axes."""
    return np.linalg.solve(path.camera_to_world[0], path.camera_to_world)[:, :3, 3]
