"""Other cameras for a shot that has been filmed: steadied, moved by a script, or with another frame."""

import numpy as np

from ..errors import InputError
from ..media.filters import Size
from .path import CameraPath
from .script import Move, at_rate, follow, parse_script
from .script.motions import Surroundings

STEADINESS = ("smooth", "locked")
_SMOOTHING_SECONDS = 0.4
"""The width of the window over which a path is smoothed. A hand's shake is faster than that, and a pan slower."""


def stabilised(shot: CameraPath, how: str, fps: float) -> CameraPath:
    """A shot's path without its shake, or `locked` off at its average view.

    Smoothing fits a straight line to the poses around each frame, so that a steady move keeps its pace to the very end.
    """
    from scipy.spatial.transform import Rotation

    if how not in STEADINESS:
        raise InputError(f"A camera is stabilised as {' or '.join(STEADINESS)}, not {how!r}.")
    # Rotation matrices are averaged like the other numbers, and then rounded to the nearest true rotation.
    values = np.hstack([shot.camera_to_world[:, :3].reshape(-1, 12), shot.intrinsics])
    steady, width = np.tile(values.mean(axis=0), (len(shot), 1)), max(_SMOOTHING_SECONDS * fps, 1)
    for frame in range(len(shot) if how == "smooth" and len(shot) > 1 else 0):
        near = np.arange(max(frame - int(3 * width), 0), min(frame + int(3 * width) + 1, len(shot)))
        weights = np.exp(-(((near - frame) / width) ** 2) / 4)
        steady[frame] = np.polynomial.polynomial.polyfit(near - frame, values[near], 1, w=weights)[0]
    poses = np.tile(np.eye(4), (len(shot), 1, 1))
    poses[:, :3] = steady[:, :12].reshape(-1, 3, 4)
    poses[:, :3, :3] = Rotation.from_matrix(poses[:, :3, :3]).as_matrix()
    return CameraPath(poses, steady[:, 12:])


def with_move(shot: CameraPath, script: str, fps: float, around: Surroundings) -> CameraPath:
    """A shot's path with a script's move added to it, in the axes of the camera as it was at each frame.

    A move that names no length takes the whole shot, and the last offset holds to the end. A script that begins with
    `cut to` a move has that offset from the first frame on.
    """
    steps = at_rate(parse_script(script, max(len(shot), 2)), fps)
    if other := next((step for step in steps if not isinstance(step, Move)), None):
        raise InputError(f"Another camera only moves, so its script can't hold the step {other.text}.")
    move = follow(steps, shot[0], around)
    frames = (np.arange(len(shot)) + (isinstance(steps[0], Move) and steps[0].cuts)).clip(max=len(move) - 1)
    offsets = np.linalg.solve(move.camera_to_world[0], move.camera_to_world[frames])
    return CameraPath(shot.camera_to_world @ offsets, shot.intrinsics * move.intrinsics[frames] / move.intrinsics[0])


def reframed(path: CameraPath, old: Size, new: Size) -> CameraPath:
    """The same cameras with a frame of another shape, which holds the whole old picture and sees more around it."""
    share = np.divide(old, new) / np.divide(old, new).max()
    return CameraPath(path.camera_to_world, (path.intrinsics - (0, 0, 0.5, 0.5)) * np.tile(share, 2) + (0, 0, 0.5, 0.5))
