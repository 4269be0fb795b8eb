"""Run an ablation with a miniature model, in scenes that it never saw.

A model with a camera adapter compares the paper's kinds of memory. One without is scored as the vace generator.
Every setting goes through a global edit, a local edit and a walk, and is compared with the
simulator's truth. The tables give means over the scenes, with 95% confidence intervals.
"""

import argparse
import json
import logging
from pathlib import Path

from ..errors import InputError
from .evaluate import check_new_file
from .shared import options

logger = logging.getLogger(__name__)

_MOST_PIXELS = 256 * 256
"""A model that was trained on larger frames than this is no miniature."""
_PICTURED_SCENES = 6


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("checkpoint", metavar="CHECKPOINT", help="a model from `permavid train --preset miniature` or `miniature-warp`")
    add("--scenes", type=int, default=50, metavar="N", help="how many (default: %(default)s)")
    add("--first-scene", type=int, default=0, metavar="N", help="the first one's seed (default: %(default)s)")
    add("--steps", type=int, metavar="N", help="for sampling (default: the checkpoint's)")
    add("--picture", type=Path, metavar="FILE", help=f"a PNG of the first {_PICTURED_SCENES} scenes under each setting")
    add("--device", default="auto", help="cpu, cuda, cuda:1, mps (default: the best one)")
    options.add_output(parser, overwrite="replace the picture")


def run(args: argparse.Namespace) -> None:
    import numpy as np
    from tqdm import tqdm

    from ..evaluate.ablation.probe import DepthProbe
    from ..evaluate.ablation.stage import unseen_seeds
    from ..evaluate.ablation.study import Summary, load_miniature, run_scene
    from ..generation.diffusers_wan.sources import ModelSources, fetch_settings
    from ..media.images import write_image

    seeds, sources = unseen_seeds(args.first_scene, args.scenes), ModelSources(checkpoint=args.checkpoint)
    if args.picture:
        check_new_file(args.picture, (".png",), args.overwrite)
    size = fetch_settings(sources).size
    if size is None or size[0] * size[1] > _MOST_PIXELS:
        raise InputError(f"{args.checkpoint} is no miniature. Compare a large model's settings with permavid protocol.")
    backbone = load_miniature(sources, args.device, args.steps)
    logger.info("Training a depth model for these scenes.")
    probe = DepthProbe(size)
    outcomes = [run_scene(seed, size, backbone, probe) for seed in tqdm(seeds, unit="scene", disable=None)]
    summary = Summary([scores for scores, _ in outcomes])
    print(json.dumps(summary.as_json()) if args.json else summary.text())
    if args.picture:
        write_image(args.picture, np.vstack([picture for _, picture in outcomes[:_PICTURED_SCENES]]))
