"""What a script is parsed into."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np

from ...errors import InputError
from ..trajectory import Trajectory, check_count
from .motions import Cut, CutAhead, Glide, Loop, Motion, Recorded, Surroundings, gravity, number_words
from .operating import Shake, blended
from .source import ScriptError, Span

PathType = TypeVar("PathType", bound=Trajectory)


@dataclass(frozen=True)
class Move:
    """One camera move of `frames` poses, the start included. A `seed` replaces the run's seed for this move."""

    motion: Motion
    frames: int
    seed: int | None = None
    span: Span = field(default=(0, 0), compare=False)
    smooth: bool = False
    """Whether it starts at the velocity that the camera has."""
    shake: Shake | None = None
    rolled: bool = field(default=False, compare=False)
    """Whether its script has had a roll by now."""
    seconds: float | None = field(default=None, compare=False)
    """Its duration, if the script gave one. `frames` is then for Wan's frame rate until `at_rate` sets another."""

    @classmethod
    def along(cls, poses: Trajectory, seed: int | None = None) -> Move:
        return cls(Recorded(poses), len(poses), seed)

    @property
    def cuts(self) -> bool:
        """Whether this move is a cut, whose one frame comes from memory and not from the generator."""
        return isinstance(self.motion, (Cut, CutAhead))

    @property
    def needs_lens(self) -> bool:
        """Whether the move depends on the lens that it starts with, as aiming and zooming to a focal length do."""
        return isinstance(self.motion, Glide) and bool(self.motion.lens or self.motion.target)

    @property
    def words(self) -> str:
        """The move alone, as it would stand in its script."""
        return self.motion.words(self.frames) + ("" if self.seed is None else f" seed {self.seed}")

    @property
    def text(self) -> str:
        """A script that gives this step by itself."""
        shake = f"handheld {number_words(self.shake.strength)} seed {self.shake.seed}, " if self.shake else ""
        return "smooth, " * self.smooth + shake + self.words

    def path(self, history: PathType, around: Surroundings | None = None) -> PathType:
        """The move's poses in the coordinates of `history`, beginning with its last pose."""
        around = replace(around or Surroundings(gravity(history)), rolled=self.rolled)
        try:
            path = self.motion.path(history, self.frames, around)
            if self.shake:
                path = self.shake.added(path, len(history) - 1, around.down)
            if (self.smooth or isinstance(self.motion, Loop)) and len(history) - 1 not in around.cuts:
                path = blended(path, history, around.down)
            return history.concatenate([path])
        except InputError as error:
            raise ScriptError(f"Can't make the move {self.words!r}: {error}", self.span) from error


@dataclass(frozen=True)
class EditStep:
    """An edit of the newest frame: a `prompt` for an image editor, or the file name of a ready `image`.

    `mask` and `depth` are file names too. `caption` describes the video from here on. `seed` is the image editor's.
    A grade may `fade` in over so many frames.
    """

    prompt: str | None = None
    image: str | None = None
    mask: str | None = None
    scope: str = "auto"
    caption: str | None = None
    seed: int | None = None
    depth: str | None = None
    geometry: bool | None = None
    fade: int = 0
    span: Span = field(default=(0, 0), compare=False)
    depth_kind: str = "auto"

    @property
    def files(self) -> list[str]:
        return [name for name in (self.image, self.mask, self.depth) if name]

    @property
    def text(self) -> str:
        """A script that gives this step by itself."""
        values = {"": self.prompt, "image=": self.image, "mask=": self.mask, "depth=": self.depth}
        values |= {"caption=": self.caption}
        words = [label + _quoted(value) for label, value in values.items() if value]
        words += [] if self.depth_kind == "auto" else [f"depth_kind={self.depth_kind}"]
        words += [] if self.scope == "auto" else [f"scope={self.scope}"]
        words += [] if self.geometry is None else [f"geometry={'changed' if self.geometry else 'unchanged'}"]
        words += [f"fade={self.fade}"] if self.fade else []
        words += [] if self.seed is None else [f"seed={self.seed}"]
        return " ".join(["edit:", *words])


@dataclass(frozen=True)
class PromptStep:
    """A new prompt for the frames to come, with no change of the picture."""

    prompt: str
    span: Span = field(default=(0, 0), compare=False)

    @property
    def text(self) -> str:
        return f"prompt: {_quoted(self.prompt)}"


Step = Move | EditStep | PromptStep


def at_rate(steps: Sequence[Step], fps: float) -> tuple[Step, ...]:
    """The steps, with each move that is timed in seconds as long as that takes at this frame rate."""
    return tuple(
        replace(step, frames=max(round(step.seconds * fps), 1) + 1) if isinstance(step, Move) and step.seconds else step
        for step in steps
    )


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def follow(steps: Sequence[Step], past: PathType, around: Surroundings | None = None) -> PathType:
    """Every move in one path, from the last pose of `past`; no join is doubled.

    It raises for any move that can't be made, so it also checks a script before a run. Without surroundings, an
    orbit that names no radius takes the default one.
    """
    moves = [step for step in steps if isinstance(step, Move)]
    count, added = len(past), sum(move.frames - 1 for move in moves)
    check_count(count + added)
    poses = np.concatenate([past.camera_to_world, np.empty((added, 4, 4))])
    lenses = np.concatenate([past.intrinsics, np.empty((added, 4))])
    whole = past.unchecked(poses, lenses if past.has_lens else None)
    around = around or Surroundings(gravity(past))
    for move in moves:
        around = replace(around, cuts=around.cuts | {count}) if move.cuts else around
        new = move.path(whole[:count], around)[1:]
        whole = past.unchecked(poses, lenses) if new.has_lens else whole
        poses[count : count + len(new)], lenses[count : count + len(new)] = new.camera_to_world, new.intrinsics
        count += len(new)
    return whole[len(past) - 1 :]
