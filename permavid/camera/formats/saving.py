"""Writing a camera for another program."""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...errors import InputError
from ...strides import WAN_FPS
from ..trajectory import Trajectory
from .chan import write_chan, write_nk
from .conventions import Conventions
from .gltf import Cloud, write_gltf
from .loading import refuse_scene_formats
from .tables import write_rows
from .transforms import FLIP_Y_AND_Z, from_up, recentred, to_y_down

logger = logging.getLogger(__name__)

SAVED_SUFFIXES = (".txt", ".chan", ".nk", ".gltf", ".glb")
_CENTRED = 1e-6
"""A principal point within this share of the picture from its centre is central but for rounding."""


@dataclass(frozen=True, kw_only=True)
class Saving:
    """How a camera goes to a 3D program. Pose rows keep our own coordinates, and have no time."""

    fps: float = WAN_FPS
    first_frame: int = 0
    """The number of the first frame, counted from 0. The file counts from 1, as Blender and Nuke do."""
    order: str | None = None
    up: str = "y"
    scale: float = 1.0
    """How many of the file's units make a metre."""
    down: np.ndarray | None = None
    """The direction of gravity in the path's coordinates. By default the camera is upright on the whole."""
    points: Cloud | None = None


def _check(file: Path, how: Saving) -> None:
    suffix = file.suffix.lower()
    refuse_scene_formats(file)
    Conventions(order=how.order, up=how.up)
    if suffix in (".json", ".npy", ".npz", ".bin"):
        raise InputError(f"{file} would not load again. Use a name ending in {', '.join(SAVED_SUFFIXES)}.")
    if not 0 < how.scale < np.inf:
        raise InputError(f"The camera scale must be a number above 0, not {how.scale}.")
    if how.points and suffix not in (".gltf", ".glb"):
        raise InputError("Only a .gltf or .glb carries points. For another camera file, export them as a .ply.")
    if how.points and not len(how.points[0]):
        raise InputError("There are no points to go with the camera. Export it without them.")
    if (how.order or how.up != "y") and suffix != ".chan":
        raise InputError("The rotation order and the up axis are for a .chan file. Other formats fix their own.")


def save_path(file: Path, path: Trajectory, how: Saving) -> None:
    """Write a path in the format of the file's suffix. A suffix that is unknown gets RealEstate10K's pose rows."""
    _check(file, how)
    poses = path.camera_to_world.copy()
    poses[:, :3, 3] *= how.scale
    if (suffix := file.suffix.lower()) not in SAVED_SUFFIXES[1:]:
        write_rows(file, Trajectory.unchecked(poses, path.intrinsics))
        return
    lenses = path.intrinsics
    if suffix != ".nk" and np.abs(lenses[:, 2:] - 0.5).max() > _CENTRED:
        logger.info("This format has no off-centre lens, so the camera is turned to match. A .nk or .txt is exact.")
        poses, lenses = recentred(poses, lenses, (0.5, 0.5))
    world = from_up(how.up).T @ to_y_down(poses[:, :3, 1].mean(axis=0) + 1e-9 if how.down is None else how.down)
    theirs = Trajectory.unchecked(world @ poses * FLIP_Y_AND_Z, lenses)
    if suffix == ".chan":
        write_chan(file, theirs, how.first_frame + 1, how.order)
    elif suffix == ".nk":
        write_nk(file, theirs, how.first_frame + 1)
    else:
        points = how.points and (how.points[0] @ world[:3, :3].T * how.scale, how.points[1])
        write_gltf(file, theirs, how.first_frame + 1, how.fps, points)
