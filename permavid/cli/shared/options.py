"""Groups of options that several commands take. It imports nothing heavy."""

import argparse
import re
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path

from ...engine.settings import RunSettings
from ...errors import InputError
from ...limits import FRAME_RATES
from ...options import add_options
from . import cameras


def add_world(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("world", type=Path, metavar="WORLD", help="a saved world's folder")


def add_beginning(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("start").add_argument
    add("--depth", type=Path, metavar="FILE", help="the image's depth map, or a folder or video of one for each frame")
    add_depth_kind(add)
    add("--moving", type=Path, metavar="FILE", help="a mask of what is free to move, or a video or folder of them")
    add("--range", type=frame_range, metavar="FIRST-LAST", help="the footage's frames to use, such as 16-48 or 16-")
    add(
        "--photos",
        action=argparse.BooleanOptionalAction,
        help="a folder is a set of photos, and not an image sequence (default: if they are far apart)",
    )
    add("--prompt", default="", metavar="TEXT", help="what the video shows")
    add(
        "--size",
        type=size,
        metavar="WxH",
        help="the working size; another shape crops (default: at most 832x480 in area)",
    )
    add(
        "--fov",
        type=partial(_between, 1, 170),
        metavar="DEGREES",
        help="across the image (default: from EXIF or a clip's motion, else up to 90)",
    )
    add(
        "--projection",
        choices=("auto", "flat", "panorama"),
        default="auto",
        help="whether the image is a 360° panorama",
    )


def add_depth_kind(add: Callable[..., object]) -> None:
    add(
        "--depth-kind",
        type=_depth_kind,
        default="auto",
        metavar="KIND",
        help="what the depth holds: metres, millimetres, a number of units to the metre, inverse (near is white) or "
        "relative (near is black) (default: floats are metres, 16 bits millimetres and 8 bits inverse)",
    )


def add_route(parser: argparse.ArgumentParser, required: bool = True) -> None:
    group = parser.add_argument_group("camera")
    either = group.add_mutually_exclusive_group(required=required).add_argument
    either("--script", metavar="TEXT_OR_FILE", help='moves and edits, such as "forward 2, turn left 45, edit: dusk"')
    either("--camera", type=Path, metavar="FILE", help="a camera file, in place of a script")
    group.add_argument(
        "--frames",
        type=int,
        metavar="N",
        help="the length of a move that names none (default: 49), or to resample a camera file to",
    )
    group.add_argument("--camera-scale", type=float, default=1.0, metavar="X", help="multiplies the file's distances")
    cameras.add_reading(group)
    group.add_argument(
        "--camera-space",
        choices=("view", "world"),
        default="view",
        help="start the file at the current view (default), or keep its coordinates, as for a matchmove",
    )


def add_run(parser: argparse.ArgumentParser, without: Collection[str] = ()) -> None:
    add_options(parser.add_argument_group("run"), RunSettings, without)
    add_fps(parser)


def add_fps(parser: argparse.ArgumentParser) -> None:
    rate = partial(_between, *FRAME_RATES)
    parser.add_argument("--fps", type=rate, metavar="X", help="of the video (default: the world's own, at first 16)")


def add_output(parser: argparse.ArgumentParser, overwrite: str | None = None) -> None:
    """Add `--json`, and `--overwrite` if there is a help text for it."""
    if overwrite:
        parser.add_argument("--overwrite", action="store_true", help=overwrite)
    parser.add_argument("--json", action="store_true", help="report as JSON")


def size(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"\s*(\d+)\s*[xX×*]\s*(\d+)\s*", text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a size like 832x480")
    return int(match[1]), int(match[2])


def frame_range(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"\s*(\d+)\s*(?:([-–:]|\.\.)\s*(\d*)\s*)?", text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a range of frames like 16-48")
    return int(match[1]), int(match[3] or -1) if match[2] else int(match[1])


def _depth_kind(text: str) -> str:
    if text == "auto":  # argparse passes the default through here too, and that must load nothing.
        return text
    from ...media.depth_kinds import depth_kind

    try:
        return depth_kind(text)
    except InputError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _between(low: float, high: float, text: str) -> float:
    if not re.fullmatch(r"\d*\.?\d+", text.strip()) or not low <= float(text) <= high:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number from {low} to {high}")
    return float(text)
