"""Long walks through a procedural scene, and the authors' code that works on poses alone."""

import runpy
from pathlib import Path
from typing import Any

import numpy as np

from permavid import CameraPath, World
from permavid.camera.trajectory import DEFAULT_INTRINSICS
from permavid.generation.generator import Chunk
from permavid.media.filters import Size, nearest
from permavid.scenes import Scene
from permavid.train.synthesis.policies import walk
from permavid.train.synthesis.routes import Routes

NEEDS_AUTHORS = "needs --authors"


def stroll(scene: Scene, frames: int, seed: int = 0) -> CameraPath:
    """The dataset's navigation agent, with the paper's lens."""
    return CameraPath(walk(Routes(scene.floor), "navigate", frames, np.random.default_rng(seed)), DEFAULT_INTRINSICS)


def enlarged(scene: Scene, path: CameraPath, filmed: Size, size: Size) -> tuple[np.ndarray, ...]:
    """Pictures and depth that are filmed small, which only makes a set-up quick."""
    return tuple(np.array([nearest(frame, size) for frame in frames]) for frames in scene.render(path, filmed))


def gone_on(world: World, path: CameraPath, images: np.ndarray, depths: np.ndarray) -> World:
    """With a chunk of true frames, which need no measuring."""
    return world.remember(path, Chunk(images, depths), match_colour=False, measure_poses=False)


def authors_module(checkout: Path, name: str) -> dict[str, Any]:
    return runpy.run_path(str(checkout / "utils" / f"{name}.py"))


def pose_rows(path: CameraPath) -> list[list[float]]:
    """A path as the authors hold it."""
    poses = zip(path.intrinsics, path.world_to_camera, strict=True)
    return [[0, *lens, 0, 0, *pose[:3].ravel()] for lens, pose in poses]
