"""Make a dataset for training: from your own clips or saved worlds, or recorded in a simulator.

With --from, each clip's poses, lens and depth are measured. With --clips, an agent walks through procedural scenes or a
running Unreal Engine game. The result has the layout of UE-Mem. Run the same command again to resume, or to add to it.
"""

from __future__ import annotations

import argparse
import dataclasses
import json
import os
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import InputError
from .models.options import DEPTH_MODEL
from .shared import options

if TYPE_CHECKING:
    from ..train.synthesis.report import DatasetReport
    from ..train.synthesis.settings import DatasetSettings

_FOR_SIMULATORS = ("frames", "scenes", "style", "clutter", "motion", "seed", "workers", "unreal")
_FOR_FOOTAGE = ("depth", "depth_model", "fov")
_PIXELS_FOR_A_WORKER = 10_000_000
"""Filming fewer pixels than this doesn't repay starting a process."""


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", type=Path, required=True, metavar="DIR", help="the dataset's folder")
    either = parser.add_mutually_exclusive_group(required=True).add_argument
    either("--from", dest="source", type=Path, metavar="CLIPS", help="a video or a saved world, or a folder of them")
    either("--clips", type=int, metavar="N", help="how many simulated clips it should hold")
    add(
        "--preset",
        choices=("paper", "miniature"),
        default="paper",
        help="paper: 1,000 frames of 832x480 (default); miniature: tiny clips of plain boxes",
    )
    add("--frames", type=int, metavar="N", help="frames in a clip")
    add("--size", type=options.size, metavar="WxH", help="of a frame, in pixels")
    add("--scenes", choices=("mixed", "room", "outdoor"), help="which procedural scenes")
    add("--style", choices=("rich", "simple"), help="textured scenes, or flat colours")
    add("--clutter", type=int, metavar="N", help="further objects in each scene, such as local edits add")
    add("--motion", choices=("navigate", "script"), help="the explorer and tracker, or steady script-like moves")
    add("--seed", type=int, metavar="N", help="another seed gives other scenes and paths (default: 0)")
    add("--caption", metavar="TEXT", help="for every clip (default: a scene's description or a world's prompt)")
    add(
        "--caption-model",
        nargs="?",
        const="Qwen/Qwen3-VL-8B-Instruct",
        metavar="MODEL",
        help="caption each clip with Qwen3-VL: a folder or a Hugging Face name (default: %(const)s)",
    )
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--workers", type=int, metavar="N", help="processes for procedural scenes (default: one a core)")
    where.add_argument("--unreal", nargs="+", metavar="HOST:PORT", help="film in these UnrealCV games, side by side")
    own = parser.add_argument_group("with --from").add_argument
    own("--depth", type=Path, metavar="FILE", help="a single clip's (default: one beside it, named like walk_depth)")
    options.add_depth_kind(own)
    own("--depth-model", metavar="MODEL", help=f"for clips without depth, as in generate (default: {DEPTH_MODEL})")
    own("--fov", type=float, metavar="DEGREES", help="across the clips (default: measured)")
    own("--device", default="auto", help="cpu, cuda, cuda:1, mps (default: the best one)")
    add("--json", action="store_true", help="report as JSON")


def run(args: argparse.Namespace) -> None:
    from ..media.depth_kinds import depth_kind
    from ..train.synthesis.settings import PRESETS, DatasetSettings

    idle = [name for name in (_FOR_SIMULATORS if args.source else _FOR_FOOTAGE) if getattr(args, name) is not None]
    if idle:
        raise InputError(f"--{idle[0].replace('_', '-')} goes with {'--clips' if args.source else '--from'} only.")
    given = {
        f.name: value for f in dataclasses.fields(DatasetSettings) if (value := getattr(args, f.name, None)) is not None
    }
    given["simulator"] = "footage" if args.source else "unreal" if args.unreal else "procedural"
    given["depth_kind"] = depth_kind(args.depth_kind) if args.source else "auto"
    report = (_imported if args.source else _simulated)(args, dataclasses.replace(PRESETS[args.preset], **given))
    if args.json:
        print(json.dumps(dataclasses.asdict(report)))
        return
    print(f"{report.clips:,} clips ({report.recorded:,} new), {report.frames:,} frames, in {report.table}")
    if report.left_out:
        print(f"Left out: {report.left_out:,} clips, named above")
    print(f"Revisits: {report.revisit_rate:.0%} of frames ({report.least_revisit_rate:.0%} in the poorest clip)")
    if report.coverage is not None:
        print(f"Coverage: {report.coverage:.0%} of the reachable floor, over {report.metres_walked:,.0f} m")
    print(f"Paths: {report.picture}")


def _imported(args: argparse.Namespace, settings: DatasetSettings) -> DatasetReport:
    from ..train.synthesis.footage import import_footage
    from ..train.synthesis.sources import find_recordings
    from .models import ModelOptions, check_models, load_predictor

    recordings = find_recordings(args.source, args.depth, skipped=args.out)
    models = ModelOptions(
        generator="preview", depth_model=args.depth_model, captioner=args.caption_model or "none", device=args.device
    )
    check_models(models)
    return import_footage(args.out, settings, recordings, lambda: load_predictor(models))


def _simulated(args: argparse.Namespace, settings: DatasetSettings) -> DatasetReport:
    from ..train.synthesis.dataset import synthesise
    from ..train.synthesis.simulator import Procedural, Simulator
    from ..train.synthesis.unreal import Unreal

    simulators: list[Simulator]
    if args.unreal:
        simulators = list(dict.fromkeys(map(Unreal.at, args.unreal)))
    else:
        simulators = [Procedural(settings)] * _workers(args, settings.frames * settings.size[0] * settings.size[1])
    return synthesise(args.out, settings, args.clips, simulators)


def _workers(args: argparse.Namespace, clip_pixels: int) -> int:
    if args.workers is not None and args.workers < 1:
        raise InputError(f"--workers must be 1 or more, not {args.workers}.")
    worthwhile = min(os.cpu_count() or 1, args.clips * clip_pixels // _PIXELS_FOR_A_WORKER)
    return max(1, min(args.workers or worthwhile, args.clips))
