"""What real generators and depth models get wrong, imitated on known pictures."""

from dataclasses import dataclass, field

import numpy as np
from scipy.spatial.transform import Rotation

from permavid import CameraPath
from permavid.generation.generator import Chunk, ChunkRequest, Generator
from permavid.geometry.projection import invert
from permavid.scenes import Scene
from permavid.scenes.generator import SceneGenerator
from permavid.train.data.flaws import as_predicted


def scaled_motion(path: CameraPath, share: float) -> CameraPath:
    """The path with each step's turn and travel multiplied, from the same first pose."""
    steps = np.linalg.inv(path.camera_to_world[:-1]) @ path.camera_to_world[1:]
    steps[:, :3, :3] = Rotation.from_rotvec(share * Rotation.from_matrix(steps[:, :3, :3]).as_rotvec()).as_matrix()
    steps[:, :3, 3] *= share
    poses = [path.camera_to_world[0]]
    for step in steps:
        poses.append(poses[-1] @ step)
    return CameraPath(poses, path.lenses)


@dataclass
class Lazy:
    """Films a scene, but makes only 70 to 100% of each chunk's motion. It knows where it really is."""

    scene: Scene
    seed: int = 0
    shares: tuple[float, float] = (0.7, 1.0)
    poses: list[np.ndarray] = field(default_factory=lambda: [np.eye(4)])
    """The true pose of each frame, in the world's coordinates."""

    def generate(self, request: ChunkRequest) -> Chunk:
        del self.poses[len(request.memory) :]
        share = np.random.default_rng([self.seed, len(self.poses)]).uniform(*self.shares)
        made = scaled_motion(self.truly(request.path), share)
        self.poses += list(made.camera_to_world[1:])
        return Chunk(*self.film(made, request.memory.size))

    def truly(self, path: CameraPath) -> CameraPath:
        """The same motion from where the camera really is."""
        return path.starting_at(CameraPath(self.poses[-1][None], path.intrinsics[0]))

    def film(self, path: CameraPath, size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
        return self.scene.render(SceneGenerator(self.scene).locate(path), size)


@dataclass
class Relative:
    """Films a scene and keeps its depth back. As a depth model, it gives that depth up to a new scale and shift."""

    inner: Generator
    seed: int = 0
    degraded: bool = False
    metric = False

    def generate(self, request: ChunkRequest) -> Chunk:
        self._chunk, self._rng = self.inner.generate(request), np.random.default_rng([self.seed, len(request.memory)])
        return Chunk(self._chunk.frames)

    def predict(self, frames: np.ndarray) -> np.ndarray:
        numbers = {frame.tobytes(): number for number, frame in enumerate(self._chunk.frames)}
        depths = [self._chunk.depth[numbers[frame.tobytes()]] for frame in frames]
        depths = [as_predicted(depth, self._rng) for depth in depths] if self.degraded else depths
        return self._rng.uniform(0.5, 3) * invert(np.stack(depths)) + self._rng.uniform(0, 0.5)
