"""COLMAP's text and binary models: world to camera, with qw first."""

import re
import struct
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from ...errors import InputError
from ...media.files import atomic, natural_key
from ...media.text import as_number, line_of, numbers, read_text, write_text
from ..trajectory import Trajectory, check_count
from .conventions import INVERSE, Notes, Recording
from .transforms import from_quaternions, in_fractions

_GAP = re.compile(r"[,;]?\s+|[,;]")
_IMAGE_FIELDS = "IMAGE_ID, QW, QX, QY, QZ, TX, TY, TZ, CAMERA_ID, NAME"
_CAMERA_FIELDS = "CAMERA_ID, MODEL, WIDTH, HEIGHT, PARAMS[]"
_MODELS = {
    "SIMPLE_PINHOLE": 3,
    "PINHOLE": 4,
    "SIMPLE_RADIAL": 4,
    "RADIAL": 5,
    "OPENCV": 8,
    "OPENCV_FISHEYE": 8,
    "FULL_OPENCV": 12,
    "FOV": 5,
    "SIMPLE_RADIAL_FISHEYE": 4,
    "RADIAL_FISHEYE": 5,
    "THIN_PRISM_FISHEYE": 12,
    "RAD_TAN_THIN_PRISM_FISHEYE": 16,
    "SIMPLE_DIVISION": 4,
    "DIVISION": 5,
    "SIMPLE_FISHEYE": 3,
    "FISHEYE": 4,
    "EUCM": 6,
}
"""COLMAP's camera models in the order of their numbers, each with its count of parameters."""
_COUNT, _BINARY_CAMERA, _BINARY_IMAGE, _BINARY_OBSERVATION = "<Q", "<IiQQ", "<I7dI", "<2dq"
_BINARY_POINT = np.dtype([("id", "<u8"), ("place", "<f8", 3), ("colour", "u1", 3), ("error", "<f8"), ("track", "<u8")])


class _Image(NamedTuple):
    name: str
    pose: list[float]
    camera: str


def read_colmap(images_file: Path) -> Recording:
    """Read a model in image-name order, with the lenses of the `cameras` file beside it. Distortion is dropped."""
    binary = images_file.suffix.lower() == ".bin"
    images = sorted((_unpack_images if binary else _read_images)(images_file), key=lambda one: natural_key(one.name))
    check_count(len(images))
    poses, lenses = np.array([image.pose for image in images]), None
    if (cameras_file := images_file.with_name("cameras.bin" if binary else "cameras.txt")).is_file():
        cameras = dict((_unpack_lenses if binary else _read_lenses)(cameras_file))
        if missing := [image.camera for image in images if image.camera not in cameras]:
            raise InputError(f"An image uses camera {missing[0]}, which {cameras_file.name} doesn't list.")
        lenses = np.array([cameras[image.camera] for image in images])
    notes = Notes(names=tuple(image.name for image in images))
    return Recording(from_quaternions(poses[:, [1, 2, 3, 0]], poses[:, 4:]), INVERSE, lenses=lenses, notes=notes)


def write_colmap(
    folder: str | Path,
    path: Trajectory,
    names: Sequence[str],
    size: tuple[int, int],
    points: np.ndarray | None = None,
    colours: np.ndarray | None = None,
) -> None:
    """Write a model both as text and as binary, since some readers know only one.

    `points` is (P, 3) in the path's world, and `colours` (P, 3) uint8.
    """
    from scipy.spatial.transform import Rotation

    lenses, lens_of_pose = np.unique(path.intrinsics * np.tile(size, 2), axis=0, return_inverse=True)
    cameras, pinhole = list(enumerate(lenses, 1)), list(_MODELS).index("PINHOLE")
    lines = [f"{number} PINHOLE {size[0]} {size[1]} {line_of(lens)}" for number, lens in cameras]
    records = [struct.pack(f"{_BINARY_CAMERA}4d", number, pinhole, *size, *lens) for number, lens in cameras]
    _write_both(Path(folder, "cameras"), _CAMERA_FIELDS, lines, b"".join(records))

    world_to_camera, lines, records = path.world_to_camera, [], []
    quaternions = Rotation.from_matrix(world_to_camera[:, :3, :3]).as_quat()[:, [3, 0, 1, 2]]
    poses = np.hstack([quaternions, world_to_camera[:, :3, 3]])
    for number, (name, pose, camera) in enumerate(zip(names, poses, lens_of_pose.ravel() + 1, strict=True), 1):
        lines.append(f"{number} {line_of(pose)} {camera} {name}\n")
        records += [struct.pack(_BINARY_IMAGE, number, *pose, camera), name.encode() + b"\0", struct.pack(_COUNT, 0)]
    _write_both(
        Path(folder, "images"), f"{_IMAGE_FIELDS}\n# POINTS2D[] as (X, Y, POINT3D_ID)", lines, b"".join(records)
    )

    points = np.empty((0, 3)) if points is None else points
    cloud = np.zeros(len(points), _BINARY_POINT)
    cloud["id"], cloud["place"], cloud["colour"] = (
        np.arange(len(points)) + 1,
        points,
        128 if colours is None else colours,
    )
    rows = enumerate(zip(points.tolist(), cloud["colour"].tolist(), strict=True), 1)
    lines = [f"{number} {x:.8g} {y:.8g} {z:.8g} {r} {g} {b} 0" for number, ((x, y, z), (r, g, b)) in rows]
    _write_both(Path(folder, "points3D"), "POINT3D_ID, X, Y, Z, R, G, B, ERROR, TRACK[]", lines, cloud.tobytes())


