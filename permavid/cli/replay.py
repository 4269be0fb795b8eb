"""Film a saved world's shot again, with every edit in force from the first frame.

The shot is the frames before the first cut. Only what an edit touched is generated, and the rest stays as it is.
After an interruption, the same command goes on with the next chunk.
"""

import argparse
import shutil
from pathlib import Path

from ..errors import InputError
from . import models
from .shared import options


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_world(parser)
    add = parser.add_argument
    add("--out", type=Path, required=True, metavar="DIR", help="the folder for the new video and world")
    add("--seed", type=int, default=0, metavar="N", help="each chunk derives its own from it (default: %(default)s)")
    add("--chunk-frames", type=int, metavar="N", help="the longest chunk (default: the model's own, or 49)")
    options.add_output(parser, overwrite="replace the world that the folder holds")
    options.add_fps(parser)
    models.add_model_options(parser)


def run(args: argparse.Namespace) -> None:
    from dataclasses import replace

    from tqdm import tqdm

    from ..store.manifest import check_saved
    from ..story.folder import BEFORE_ALL, Folder
    from .shared.running import elsewhere, report

    check_saved(args.world)
    if not elsewhere(args.world, args.out):
        raise InputError("A replay is a new world, so --out must be another folder.")
    models.check_models(chosen := models.ModelOptions.of(args))
    world = Folder(args.world).load()
    with Folder.open(args.out, args.overwrite) as folder, tqdm(unit="frame", disable=args.json, leave=False) as bar:
        folder.check_free_for("replay")

        def show(done: float, total: int) -> None:
            bar.total = total
            bar.update(int(done) - bar.n)

        world = replace(world.with_fps(args.fps or world.fps), scratch=folder.scratch)
        generator, journal = models.load_generator(chosen), folder.path / ".permavid-replay"
        world = world.replay(
            generator, seed=args.seed, chunk_frames=args.chunk_frames, on_progress=show, journal=journal
        )
        with folder.filming(world, BEFORE_ALL):
            shutil.rmtree(journal, ignore_errors=True)
    report(folder, world, args.json)
