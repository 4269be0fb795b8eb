"""A scene: an immutable set of objects under a light, which can be filmed and edited."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from typing import Literal

import numpy as np

from ..camera import CameraPath
from ..errors import InputError
from ..media.images import SKY
from .floor import Floor
from .lights import LIGHTS
from .objects import COLOURS, Colour, SceneObject, pose
from .shading import OFFSETS, FlatShader, RichShader
from .tracing import CENTRE, Rays, Solids, trace

Kind = Literal["room", "outdoor"]
Style = Literal["rich", "simple"]

EYE_HEIGHT = 1.6
_BATCH_PIXELS = 50_000
"""Small frames are traced several at once, up to this many pixels in all."""


@dataclass(frozen=True)
class Scene:
    """Objects under a light. The ground is y = 0, +y is down, and the start is above the origin, facing +z."""

    setting: str
    """The words that begin the scene's caption, such as "A town square"."""
    kind: Kind
    style: Style
    extent: tuple[float, float]
    """A walker stays within this many metres of the origin, along x and along z."""
    objects: tuple[SceneObject, ...]
    light: str = "day"
    sky: Colour = (150, 190, 235)
    """The plain sky of a simple scene, by day."""

    def __post_init__(self) -> None:
        if self.light not in LIGHTS:
            raise InputError(f"unknown light {self.light!r}: choose from {', '.join(LIGHTS)}")
        object.__setattr__(self, "objects", tuple(_named(self.objects)))

    @property
    def description(self) -> str:
        """The scene's caption. A simple scene's names no colours, so that a model can know them only from memory."""
        things = [item for item in self.objects if not item.fixed] if self.style == "rich" else []
        labels = list({item.kind: with_article(item.label) for item in things}.values())
        listed = " and ".join(filter(None, [", ".join(labels[:-1]), *labels[-1:]]))
        return f"{self.setting}{' with ' if listed else ''}{listed}, {LIGHTS[self.light].phrase}."

    @property
    def start(self) -> CameraPath:
        return self.view(0, 0)

    @staticmethod
    def view(x: float, z: float, yaw: float = 0.0, pitch: float = 0.0) -> CameraPath:
        """Make a path of one pose at eye height; yaw turns right and pitch up, in degrees."""
        return CameraPath([pose(x, z, yaw, pitch, EYE_HEIGHT)])

    def find(self, name: str) -> SceneObject:
        for item in self.objects:
            if item.name == name:
                return item
        raise InputError(f"the scene has no {name!r}: choose from {', '.join(item.name for item in self.objects)}")

    def add(self, item: SceneObject) -> Scene:
        """Add an object, which becomes the last of the scene's."""
        return replace(self, objects=(*self.objects, item))

    def remove(self, name: str) -> Scene:
        gone = self.find(name)
        return replace(self, objects=tuple(item for item in self.objects if item is not gone))

    def recolour(self, name: str, colour: str | Colour) -> Scene:
        """Repaint an object in red, green and blue from 0 to 255, or in a colour that is named."""
        old = self.find(name)
        if isinstance(colour, str) and colour not in COLOURS:
            raise InputError(f"unknown colour {colour!r}: give three levels from 0 to 255, or one of {list(COLOURS)}")
        new = old.painted(COLOURS[colour] if isinstance(colour, str) else colour)
        return replace(self, objects=tuple(new if item is old else item for item in self.objects))

    def relight(self, light: str) -> Scene:
        return replace(self, light=light)

    def render(self, path: CameraPath, size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
        """Film a path, as uint8 T×H×W×3 images and z-depth in metres at the pixels' centres, float32 T×H×W.

        A path without a lens gets the default one, fitted to the size.
        """
        images = np.empty((len(path), size[1], size[0], 3), np.uint8)
        depths = np.empty(images.shape[:3], np.float32)
        for frames, rays in _batches(path, size, OFFSETS):
            faces, inverse_depth = trace(self.solids, rays)
            images[frames] = self._shader.paint(rays, faces, inverse_depth)
            depths[frames] = _depth(inverse_depth)
        return images, depths

    def depths(self, path: CameraPath, size: tuple[int, int]) -> np.ndarray:
        """Give the depth of `render` without its images, which is several times as fast."""
        return np.concatenate([_depth(trace(self.solids, rays)[1]) for _, rays in _batches(path, size, CENTRE)])

    def object_ids(self, path: CameraPath, size: tuple[int, int]) -> np.ndarray:
        """Find which of `objects` each pixel shows, as int16 T×H×W numbers with -1 for the sky."""
        faces = [trace(self.solids, rays)[0][:, 0] for _, rays in _batches(path, size, CENTRE)]
        return self.solids.face_owner[np.concatenate(faces)]

    def mask(self, name: str, path: CameraPath, size: tuple[int, int]) -> np.ndarray:
        """Find where an object shows, without its shadow, as bool T×H×W."""
        return self.object_ids(path, size) == self.objects.index(self.find(name))

    @cached_property
    def solids(self) -> Solids:
        return Solids(self.objects)

    @cached_property
    def floor(self) -> Floor:
        return Floor.empty(self.extent).under(self.solids)

    @cached_property
    def _shader(self) -> FlatShader | RichShader:
        if self.style == "simple":
            return FlatShader(self.solids, LIGHTS[self.light], self.sky)
        reach = float(np.hypot(*self.extent)) + (1 if self.kind == "room" else 8)
        return RichShader(self.solids, LIGHTS[self.light], reach, indoors=self.kind == "room")


def with_article(noun: str) -> str:
    return f"{'an' if noun[0] in 'aeiou' else 'a'} {noun}"


def _named(objects: Iterable[SceneObject]) -> Iterator[SceneObject]:
    taken: set[str] = set()
    for item in objects:
        base = item.name or item.kind
        name = next(name for n in count(1) if (name := f"{base} {n}" if n > 1 else base) not in taken)
        taken.add(name)
        yield item if name == item.name else replace(item, name=name)


def _batches(path: CameraPath, size: tuple[int, int], offsets: np.ndarray) -> Iterator[tuple[slice, Rays]]:
    path = path if path.has_lens else path.fitted(size[0] / size[1])
    step = max(1, min(32, _BATCH_PIXELS // (size[0] * size[1])))
    for start in range(0, len(path), step):
        frames = slice(start, start + step)
        yield frames, Rays(path[frames], size, offsets)


def _depth(inverse_depth: np.ndarray) -> np.ndarray:
    centre = inverse_depth[:, 0]
    return np.divide(1, centre, out=np.full_like(centre, SKY), where=centre > 0)
