"""Go on from a saved world along a script or a camera file.

The world grows in place, or into another folder with --out. Run an interrupted command again to finish it.
"""

import argparse
from pathlib import Path

from .models import add_model_options
from .shared import options


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_world(parser)
    parser.add_argument("--out", type=Path, metavar="DIR", help="leave the world as it is, and go on in this folder")
    options.add_output(parser, overwrite="replace what --out holds; in place, don't resume an interrupted move")
    options.add_route(parser)
    options.add_run(parser)
    add_model_options(parser)


def run(args: argparse.Namespace) -> None:
    from ..story.folder import Folder
    from .shared.running import Command, elsewhere, report, route_of

    command = Command.of(args, route_of(args))
    with Folder.going_on(args.world, elsewhere(args.world, args.out), command.route, args.overwrite) as place:
        command.check(place.start)
        world = command.finish(place.folder, command.begin(place.folder, place.start, command.load()), place.began)
        report(place.folder, world, args.json, since=len(place.start) - 1)
