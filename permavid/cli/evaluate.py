"""Measure how consistent a video is when the camera comes back, and across edits.

SOURCE is a saved world, or any method's video or frame folder with its --camera file and --edit times. A metric whose
package or weights can't be had is reported as missing.
"""

from __future__ import annotations

import argparse
import json
import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import InputError
from .models import ModelOptions, load_predictor
from .shared import cameras, options

if TYPE_CHECKING:
    from ..depth import DepthPredictor
    from ..evaluate.footage import EditTime, Footage

logger = logging.getLogger(__name__)

_ONLY_FOR_FILES = ("camera", "camera_name", "edit", "mask", "depth", "chunk_frames")


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", type=Path, metavar="SOURCE", help="a saved world's folder, a video, or a folder of frames")
    add("--report", type=Path, metavar="FILE", help="also write an HTML page with curves and the worst revisits")
    add("--edit-prompt", action="append", default=[], metavar="TEXT", help="for CLIP: one for each global edit")
    add("--depth-model", metavar="MODEL", help="for depth across global edits, in place of the footage's own, or none")
    options.add_output(parser, overwrite="replace the report")
    add_scoring(parser)
    add("--device", default="auto", help="cpu, cuda, cuda:1, mps (default: the best one)")
    add = (files := parser.add_argument_group("a video or a folder of frames")).add_argument
    add("--camera", type=Path, metavar="FILE", help="one pose for each frame")
    cameras.add_reading(files)
    add(
        "--edit",
        action="append",
        metavar="FRAME[:SCOPE]",
        help="the first frame that shows an edit, from 0, such as 96 or 96:local or 240:global; once for each edit",
    )
    add("--mask", type=Path, action="append", metavar="FILE", help="the edited region: one for each FRAME:local edit")
    add("--depth", type=Path, metavar="PATH", help="a folder of depth maps or a gray video, in place of a depth model")
    options.add_depth_kind(add)
    add("--chunk-frames", type=int, metavar="N", help="a chunk's length, with the frame that it shares (default: 49)")


def add_scoring(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("scoring").add_argument
    add(
        "--metrics",
        nargs="+",
        metavar="NAME",
        help="any of psnr, ssim, lpips, clip, reversion, drift, joins, vbench (default: all); "
        "lpips, clip and vbench download weights",
    )
    add("--clip-model", metavar="MODEL", help="a folder or a Hugging Face name (default: openai/clip-vit-base-patch32)")
    add(
        "--tolerance",
        type=float,
        nargs=2,
        metavar=("DEGREES", "METRES"),
        help="how far two poses may differ and be the same (default: 0.25 0.01, or 2 0.08 if the model strayed)",
    )


def run(args: argparse.Namespace) -> None:
    from ..evaluate import evaluate, write_report

    scoring = read_scoring(args)
    if args.report:
        check_new_file(args.report, (".html", ".htm"), args.overwrite)
    footage = _footage(args)
    evaluation = evaluate(footage, predictor=_predictor(ModelOptions.of(args), footage, scoring["metrics"]), **scoring)
    print(json.dumps(evaluation.as_json()) if args.json else evaluation.text())
    if args.report:
        write_report(args.report, evaluation, args.source.resolve().name)
        logger.info("Report: %s", args.report)


def check_new_file(file: Path, suffixes: tuple[str, ...], overwrite: bool) -> None:
    from ..media.files import check_free

    if file.suffix.lower() not in suffixes:
        raise InputError(f"{file} should end in {suffixes[0]}.")
    check_free(file, overwrite)


def read_scoring(args: argparse.Namespace) -> dict[str, Any]:
    """Check the scoring options, and give them as arguments for `evaluate`."""
    from ..evaluate.poses import Tolerance
    from ..evaluate.scoring import METRICS, checked_metrics

    if args.device != "auto":
        from ..generation.placement import pick_device

        pick_device(args.device)
    metrics, tolerance = checked_metrics(args.metrics or METRICS), args.tolerance and Tolerance(*args.tolerance)
    return {"metrics": metrics, "tolerance": tolerance, "clip_model": args.clip_model, "device": args.device}


def _footage(args: argparse.Namespace) -> Footage:
    from ..evaluate.footage import Footage
    from ..store.manifest import MANIFEST
    from ..world import World

    if not args.source.exists():
        raise InputError(f"{args.source} does not exist.")
    if (args.source / MANIFEST).is_file():
        if given := [f"--{name.replace('_', '-')}" for name in _ONLY_FOR_FILES if getattr(args, name) is not None]:
            raise InputError(f"A saved world knows its own poses, edits and depth. Leave out {', '.join(given)}.")
        return Footage.from_world(World.load(args.source), args.edit_prompt)
    if args.camera is None:
        raise InputError(f"{args.source} is not a saved world, so its poses are needed. Add --camera FILE.")
    path, edits = cameras.load(args), _read_edit_times(args.edit or [], args.mask or [])
    names = ("depth", "depth_kind", "chunk_frames")
    reading = {name: value for name in names if (value := getattr(args, name)) is not None}
    return Footage.from_files(args.source, path, edits, args.edit_prompt, **reading)


def _read_edit_times(texts: list[str], masks: list[Path]) -> list[EditTime]:
    """Read edits such as `96` and `240:global`. Each that is not global takes the next of the mask files."""
    from ..evaluate.footage import EditTime
    from ..media.images import read_mask

    edits, unused = [], list(masks)
    for text in ",".join(texts).split(",") if texts else []:
        frame, _, scope = (part.strip() for part in text.lower().partition(":"))
        if not frame.isdecimal() or scope not in ("", "local", "global"):
            raise InputError(f"An edit is a frame number, such as 96, 96:local or 240:global; not {text!r}.")
        mask = read_mask(unused.pop(0)) if unused and scope != "global" else None
        edits.append(EditTime(int(frame), scope or "auto", mask))
    if unused:
        raise InputError(f"There is no local edit for the mask {unused[0]}. Add --edit FRAME:local.")
    return edits


def _predictor(models: ModelOptions, footage: Footage, metrics: list[str]) -> DepthPredictor | None:
    """Load a depth model if some score needs one.

    A model that the user named must load. Without the default one, the depth scores are only missing.
    """
    from ..evaluate.scoring import SIMILARITIES

    if set(metrics).isdisjoint(SIMILARITIES) or all(edit.scope != "global" for edit in footage.edits):
        return None
    try:
        return load_predictor(models, needed=footage.read_depth is None)
    except InputError as error:
        if models.depth_model:
            raise
        logger.warning("%s", error)
        return None
