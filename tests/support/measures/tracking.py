"""How well poses, the lens and the scale are measured: the measures behind `benchmarks.tracking`."""

from collections.abc import Sequence

import numpy as np

from permavid import CameraPath, World
from permavid.generation.generator import Chunk
from permavid.generation.wan import control_for
from permavid.scenes.generator import SceneGenerator

from ..corridor import Corridor
from ..flaws import Lazy, Relative, scaled_motion
from ..truth import Footage, pose_errors

SIX_CHUNKS = ("turn left 40", "forward 1", "turn right 70", "strafe left 0.5", "turn left 30", "back 1")
STEPS = 12


def overshoot_errors(footage: Footage, depths: Sequence[np.ndarray], starts: Sequence[int]) -> np.ndarray:
    """Degrees and metres after 12 real steps from each start, which were asked for at 1/0.75 of their true motion."""
    errors = []
    for start in starts:
        some = slice(start, start + STEPS + 1)
        images, maps, true = footage.images[some], np.stack(depths[some]), footage.path[some]
        world = World.from_footage(images[:1], maps[:1], true[:1])
        world = world.remember(scaled_motion(true, 1 / 0.75), Chunk(images, maps), match_colour=False)
        errors.append(pose_errors(world.path.camera_to_world[-1], true.camera_to_world[-1]))
    return np.array(errors)


def lazy_run(scene: object, seed: int, size: tuple[int, int], measure: bool = True) -> tuple[float, float]:
    """Over six chunks: the worst degrees of any stored pose, and the PSNR of the pixels that control videos keep."""
    lazy, scores = Lazy(scene, seed), []
    world = World.from_image(*(maps[0] for maps in scene.render(scene.start, size)))
    for move in SIX_CHUNKS:
        path = CameraPath.from_script(move, frames=25)
        request = world.request(path)
        control, true = control_for(request, overlap=1), lazy.film(lazy.truly(request.path), size)[0]
        squares = (control.video[1:].astype(float) - true[1:])[~control.mask[1:]] ** 2
        scores.append(10 * np.log10(255**2 / squares.mean()))
        world = world.move(path, lazy, measure_poses=measure)
    return pose_errors(world.path.camera_to_world, np.array(lazy.poses))[0].max(), float(np.mean(scores))


def scale_after_30_metres(seed: int, size: tuple[int, int], degraded: bool = False) -> float:
    """Of the stored depth against the truth, with a depth model that knows neither scale nor shift."""
    scene = Corridor(seed)
    model = Relative(SceneGenerator(scene), seed, degraded)
    world = World.from_image(*(maps[0] for maps in scene.render(scene.start, size)))
    world = world.move(CameraPath.from_script(", ".join(["forward 3"] * 10)), model, predictor=model)
    return float(np.median(world.memory.depth(-1) / scene.render(world.asked_path[-1], size)[1][0]))
