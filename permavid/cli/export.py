"""Write a saved world's video, frames, passes, current view, camera, points, or a folder for splat training.

The ending of --out picks the format: .mp4, .mov or .mkv for the video; .png or .jpg for the current view; .glb, .gltf,
.chan, .nk or .txt for the camera; .ply for the points. ProRes and folders need --format.

Footage comes back at its own size, with its frame times, bit depth, colour tags, timecode and sound.
"""

from __future__ import annotations

import argparse
import json
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import InputError
from ..limits import PASSES
from .shared import options

if TYPE_CHECKING:
    from ..store.history import Take
    from ..story.folder import Folder
    from ..world import World
    from ..world.delivery import Shot

_FILES = ("video", "prores", "view", "poses", "points")
_PASSES = ("exr-passes", "png-passes")
_FOLDERS = ("frames", *_PASSES, "nerfstudio", "colmap")
_FORMER_NAMES = {"exr": "exr-passes", "png": "png-passes"}
_PICTURES = ("video", "prores", "view", "frames")
_APPLIES_TO = {
    "range": ("video", "prores", "poses", *_FOLDERS),
    "shot": ("video", "prores", "poses", *_FOLDERS),
    "size": (*_PICTURES, "poses", *_PASSES),
    "keep_duration": ("video", "prores", "poses", "frames", *_PASSES),
    "passes": _PASSES,
    "points": ("poses",),
}


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_world(parser)
    add = parser.add_argument
    add("--out", type=Path, required=True, metavar="PATH", help="the file or folder to write")
    add(
        "--format",
        type=lambda name: _FORMER_NAMES.get(name, name),
        choices=(*_FILES, *_FOLDERS),
        help="those from frames on are folders",
    )
    add(
        "--size",
        type=options.size,
        metavar="WxH",
        help="another shape crops (default: footage's own, else the world's)",
    )
    add("--shot", type=int, metavar="N", help="only this one of the shots between cuts, counted from 1")
    add("--passes", nargs="+", action="extend", choices=PASSES, help="for exr-passes and png-passes (default: all)")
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
    add = parser.add_argument_group("camera").add_argument
    add("--points", action="store_true", help="put the world's points in a .glb or .gltf")
    add("--camera-order", type=str.lower, metavar="ORDER", help="of a .chan's turns (default: zxy, Nuke's)")
    add("--camera-up", type=str.lower, choices=("y", "z"), default="y", help="of a .chan (default: y)")
    add("--camera-scale", type=float, default=1.0, metavar="X", help="units to the metre: 100 for centimetres")


def run(args: argparse.Namespace) -> None:
    from dataclasses import replace

    from ..store.manifest import check_saved
    from ..story.folder import Folder
    from ..world.delivery import Shot

    _check(args, kind := args.format or _format_of(args.out))
    check_saved(args.world)
    folder = Folder(args.world)
    takes = {number: _loaded(args, folder, folder.store.take(number)) for number in args.take}
    world = max(takes.values(), key=len) if takes else _loaded(args, folder, folder.store.current)
    if args.frame is not None:
        world = replace(world, scratch=None).cut_to(args.frame)
    first, last = args.range or (0, -1)
    shot = Shot.of(world, first, last, args.fps, bool(args.keep_duration), size=args.size, number=args.shot)
    _write(args, kind, shot, takes if len(takes) > 1 else {})
    print(json.dumps({"format": kind, "out": str(args.out)}) if args.json else f"Wrote {args.out} ({kind})")


def _loaded(args: argparse.Namespace, folder: Folder, take: Take) -> World:
    """Load a take. If it is damaged, the frames before the damage can still be asked for."""
    sound, last = folder.store.sound_part(take), args.range[1] if args.range else args.frame
    try:
        return folder.load(sound if last is not None and 0 <= last < len(sound) else take)
    except InputError as error:
        if sound is take:
            raise
        raise InputError(f"{error} The frames before it can be exported with --range 0-{len(sound) - 1}.") from None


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
    if len(args.take) > 1 and (args.size or args.shot):
        raise InputError("Takes go side by side whole, and at their working size. For --size or --shot, name one take.")
    if args.keep_duration and args.fps is None:
        raise InputError("--keep-duration needs the new frame rate. Add --fps.")


def _write(args: argparse.Namespace, kind: str, shot: Shot, takes: dict[int, World]) -> None:
    """Write a shot in one of the formats or, if there are `takes`, the same frames of those side by side."""
    from tqdm import tqdm

    from ..media.images import write_image
    from ..media.video import write_video
    from ..memory.full_size import full_picture
    from ..world.camera_export import export_camera
    from ..world.delivery import export_passes
    from ..world.export import coloured_points, export_frames, export_points, export_splat_folder, side_by_side

    world, compared = shot.world, partial(side_by_side, takes)
    bar = partial(tqdm, total=len(shot), unit="frame", disable=args.json, leave=False, delay=2)
    if kind in ("video", "prores") and takes:
        write_video(args.out, bar(shot.pictures(compared)), shot.fps, prores=kind == "prores")
    elif kind in ("video", "prores"):
        with bar() as progress:
            shot.write_video(args.out, kind == "prores", progress.update)
    elif kind == "frames":
        pictures = shot.pictures(compared) if takes else shot.deep_pictures()
        export_frames(bar(pictures), shot.numbers, args.out, args.overwrite)
    elif kind in _PASSES:
        with bar(total=len(shot) * len(passes := set(args.passes or PASSES))) as progress:
            export_passes(world, args.out, kind[:3], sorted(passes), shot, args.overwrite, progress.update)
    elif kind == "view":
        picture_of = compared if takes else shot.picture if args.size else partial(full_picture, world.memory)
        write_image(args.out, picture_of(len(world) - 1))
    elif kind == "poses":
        points = coloured_points(world) if args.points else None
        how = {"order": args.camera_order, "up": args.camera_up, "scale": args.camera_scale, "framing": shot.framing}
        export_camera(world, args.out, shot.times, shot.fps, points, first_frame=shot.numbers[0], **how)
    elif kind == "points":
        export_points(world, args.out)
    else:
        whole = not (args.range or args.shot)  # A panorama's tiles and a set of photos train a splat too.
        export_splat_folder(world, args.out, kind, args.overwrite, None if whole else shot.frames)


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
