"""One pose a line: RealEstate10K and CameraCtrl rows, and the trajectories of TUM, KITTI and EuRoC."""

import re
from dataclasses import replace
from itertools import dropwhile
from pathlib import Path

import numpy as np

from ...errors import InputError
from ...media.text import as_number, line_of, numbers, read_text, split_cells, write_text
from ..trajectory import Trajectory, check_count
from .arrays import ends_as_a_matrix, from_array
from .conventions import INVERSE, OURS, Conventions, Notes, Recording
from .transforms import completed, in_fractions

Row = tuple[int, list[str]]
"""A line's number, and its cells."""

_ROW_HEADER = "# frame fx fy cx cy 0 0 r00 r01 r02 t0 r10 r11 r12 t1 r20 r21 r22 t2 (world to camera)"
_ROW_WIDTH, _EUROC_WIDTH = 19, 17
_WIDTHS = (4, 7, 8, 12, 13, 16, _EUROC_WIDTH, _ROW_WIDTH)
_LABELLED_WIDTHS = (8, 13, _EUROC_WIDTH, _ROW_WIDTH)
"""These rows start with a time, a frame number or an image's name."""
_POSITION = r"((?:.*[._])?(?:t|p|pos|position|trans|translation|loc|location)(?:_rs_r)?[._]?|)(.)()"
_QUATERNION = r"((?:.*[._])?(?:q|quat|quaternion|r|rot|rotation|o|ori|orientation)(?:_rs)?[._]?|(?=._?q))(.)(_?q|)"
"""Each of these splits a column's name into what comes before its axis, the axis, and what comes after."""
_SCALAR_FIRST = {"q0": "qw", "q1": "qx", "q2": "qy", "q3": "qz"}
_UNIT = re.compile(r"\[[^]]*\]|\([^)]*\)")
_MOST_NUMBERS_IN_A_TITLE = 3
"""A title may hold a date, and the shortest row of a pose, a line of a matrix, has four numbers."""


def read_table(file: Path) -> Recording:
    """Read a table of poses. A header that names the columns is obeyed; otherwise their number tells the format."""
    above, rows = split_table(read_text(file))
    header, said = _header(above, width := len(rows[0][1])), Conventions.said_in(" . ".join(above))
    if columns := _pose_columns(header):
        timed = [at for at, name in enumerate(header) if "time" in name]
        label = next(iter(timed or sorted({0, width - 1} - set(columns))), None)
        found = from_array(table_of(rows, columns))
        found = replace(found, stated=replace(said, order="xyzw"), notes=_labels(rows, label))
        return _from_body(found, file) if "q_rs_w" in header else found
    if width not in _WIDTHS:
        raise InputError(
            f"Line {rows[0][0]} has {width} values. A pose is 19 (RealEstate10K, CameraCtrl), 8 (TUM), 12 (KITTI) or "
            "16, unless a header names the columns tx, ty, tz, qx, qy, qz and qw."
        )
    labelled = width in _LABELLED_WIDTHS
    table, notes = table_of(rows, range(labelled, width)), _labels(rows, 0 if labelled else None)
    if width == _ROW_WIDTH:
        poses = completed(table[:, 6:].reshape(-1, 3, 4))
        return Recording(poses, said.over(INVERSE), lenses=table[:, :4], notes=notes)
    if width == _EUROC_WIDTH and not ends_as_a_matrix(table):
        table, said = table[:, :7], said.over(Conventions(order="wxyz"))
    found = from_array(table)
    return replace(found, stated=replace(said, order=None) if table.shape[1] != 7 else said, notes=notes)


def write_rows(file: str | Path, path: Trajectory) -> None:
    """Write RealEstate10K's pose rows, under the one header line that CameraCtrl's readers skip."""
    table = np.hstack([path.intrinsics, np.zeros((len(path), 2)), path.world_to_camera[:, :3].reshape(-1, 12)])
    write_text(file, "\n".join([_ROW_HEADER, *(f"{frame} {line_of(row)}" for frame, row in enumerate(table)), ""]))


