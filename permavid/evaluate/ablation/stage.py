"""A scene of the kind that the miniature was trained on, and the trials in it.

Each trial starts from a memory of the scene, lets the model go on, and compares that with the truth.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from ...camera import CameraPath
from ...depth.predictor import DepthPredictor
from ...errors import InputError
from ...scenes import LIGHTS, Scene, make_scene
from ...scenes.edits import global_edit, local_edit
from ...scenes.layouts import pick
from ...train.synthesis.policies import MOVE_FRAMES, walk
from ...train.synthesis.recording import square_lens
from ...train.synthesis.routes import Routes
from ...world import World
from ..footage import Footage
from ..poses import Tolerance
from ..scoring import depth_gray
from ..similarity import psnr
from ..stability import reversion

PROBE_SEEDS = 2**31
"""The first seed of the depth probe's scenes. Trials take those below it, and datasets those from 2³² on."""
_RATE = 4
"""How fast the camera turns in a trial, in degrees a frame."""
_SEEN = 3 * MOVE_FRAMES
"""How many frames of turning memory holds before an edit."""
_TURN = 2 * MOVE_FRAMES
"""How many frames the model turns for: two chunks, so that it builds on its own frames."""
_HALF_VIEW = 12
"""After this many frames of turning, half of the picture is new."""
_WALKED = 8 * MOVE_FRAMES
"""How many frames of walking memory holds in the trial without an edit."""


def unseen_seeds(first: int, count: int) -> range:
    if count < 1 or not 0 <= first <= PROBE_SEEDS - count:
        raise InputError(f"Choose 1 or more scenes with seeds from 0 to {PROBE_SEEDS - 1}, not {count} from {first}.")
    return range(first, first + count)


@dataclass(frozen=True)
class Staging:
    scene: Scene
    size: tuple[int, int]

    @classmethod
    def of(cls, seed: int, size: tuple[int, int]) -> "Staging":
        return cls(make_scene(seed, "outdoor", "simple", pick(np.random.default_rng(seed), list(LIGHTS))), size)

    def with_lens(self, camera_to_world: np.ndarray) -> CameraPath:
        return CameraPath(camera_to_world, square_lens(self.size))

    def turning(self, yaws: np.ndarray) -> CameraPath:
        """Make a path that turns on the spot at the scene's start, through these yaws in degrees."""
        return self.with_lens(np.concatenate([self.scene.view(0, 0, yaw).camera_to_world for yaw in yaws]))

    def film(self, path: CameraPath) -> tuple[np.ndarray, np.ndarray]:
        return self.scene.render(path, self.size)

    def world(self, path: CameraPath) -> World:
        """Make a world that remembers the truth along `path`."""
        return World.from_footage(*self.film(path), path, self.scene.description, camera_scale=1)


@dataclass(frozen=True)
class Trial:
    start: World
    path: CameraPath
    truth: np.ndarray
    """The true frame at each pose of the path."""
    score: Callable[[World], dict[str, float]]
    """Scores the world as it is at the path's end."""


def trials(stage: Staging, seed: int, probe: DepthPredictor) -> list[Trial]:
    rng = np.random.default_rng([seed, 1])
    yaws = rng.uniform(0, 360) + rng.choice((-1, 1)) * _RATE * np.arange(_SEEN + 1)
    remembered = stage.world(stage.turning(yaws[::-1]))
    away = stage.turning(yaws[: _TURN + 1])
    return [_global(stage, remembered, away, seed, probe), _local(stage, remembered, away, seed), _walk(stage, rng)]


def _global(stage: Staging, world: World, path: CameraPath, seed: int, probe: DepthPredictor) -> Trial:
    """Set up the trial of a global edit.

    The light changes, and the camera turns back over what it saw in the old light.
    """
    scene = global_edit(stage.scene, seed).scene
    images, depths = scene.render(path, stage.size)
    true_depth = [*map(depth_gray, depths[_HALF_VIEW:])]

    def score(end: World) -> dict[str, float]:
        frames = last_frames(end, len(path) - _HALF_VIEW)
        structure = _mean_psnr(map(depth_gray, probe.predict(frames)), true_depth)
        return {"appearance": _mean_psnr(frames, images[_HALF_VIEW:]), "structure": structure}

    start = world.edit(images[0], scope="global", prompt=scene.description)
    return Trial(start, path, images, score)


def _local(stage: Staging, world: World, away: CameraPath, seed: int) -> Trial:
    """Set up the trial of a local edit.

    A box is added, removed or recoloured. The camera turns until it is out of view, and comes back.
    """
    edit, path = local_edit(stage.scene, away[0], seed), CameraPath.concatenate([away, away[-2::-1]])
    images, depths = edit.scene.render(path, stage.size)
    mask = (images[0] != world.view).any(axis=2)

    def score(end: World) -> dict[str, float]:
        rate = reversion(Footage.from_world(end), [], Tolerance()).value
        scores = {"return": _mean_psnr(last_frames(end, _TURN), images[-_TURN:])}
        return scores if rate is None else scores | {"reversion": rate}

    start = world.edit(images[0], mask, "local", depth=depths[0], geometry=edit.geometry)
    return Trial(start, path, images, score)


def _walk(stage: Staging, rng: np.random.Generator) -> Trial:
    """Set up the trial without an edit.

    After a long walk with steps and turns, memory has many views to choose from.
    """
    whole = stage.with_lens(walk(Routes(stage.scene.floor), "script", _WALKED + _TURN + 1, rng))
    images = stage.film(whole[_WALKED:])[0]

    def score(end: World) -> dict[str, float]:
        return {"walk": _mean_psnr(last_frames(end, _TURN), images[1:])}

    return Trial(stage.world(whole[: _WALKED + 1]), whole[_WALKED:], images, score)


def last_frames(world: World, count: int) -> np.ndarray:
    return np.array([world.frame(number) for number in range(len(world) - count, len(world))])


def _mean_psnr(a: Iterable[np.ndarray], b: Iterable[np.ndarray]) -> float:
    return float(np.mean([psnr(*pair) for pair in zip(a, b, strict=True)]))
