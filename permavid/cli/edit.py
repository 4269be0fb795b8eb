"""Edit a saved world's current view, or any frame, and outdate the memory that contradicts it.

Export the view, change it in any editor and pass it as --image, or give a --prompt for Qwen-Image-Edit. The decision is
reported, and --dry-run with --save-mask lets you see it before it counts. `permavid replay` then puts
the edit into the whole shot.
"""

import argparse
import json
from dataclasses import replace
from pathlib import Path

from ..errors import InputError
from ..limits import SCOPES
from . import models
from .shared import options


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_world(parser)
    either = parser.add_mutually_exclusive_group(required=True).add_argument
    either("--image", metavar="FILE", help="the edited view, at any size")
    either("--prompt", metavar="TEXT", help="what the image editor should do")
    add = parser.add_argument
    add("--frame", type=int, metavar="N", help="cut to this frame first (default: edit the current view)")
    add("--mask", metavar="FILE", help="white where the edit is (default: found from the two pictures)")
    add("--scope", choices=SCOPES, default="auto", help="default: %(default)s")
    add("--geometry", action=argparse.BooleanOptionalAction, help="whether a shape changed (default: decided for you)")
    add("--depth", metavar="FILE", help="the edited view's depth (default: estimated)")
    options.add_depth_kind(add)
    add("--fade", type=int, default=0, metavar="N", help="let a grade come in over the next so many frames")
    add("--caption", metavar="TEXT", help="the video's prompt from here on")
    add("--seed", type=int, default=0, metavar="N", help="the image editor's (default: %(default)s)")
    add("--save-mask", type=Path, metavar="FILE", help="write the region that was taken as edited")
    add("--dry-run", action="store_true", help="report the decision, and leave the world as it is")
    add("--out", type=Path, metavar="DIR", help="leave the world as it is, and save the edited one here")
    options.add_output(parser, overwrite="replace what --out or --save-mask names")
    options.add_fps(parser)
    models.add_model_options(parser, video=False)


def run(args: argparse.Namespace) -> None:
    from ..camera.script import EditStep, Move
    from ..camera.script.motions import Cut
    from ..inspector import describe_edit, summary
    from ..media.files import check_free
    from ..media.images import write_image
    from ..story import Run
    from ..story.folder import Folder
    from ..story.route import Route
    from ..world import World
    from .shared.running import Command, elsewhere

    if args.frame is not None and args.frame < 0:
        raise InputError(f"Frames are counted from 0, so there is no frame {args.frame}.")
    if not (args.image or args.prompt or "").strip():
        raise InputError("The edit is empty. Name an image, or say what should change.")
    names = "prompt", "image", "mask", "scope", "caption", "depth", "depth_kind", "geometry", "fade"
    cut = [] if args.frame is None else [Move(Cut(args.frame, for_edit=True), 2)]
    command = Command.of(args, Route((*cut, EditStep(**{name: getattr(args, name) for name in names}))))
    if args.save_mask:
        check_free(args.save_mask, args.overwrite)

    def finished(run: Run) -> Run:
        """Take all of a run's steps. Nothing is saved meanwhile, so an edit that is refused leaves no cut behind."""
        return finished(run.advanced()) if run.next_step else run

    def report(world: World) -> None:
        if args.save_mask:
            write_image(args.save_mask, world.edits[-1].mask)
        figures = summary(world)["edits"][-1] | {"prompt": world.prompt}
        print(json.dumps(figures) if args.json else describe_edit(figures) + (" Nothing was saved." * args.dry_run))

    # Without a prompt no model is fetched unasked: a changed shape's depth is then guessed.
    estimates = bool(args.prompt) and args.depth is None
    if args.dry_run:
        command.check(start := World.load(args.world))
        report(finished(Run.begin(start, command.route.steps, command.load(estimates), command.settings)).world)
        return
    with Folder.going_on(args.world, elsewhere(args.world, args.out), command.route, args.overwrite) as place:
        command.check(place.start)
        run = finished(command.begin(place.folder, place.start, command.load(estimates)))
        unchanged = run.world.edits[-1].scope == "none"  # Then neither the edit nor its cut becomes a step.
        command.finish(place.folder, replace(run, world=place.start) if unchanged else run, place.began, bar=False)
        report(run.world)
