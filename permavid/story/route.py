"""The steps that a script's text, a script file or a camera file gives."""

import os
import re
import weakref
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from pathlib import Path

from ..camera import CameraPath
from ..camera.script import Move, Step, follow, parse_script
from ..camera.script.motions import Recorded
from ..camera.trajectory import DEFAULT_MOVE_FRAMES
from ..engine.placing import placed
from ..errors import InputError
from ..limits import MAX_SCRIPT_CHARACTERS
from ..media.text import read_text
from ..memory import Memory
from ..world import World

_FILE_NAME = re.compile(r"[^,;:#\n]*\.[a-z]{2,6}", re.IGNORECASE)


@dataclass(frozen=True)
class Route:
    steps: tuple[Step, ...]
    folder: Path = Path()
    """Where the files that edit steps name are: beside a script file, or else in the working folder."""

    @classmethod
    def of_script(cls, text_or_file: str, frames: int | None = None) -> "Route":
        frames = DEFAULT_MOVE_FRAMES if frames is None else frames
        if os.path.isfile(text_or_file):  # noqa: PTH113 (pathlib raises on a text too long to be a name)
            file = Path(text_or_file)
            if file.stat().st_size > 4 * MAX_SCRIPT_CHARACTERS:
                raise InputError(f"{file} is too long for a script: the limit is {MAX_SCRIPT_CHARACTERS:,} characters.")
            return cls(parse_script(read_text(file), frames), file.parent)
        if _FILE_NAME.fullmatch(text_or_file):
            raise InputError(f"The script file {text_or_file} does not exist.")
        return cls(parse_script(text_or_file, frames))

    @classmethod
    def along(cls, path: CameraPath) -> "Route":
        if len(path) < 2:
            raise InputError(f"A move needs at least 2 poses, and this camera path has {len(path)}.")
        return cls((Move.along(path),))

    def path(self, world: World) -> CameraPath:
        """Every move from the world's current view, as far as memory can tell before they are filmed."""
        return _recorded(self.steps[0]) or follow(self.steps, world.asked_path, world.surroundings)


def fitted(world: World, steps: Sequence[Step], quiet: bool = False) -> tuple[World, tuple[Step, ...]]:
    """A world and a camera file's step, each with what it takes from the other. A script needs nothing of the kind."""
    if not steps or not (path := _recorded(first := steps[0])):
        return world, tuple(steps)
    assert isinstance(first, Move)
    world = world.anchored(path)[0]
    fps, poses = placed(world.memory, world.fps, path, quiet)
    world = world.with_fps(fps)
    if len(poses) < 2:
        raise InputError("The camera file stays at the current view, so there is nothing to film.")
    return world, (
        replace(first, motion=Recorded(poses, first.motion.words(first.frames)), frames=len(poses)),
        *steps[1:],
    )


def _recorded(step: Step) -> CameraPath | None:
    if not (isinstance(step, Move) and isinstance(step.motion, Recorded)):
        return None
    poses = step.motion.poses
    return poses if isinstance(poses, CameraPath) else CameraPath.concatenate([poses])


class ScriptPath(CameraPath):
    """A script's poses that still know their moves, so that they are run just as the script would be."""

    _moves: tuple[Move, ...] = ()
    _planned_for: "weakref.ref[Memory] | None" = None

    @classmethod
    def of(cls, steps: Sequence[Step], world: World | None) -> "ScriptPath":
        moves = tuple(step for step in steps if isinstance(step, Move))
        if world is None:
            path = cls.of_moves(moves)
        else:
            path = cls.concatenate([follow(moves, world.asked_path, world.surroundings)])
        path._moves = moves
        path._planned_for = None if world is None else weakref.ref(world.memory)
        return path

    def steps_from(self, world: World) -> list[Move]:
        """In any world but the one that it was planned for, the poses are taken as they are."""
        if self._planned_for and self._planned_for() is world.memory:
            return list(self._moves)
        moves = self._moves or (Move.along(self),)
        poses = self.starting_at(world.asked_path) if self._awaiting_lens else self
        joins = pairwise(accumulate((move.frames - 1 for move in moves), initial=0))
        return [
            move if move.cuts else Move.along(poses[start : end + 1], move.seed)
            for move, (start, end) in zip(moves, joins, strict=True)
        ]
