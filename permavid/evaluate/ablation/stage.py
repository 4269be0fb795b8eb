"""A scene of the kind that the miniature was trained on, and a camera for it."""

from dataclasses import dataclass

import numpy as np

from ...camera import CameraPath
from ...errors import InputError
from ...scenes import LIGHTS, Scene, make_scene
from ...scenes.layouts import pick
from ...train.synthesis.recording import square_lens
from ...world import World

PROBE_SEEDS = 2**31
"""The first seed of the depth probe's scenes. Trials take those below it, and datasets those from 2³² on."""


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
