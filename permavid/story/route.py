"""The steps that a script's text, a script file or a camera file gives."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from ..camera import CameraPath
from ..camera.script import Move, Step, follow, parse_script
from ..camera.trajectory import DEFAULT_MOVE_FRAMES
from ..engine.chunking import Chunking
from ..errors import InputError
from ..limits import MAX_SCRIPT_CHARACTERS
from ..media.text import read_text
from ..world import World

_FILE_NAME = re.compile(r"[^,;:#\n]*\.[a-z]{2,6}", re.IGNORECASE)


@dataclass(frozen=True)
class Route:
    """The steps that a command is to run, from a script or from a camera file."""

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
        world, plan = world.planned(self.steps, Chunking(), 0, quiet=True)
        return follow(plan.steps, world.asked_path, world.surroundings)
