"""Run the whole loop on a built-in scene, with no download.

It looks around a town square, adds a bench, grades to dusk and turns to night, looking away and back after each edit.
Watch demo.mp4. The folder is also a saved world to try the other commands on.
"""

import argparse
import json
from pathlib import Path

from .shared import options


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, default=Path("demo"), metavar="DIR", help="default: %(default)s")
    options.add_output(parser, overwrite="replace an earlier demo")


def run(args: argparse.Namespace) -> None:
    from tqdm import tqdm

    from ..demo import sample_world
    from ..demo.tour import ACTS, film, play
    from ..inspector import summary
    from ..media.files import check_free
    from ..media.video import write_video
    from ..store.recipe import Recipe
    from ..story.folder import BEFORE_ALL, Folder
    from ..story.start import with_start_recipe

    captioned = args.out / "demo.mp4"
    with Folder.open(args.out, args.overwrite) as folder:
        folder.check_free_for("demo")
        check_free(captioned, args.overwrite or folder.store.manifest is not None)
        start, worlds = sample_world(scratch=folder.scratch), []
        start = with_start_recipe(start, Recipe.of_step("demo", start.prompt))
        with folder.filming(start, BEFORE_ALL) as keep:
            for world in tqdm(play(start), total=len(ACTS), unit="act", disable=args.json):
                keep(world)
                worlds.append(world)
            write_video(draft := folder.scratch / captioned.name, film(worlds), start.fps)
            draft.replace(captioned)
        report = summary(world) | {"world": str(folder.path), "video": str(folder.video), "demo": str(captioned)}
    print(json.dumps(report) if args.json else f"Watch {captioned}. The world has {len(world)} frames.")
