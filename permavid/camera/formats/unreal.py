"""Unreal Engine cameras: UE-Mem's `pose.json` and ReCamMaster's `camera_extrinsics.json`.

Unreal is left-handed, with X forward, Y right and Z up, in centimetres. A path's world has the axes X, Y and -Z.
"""

import json
import re
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, BeforeValidator, Field, FiniteFloat, TypeAdapter

from ...errors import InputError
from ...media.text import write_text
from ..trajectory import Trajectory, check_count
from .conventions import OURS, Recording
from .transforms import chosen, euler_angles, from_parts

_ACTOR = "CineCameraActor"
_CENTIMETRES_PER_METRE = np.array([100.0, 100.0, -100.0])
_Y_DOWN_TO_Z_DOWN = np.eye(4)[[2, 0, 1, 3]]


class _ActorPose(BaseModel):
    position: tuple[FiniteFloat, FiniteFloat, FiniteFloat]
    rotation: tuple[FiniteFloat, FiniteFloat, FiniteFloat]


_MatrixText = Annotated[
    list[float],
    Field(min_length=16, max_length=16),
    BeforeValidator(lambda text: re.findall(r"[^][,\s]+", str(text))),
]
_ACTOR_POSES = TypeAdapter(dict[int, _ActorPose])
_RECAMMASTER_FRAMES = TypeAdapter(dict[str, dict[str, _MatrixText]])


def to_unreal(path: Trajectory) -> tuple[np.ndarray, np.ndarray]:
    """Give a path's (N, 3) positions in centimetres, and its (N, 3) pitch, yaw and roll in degrees."""
    angles = euler_angles(path.camera_to_world[:, :3, [2, 0, 1]], "ZYX")
    return path.camera_to_world[:, :3, 3] * _CENTIMETRES_PER_METRE, angles[:, [1, 0, 2]]


def with_z_down(path: Trajectory) -> Trajectory:
    """Move a path from a world whose +y is down into the one that Unreal's files describe."""
    return Trajectory.unchecked(_Y_DOWN_TO_Z_DOWN @ path.camera_to_world, path.lenses)


def write_unreal_poses(file: str | Path, path: Trajectory) -> None:
    """Write UE-Mem's `pose.json`. It has no place for a lens."""
    frames = {
        str(frame): {"position": position.tolist(), "rotation": rotation.tolist(), "scale": [1, 1, 1]}
        for frame, (position, rotation) in enumerate(zip(*to_unreal(path), strict=True))
    }
    write_text(file, json.dumps({_ACTOR: frames}))


def from_actors(document: dict[str, Any], camera: str | None, mirror_vertical: bool) -> Recording:
    """Read UE-Mem's `{actor: {frame number: {position, rotation}}}`, whose rotation is a pitch, a yaw and a roll.

    `mirror_vertical` reads a climb as a descent, as the released weights were trained.
    """
    from scipy.spatial.transform import Rotation

    actor = chosen(camera or (_ACTOR if _ACTOR in document else None), list(document))
    poses = [pose for _, pose in sorted(_ACTOR_POSES.validate_python(document[actor]).items())]
    check_count(len(poses))
    positions, angles = np.swapaxes([(pose.position, pose.rotation) for pose in poses], 0, 1)
    forward_right_down = Rotation.from_euler("ZYX", angles[:, [1, 0, 2]], degrees=True).as_matrix()
    scale = np.abs(_CENTIMETRES_PER_METRE) if mirror_vertical else _CENTIMETRES_PER_METRE
    return Recording(from_parts(forward_right_down[:, :, [1, 2, 0]], positions / scale), OURS)


def is_actors(document: dict[str, Any]) -> bool:
    frames = next(iter(document.values()))
    first = next(iter(frames.values()), None) if isinstance(frames, dict) else None
    return _ACTOR in document or (isinstance(first, dict) and "position" in first)


def is_recammaster(document: dict[str, Any]) -> bool:
    return all(re.fullmatch(r"frame[0-9]{1,9}", key) for key in document)


def from_recammaster(document: dict[str, Any], camera: str | None) -> Recording:
    """Read ReCamMaster's `{"frame0": {camera: text}}`, where the text has the rows forward, right, up and position."""
    frames = _RECAMMASTER_FRAMES.validate_python(document)
    keys = sorted(frames, key=lambda key: int(key.removeprefix("frame")))
    name = chosen(camera, sorted(frames[keys[0]]))
    if missing := [key for key in keys if name not in frames[key]]:
        raise InputError(f"{missing[0]} has no camera {name!r}.")
    forward, right, up, position = np.reshape([frames[key][name] for key in keys], (-1, 4, 4))[:, :, :3].swapaxes(0, 1)
    rotations = np.stack([right, -up, forward], axis=2) * np.sign(_CENTIMETRES_PER_METRE)[:, None]
    return Recording(from_parts(rotations, position / _CENTIMETRES_PER_METRE), OURS)
