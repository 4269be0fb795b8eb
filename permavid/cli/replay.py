"""Film a saved world's video again, with every edit in force from the first frame, or from another camera.

Only what memory lacks is generated, and the video model is loaded only if there is any such thing. After an
interruption, the same command goes on with the next chunk.
"""

import argparse
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NoReturn

from ..errors import InputError
from . import models
from .shared import cameras, options


class _ModelNeeded(Exception):
    """Memory lacks some pixels of the replay."""


class _NoModel:
    """Stands in for the video model until that turns out to be needed."""

    identity = "none"

    def generate(self, request: object) -> NoReturn:
        raise _ModelNeeded


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_world(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the folder for the new video and world")
    options.add_output(parser, overwrite="replace the world that the folder holds")
    add = parser.add_argument_group("another camera").add_argument
    add("--stabilise", "--stabilize", nargs="?", const="smooth", choices=("smooth", "locked"), help="with no crop")
    add("--script", metavar="TEXT", help='a move to add, such as "orbit left 10"; with "cut to", from the first frame')
    add("--size", type=options.size, metavar="WxH", help="reframe, by seeing more and not by cropping")
    add(
        "--camera", type=Path, metavar="FILE", help="one pose for each frame, in the coordinates of the exported camera"
    )
    options.add_run(parser, without=["measure_poses"])
    models.add_model_options(parser)
    cameras.add_reading(parser.add_argument_group("camera files"))
    parser.set_defaults(camera_space="world")


def run(args: argparse.Namespace) -> None:
    from dataclasses import replace

    from ..engine.finished_frames import Tally
    from ..store.manifest import check_saved
    from ..story.folder import BEFORE_ALL, Folder
    from ..world import World
    from .shared.running import elsewhere, progress_bar, report

    check_saved(args.world)
    if not elsewhere(args.world, args.out):
        raise InputError("A replay is a new world, so --out must be another folder.")
    models.check_models(chosen := models.ModelOptions.of(args), sure_to_load=False)
    world, path = Folder(args.world).load(), args.camera and cameras.load(args)
    asked = {
        name: getattr(args, name) for name in ("stabilise", "script", "size", "seed", "chunk_frames", "match_colour")
    }
    with Folder.open(args.out, args.overwrite) as folder, progress_bar(args.json) as on_progress:
        folder.check_free_for("replay")
        world, journal = replace(world, scratch=folder.scratch), folder.path / ".permavid-replay"
        replay: Callable[..., World] = partial(
            world.replay, path=path, on_progress=on_progress, journal=journal, **asked
        )
        try:
            world = replay(models.load_generator(chosen) if chosen.generator == "preview" else _NoModel())
        except _ModelNeeded:
            models.check_models(chosen)
            world = replay(models.load_generator(chosen))
        with folder.filming(world := world.with_fps(args.fps or world.fps), BEFORE_ALL):
            tally = Tally.of_replay(world.memory.records)
        shutil.rmtree(journal, ignore_errors=True)
    report(folder, world, args.json, tally=tally)
