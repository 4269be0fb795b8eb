"""Trials in one scene. Each starts from a memory of it, lets the model go on, and compares that with the truth."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from ...camera import CameraPath
from ...depth.predictor import DepthPredictor
from ...media.images import resize
from ...memory import Memory
from ...scenes.edits import global_edit, local_edit
from ...store.records import Frames
from ...store.segment import Segment
from ...train.data.flaws import as_generated, as_predicted, as_tracked
from ...train.synthesis.policies import MOVE_FRAMES, walk
from ...train.synthesis.routes import Routes
from ...world import World
from ..footage import Footage
from ..poses import Tolerance
from ..recall import depth_gray
from ..reversion import reversion
from ..similarity import psnr
from .stage import Staging

_RATE = 4
"""Degrees a frame."""
_SEEN, _TURN = 3 * MOVE_FRAMES, 2 * MOVE_FRAMES
_HALF_VIEW = 12
"""Frames of turning after which half of the picture is new."""
_WALKED = 8 * MOVE_FRAMES
_LONG = 5 * MOVE_FRAMES
_ENLARGED = 2
"""The long walk's world is this many times the model's size, which is enough for poses to be measured."""


@dataclass(frozen=True)
class Trial:
    start: World
    path: CameraPath
    truth: np.ndarray
    """The true frame at each pose of the path."""
    score: Callable[[World], dict[str, float]]
    """Takes the world at the path's end."""


def trials(stage: Staging, seed: int, probe: DepthPredictor) -> list[Trial]:
    rng = np.random.default_rng([seed, 1])
    yaws = rng.uniform(0, 360) + rng.choice((-1, 1)) * _RATE * np.arange(_SEEN + 1)
    remembered = stage.world(stage.turning(yaws[::-1]))
    away = stage.turning(yaws[: _TURN + 1])
    return [_global(stage, remembered, away, seed, probe), _local(stage, remembered, away, seed), _walk(stage, rng)]


def _global(stage: Staging, world: World, path: CameraPath, seed: int, probe: DepthPredictor) -> Trial:
    """The light changes, and the camera turns back over what it saw in the old light."""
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
    """A box is added, removed or recoloured. The camera turns until it is out of view, and comes back."""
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
    """No edit: after a long walk with steps and turns, memory holds many views to choose from."""
    whole = stage.with_lens(walk(Routes(stage.scene.floor), "script", _WALKED + _TURN + 1, rng))
    images = stage.film(whole[_WALKED:])[0]

    def score(end: World) -> dict[str, float]:
        return {"walk": _mean_psnr(last_frames(end, _TURN), images[1:])}

    return Trial(stage.world(whole[: _WALKED + 1]), whole[_WALKED:], images, score)


def long_walk(stage: Staging, seed: int) -> Trial:
    """Nothing is exact: memory has the errors of real footage, and the model builds on five chunks of its own."""
    rng, large = (
        np.random.default_rng([seed, 3]),
        replace(stage, size=(_ENLARGED * stage.size[0], _ENLARGED * stage.size[1])),
    )
    whole = stage.with_lens(walk(Routes(stage.scene.floor), "script", _WALKED + _LONG + 1, rng))
    before, path = whole[: _WALKED + 1], whole[_WALKED:]
    (images, depths), truth = large.film(before), stage.film(path)[0]
    earlier = slice(None, -MOVE_FRAMES)
    images[earlier] = [as_generated(image, rng) for image in images[earlier]]
    poses = CameraPath.concatenate([as_tracked(before[earlier], depths[0], rng), before[-MOVE_FRAMES:]])
    predicted = np.array([as_predicted(depth, rng) for depth in depths])
    footage = Frames((Segment.write(None, poses, images, predicted),), len(poses))

    def score(end: World) -> dict[str, float]:
        frames, joins = last_frames(end, len(path), stage.size), np.arange(0, _LONG, MOVE_FRAMES)[1:]
        steps = (128 + (clip[joins + 1].astype(np.float32) - clip[joins]) / 2 for clip in (frames, truth))
        return {
            "long": _mean_psnr(frames[1:], truth[1:]),
            "joins": _mean_psnr(*(one.round().clip(0, 255).astype(np.uint8) for one in steps)),
        }

    return Trial(World(Memory.of([footage], large.size)), path, truth, score)


def last_frames(world: World, count: int, size: tuple[int, int] | None = None) -> np.ndarray:
    return np.array(
        [resize(world.frame(number), size or world.size) for number in range(len(world) - count, len(world))]
    )


def _mean_psnr(a: Iterable[np.ndarray], b: Iterable[np.ndarray]) -> float:
    return float(np.mean([psnr(*pair) for pair in zip(a, b, strict=True)]))
