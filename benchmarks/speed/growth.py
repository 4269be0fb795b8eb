"""Whether commands slow down as a world of 832×480 grows, in CPU time. Each command is a process of its own.

`move` and `edit` run on 961 frames against 49, which are the whole and the beginning of one walk through a procedural
town. The move is one chunk of the preview generator. The long world takes 2 GB in the temporary folder.

`export --frame` and `edit --frame` run after 19 edits on different frames of the short world, against none. Each of
those edits paints a square in a colour of its own. The last rows are the hard case: an earlier edit has also removed
a thing from that frame, so the command warps other frames into the hole, and must import torch for that.
"""

import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from permavid import World
from permavid.media.images import write_image
from permavid.scenes import make_scene
from permavid.story.folder import Folder

from . import Options, Row
from .support.walks import enlarged, gone_on, stroll

LENGTHS, SIZE, FILMED, CHUNK = (49, 961), (832, 480), (208, 120), 48
EDITS, LAST_EDITED = 20, 24


def measure(options: Options) -> Iterator[Row]:
    scene = make_scene(5, "outdoor")
    path = stroll(scene, LENGTHS[-1], 5)
    world = World.from_footage(*enlarged(scene, path[:1], FILMED, SIZE), path[:1])
    for start in range(0, len(path) - 1, CHUNK):
        part = path[start : start + CHUNK + 1]
        world = gone_on(world, part, *enlarged(scene, part, FILMED, SIZE))
    short = world.rewind(LENGTHS[0])
    yield from _rows(f"on {LENGTHS[1]} frames", _at_the_end(world), f"on {LENGTHS[0]}", _at_the_end(short))
    first, edited = _at_a_frame(short), short
    for number in range(EDITS - 1):
        cut = edited.cut_to(1 + number * 5 // 2)
        edited = cut.edit(_painted(cut.view, 200 + 70 * (number % 3), 60 + 140 * (number % 5), 60 + 10 * number))
    yield from _rows(f"after {EDITS - 1} edits", _at_a_frame(edited), "after none", first)
    cut = edited.cut_to(LAST_EDITED + 1)
    picture = _painted(cut.view, 100, 500)
    mask = (picture != cut.view).any(axis=2)
    removed = cut.edit(picture, mask, depth=cut.memory.depth(-1) * (1 + mask), geometry=True)
    yield from _rows("after those and a removal", _at_a_frame(removed), "after none", first)


def _rows(case: str, seconds: dict[str, float], baseline: str, usual: dict[str, float]) -> Iterator[Row]:
    for name, time in seconds.items():
        yield Row(work=f"`permavid {name}` {case}", seconds=time, baseline=baseline, baseline_seconds=usual[name])


def _painted(picture: np.ndarray, top: int = 280, left: int = 380, green: int = 30) -> np.ndarray:
    picture[top : top + 60, left : left + 60] = (200, green, 40)
    return picture


def _at_the_end(world: World) -> dict[str, float]:
    commands = {"edit": "--image edited.png", "move": "--script s-49-0.03 --generator preview"}
    return _timed_commands(world, _painted(world.view), commands)


def _at_a_frame(world: World) -> dict[str, float]:
    commands = {"export --frame": f"{LAST_EDITED} --out view.png", "edit --frame": f"{LAST_EDITED} --image edited.png"}
    return _timed_commands(world, _painted(world.cut_to(LAST_EDITED).view), commands)


def _timed_commands(world: World, edited: np.ndarray, commands: dict[str, str]) -> dict[str, float]:
    """Save a world beside an edited picture, and run some commands on it in turn, each with its arguments."""
    with tempfile.TemporaryDirectory() as name:
        with Folder.open(Path(name, "world")) as folder, folder.filming(world):
            pass  # That saves it with its video.
        write_image(Path(name, "edited.png"), edited)
        return {one: _seconds(name, *f"{one} {rest} world".split()) for one, rest in commands.items()}


def _seconds(folder: str, *arguments: str) -> float:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run([sys.executable, "-m", "permavid", *arguments], cwd=folder, check=True, capture_output=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
