"""The options for reading camera files. It imports nothing heavy."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ...camera import CameraPath

_CONVENTIONS = {
    "order": ("ORDER", "of a quaternion (xyzw, wxyz), or of a .chan's turns (zxy is Nuke's, xyz Blender's)"),
    "direction": ("{c2w,w2c}", "camera to world, or world to camera"),
    "axes": ("{opencv,opengl}", "of the camera: z ahead and y down, or z behind and y up"),
    "up": ("{y,z}", "the axis that points up in a .chan or glTF file (default: y)"),
}


def add_reading(parser: argparse._ActionsContainer) -> None:
    """Add the options that overrule what a camera file's format, header or name says its numbers mean."""
    parser.add_argument("--camera-name", metavar="NAME", help="one of a glTF, ReCamMaster or UE-Mem file's cameras")
    for name, (values, meaning) in _CONVENTIONS.items():
        parser.add_argument(f"--camera-{name}", type=str.lower, metavar=values, help=meaning)
    parser.add_argument(
        "--camera-sensor", metavar="WxH", help="a .chan's film back in mm, if it has another shape than the picture"
    )


def load(args: argparse.Namespace) -> CameraPath:
    """Read the file that `--camera` names, as the options of `add_reading` ask."""
    from ...camera import CameraPath
    from ...camera.formats.conventions import sensor_of

    return CameraPath.load(
        args.camera,
        camera=args.camera_name,
        sensor=args.camera_sensor and sensor_of(args.camera_sensor),
        in_world=getattr(args, "camera_space", None) == "world",
        **{name: getattr(args, f"camera_{name}") for name in _CONVENTIONS},
    )
