"""The one camera type."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..media.files import check_free
from .formats.conventions import Conventions, Notes
from .formats.loading import load_path
from .formats.saving import Saving, save_path
from .script import EditStep, Move, Step, at_rate, follow, parse_script
from .trajectory import DEFAULT_MOVE_FRAMES, Trajectory, check_count

if TYPE_CHECKING:
    from typing_extensions import Self

_NO_NOTES = Notes()
_SAME_SIZE = 0.15
"""The share by which twice a principal point may miss its picture's size."""


class CameraPath(Trajectory):
    """Poses and intrinsics as `Trajectory` describes them, to and from scripts and files."""

    notes: Notes = _NO_NOTES
    """What the path's file said, or left open. They stay with a part of it, and when it is scaled or resampled."""
    steps: tuple[Step, ...] = ()
    """The script that the path was made from, if any, so that it is filmed in the same chunks and with its cuts."""
    follows_world = False
    """True if a world is to work the script out again from its own frames, and not just move the poses to its view."""

    @classmethod
    def origin(cls) -> CameraPath:
        """The identity pose, without a lens."""
        return cls(np.eye(4)[None])

    @classmethod
    def from_script(cls, text: str, frames: int = DEFAULT_MOVE_FRAMES) -> CameraPath:
        """A script's moves, from the identity pose. `frames` is the length of a move that names none."""
        return cls.of_steps(parse_script(text, frames))

    @classmethod
    def of_steps(cls, steps: Sequence[Step], poses: Trajectory | None = None) -> Self:
        """The path of a parsed script, less its edits.

        If its `poses` are given, as some world has worked them out, then every world works them out for itself.
        """
        path = cls.concatenate([follow(steps, cls.origin()) if poses is None else poses])
        path.steps = tuple(step for step in steps if not isinstance(step, EditStep))
        path.follows_world = poses is not None
        return path

    def starting_at(self, view: Trajectory) -> Self:
        """As `Trajectory.starting_at`, but a path that is in the world's coordinates stays where it is."""
        if self.in_world:
            lenses = self.intrinsics if self.has_lens else np.tile(view.intrinsics[-1], (len(self), 1))
            return self.unchecked(self.camera_to_world, lenses)
        if not self.follows_world and any(isinstance(step, Move) and step.needs_lens for step in self.steps):
            return follow(self.steps, type(self)(np.eye(4)[None], view.intrinsics[-1])).starting_at(view)
        return super().starting_at(view)

    @classmethod
    def load(
        cls,
        source: str | Path,
        *,
        camera: str | None = None,
        mirror_vertical: bool = False,
        sensor: tuple[float, float] | None = None,
        in_world: bool = False,
        **conventions: str | None,
    ) -> CameraPath:
        """Every pose in a camera file of any known format, or in the folder that holds one.

        `camera` picks one of a file's cameras. `mirror_vertical` reads a UE-Mem file as the released weights were
        trained, with climbs and descents swapped. `sensor` is the width and height that a `.chan`'s angle belongs to.
        With `in_world`, a world takes the poses where they are, and doesn't move them to its current view. The
        `conventions` are `order`, `direction`, `axes` and `up`, as `Conventions` has them, and overrule the file.
        """
        path, notes = load_path(Path(source), camera, mirror_vertical, Conventions(**conventions), sensor)
        return cls.concatenate([path]).noted(replace(notes, in_world=in_world))

    def save(self, file: str | Path, *, overwrite: bool = False, **how: Any) -> None:
        """Write a `.chan`, `.nk`, `.gltf` or `.glb`, or else RealEstate10K pose rows. `how` sets `Saving`."""
        check_free(Path(file), overwrite)
        known = Saving(fps=self.notes.fps or Saving.fps, down=np.eye(3)[1] if self.notes.level else None)
        save_path(Path(file), self, replace(known, **how))

    @property
    def in_world(self) -> bool:
        return self.notes.in_world

    def noted(self, notes: Notes) -> Self:
        path = self.unchecked(self.camera_to_world, self.lenses)
        path.notes = notes
        return path

    def __getitem__(self, frames: int | slice | Sequence[int] | np.ndarray) -> Self:
        path = super().__getitem__(frames)
        if self.notes is _NO_NOTES:
            return path
        return path.noted(self.notes.of_frames([frames] if isinstance(frames, (int, np.integer)) else frames))

    def scaled(self, factor: float) -> Self:
        """In the world's coordinates, distances count from the origin."""
        if factor == 1:
            return self
        path = super().scaled(factor)
        if self.in_world:
            poses = path.camera_to_world.copy()
            poses[:, :3, 3] = factor * self.camera_to_world[:, :3, 3]
            path = type(self)(poses, self.lenses)
        return path.noted(replace(self.notes, readings=tuple(one.scaled(factor) for one in self.notes.readings)))

    def at(self, times: np.ndarray) -> Self:
        readings = tuple(one.at(times) for one in self.notes.readings)
        path = Trajectory.at(self.noted(_NO_NOTES), times)
        return path.noted(replace(self.notes, names=(), times=None, fps=None, readings=readings))

    def at_rate(self, fps: float) -> Self:
        """The path at a frame rate. An animation, or a move that is timed in seconds, keeps its duration."""
        if self.steps and not self.follows_world and (steps := at_rate(self.steps, fps)) != self.steps:
            return self.of_steps(steps)
        if not self.notes.fps or np.isclose(self.notes.fps, fps, rtol=1e-5):
            return self
        check_count(count := max(round((len(self) - 1) * fps / self.notes.fps), 1) + 1)
        path = self.at((np.arange(count) * self.notes.fps / fps).clip(max=len(self) - 1))
        return path.noted(replace(path.notes, fps=fps))

    def for_shape(self, aspect: float) -> Self:
        """With square pixels on a picture of this width-to-height ratio, if the file gave only one angle of view."""
        if (known := self.notes.known_focal) is None or not self.has_lens:
            return self
        lenses = self.intrinsics.copy()
        lenses[:, 1 - known] = lenses[:, known] * (1 / aspect if known else aspect)
        return self.unchecked(self.camera_to_world, lenses).noted(replace(self.notes, known_focal=None))

    def for_picture(self, size: tuple[int, int]) -> Self:
        """With all that its file left open of the lens settled by the size of the footage's frames."""
        if self.notes.focal_pixels:
            lenses = np.append(np.divide(self.notes.focal_pixels, size), (0.5, 0.5))
        elif self.notes.assumed_size:
            lenses = self.intrinsics * np.tile(np.divide(self.notes.assumed_size, size), 2)
            lenses = lenses / _resizing(np.divide(self.notes.assumed_size, size))
        else:
            return self.for_shape(size[0] / size[1])
        return type(self)(self.camera_to_world, lenses).noted(replace(self.notes, focal_pixels=None, assumed_size=None))


def _resizing(shares: np.ndarray) -> float:
    """How much larger than the footage the picture was that some intrinsics are for.

    `shares` is twice their principal point over the footage's size. Only if that is far from 1 both across and down
    has the footage been resized, and then most likely by a whole factor.
    """
    if shares.min() < 1 + _SAME_SIZE and shares.max() > 1 - _SAME_SIZE:
        return 1.0
    whole = round(shares[0]) if shares[0] > 1 else 1 / round(1 / shares[0])
    return whole if abs(whole / shares[0] - 1) < _SAME_SIZE / 2 else float(shares[0])
