"""Fitting a camera path to a world: its lens, its frame rate, and its place if it is in the world's coordinates."""

import logging
from dataclasses import replace

import numpy as np

from ..camera import DEFAULT_INTRINSICS, CameraPath
from ..camera.formats.transforms import to_y_down
from ..camera.script.motions import Loop, Surroundings, gravity
from ..errors import InputError
from ..memory import Memory
from ..store.records import Lens
from ..strides import WAN_FPS

logger = logging.getLogger(__name__)

_SAME_SHAPE = 0.1
"""A lens for a picture whose shape is this near the world's is stretched with it, and not cropped."""
_SAME_VIEW, _BRISK = np.array([2e-3, 0.1, 0.03]), np.array([0.1, 2.0, 0.03])
"""Metres, degrees and shares of the focal length: what rounding leaves, and what a camera covers in a frame."""
_LONGEST_LEAD_IN = 500


def settled(memory: Memory, lens_assumed: bool, path: CameraPath) -> Memory:
    """A world of one picture takes on what it doesn't know from the first path that it is given.

    That is the lens, and the whole camera if the path is in the world's coordinates: the picture is its first frame.
    """
    if len(memory) > 1 or any(isinstance(one, Lens) for one in memory.records):
        return memory
    own, first = memory.index.path.intrinsics[0], _with_shape(path[0], memory)
    lens = tuple((first.intrinsics[0] if path.has_lens else own).tolist())
    if path.in_world:
        down = np.eye(3)[1] if path.notes.level else gravity(path)
        record = Lens(lens, tuple(path.camera_to_world[0].ravel().tolist()), tuple(down.tolist()))
    elif lens_assumed and not any(np.allclose(path.intrinsics[0], usual) for usual in (own, DEFAULT_INTRINSICS)):
        record = Lens(lens)
    else:
        return memory
    return memory.with_lens(record)


def in_axes(memory: Memory, path: CameraPath) -> CameraPath:
    """A path that is in the world's coordinates, with the world's own way up and shape. Any other stays as it is."""
    if not path.in_world:
        return path
    turn = to_y_down(memory.down).T if path.notes.level else np.eye(4)
    lenses = _with_shape(path, memory).lenses
    return CameraPath(turn @ path.camera_to_world, lenses).noted(replace(path.notes, level=False, known_focal=None))


def placed(memory: Memory, fps: float, path: CameraPath, quiet: bool) -> tuple[float, CameraPath]:
    """The world's frame rate from here on, and the path as it is to be filmed.

    An animation keeps its duration: a new world takes its frame rate, and any other has it resampled.
    """
    if path.notes.fps and len(memory) == 1 and fps == WAN_FPS:
        fps = path.notes.fps
    path = path.at_rate(fps)
    return fps, _led_in(memory, in_axes(memory, path), quiet) if path.in_world else path


def _with_shape(path: CameraPath, memory: Memory) -> CameraPath:
    """The world's lens tells the shape of its picture as it was before it was stretched to a size that models take."""
    fx, fy = memory.index.path.intrinsics[0, :2]
    path = path.for_shape(aspect := fy / fx)
    made_for = path.intrinsics[0, 1] / path.intrinsics[0, 0]
    return path if not path.has_lens or abs(made_for / aspect - 1) < _SAME_SHAPE else path.fitted(aspect, made_for)


def _led_in(memory: Memory, path: CameraPath, quiet: bool) -> CameraPath:
    """From the current view. If the path begins elsewhere, the camera travels there first, and arrives in motion."""
    filmed, here = memory.index.path[-1], memory.index.asked_path[-1]
    path = path.starting_at(here)
    if any((_gaps(CameraPath.concatenate([view, path[0]])) < _SAME_VIEW).all() for view in (here, filmed)):
        return CameraPath.concatenate([here, path[1:]])
    gap, pace = _gaps(CameraPath.concatenate([here, path[0]]))[0], np.vstack([_BRISK, 2 * _gaps(path[:9])]).max(axis=0)
    if (frames := int(np.ceil((gap / pace).max()))) > _LONGEST_LEAD_IN:
        raise InputError(
            f"The camera file begins {gap[0]:,.0f} m from the current view, so it is hardly in this world's "
            "coordinates. Check its scale, or let it start at the current view."
        )
    if frames == 1 or len(path) == 1:
        return CameraPath.concatenate([CameraPath.concatenate([here, path[0]]).resampled(frames + 1), path[1:]])
    if not quiet:
        logger.info("The camera travels for %d frames to where the file begins, %.2f m away.", frames, gap[0])
    so_far = CameraPath.concatenate([path[[0, 1, min(2, len(path) - 1)]], here])
    way = Loop().path(so_far, frames + 1, Surroundings(memory.down, rolled=True))
    return CameraPath.concatenate([way, path[1:]])


def _gaps(path: CameraPath) -> np.ndarray:
    """(N - 1, 3): metres, degrees and the share of the focal length from each view to the next."""
    steps = np.linalg.solve(path.camera_to_world[:-1], path.camera_to_world[1:])
    turns = 2 * np.arcsin((np.linalg.norm(steps[:, :3, :3] - np.eye(3), axis=(1, 2)) / np.sqrt(8)).clip(max=1))
    zooms = np.abs(np.diff(np.log(path.intrinsics[:, 0])))
    return np.column_stack([np.linalg.norm(steps[:, :3, 3], axis=1), np.degrees(turns), zooms])
