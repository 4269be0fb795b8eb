"""What the numbers in a camera file mean, which many files leave unsaid, and the one place where they become a path."""

from __future__ import annotations

import logging
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from ...errors import InputError
from ..trajectory import Trajectory, checked_matrices
from .transforms import FLIP_Y_AND_Z, from_up

logger = logging.getLogger(__name__)

EULER_ORDERS = ("zxy", "xyz", "xzy", "yxz", "yzx", "zyx")
"""The axes in the order that they are turned about, as Nuke and Blender name it."""
CHOICES: dict[str, tuple[str, ...]] = {
    "order": ("xyzw", "wxyz", *EULER_ORDERS),
    "direction": ("c2w", "w2c"),
    "axes": ("opencv", "opengl"),
    "up": ("y", "z"),
}
_PHRASES = {
    ("order", "wxyz"): "q?w ?q?x ?q?y ?q?z|(?:q?w|scalar) ?first",
    ("order", "xyzw"): "q?x ?q?y ?q?z ?q?w|(?:q?w|scalar) ?last",
    ("direction", "c2w"): "c2ws?|cam(?:era)? ?(?:2|to) ?worlds?|world ?from ?cam(?:era)?|t ?wc",
    ("direction", "w2c"): "w2cs?|world ?(?:2|to) ?cam(?:era)?s?|cam(?:era)? ?from ?world|t ?cw|view ?mats?",
    ("axes", "opencv"): "opencv",
    ("axes", "opengl"): "opengl",
    ("up", "z"): "z ?up",
}


@dataclass(frozen=True)
class Conventions:
    """How the numbers of a pose are to be read. A field is None where nothing says."""

    order: str | None = None
    """The order of a quaternion's parts, or of the turns of Euler angles."""
    direction: str | None = None
    """Whether a matrix maps the camera to the world, or the world to the camera."""
    axes: str | None = None
    """The camera's axes: OpenCV looks along z with y down, and OpenGL along -z with y up."""
    up: str | None = None
    """The world's axis that points up, in a file from a 3D program."""

    def __post_init__(self) -> None:
        for name, value in self.given.items():
            if value not in (choices := CHOICES[name]):
                raise InputError(f"A camera file's {name} is one of {', '.join(choices)}, not {value!r}.")

    @classmethod
    def said_in(cls, text: str) -> Conventions:
        """Read conventions from a file's name, a header or a key, such as `poses_w2c` or `# qw first`."""
        words = re.sub("[^a-z0-9]+", " ", text.lower())
        said = [key for key, phrase in _PHRASES.items() if re.search(rf"\b(?:{phrase})\b", words)]
        return cls(**{name: value for name, value in said if sum(name == other for other, _ in said) == 1})

    @property
    def given(self) -> dict[str, str]:
        return {name: value for name, value in asdict(self).items() if value is not None}

    def over(self, other: Conventions) -> Conventions:
        """Combine two sets of conventions. These win, and the other fills what these leave unsaid."""
        return Conventions(**(other.given | self.given))


OURS = Conventions(direction="c2w", axes="opencv")
INVERSE = Conventions(direction="w2c", axes="opencv")
OPENGL = Conventions(direction="c2w", axes="opengl")


@dataclass(frozen=True, eq=False)
class Notes:
    """What a file says beside poses and lenses, or leaves for the footage or the world to settle."""

    names: tuple[str, ...] = ()
    """The name of each pose's image."""
    times: np.ndarray | None = None
    """Each pose's timestamp, in the file's own unit."""
    fps: float | None = None
    """The frame rate of an animation, which keeps its duration in a world of another rate."""
    assumed_size: tuple[float, float] | None = None
    """The image size that was assumed for intrinsics in pixels that came without one: twice the principal point."""
    focal_pixels: tuple[float, float] | None = None
    """The focal lengths in pixels, if the file says nothing else of the lens or the image size."""
    known_focal: int | None = None
    """Which angle of view the file gave, if it gave only one: 0 for the one across, 1 for the one down."""
    readings: tuple[Trajectory, ...] = ()
    """The other paths that the numbers may mean, under conventions that the file leaves open."""
    level: bool = False
    """Whether gravity is known to be +y."""
    in_world: bool = False
    """Whether the poses are to stay where they are, and not be moved to a world's current view."""

    def of_frames(self, frames: slice | Sequence[int] | np.ndarray) -> Notes:
        names = tuple(np.array(self.names, object)[frames]) if self.names else ()
        times = None if self.times is None else self.times[frames]
        return replace(self, names=names, times=times, readings=tuple(one[frames] for one in self.readings))


@dataclass(frozen=True, eq=False)
class Recording:
    """The numbers of a camera file as it has them, with what it says about their meaning."""

    matrices: np.ndarray | Mapping[str, np.ndarray]
    """(N, 4, 4), as the file has them; or one such array for each order in which its rotations can be read."""
    stated: Conventions = Conventions()
    """What the format or the file's header says."""
    usual: Conventions = Conventions()
    """The conventions that this format usually has, for whatever the file and the user leave unsaid."""
    lenses: ArrayLike | None = None
    notes: Notes = Notes()

    def read(self, asked: Conventions, named: Conventions) -> tuple[Trajectory, Notes]:
        """Make the path. What the user `asked` for comes first, then what the file states, then what it is `named`."""
        orders = list(self.matrices) if isinstance(self.matrices, Mapping) else []
        if asked.order and asked.order not in orders:
            ways = f"as {' or '.join(orders)}" if orders else "in one way only"
            raise InputError(f"Its rotations can be read {ways}, so the order {asked.order} doesn't apply.")
        if asked.up and not self.usual.up:
            raise InputError("An up axis is for glTF and .chan files. With others it is found from the poses.")
        known = asked.over(self.stated).over(named if named.order in orders else replace(named, order=None))
        taken = known.over(self.usual).over(OURS)
        if taken.order in EULER_ORDERS and not known.order:
            logger.info("The camera file doesn't say its rotation order, so it is read as %s.", taken.order)
        others = []
        choices = CHOICES | {"order": tuple(orders), "up": ()}
        left_open = {name: values for name, values in choices.items() if values and name not in known.given}
        for values in product(*left_open.values()):
            if (other := replace(taken, **dict(zip(left_open, values, strict=True)))) != taken:
                with suppress(InputError):
                    others.append(self._path(other))
        path = self._path(taken)
        names = self.notes.names if len(self.notes.names) == len(path) else ()
        return path, replace(self.notes, names=names, readings=tuple(others), level=bool(self.usual.up))

    def _path(self, conventions: Conventions) -> Trajectory:
        poses = self.matrices[conventions.order or ""] if isinstance(self.matrices, Mapping) else self.matrices
        if conventions.direction == "w2c":
            poses = np.linalg.inv(checked_matrices(poses))
        if conventions.axes == "opengl":
            poses = poses * FLIP_Y_AND_Z
        return Trajectory(from_up(conventions.up) @ poses if self.usual.up else poses, self.lenses)


def sensor_of(text: str) -> tuple[float, float]:
    """Read a sensor's width and height in millimetres from text such as `36x24`."""
    match = re.fullmatch(r"\s*(\d+\.?\d*)\s*[x×*]\s*(\d+\.?\d*)\s*(?:mm)?\s*", text.lower().replace(",", "."))
    if not match or not float(match[1]) or not float(match[2]):
        raise InputError(f"A sensor is a width and a height in millimetres, such as 36x24; not {text!r}.")
    return float(match[1]), float(match[2])