def _write_both(stem: Path, header: str, lines: list[str], records: bytes) -> None:
    """Write one part of a model: its entries as lines of a `.txt` file, and the same as records of a `.bin` file."""
    write_text(stem.with_suffix(".txt"), "\n".join([f"# {header}", *lines, ""]))
    with atomic(stem.with_suffix(".bin")) as partial:
        partial.write_bytes(struct.pack(_COUNT, len(lines)) + records)


def _lines(file: Path) -> Iterator[tuple[int, str]]:
    for number, raw in enumerate(read_text(file).splitlines(), start=1):
        line = raw.strip(' \t,;"')
        if line and not line.startswith("#"):
            yield number, line


def _read_images(file: Path) -> Iterator[_Image]:
    """Read `images.txt`. The line of points after each image's line is often empty, and editors drop it."""
    points_line = 0
    for number, line in _lines(file):
        cells = _GAP.split(line, maxsplit=9)
        if len(cells) == 10 and _is_name(cells[9]):
            points_line = number + 1
            yield _Image(cells[9], numbers(cells[1:8], number), cells[8])
        elif number != points_line:
            raise InputError(f"Line {number} of {file.name} is neither {_IMAGE_FIELDS} nor that image's points.")


def _is_name(rest: str) -> bool:
    """Tell an image's name, which may hold spaces, from the rest of a line of points."""
    words = _GAP.split(rest[-80:])
    return len(words) == 1 or as_number(words[-1]) is None


def _read_lenses(file: Path) -> Iterator[tuple[str, np.ndarray]]:
    for number, line in _lines(file):
        cells = _GAP.split(line)
        if len(cells) < 7 or len(cells) <= (columns := _lens_columns(cells[1]))[-1] + 4:
            raise InputError(f"Line {number} of {file.name} is not {_CAMERA_FIELDS}.")
        yield cells[0], in_fractions(numbers([cells[4 + at] for at in columns], number), numbers(cells[2:4], number))


def _lens_columns(model: str) -> list[int]:
    """Say where fx, fy, cx and cy are among a model's parameters."""
    return [0, 0, 1, 2] if model.upper().startswith(("SIMPLE_", "RADIAL")) else [0, 1, 2, 3]


def _unpack_images(file: Path) -> Iterator[_Image]:
    with file.open("rb") as stream:
        check_count(count := _unpack(stream, _COUNT)[0])
        for _ in range(count):
            _, *pose, camera = _unpack(stream, _BINARY_IMAGE)
            name = b"".join(iter(lambda: _unpack(stream, "c")[0], b"\0")).decode(errors="replace")
            observations = _unpack(stream, _COUNT)[0]
            stream.seek(min(observations * struct.calcsize(_BINARY_OBSERVATION), file.stat().st_size), 1)
            yield _Image(name, pose, str(camera))


def _unpack_lenses(file: Path) -> Iterator[tuple[str, np.ndarray]]:
    with file.open("rb") as stream:
        for _ in range(_unpack(stream, _COUNT)[0]):
            camera, number, *size = _unpack(stream, _BINARY_CAMERA)
            if not 0 <= number < len(_MODELS):
                raise InputError(f"Camera {camera} of {file.name} has the model {number}, which is no kind of pinhole.")
            model, count = list(_MODELS.items())[number]
            yield str(camera), in_fractions(np.array(_unpack(stream, f"<{count}d"))[_lens_columns(model)], size)


def _unpack(stream: BinaryIO, layout: str) -> tuple[Any, ...]:
    try:
        return struct.unpack(layout, stream.read(struct.calcsize(layout)))
    except struct.error:
        raise InputError(f"{Path(stream.name).name} is cut short, or is not a binary COLMAP model.") from None
