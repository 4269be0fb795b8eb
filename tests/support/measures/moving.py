"""Finding what moves: python -m benchmarks.moving [FRAMES MASKS]..."""

from dataclasses import dataclass

import numpy as np

from permavid import CameraPath, World
from permavid.generation.generator import Chunk, ChunkRequest
from permavid.generation.wan import control_for
from permavid.scenes import Scene
from permavid.scenes.generator import SceneGenerator
from permavid.scenes.objects import Material, Part, SceneObject

_COAT = Material((255, 0, 255))
_WALKER = SceneObject(
    "walker", (Part("box", (0.5, 1.4, 0.3), (0, 0, 0), _COAT), Part("ball", (0.3,) * 3, (0, 1.4, 0), _COAT))
)


@dataclass(frozen=True)
class Walking:
    """Films a scene that someone in magenta crosses, from the world's first frame on."""

    scene: Scene
    pace: float = 0.07
    """Metres a frame."""

    def film(self, path: CameraPath, first: int, size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
        views = SceneGenerator(self.scene).locate(path)
        scenes = (self.scene.add(_WALKER.placed(self.pace * (first + n) - 0.8, 2.4)) for n in range(len(path)))
        images, depths = zip(*(scene.render(views[n], size) for n, scene in enumerate(scenes)), strict=True)
        return np.concatenate(images), np.concatenate(depths)

    def start(self, size: tuple[int, int]) -> World:
        images, depths = self.film(CameraPath.origin(), 0, size)
        return World.from_image(images[0], depths[0])

    def generate(self, request: ChunkRequest) -> Chunk:
        return Chunk(*self.film(request.path, len(request.memory) - 1, request.memory.size))


def is_walker(rgb: np.ndarray) -> np.ndarray:
    red, green, blue = np.moveaxis(rgb.astype(int), -1, 0)
    return (np.minimum(red, blue) > 4 * green + 30) & (np.abs(red - blue) < 0.4 * red)


def revisit(scene: Scene, size: tuple[int, int] = (416, 240), pace: float = 0.07) -> tuple[float, float]:
    """On the way back: the most kept pixels of the walker, over its size at first, and the kept share of the end."""
    walking = Walking(scene, pace)
    world = walking.start(size).move(CameraPath.from_script("forward 0.2 for 25 frames"), walking)
    world = world.move(CameraPath.from_script("turn left 100 for 17 frames"), walking)
    control = control_for(world.request(CameraPath.from_script("turn right 100 for 17 frames")), overlap=1)
    kept = (is_walker(control.video) & ~control.mask)[1:].sum(axis=(1, 2)).max()
    return kept / is_walker(world.frame(0)).sum(), 1 - control.mask[-1].mean()
