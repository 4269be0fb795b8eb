"""Write a saved world's video, frames, passes, current view, camera, points, or a folder for splat training.

The ending of --out picks the format: .mp4, .mov or .mkv for the video; .png or .jpg for the current view; .glb, .gltf,
.chan or .txt for the camera; .ply for the points. ProRes and folders need --format.
"""

from __future__ import annotations

import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import InputError
from ..limits import PASSES
from .shared import cameras, options

if TYPE_CHECKING:
    from ..world import World
    from ..world.delivery import Shot

_FILES, _FOLDERS = ("video", "prores", "view", "poses", "points"), ("frames", "exr", "png", "nerfstudio", "colmap")
_PICTURES = ("video", "prores", "view", "frames")
_APPLIES_TO = {
    "range": ("video", "prores", "poses", *_FOLDERS),
    "keep_duration": ("video", "prores", "poses", "frames", "exr", "png"),
    "passes": ("exr", "png"),
    "points": ("poses",),
}


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_world(parser)
    add = parser.add_argument
    add("--out", type=Path, required=True, metavar="PATH", help="the file or folder to write")
    add("--format", choices=(*_FILES, *_FOLDERS), help="from frames on, folders; exr and png hold passes")
    add("--passes", nargs="+", action="extend", choices=PASSES, help="for exr and png (default: all)")
    add("--take", type=int, nargs="+", action="extend", default=[], metavar="N", help="several go side by side")
    add("--frame", type=int, metavar="N", help="for a picture: this frame, as `edit --frame` takes it")
    add(
        "--range",
        type=options.frame_range,
        metavar="FIRST-LAST",
        help="counted from 0, both included, such as 16-48 or 16-",
    )
    options.add_fps(parser)
    add("--keep-duration", action="store_true", default=None, help="reach --fps by making frames, and not by speed")
    options.add_output(parser, overwrite="replace what is there")
    cameras.add_writing(parser)


def run(args: argparse.Namespace) -> None:
    from dataclasses import replace

    from ..store.manifest import check_saved
    from ..story.folder import Folder
    from ..world.delivery import Shot

    _check(args, kind := args.format or _format_of(args.out))
    check_saved(args.world)
    folder = Folder(args.world)
    takes = {number: folder.load(folder.store.take(number)) for number in args.take}
    world = max(takes.values(), key=len) if takes else folder.load()
    if args.frame is not None:
        world = replace(world, scratch=None).cut_to(args.frame)
    first, last = args.range or (0, -1)
    _write(args, kind, world, takes, Shot.of(world, first, last, args.fps, args.keep_duration))
    print(json.dumps({"format": kind, "out": str(args.out)}) if args.json else f"Wrote {args.out} ({kind})")


def _check(args: argparse.Namespace, kind: str) -> None:
    from ..media.files import check_free

    if kind in _FILES:
        check_free(args.out, args.overwrite)
    if len(args.take) > 1 and kind not in _PICTURES:
        raise InputError(f"Takes go side by side in a video, a view or frames. For {kind}, name one take.")
    if args.frame is not None and (kind != "view" or len(args.take) > 1):
        raise InputError("--frame is for one take's picture, such as view.png. For some of the frames, use --range.")
    for name, kinds in _APPLIES_TO.items():
        if getattr(args, name) and kind not in kinds:
            raise InputError(f"--{name.replace('_', '-')} is for {', '.join(kinds)}, and not for {kind}.")
    if args.keep_duration and args.fps is None:
        raise InputError("--keep-duration needs the new frame rate. Add --fps.")


def _write(args: argparse.Namespace, kind: str, world: World, takes: dict[int, World], shot: Shot) -> None:
    from functools import partial

    from tqdm import tqdm

    from ..media.images import write_image
    from ..media.video import write_video
    from ..world.camera_export import export_camera
    from ..world.delivery import export_passes
    from ..world.export import coloured_points, export_frames, export_points, export_splat_folder, side_by_side

    frame = partial(side_by_side, takes) if len(takes) > 1 else world.frame
    counted = partial(tqdm, total=len(shot), unit="frame", disable=args.json, leave=False, delay=2)
    if kind in ("video", "prores"):
        write_video(args.out, counted(shot.pictures(frame)), shot.fps, prores=kind == "prores")
    elif kind == "frames":
        export_frames(counted(shot.pictures(frame)), shot.numbers, args.out, args.overwrite)
    elif kind in ("exr", "png"):
        with counted(total=len(shot) * len(passes := set(args.passes or PASSES)), unit="file") as bar:
            export_passes(world, args.out, kind, sorted(passes), shot, args.overwrite, bar.update)
    elif kind == "view":
        write_image(args.out, frame(len(world) - 1))
    elif kind == "poses":
        frames, points = shot.frames if shot.speed == 1 else shot.times, coloured_points(world) if args.points else None
        export_camera(world, args.out, frames, shot.fps, points, **cameras.writing(args))
    elif kind == "points":
        export_points(world, args.out)
    else:
        export_splat_folder(world, args.out, kind, args.overwrite, shot.frames)


def _format_of(out: Path) -> str:
    from ..camera.formats.loading import refuse_scene_formats
    from ..camera.formats.saving import SAVED_SUFFIXES
    from ..media.images import WRITTEN_SUFFIXES
    from ..media.video import VIDEO_SUFFIXES

    refuse_scene_formats(out)
    endings = {"video": VIDEO_SUFFIXES, "view": WRITTEN_SUFFIXES, "poses": SAVED_SUFFIXES, "points": (".ply",)}
    for kind, suffixes in endings.items():
        if out.suffix.lower() in suffixes:
            return kind
    formats = ", ".join((*_FILES, *_FOLDERS))
    raise InputError(f"The name {out.name} doesn't say what to export. Add --format with one of {formats}.")
