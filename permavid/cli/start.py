"""Start a saved world from an image, a 360° panorama, a clip or some overlapping photos.

A clip is a video or a folder of images, and its --depth has one map for each frame. Without --camera, its
poses and its lens are measured. Its last frame becomes the current view.

The world keeps a copy of the image or the footage, so sharing the world shares those files.
"""

import argparse
from pathlib import Path

from .models import ModelOptions, add_model_options, check_models, load_captioner, load_predictor, load_segmenter
from .shared import cameras, options


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("image", type=Path, metavar="IMAGE_OR_FOOTAGE", help="an image, a video, or a folder of images")
    add("--out", type=Path, required=True, metavar="DIR", help="the world's folder")
    add("--camera", type=Path, metavar="FILE", help="the footage's poses, one for each frame (default: measured)")
    add(
        "--camera-scale", type=float, metavar="X", help="multiplies the file's distances (default: fitted to the depth)"
    )
    cameras.add_reading(parser)
    options.add_output(parser, overwrite="replace the world that the folder holds")
    options.add_fps(parser)
    options.add_beginning(parser)
    add_model_options(parser, video=False)


def run(args: argparse.Namespace) -> None:
    from tqdm import tqdm

    from ..generation.preview import Preview
    from ..story import Models
    from ..story.folder import BEFORE_ALL, Folder
    from .shared.running import report, start_of

    start = start_of(args, args.camera and cameras.load(args), args.camera_scale)
    check_models(models := ModelOptions.of(args))
    with Folder.open(args.out, args.overwrite) as folder:
        folder.check_free_for(start.step)
        predictor = load_predictor(models, needed=args.depth is None)
        segmenter = load_segmenter(models, wanted=predictor is not None)
        world = start.world(folder.scratch, Models(Preview(), predictor, None, load_captioner(models), segmenter))
        world = world.with_fps(args.fps or world.fps)
        bar = tqdm(desc="Writing the video", total=len(world), unit="frame", disable=args.json, leave=False, delay=1)
        with bar, folder.filming(world, BEFORE_ALL, bar.update):
            pass
        report(folder, world, args.json)
