"""A generator that films a scene, standing in for a perfect model."""

from dataclasses import dataclass

from ..camera import CameraPath
from ..generation.generator import Chunk, ChunkRequest
from .scene import Scene


@dataclass(frozen=True)
class SceneGenerator:
    scene: Scene
    origin: CameraPath | None = None
    """The pose in the scene of the world's origin; by default the scene's start."""

    def locate(self, path: CameraPath) -> CameraPath:
        """Turn a path in the world's coordinates into one in the scene's."""
        origin = self.scene.start if self.origin is None else self.origin
        return CameraPath(origin.camera_to_world[0] @ path.camera_to_world, path.intrinsics if path.has_lens else None)

    def generate(self, request: ChunkRequest) -> Chunk:
        frames, depth = self.scene.render(self.locate(request.path), request.memory.size)
        request.on_step(1, 1)
        return Chunk(frames, depth)
