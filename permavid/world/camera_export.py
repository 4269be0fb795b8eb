"""A world's camera as a file for Blender, Nuke or another video model."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..camera import CameraPath
from ..camera.formats.gltf import Cloud
from ..media.framing import Framing
from .world import World


def export_camera(
    world: World,
    file: str | Path,
    frames: Sequence[float] | np.ndarray | None = None,
    fps: float | None = None,
    points: Cloud | None = None,
    framing: Framing | None = None,
    first_frame: int = 0,
    **how: Any,
) -> None:
    """Write where the frames really are, in the format of the file's suffix. `frames` may lie between the world's.

    A range of frames keeps its numbers, so that it lines up with the same range of pictures; otherwise they count
    from `first_frame`. With a `framing`, the lens is that of the part of the picture that is delivered. `how`
    sets further fields of `Saving`, such as `order`, `up` and `scale`.
    """
    path = world.path if frames is None else world.path.at(np.asarray(frames, np.float64))
    path = CameraPath(path.camera_to_world, framing.lens(path.intrinsics)) if framing else path
    first = frames.start if isinstance(frames, range) else first_frame
    how |= {"fps": fps or world.fps, "down": world.memory.down, "points": points}
    path.save(file, overwrite=True, first_frame=first, **how)
