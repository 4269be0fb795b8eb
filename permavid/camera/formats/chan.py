"""Nuke's camera files: the `.chan` table, which Blender also reads, and a Camera node as a `.nk` script.

A line of a `.chan` has a frame number, a position, three Euler angles and the vertical field of view, in degrees. It
tells neither the order of the turns nor the sensor's shape. A `.nk` tells both, and an off-centre lens too. In either,
the camera has OpenGL's axes and the world's y is up.
"""

import logging
import re
from pathlib import Path

import numpy as np

from ...errors import InputError
from ...media.text import as_number, line_of, read_text, write_text
from ..trajectory import DEFAULT_ASPECT, Trajectory, check_count
from .conventions import EULER_ORDERS, OPENGL, Conventions, Notes, Recording
from .tables import split_table, table_of
from .transforms import euler_angles, from_parts, from_vertical_angles, vertical_angles

logger = logging.getLogger(__name__)

_NUKES_ORDER = "zxy"
_BLENDERS_ORDER = "xyz"
_USUAL_SENSORS = {"Blender": (36, 24), "Nuke": (24.576, 18.672)}
"""The width and height, in millimetres, of the sensor of a new camera in each program."""
_MAY_BE_THE_SENSORS = (
    "The .chan's angle is taken as the picture's own. If it is a %.0f mm lens on %s's usual sensor, "
    "fitted to the picture's width, set the sensor to %gx%g (--camera-sensor in a command)."
)
_NODE = "Camera2 {{\n inputs 0\n name PermaVid\n rot_order {order}\n{knobs}}}\n"
_KNOBS = {"translate": "0 0 0", "rotate": "0 0 0", "focal": "50", "win_translate": "0 0"}
_KNOBS |= {"haperture": "24.576", "vaperture": "18.672"}
"""The settings of a Camera node that are read and written, with the values that Nuke leaves unwritten."""


def read_chan(file: Path, sensor: tuple[float, float] | None) -> Recording:
    """Read a `.chan`. Its angle is of the picture's height, or if a `sensor` is given, of the sensor's."""
    above, rows = split_table(read_text(file))
    if len(rows[0][1]) not in (7, 8):
        raise InputError(f"Line {rows[0][0]} has {len(rows[0][1])} values; a camera's .chan has 7 or 8.")
    table, lenses, program = _every_frame(table_of(rows, range(len(rows[0][1])))), None, None
    if table.shape[1] == 8:
        lenses = from_vertical_angles(np.radians(table[:, 7]), sensor[0] / sensor[1] if sensor else DEFAULT_ASPECT)
        if (program := _program_of(lenses[0, 1])) and not sensor:
            width, height = _USUAL_SENSORS[program]
            logger.warning(_MAY_BE_THE_SENSORS, height * lenses[0, 1], program, width, height)
    return Recording(
        _poses(table[:, 1:4], table[:, 4:7]),
        Conventions(order=_order_in(" ".join([file.stem, *above]))).over(OPENGL),
        Conventions(order=_BLENDERS_ORDER if program == "Blender" else _NUKES_ORDER, up="y"),
        lenses,
        Notes(known_focal=0 if sensor else 1),
    )


def write_chan(file: Path, path: Trajectory, first_frame: int, order: str | None) -> None:
    """Write a path that has the file's own axes. The order is the one that the file's name gives, or else Nuke's."""
    order = order or _order_in(file.stem) or _NUKES_ORDER
    angles = _steady_angles(path.camera_to_world[:, :3, :3], order)
    table = np.column_stack([path.camera_to_world[:, :3, 3], angles, np.degrees(vertical_angles(path.intrinsics))])
    lines = ["\t".join([str(frame), *map("{:.8f}".format, row)]) + "\n" for frame, row in enumerate(table, first_frame)]
    # Blender skips comments, so its order can be said. Nuke's goes unsaid, unless the lens would pass for Blender's.
    says = order == _BLENDERS_ORDER or _program_of(path.intrinsics[0, 1]) == "Blender"
    write_text(file, "".join([f"# rotation order {order}\n" * says, *lines]))


