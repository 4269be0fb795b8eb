"""Pairing a camera file's poses with the frames of footage."""

import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import numpy as np

from ..errors import InputError
from ..media.images import IMAGE_SUFFIXES
from ..media.text import as_number
from .path import CameraPath

logger = logging.getLogger(__name__)

_LEAST_TIMESTAMP = 1e5
"""A smaller number in a file's name counts frames."""


def pair(
    path: CameraPath, count: int, files: Sequence[Path] = (), fps: float | None = None
) -> tuple[list[int], CameraPath]:
    """Find the frames that have a pose, and those poses. `files` are the frames' own, and `fps` is a video's.

    Frames are matched by name, or by a name that is a timestamp; failing that, in order.
    """
    for match in (_by_name, _by_time):
        if files and (paired := match(path, files)):
            if left_out := sorted(set(range(count)) - set(paired[0])):
                first = files[left_out[0]].name
                logger.warning("%d frames have no pose, and are left out. The first is %s.", len(left_out), first)
            return paired
    timed = path.at_rate(fps) if fps and len(path) != count else path
    if len(timed) != count:
        problem = f"The footage has {count} frames, but the camera file has {len(path)} poses."
        if files and path.notes.names:
            problem += f" It names images such as {path.notes.names[0]}, and no frame is called so."
        raise InputError(problem)
    return list(range(count)), timed


def _by_name(path: CameraPath, files: Sequence[Path]) -> tuple[list[int], CameraPath] | None:
    """Pair by file name, without its ending. The folder counts too where a rig's cameras share names."""
    keys = [_key(name) for name in path.notes.names]
    shared = Counter(stem for _, stem in keys)
    poses = {(folder if shared[stem] > 1 else "", stem): pose for pose, (folder, stem) in enumerate(keys)}
    wanted = (_key(file.absolute().as_posix()) for file in files)
    found = {frame: poses.get(key, poses.get(("", key[1]))) for frame, key in enumerate(wanted)}
    paired = {frame: pose for frame, pose in found.items() if pose is not None}
    return (list(paired), path[list(paired.values())]) if paired else None


def _key(name: str) -> tuple[str, str]:
    file = PurePosixPath(name.replace("\\", "/").lower())
    return file.parent.name, file.stem if file.suffix in IMAGE_SUFFIXES else file.name


def _by_time(path: CameraPath, files: Sequence[Path]) -> tuple[list[int], CameraPath] | None:
    """Pair frames that are named by timestamp with the poses of those times, as TUM and EuRoC record them."""
    times, taken = path.notes.times, np.array([as_number(file.stem) or 0 for file in files])
    if times is None or taken.min() < _LEAST_TIMESTAMP or not (np.diff(times) >= 0).all():
        return None
    slack = np.median(np.diff(times)) / 2 if len(times) > 1 else 0
    frames = np.flatnonzero((taken >= times[0] - slack) & (taken <= times[-1] + slack))
    return (frames.tolist(), path.at(np.interp(taken[frames], times, np.arange(len(times))))) if len(frames) else None
