"""Working out the cameras and the sizes of a replay from what the user asked for."""

import numpy as np

from ..camera import CameraPath
from ..camera.refilming import reframed, stabilised, with_move
from ..errors import InputError
from ..limits import MAX_SIDE
from ..media.filters import Size, grid
from ..memory import Memory
from ..memory.full_size import full_size
from ..store.timeline import shots, video_frames
from .moves import surroundings
from .paths import in_axes

_LEAST_SIDE = 8
"""The smallest width or height that a world can have."""
_USUAL_PIXELS = 832 * 480
"""A reframed world works at its full size up to this area, which is the one that Wan was trained at."""


def other_camera(
    memory: Memory, fps: float, path: CameraPath | None, size: Size | None, stabilise: str | None, script: str | None
) -> tuple[CameraPath | None, Size, Size]:
    """A camera for each frame of a memory, or None to keep their own, then the replay's working size and full size.

    A given path is stabilised, then moved by the script, then reframed. Each shot is treated by itself.
    """
    own, full = memory.index.path, full_size(memory)
    if size is not None and not _LEAST_SIDE <= min(size) <= max(size) <= MAX_SIDE:
        raise InputError(
            f"Each side of a replay must be from {_LEAST_SIDE} to {MAX_SIDE} pixels, not {size[0]}×{size[1]}."
        )
    if path is None and not stabilise and not script and size in (None, full):
        return None, memory.size, full
    poses, lenses = own.camera_to_world.copy(), own.intrinsics.copy()
    if path is not None:
        frames = list(range(len(memory))) if len(path) == len(memory) else video_frames(memory.records)
        if len(path) != len(frames):
            raise InputError(f"The other camera has {len(path)} poses for {len(frames)} frames. Give one for each.")
        poses[frames] = (path := in_axes(memory, path)).camera_to_world
        lenses[frames] = path.intrinsics if path.has_lens else lenses[frames]
    for shot in map(list, shots(memory.records)):
        cameras = CameraPath(poses[shot], lenses[shot])
        cameras = stabilised(cameras, stabilise, fps) if stabilise else cameras
        cameras = with_move(cameras, script, fps, surroundings(memory)) if script else cameras
        poses[shot], lenses[shot] = cameras.camera_to_world, cameras.intrinsics
    if size is None:
        return CameraPath(poses, lenses), memory.size, full
    working = grid(max(int(np.prod(memory.size)), _USUAL_PIXELS), size)
    return reframed(CameraPath(poses, lenses), full, size), working, size
