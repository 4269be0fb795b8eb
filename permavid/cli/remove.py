"""Take a thing out of a saved world's clip, with its shadow and what it carries.

Pick it in one frame with --point, --box or --mask, or give a mask for every frame. `permavid replay` then shows what
lay behind it.
"""

import argparse
import json
from pathlib import Path

from ..errors import InputError
from . import models
from .shared import options


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_world(parser)
    either = parser.add_mutually_exclusive_group(required=True).add_argument
    places = "as fractions of the picture, or in the clip's pixels"
    either("--point", type=float, nargs=2, action="append", metavar=("U", "V"), help=f"on the thing, {places}")
    either("--box", type=float, nargs=4, metavar=("LEFT", "TOP", "RIGHT", "BOTTOM"), help=f"around it, {places}")
    either(
        "--mask", type=Path, metavar="FILE", help="white on it: one picture, or a video or folder with every frame's"
    )
    add = parser.add_argument
    add("--frame", type=int, metavar="N", help="the frame in which it is picked (default: the last)")
    add("--out", type=Path, metavar="DIR", help="leave the world as it is, and save the changed one here")
    options.add_output(parser, overwrite="replace what --out holds")
    models.add_model_options(parser, video=False)


def run(args: argparse.Namespace) -> None:
    import numpy as np

    from ..engine.finished_frames import Tally
    from ..media.video import count_masks, read_masks
    from ..memory.full_size import full_size
    from ..story.folder import Folder
    from ..story.route import Route
    from .shared.running import elsewhere, progress_bar

    models.check_models(chosen := models.ModelOptions.of(args))
    masks = args.mask and read_masks(args.mask)
    if args.mask and count_masks(args.mask) == 1:
        masks = next(masks)
    elif args.mask and args.frame is not None:
        raise InputError(f"{args.mask} has a mask for every frame, so leave out --frame.")
    with Folder.going_on(args.world, elsewhere(args.world, args.out), Route(()), args.overwrite) as place:
        places = np.reshape(args.point or args.box or [], (-1, 2))
        places = places / full_size(place.start.memory) if (places > 1).any() else places
        with progress_bar(args.json) as on_progress:
            world = place.start.remove(
                masks,
                frame=args.frame,
                points=places if args.point else None,
                box=places if args.box else None,
                segmenter=models.load_segmenter(chosen, wanted=True),
                on_progress=on_progress,
            )
        with place.folder.filming(world):
            tally = Tally.of(world.edits[-1].recipe)
    print(
        json.dumps(tally.figures | {"real_fill_is_sampled": True})
        if args.json
        else f"{tally.in_words(sampled=True)} `permavid replay` shows the result."
    )
