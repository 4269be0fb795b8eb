"""Finding what a local edit outdates among 240 stored frames of 832×480, on one core.

A timing is the mean over an insertion, a removal and a recolouring, each in another scene, from the edit's mask and
depth to the new memory. The authors' `find_high_overlap_history_frames` gets the same poses, with their settings.
"""

import contextlib
import io
from collections.abc import Iterator
from functools import partial
from itertools import count
from statistics import fmean

import numpy as np

from permavid import InputError, World
from permavid.media.filters import nearest
from permavid.memory.tracing import trace
from permavid.scenes import make_scene
from permavid.scenes.edits import Action, local_edit

from . import Options, Row, timed
from .support.walks import NEEDS_AUTHORS, authors_module, enlarged, pose_rows, stroll

FRAMES, SIZE, FILMED = 240, (832, 480), (208, 120)


def measure(options: Options) -> Iterator[Row]:
    cases = [_case(action, 100 * number) for number, action in enumerate(("add", "remove", "recolour"))]
    yield Row(
        work=f"Local-edit invalidation, {FRAMES} frames",
        seconds=fmean(timed(partial(_invalidate, before, after), 3) for before, after in cases),
        baseline="the authors'" if options.authors else NEEDS_AUTHORS,
        baseline_seconds=_authors(options, cases[0][0]),
    )


def _invalidate(before: World, after: World) -> None:
    """An edit holds its trace, so that is timed by itself."""
    edit = after.edits[-1]
    trace(before.memory, edit.mask, after.memory.depth(-1), edit.geometry)
    before.memory.with_edit(edit)


def _case(action: Action, first_seed: int) -> tuple[World, World]:
    for seed in count(first_seed):
        scene = make_scene(seed, "room" if action == "remove" else "outdoor")
        path = stroll(scene, FRAMES, seed)
        with contextlib.suppress(InputError):  # The walk ended with nothing of a fair size in view.
            edit = local_edit(scene, path, seed, action)
            break
    images, depths = enlarged(scene, path, FILMED, SIZE)
    world, edited = World.from_footage(images, depths, path), edit.scene.render(path[-1], FILMED)
    mask = nearest(edit.mask(path[-1], FILMED)[0].view(np.uint8), SIZE).view(bool)
    return world, world.edit(nearest(edited[0][0], SIZE), mask, depth=edited[1][0], geometry=edit.geometry)


def _authors(options: Options, world: World) -> float | None:
    if options.authors is None:
        return None
    module = authors_module(options.authors, "retrieval_context")
    settings = {"overlap_thred": 0.4, "fov_h_deg": 90.0, "fov_v_deg": 90.0, "device": "cpu"}
    points = module["generate_points_in_sphere"](50_000, 8.0)
    find = partial(module["find_high_overlap_history_frames"], FRAMES - 1, pose_rows(world.path), points_local=points)
    with contextlib.redirect_stdout(io.StringIO()):
        return timed(partial(find, **settings), 2)
