"""Make a dataset for training: from your own clips or saved worlds, or recorded in a simulator.

With --from, each clip's poses, lens and depth are measured. With --clips, an agent walks through procedural scenes or a
running Unreal Engine game. The result has the layout of UE-Mem. Run the same command again to resume, or to add to it.
"""

import argparse
import dataclasses
import json
import os
from functools import partial
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..options import add_options
from ..train.synthesis.settings import PRESETS, DatasetSettings, Simulation
from .models import ModelOptions, check_models, load_captioner, load_predictor
from .models.options import DEPTH_MODEL
from .shared import options

_FOR_SIMULATORS = (*(one.name for one in dataclasses.fields(Simulation)), "workers", "unreal")
_FOR_FOOTAGE = ("depth", "depth_model", "fov")
_PIXELS_FOR_A_WORKER = 10_000_000
"""Filming fewer pixels than this doesn't repay starting a process."""


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", type=Path, required=True, metavar="DIR", help="the dataset's folder")
    either = parser.add_mutually_exclusive_group(required=True).add_argument
    either("--from", dest="source", type=Path, metavar="CLIPS", help="a video or a saved world, or a folder of them")
    either("--clips", type=int, metavar="N", help="how many simulated clips it should hold")
    presets = "paper: 1,000 frames of 832x480 (default); miniature: tiny clips of plain boxes"
    add("--preset", choices=PRESETS, default="paper", help=presets)
    add("--size", type=options.size, metavar="WxH", help="of a frame, in pixels")
    add("--caption", metavar="TEXT", help="for every clip (default: a scene's description or a world's prompt)")
    add(
        "--caption-model",
        nargs="?",
        const="Qwen/Qwen3-VL-8B-Instruct",
        metavar="MODEL",
        help="caption each clip with Qwen3-VL: a folder or a Hugging Face name (default: %(const)s)",
    )
    add_options(simulated := parser.add_argument_group("with --clips"), Simulation)
    parser.set_defaults(**dict.fromkeys(_FOR_SIMULATORS))  # The preset has the defaults.
    where = simulated.add_mutually_exclusive_group()
    where.add_argument("--workers", type=int, metavar="N", help="processes for procedural scenes (default: one a core)")
    where.add_argument("--unreal", nargs="+", metavar="HOST:PORT", help="film in these UnrealCV games, side by side")
    own = parser.add_argument_group("with --from").add_argument
    own("--depth", type=Path, metavar="FILE", help="a single clip's (default: one beside it, named like walk_depth)")
    options.add_depth_kind(own)
    own("--depth-model", metavar="MODEL", help=f"for clips without depth, as in generate (default: {DEPTH_MODEL})")
    own("--fov", type=float, metavar="DEGREES", help="across the clips (default: measured)")
    own("--device", default="auto", help="cpu, cuda, cuda:1, mps (default: the best one)")
    options.add_output(parser)


def run(args: argparse.Namespace) -> None:
    idle = [name for name in (_FOR_SIMULATORS if args.source else _FOR_FOOTAGE) if getattr(args, name) is not None]
    if idle:
        raise InputError(f"--{idle[0].replace('_', '-')} goes with {'--clips' if args.source else '--from'} only.")
    names = (one.name for one in dataclasses.fields(DatasetSettings))
    given = {name: value for name in names if (value := getattr(args, name, None)) is not None}
    given["simulator"] = "footage" if args.source else "unreal" if args.unreal else "procedural"
    given["depth_kind"] = args.depth_kind if args.source else "auto"
    report = (_imported if args.source else _simulated)(args, dataclasses.replace(PRESETS[args.preset], **given))
    if args.json:
        print(json.dumps(report))
        return
    print("{clips:,} clips ({recorded:,} new), {frames:,} frames, in {table}".format(**report))
    if report["left_out"]:
        print("Left out: {left_out:,} clips, named above".format(**report))
    print("Revisits: {revisit_rate:.0%} of frames ({least_revisit_rate:.0%} in the poorest clip)".format(**report))
    if report["coverage"] is not None:
        print("Coverage: {coverage:.0%} of the reachable floor, over {metres_walked:,.0f} m".format(**report))
    print("Paths:", report["picture"])


def _imported(args: argparse.Namespace, settings: DatasetSettings) -> dict[str, Any]:
    from ..train.synthesis.footage import find_recordings, import_footage

    recordings = find_recordings(args.source, args.depth, skipped=args.out)
    models = ModelOptions(
        generator="preview", depth_model=args.depth_model, captioner=args.caption_model or "none", device=args.device
    )
    check_models(models)
    return import_footage(args.out, settings, recordings, lambda: load_predictor(models), load_captioner(models))


def _simulated(args: argparse.Namespace, settings: DatasetSettings) -> dict[str, Any]:
    from ..train.synthesis.dataset import synthesise
    from ..train.synthesis.recording import procedural
    from ..train.synthesis.unreal import Unreal

    if args.unreal:
        games = dict.fromkeys(map(Unreal.at, args.unreal))
        return synthesise(args.out, settings, args.clips, [game.visit for game in games])
    if args.workers is not None and args.workers < 1:
        raise InputError(f"--workers must be 1 or more, not {args.workers}.")
    pixels = args.clips * settings.frames * settings.size[0] * settings.size[1]
    workers = min(args.workers or min(os.cpu_count() or 1, pixels // _PIXELS_FOR_A_WORKER), args.clips)
    return synthesise(args.out, settings, args.clips, [partial(procedural, settings)] * max(workers, 1))
