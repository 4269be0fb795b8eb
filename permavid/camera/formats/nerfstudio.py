"""nerfstudio's `transforms.json` and viewer paths: camera to world, with OpenGL axes."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import InputError
from ...media.files import natural_key
from ...media.text import write_text
from ..trajectory import Trajectory, check_count
from .arrays import SIZE_KEYS, Fields, from_named, numbers_in, pair_in
from .conventions import OPENGL, Recording
from .transforms import FLIP_Y_AND_Z, centred, focal_of

_LENS = ("fl_x", "fl_y", "cx", "cy")
_MATRIX_KEYS = ("K", "intrinsic_matrix", "intrinsics", "camera_matrix")
_OTHER_FIELDS = ("w", "h", "width", "height", "camera_angle_x", "camera_angle_y", "file_path")
"""All else that is read of a `transforms.json`. A `focal_length` is left alone, since it may be in millimetres."""


def from_transforms(document: Fields) -> Recording:
    """Read a `transforms.json`. Its lens is in pixels, or else an angle; without a size, the picture is square."""
    fields = _by_name(document, "frames", "transform_matrix", *_LENS, *_OTHER_FIELDS)
    found = replace(from_named(fields), stated=OPENGL)
    if found.lenses is not None or "camera_angle_x" not in fields:
        return found
    across, size = focal_of(numbers_in(fields, "camera_angle_x")), pair_in(fields, *SIZE_KEYS)
    shape, has_both = pair_in(fields, "cx", "cy") if size is None else size, "camera_angle_y" in fields
    aspect = 1 if shape is None else shape[:, 0] / shape[:, 1]
    down = focal_of(numbers_in(fields, "camera_angle_y")) if has_both else across * aspect
    notes = replace(found.notes, focal_pixels=None, known_focal=0 if size is None and not has_both else None)
    return replace(found, lenses=centred(across, down), notes=notes)


def from_viewer_path(document: Fields) -> Recording:
    """Read the viewer's `camera_path.json`. The render size counts over `aspect`, which older viewers leave at 1."""
    fields = _by_name(document, "camera_path", "camera_to_world", "fov", "aspect", "render_width", "render_height")
    found, size = replace(from_named(fields), stated=OPENGL), pair_in(fields, "renderwidth", "renderheight")
    if "fov" not in fields:
        return found
    aspect = numbers_in({"aspect": 1, **fields}, "aspect") if size is None else size[:, 0] / size[:, 1]
    down = focal_of(np.radians(numbers_in(fields, "fov")))
    return replace(found, lenses=centred(down / aspect, down))


def _by_name(document: Fields, listed: str, pose: str, *others: str) -> Fields:
    """Gather some fields of the frames that a document lists. What a frame lacks may stand at the top of the file.

    The frames are put in image-name order, since converters list them in the order of registration.
    """
    if not isinstance(frames := document[listed], list):
        raise InputError(f"Its {listed} must be a list, with an entry for each camera.")
    check_count(len(frames))
    if missing := [at for at, frame in enumerate(frames) if not isinstance(frame, dict) or pose not in frame]:
        raise InputError(f"At {listed}/{missing[0]}/{pose}: the pose is missing.")
    shared, frames = _spelt_out(document), sorted(frames, key=lambda frame: natural_key(str(frame.get("file_path"))))
    frames = [shared | _spelt_out(frame) for frame in frames]
    fields = {name: [frame.get(name) for frame in frames] for name in (pose, *others)}
    return {name: values for name, values in fields.items() if values.count(None) < len(values)}


def _spelt_out(fields: Fields) -> dict[str, Any]:
    """Give the fields that have a value, with the lens under nerfstudio's names if it came as K, or as fx and fy."""
    lens = {"fl_x": fields.get("fx"), "fl_y": fields.get("fy")}
    if key := next((key for key in _MATRIX_KEYS if fields.get(key)), None):
        cells = numbers_in(fields, key).ravel()
        if not (side := {9: 3, 16: 4}.get(len(cells))):
            raise InputError(f"Its {key} must have 9 numbers, not {len(cells)}.")
        lens = dict(zip(_LENS, cells[[0, side + 1, 2, side + 2]], strict=True))
    return {name: value for name, value in {**lens, **fields}.items() if value is not None}


def write_transforms(
    file: str | Path, path: Trajectory, names: Sequence[str], size: tuple[int, int], ply: str | None = None
) -> None:
    """Write a `transforms.json`. The images' `names` and the point cloud `ply` are paths from the file's folder."""
    pixels = path.intrinsics * np.tile(size, 2)
    lenses = [dict(zip(_LENS, lens, strict=True)) for lens in pixels.tolist()]
    shared = lenses[0] if (pixels == pixels[0]).all() else {}
    frames = [
        {"file_path": name, "transform_matrix": (pose * FLIP_Y_AND_Z + 0.0).tolist(), **({} if shared else lens)}
        for name, pose, lens in zip(names, path.camera_to_world, lenses, strict=True)
    ]
    cloud = {"ply_file_path": ply} if ply else {}
    document = {"camera_model": "OPENCV", "w": int(size[0]), "h": int(size[1]), **shared, **cloud, "frames": frames}
    write_text(file, json.dumps(document, indent=1))