def read_nk(file: Path) -> Recording:
    """Read the first Camera node of a Nuke script. Each animated setting must have a key on every frame."""
    if not (node := re.search(r"(?ms)^\s*Camera\d? \{[ \t]*$(.*?)^\s*\}[ \t]*$", read_text(file))):
        raise InputError("It holds no Camera node.")
    knobs, columns = dict(re.findall(r"(?m)^\s*(\w+) (.*)$", node[1])), []
    for name, usual in _KNOBS.items():
        curves = re.findall(r"\{curve (?:x-?\d+ )?([^}]*)\}|([^\s{}]+)", knobs.get(name, usual))
        columns += [[as_number(key) for key in "".join(curve).split()] for curve in curves]
    if len(columns) != 11 or any(None in one for one in columns) or len({1, *map(len, columns)}) > 2:
        raise InputError("Its camera has expressions, or frames without a key. Bake it, or export it as a .chan.")
    table = np.column_stack(np.broadcast_arrays(*(np.array(one, float) for one in columns)))
    focal, across, up, width, height = table[:, 6:].T
    lenses = np.column_stack([focal / width, focal / height, (1 - across) / 2, (1 + up * width / height) / 2])
    stated = Conventions(order=knobs.get("rot_order", _NUKES_ORDER).strip().lower()).over(OPENGL)
    return Recording(_poses(table[:, :3], table[:, 3:6]), stated, Conventions(up="y"), lenses)


def write_nk(file: Path, path: Trajectory, first_frame: int) -> None:
    """Write a path that has the file's own axes as a Camera node, on a sensor 36 mm wide with the picture's shape."""
    poses, (fx, fy, cx, cy) = path.camera_to_world, path.intrinsics.T
    shift = [1 - 2 * cx, (2 * cy - 1) * fx / fy]  # Nuke counts both ways in half widths of the picture.
    angles, width = _steady_angles(poses[:, :3, :3], _NUKES_ORDER), np.full_like(fx, 36)
    values = poses[:, :3, 3].T, angles.T, [width * fx], shift, [width], [width * fx / fy]
    curves = ([f"{{curve x{first_frame} {line_of(one)}}}" for one in knob] for knob in values)
    knobs = "".join(f" {name} {{{' '.join(parts)}}}\n" for name, parts in zip(_KNOBS, curves, strict=True))
    write_text(file, _NODE.format(order=_NUKES_ORDER.upper(), knobs=knobs))


def _poses(places: np.ndarray, degrees: np.ndarray) -> dict[str, np.ndarray]:
    """Make N×4×4 poses from N×3 places and angles about x, y and z, once for each order of the turns."""
    from scipy.spatial.transform import Rotation

    turns = {one: Rotation.from_euler(one, degrees[:, [*map("xyz".index, one)]], degrees=True) for one in EULER_ORDERS}
    return {order: from_parts(turn.as_matrix(), places) for order, turn in turns.items()}


def _order_in(text: str) -> str | None:
    """Find an order of turns among the words of a name or a comment, as in `shot_xyz.chan`."""
    return next((word for word in re.split("[^a-z]+", text.lower()) if word in EULER_ORDERS), None)


def _program_of(focal: float) -> str | None:
    """Name the program on whose usual sensor a focal length, in heights of it, is a whole number of millimetres."""
    lengths = {program: height * focal for program, (_, height) in _USUAL_SENSORS.items()}
    return next((program for program, length in lengths.items() if abs(length - np.round(length)) < 1e-3), None)


def _every_frame(table: np.ndarray) -> np.ndarray:
    """Fill in the frames that a table skips, evenly between their neighbours."""
    if not np.isfinite(table).all():
        raise InputError(f"Camera pose {np.isfinite(table).all(axis=1).argmin()} holds NaN or infinity.")
    frames = table[:, 0]
    if not (np.diff(frames) > 0).all():
        raise InputError("Its frame numbers, in the first column, must rise.")
    check_count(count := round(frames[-1] - frames[0]) + 1)
    table[:, 4:7] = np.unwrap(table[:, 4:7], period=360, axis=0)
    return np.column_stack([np.interp(frames[0] + np.arange(count), frames, column) for column in table.T])


def _steady_angles(rotations: np.ndarray, order: str) -> np.ndarray:
    """Give N×3 degrees about x, y and z, with no jump for motion blur to smear.

    Every rotation has two sets of angles. The one that turns less about z is taken: for a level camera it doesn't turn
    about z at all, and is then the same in Nuke's order and in Blender's.
    """
    if order not in EULER_ORDERS:
        raise InputError(f"A .chan's rotation order is one of {', '.join(EULER_ORDERS)}, not {order!r}.")
    one = euler_angles(rotations, order)
    both = np.stack([one, (one * (1, -1, 1) + 360) % 360 - 180])[..., [order.index(axis) for axis in "xyz"]]
    return np.unwrap(both[np.abs(both[..., 2]).argmin(axis=0), np.arange(len(one))], period=360, axis=0)
