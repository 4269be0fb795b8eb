"""Train Wan2.1-VACE on warped memory, or the paper's camera control and memory, or a miniature model.

Settings come from the preset, then the config file, then the options. Run the same command again to resume. For several
GPUs, start `python -m permavid.train` with `accelerate launch`.
"""

import argparse
import dataclasses
import json
from pathlib import Path

from ..errors import InputError
from .shared import options

_OPTIONS = ("preset", "data", "out", "steps", "base_model", "checkpoint", "lora_rank", "depth_kind")


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--preset",
        choices=("camera", "memory", "warp", "miniature", "miniature-warp"),
        help="camera: the paper's first stage (default); memory: its second; warp: the vace generator; "
        "miniature and miniature-warp: a tiny model of either kind, on a CPU",
    )
    add("--config", type=Path, metavar="FILE", help="settings in YAML or JSON")
    add("--data", metavar="DIR_OR_CSV", help="UE-Mem, SpatialVID, or what `permavid dataset` made")
    add("--out", metavar="DIR", help="the run's folder")
    add("--steps", type=int, metavar="N", help="default: the preset's")
    add("--base-model", metavar="MODEL", help="Wan2.1-VACE (default: stock VACE of the checkpoint's size, or 1.3B)")
    add("--checkpoint", metavar="MODEL", help="start from this, such as an earlier run's model, adapter or LoRA")
    add("--lora-rank", type=int, metavar="N", help="train a LoRA and any camera adapter, not the whole model")
    options.add_depth_kind(add)
    parser.set_defaults(depth_kind=None)
    add("--set", action="append", default=[], metavar="NAME=VALUE", help="any other setting; may be repeated")
    options.add_output(parser)


def run(args: argparse.Namespace) -> None:
    try:
        from ..train.config import load_config, read_assignment

        settings = {name: value for text in args.set for name, value in read_assignment(text).items()}
        given = {name: getattr(args, name) for name in _OPTIONS if getattr(args, name) is not None}
        config = load_config(args.config, settings | given)

        from ..train.run import train

        report = train(config)
    except ModuleNotFoundError as error:
        raise InputError(f"Training needs {error.name}. In PermaVid's folder, run: pip install '.[train]'") from None
    if not report.files:
        return
    if args.json:
        print(json.dumps(dataclasses.asdict(report), default=str))
        return
    print(f"{report.steps:,} steps ({report.steps - report.resumed_at:,} new) on {report.clips:,} clips")
    if report.clips_left_out:
        print(f"Left out: {report.clips_left_out:,} clips, named above")
    if (before := report.validation_loss_before) and (after := report.validation_loss):
        verdict = "" if after < before else ". That is no better: try more clips, fewer steps or a lower learning_rate"
        print(f"Loss on held-out frames: {before:.4f} before, {after:.4f} after{verdict}")
    for file in report.files:
        print(f"Wrote {file}")
