"""What the recorder needs from a simulator, and the procedural one."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ...camera import CameraPath
from ...scenes import LIGHTS, Scene, make_scene
from ...scenes.floor import Floor
from ...scenes.layouts import cluttered
from ...scenes.scene import Kind
from .settings import DatasetSettings

_PIXELS_AT_ONCE = 2_000_000
"""How many pixels are rendered in one batch of frames, which bounds the memory that takes."""


class Stage(Protocol):
    """A place to film. Its ground is y = 0, +y is down, and the origin is free to stand on."""

    @property
    def name(self) -> str: ...

    @property
    def description(self) -> str: ...

    @property
    def floor(self) -> Floor: ...

    def film(self, path: CameraPath, size: tuple[int, int]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Film an image and its depth in metres, for each pose."""
        ...


class Simulator(Protocol):
    def visit(self, rng: np.random.Generator) -> AbstractContextManager[Stage]: ...


@dataclass(frozen=True)
class ProceduralStage:
    scene: Scene

    @property
    def name(self) -> str:
        return self.scene.kind

    @property
    def description(self) -> str:
        return self.scene.description

    @property
    def floor(self) -> Floor:
        return self.scene.floor

    def film(self, path: CameraPath, size: tuple[int, int]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        step = max(1, _PIXELS_AT_ONCE // (size[0] * size[1]))
        for start in range(0, len(path), step):
            yield from zip(*self.scene.render(path[start : start + step], size), strict=True)


@dataclass(frozen=True)
class Procedural:
    """The simulator that builds a new scene for every clip. Seeds start at 2³², so that smaller ones stay unseen."""

    settings: DatasetSettings

    @contextmanager
    def visit(self, rng: np.random.Generator) -> Iterator[Stage]:
        drawn: Kind = "room" if rng.random() < 0.5 else "outdoor"
        kind = drawn if self.settings.scenes == "mixed" else self.settings.scenes
        seed, light = int(rng.integers(2**32, 2**63)), str(rng.choice(list(LIGHTS)))
        scene = make_scene(seed, kind, self.settings.style, light)
        yield ProceduralStage(cluttered(scene, self.settings.clutter, rng))
