"""Checks a script against its world: what is unseen, what is in the way, and which takes exist. This reads frames."""

from bisect import bisect_left
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..camera.script import Move, ScriptError
from ..geometry.projection import SKY_INVERSE_DEPTH
from ..geometry.visibility import depth_test
from ..media.filters import grid, nearest
from ..memory import Memory
from ..memory.shortlist import spread
from .course import Course
from .outline import marked
from .scene import VIEW_PIXELS

_MOST_VIEWS = 32
"""At how many views along the path the unseen share is measured. That is one for every 18 pixels of the timeline."""
_MOST_FRAMES = 24
"""How many stored frames are searched for surfaces in the camera's way. They cover two full turns."""
_DEPTH_CELLS = 160 * 90
"""The area to which their depth maps are shrunk. A post is still a cell wide there."""
_PLACES = 4000
"""How many places along the path are tested, so that two neighbours lie close on either side of any surface."""
_AT_SURFACE = 0.12
"""The share of a surface's distance within which a place is at it. A floor's depth changes that much in a cell."""


def survey(course: Course) -> dict[str, Any]:
    """Give the findings as JSON. `unseen` pairs frames with the share of their view that the starting memory lacks."""
    world, takes = course.context.world, course.context.takes
    steps = [step for step in course.steps if not course.refusals or step.span < course.refusals[0].span]
    return {
        "unseen": _unseen(world.memory, course) if world else [],
        "collisions": list(_collisions(world.memory, course)) if world else [],
        "takes": takes.of_steps(steps) if takes else None,
    }


def _unseen(memory: Memory, course: Course) -> list[tuple[int, float]]:
    frames = spread(np.arange(course.start, len(course.path)), _MOST_VIEWS)
    seen = memory.render(course.path[frames], grid(VIEW_PIXELS, memory.size))
    shares = (~seen.known & (seen.depth == 0)).mean(axis=(1, 2))
    return list(zip(frames.tolist(), shares.round(3).tolist(), strict=True))


def _collisions(memory: Memory, course: Course) -> Iterator[dict[str, Any]]:
    """Find the first frame in each move at which the camera passes through a surface."""
    if not course.path[course.start :].travels:
        return
    joins, told = course.joins, set()
    times = np.linspace(course.start, joins[-1], _PLACES)
    positions = course.path.camera_to_world[:, :, 3]
    places = np.stack([np.interp(times, np.arange(len(positions)), axis) for axis in positions.T])
    for frame in np.ceil(times[1:][_crossings(memory, places)]).astype(int).tolist():
        step = course.steps[number := bisect_left(joins, frame) - 1]
        if number not in told and isinstance(step, Move) and not step.cuts:
            told.add(number)
            problem = ScriptError(f"At frame {frame}, '{step.words}' takes the camera through a surface.", step.span)
            yield marked(problem) | {"frame": frame}


def _crossings(memory: Memory, places: np.ndarray) -> np.ndarray:
    """Tell, for each pair of neighbours among 4×P places, whether a stored frame shows a surface between them.

    Seen from that frame, one place is then just in front of the depth at its pixel, and the other just behind it.
    Passing behind a thing also changes sides, but there the depth jumps.
    """
    size, crossed = grid(_DEPTH_CELLS, memory.size), np.zeros(places.shape[1] - 1, bool)
    edited = [edit.frame for edit in memory.edits if edit.scope != "none"]
    for frame in {*spread(np.flatnonzero(memory.index.original), _MOST_FRAMES).tolist(), *edited}:
        inverse_depth = nearest(memory.source(frame, size).inverse_depth, size)
        test = depth_test(memory.index.projections[frame], places.astype(np.float32), inverse_depth)
        close = test.on_surface(_AT_SURFACE) & (test.surface > SKY_INVERSE_DEPTH)
        crossed |= close[:-1] & close[1:] & (np.diff(np.sign(test.gap)) != 0)
    return crossed
