"""What scenes are made of: named objects, each a few convex parts."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

Colour = tuple[int, int, int]
Vector = tuple[float, float, float]
Shape = Literal["box", "ball", "cylinder", "cone", "pyramid", "gable"]

COLOURS: dict[str, Colour] = {
    "red": (206, 48, 44),
    "orange": (238, 134, 40),
    "yellow": (244, 208, 62),
    "lime": (150, 206, 62),
    "green": (48, 140, 72),
    "teal": (34, 150, 150),
    "blue": (48, 96, 200),
    "navy": (36, 48, 104),
    "purple": (128, 66, 172),
    "pink": (238, 128, 172),
    "brown": (128, 86, 54),
    "white": (238, 236, 230),
    "gray": (134, 136, 140),
    "black": (40, 42, 46),
}


@dataclass(frozen=True)
class Material:
    colour: Colour
    pattern: str = "plain"
    """The name of the surface's pattern in `patterns.PATTERNS`."""
    text: str = ""
    """What a sign or a poster says."""


@dataclass(frozen=True)
class Part:
    """A convex solid, in its object's frame. The object's front faces -z."""

    shape: Shape
    size: Vector
    """Width, height and depth in metres, before it is turned."""
    at: Vector
    """Where it stands: x, the height of its base above the ground, and z."""
    material: Material
    yaw: float = 0.0
    tilt: float = 0.0
    """The angle in degrees by which it is tipped about its own x axis, through its centre."""

    @property
    def unit_to_object(self) -> np.ndarray:
        """The 4×4 matrix that takes the cube [-1, 1]³ to the part's box, in its object's frame."""
        x, base, z = self.at
        return pose(x, z, self.yaw, self.tilt, base + self.size[1] / 2) * (*(side / 2 for side in self.size), 1)


@dataclass(frozen=True)
class SceneObject:
    kind: str
    """A noun for captions, such as "bench"."""
    parts: tuple[Part, ...]
    """The solids that it is made of. The first has the object's main colour."""
    x: float = 0.0
    z: float = 0.0
    yaw: float = 0.0
    """Its heading in degrees. A camera with the same yaw sees the object's front."""
    fixed: bool = False
    """Whether random edits leave it in place, as they do the ground, walls and buildings."""
    name: str = ""
    """A name that its scene gives to no other object, such as "bench" or "bench 2"."""

    @property
    def colour(self) -> Colour:
        return self.parts[0].material.colour

    @property
    def label(self) -> str:
        return f"{colours_near(self.colour)[0]} {self.kind}"

    @property
    def unit_to_world(self) -> np.ndarray:
        """For each part, the 4×4 matrix that takes the cube [-1, 1]³ to its box in the scene."""
        return pose(self.x, self.z, self.yaw) @ np.array([part.unit_to_object for part in self.parts])

    def placed(self, x: float, z: float, yaw: float = 0.0) -> SceneObject:
        return replace(self, x=float(x), z=float(z), yaw=float(yaw))

    def painted(self, colour: Colour) -> SceneObject:
        """Repaint every part that has the object's main colour."""
        own = {part.material for part in self.parts if part.material.colour == self.colour}
        new = {material: replace(material, colour=colour) for material in own}
        parts = (replace(part, material=new.get(part.material, part.material)) for part in self.parts)
        return replace(self, parts=tuple(parts))


def pose(x: float, z: float, yaw: float = 0.0, pitch: float = 0.0, height: float = 0.0) -> np.ndarray:
    """Make a 4×4 placement. The ground is y = 0, +y is down; yaw turns right from +z and pitch up, in degrees."""
    (cy, cp), (sy, sp) = np.cos(np.radians((yaw, pitch))), np.sin(np.radians((yaw, pitch)))
    return np.array([[cy, sy * sp, sy * cp, x], [0, cp, -sp, -height], [-sy, cy * sp, cy * cp, z], [0, 0, 0, 1]])


def colours_near(colour: Colour) -> list[str]:
    """List the names of all colours, from the most like this one to the least."""
    return sorted(COLOURS, key=lambda name: np.linalg.norm(np.subtract(COLOURS[name], colour)))


def shade(colour: Colour, factor: float) -> Colour:
    """Make a colour darker or lighter by a factor."""
    red, green, blue = (min(255, int(value * factor)) for value in colour)
    return red, green, blue
