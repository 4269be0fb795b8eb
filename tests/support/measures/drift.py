"""Whether colour and scale hold over a closed loop: python -m benchmarks.drift"""

from dataclasses import dataclass, field

import numpy as np
from skimage.color import deltaE_cie76, rgb2lab

from permavid import CameraPath, World
from permavid.generation.generator import Chunk, ChunkRequest
from permavid.scenes import Scene
from permavid.scenes.generator import SceneGenerator
from permavid.scenes.objects import pose

from ..corridor import Corridor
from ..truth import locate, surface

CHUNKS, CHUNK_FRAMES, RADIUS = 10, 9, 0.3
TRAVELS = {"30 m forward": "forward 3", "30 m back": "back 3", "10 m sideways": "turn left 90, truck right 1"}


@dataclass
class Drifting:
    """Continues in the brightness of the frame that it is given, and changes it by `gain` over the chunk."""

    scene: Scene
    gain: float

    def generate(self, request: ChunkRequest) -> Chunk:
        filmed = SceneGenerator(self.scene).generate(request)
        unclipped = np.maximum(request.first_frame, filmed.frames[0]) < 250
        inherited = request.first_frame[unclipped].sum() / filmed.frames[0][unclipped].sum()
        gains = inherited * self.gain ** np.linspace(0, 1, len(filmed.frames))
        return Chunk((filmed.frames * gains[:, None, None, None]).round().clip(0, 255).astype(np.uint8), filmed.depth)


@dataclass
class Unscaled:
    """A generator and its depth predictor. Each chunk's depth is true but for a scale and a shift."""

    scene: Scene
    metric: bool
    rng: np.random.Generator
    depth_of: dict[bytes, np.ndarray] = field(default_factory=dict)

    def generate(self, request: ChunkRequest) -> Chunk:
        filmed = SceneGenerator(self.scene).generate(request)
        assert filmed.depth is not None
        self.depth_of = {frame.tobytes(): depth for frame, depth in zip(filmed.frames, filmed.depth, strict=True)}
        return Chunk(filmed.frames)

    def predict(self, frames: np.ndarray) -> np.ndarray:
        depth = np.stack([self.depth_of[frame.tobytes()] for frame in frames])
        scale, shift = self.rng.uniform(0.5, 2), self.rng.uniform(0, 0.3)
        return (scale * (depth if self.metric else 1 / depth) + shift).astype(np.float32)


def circle() -> CameraPath:
    angles = np.linspace(0, 2 * np.pi, CHUNKS * (CHUNK_FRAMES - 1) + 1)
    return CameraPath([pose(RADIUS * np.sin(a), RADIUS * (np.cos(a) - 1), np.degrees(a), 0, 0) for a in angles])


def start(scene: Scene, size: tuple[int, int]) -> World:
    images, depths = scene.render(scene.start, size)
    return World.from_image(images[0], depths[0])


def colour_error(scene: Scene, size: tuple[int, int], gain: float, match_colour: bool = True) -> float:
    """Mean CIE76 ΔE between the first view and its revisit."""
    world = start(scene, size).move(
        circle(), Drifting(scene, gain), chunk_frames=CHUNK_FRAMES, match_colour=match_colour
    )
    return float(deltaE_cie76(rgb2lab(world.frame(0)), rgb2lab(world.view)).mean())


def travel_error(script: str, gain: float, seed: int = 0, size: tuple[int, int] = (416, 240)) -> float:
    """Mean ΔE from the truth, after the script's last move is made ten times in a corridor of photos."""
    corridor = Corridor(seed)
    *lead, move = (CameraPath.from_script(step, frames=CHUNK_FRAMES) for step in script.split(","))
    world = start(corridor, size)
    for path in [*lead, *[move] * CHUNKS]:
        world = world.move(path, Drifting(corridor, gain))
    return float(deltaE_cie76(rgb2lab(corridor.render(world.asked_path[-1], size)[0][0]), rgb2lab(world.view)).mean())


def loop_error(scene: Scene, size: tuple[int, int], metric: bool, seed: int = 0) -> float:
    """The 99th percentile of how far the last frame's pixels land from the first's, seen from a metre to the side.

    In pixels of a frame 832 wide.
    """
    model = Unscaled(scene, metric, np.random.default_rng(seed))
    world = start(scene, size).move(circle(), model, predictor=model, chunk_frames=CHUNK_FRAMES, match_colour=False)
    beside = CameraPath([pose(1, 0, 0, 0, 0)], world.path.intrinsics[0])
    first, last = (locate(surface(world.memory.depth(n), world.path[n]), beside, (480, 832)) for n in (0, -1))
    return float(np.percentile(np.hypot(first[0] - last[0], first[1] - last[1]), 99))
