"""Make a video from one image, or a clip, and a camera script.

The folder gets video.mp4 and the saved world. Every chunk is saved as it is finished: run the same command again to
resume, or with more steps at the script's end to go on. With a changed step, such as one with 'seed 7' added, all
before it is kept, and the old frames stay as a take.
"""

import argparse
from pathlib import Path

from .models import add_model_options
from .shared import options


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "image", type=Path, metavar="IMAGE", help="the first frame, a 360° panorama, a clip, or a folder of photos"
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the folder for the video and the world")
    options.add_output(parser, overwrite="start afresh, and replace what the folder holds")
    options.add_route(parser)
    options.add_beginning(parser)
    options.add_run(parser)
    add_model_options(parser)


def run(args: argparse.Namespace) -> None:
    from ..story.folder import Folder
    from .shared.running import Command, report, route_of, start_of

    command, start = Command.of(args, route_of(args)), start_of(args)
    command.check_start(start)
    with Folder.open(args.out, args.overwrite) as folder:
        folder.check_starts_with(start.image, start.key)
        models = command.load(lacks_depth=start.depth is None)
        world = command.finish(folder, command.begin(folder, command.start_in(folder, start, models), models))
        report(folder, world, args.json)