def split_table(text: str) -> tuple[list[str], list[Row]]:
    """Split a text into the lines above its numbers, and the rows of numbers, which must be equally long."""
    lines = text.splitlines()
    filled = ((number, cells) for number, cells in enumerate(map(split_cells, lines), start=1) if cells)
    if not (rows := list(dropwhile(_is_title, filled))):
        raise InputError("It holds no camera poses.")
    check_count(len(rows))
    for number, cells in rows:
        if len(cells) != len(rows[0][1]):
            raise InputError(f"Line {number} has {len(cells)} values, but line {rows[0][0]} has {len(rows[0][1])}.")
    return lines[: rows[0][0] - 1], rows


def table_of(rows: list[Row], columns: range | list[int]) -> np.ndarray:
    return np.array([numbers([cells[column] for column in columns], line) for line, cells in rows])


def _is_title(row: Row) -> bool:
    """Tell whether a row is mostly words, or only counts the columns as pandas does."""
    values = [value for cell in row[1] if (value := as_number(cell)) is not None]
    return len(values) <= _MOST_NUMBERS_IN_A_TITLE or values == list(range(len(row[1])))


def _header(above: list[str], width: int) -> list[str]:
    """Find the last line that names each column, with a pose among them. Pandas leaves the first name empty."""
    for line in reversed(above):
        bare = _UNIT.sub("", line.lower()).rpartition(":")[2].strip(' \t#%,;"')  # Without a label such as "Format:".
        names = re.split(r"\s*[,;\t]\s*" if re.search("[,;\t]", line) else " +", bare)
        names = [re.sub(r"\s+", "_", name.strip('" ')) for name in names]
        if len(names) in (width, width - 1) and _pose_columns(names):
            return [""] * (width - len(names)) + names
    return []


def _pose_columns(header: list[str]) -> list[int] | None:
    """Find the columns of the position, and of the quaternion with w last.

    The parts of each must have one name but for the axis, so that a velocity's columns never get mixed in.
    """
    names = [_SCALAR_FIRST.get(name, name) for name in header] if "q0" in header else header
    found: list[int] = []
    for pattern, axes in ((_POSITION, "xyz"), (_QUATERNION, "xyzw")):
        families = (
            [parts[1] + axis + parts[3] for axis in axes] for name in names if (parts := re.fullmatch(pattern, name))
        )
        found += next(([*map(names.index, family)] for family in families if set(family) <= set(names)), [])
    return found if len(found) == 7 else None


def _labels(rows: list[Row], column: int | None) -> Notes:
    cells = [] if column is None else [cells[column] for _, cells in rows]
    times = [time for cell in cells if (time := as_number(cell)) is not None]
    return Notes(times=np.array(times)) if times and len(times) == len(cells) else Notes(names=tuple(cells))


def _from_body(found: Recording, file: Path) -> Recording:
    """Convert EuRoC's poses of the drone to its camera's, if a `cam0` folder beside theirs has the mount and lens."""
    import yaml

    sensor = file.resolve().parent.parent / "cam0" / "sensor.yaml"
    if not sensor.is_file():
        return found
    try:
        fields = yaml.safe_load(read_text(sensor).replace("%YAML:1.0", ""))
        mount = np.array(fields["T_BS"]["data"], np.float64).reshape(4, 4)
        lens = in_fractions(np.array(fields["intrinsics"][-4:], np.float64) + (0, 0, 0.5, 0.5), fields["resolution"])
    except (yaml.YAMLError, KeyError, TypeError, ValueError):
        raise InputError(f"{sensor} lacks a valid T_BS, intrinsics or resolution.") from None
    matrices = {order: poses @ mount for order, poses in dict(found.matrices).items()}
    return replace(found, matrices=matrices, stated=found.stated.over(OURS), lenses=lens)
