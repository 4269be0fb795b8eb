"""What a reader finds in a camera file, and the one place where that becomes a path."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from ...errors import InputError
from ..checks import checked_matrices
from ..trajectory import Trajectory
from .conventions import CHOICES, EULER_ORDERS, Conventions
from .transforms import FLIP_Y_AND_Z, from_up

logger = logging.getLogger(__name__)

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
        return self._path(taken), replace(self.notes, readings=tuple(others), level=bool(self.usual.up))

    def _path(self, conventions: Conventions) -> Trajectory:
        poses = self.matrices[conventions.order or ""] if isinstance(self.matrices, Mapping) else self.matrices
        if conventions.direction == "w2c":
            poses = np.linalg.inv(checked_matrices(poses))
        if conventions.axes == "opengl":
            poses = poses * FLIP_Y_AND_Z
        return Trajectory(from_up(conventions.up) @ poses if self.usual.up else poses, self.lenses)
