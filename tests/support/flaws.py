"""What real generators and depth models get wrong, imitated on known pictures."""

from dataclasses import dataclass, field

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from permavid import CameraPath
from permavid.generation.generator import Chunk, ChunkRequest, Generator
from permavid.generation.wan import control_for
from permavid.geometry.projection import invert, typical_inverse_depth
from permavid.media.filters import LUMA, blur, fill_holes, square
from permavid.scenes import Scene
from permavid.scenes.generator import SceneGenerator


def as_predicted(depth: np.ndarray, rng: np.random.Generator, warp: float = 0.08, flicker: float = 0.04) -> np.ndarray:
    """Depth with flaws of the size that DepthCrafter and Depth Anything show on real clips.

    It has no holes, and near things are fattened and have soft edges. Its inverse is off by about the share `warp`,
    smoothly across the picture but anew at each distance, so that a thing can move apart from its background. Its
    scale and its shift each change by about `flicker`. Two frames then disagree by 7% at the median, as real ones do
    in the worst clip.
    """
    inverse, size = fill_holes(invert(depth), depth > 0), depth.shape[::-1]
    inverse = cv2.GaussianBlur(cv2.dilate(inverse, square(size[0] // 300)), (0, 0), size[0] / 200)
    typical = typical_inverse_depth(inverse)
    layers = np.log2(inverse / typical + 0.25).clip(-2, 2)
    bend = sum(
        cv2.resize(rng.normal(0, warp, (3, 4)).astype(np.float32), size, interpolation=cv2.INTER_CUBIC)
        * (1 - np.abs(layers - layer)).clip(0)
        for layer in range(-2, 3)
    )
    return invert(inverse * np.exp(bend + rng.normal(0, flicker)) + np.float32(abs(rng.normal(0, flicker)) * typical))


def as_kept_by_vace(frames: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Frames as real VACE returns the pixels that it is told to keep, by measurements of its published examples.

    They are up to 8 levels darker, have 0.90 to 0.98 of their saturation, lie a tenth of a pixel off, and are soft and
    noisy enough to score 29 to 36 dB.
    """
    darker, saturation = rng.uniform(0, 8), rng.uniform(0.9, 0.98)
    colour = saturation * np.eye(3) + (1 - saturation) * LUMA
    returned = []
    for frame in frames:
        shift = np.column_stack([np.eye(2), rng.normal(0, 0.1, 2)])
        moved = cv2.warpAffine(frame.astype(np.float32), shift, frame.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)
        grain = blur(rng.normal(0, 8, frame.shape[:2]), 1)[..., None]
        returned.append((cv2.transform(blur(moved, 0.35), colour) - darker + grain).round().clip(0, 255))
    return np.array(returned, np.uint8)


@dataclass
class LikeVace:
    """Stands in for stock VACE: it keeps what the control video says to keep, and fills the rest from `inner`.

    All of it comes back with real VACE's flaws, so they add up from chunk to chunk unless memory corrects them.
    """

    inner: Generator
    seed: int = 0

    def generate(self, request: ChunkRequest) -> Chunk:
        filmed, control = self.inner.generate(request), control_for(request, overlap=1)
        count = len(request.path)
        frames = np.where(control.mask[:count, ..., None], filmed.frames[:count], control.video[:count])
        return Chunk(as_kept_by_vace(frames, np.random.default_rng([self.seed, len(request.memory)])), filmed.depth)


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
