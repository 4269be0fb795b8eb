"""nerfstudio's `transforms.json` and viewer paths: camera to world, with OpenGL axes."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, AliasChoices, BaseModel, Field, PositiveFloat, model_validator

from ...errors import InputError
from ...media.files import natural_key
from ...media.text import write_text
from ..checks import check_count
from ..trajectory import Trajectory
from .recording import OPENGL, Notes, Recording
from .transforms import FLIP_Y_AND_Z, focal_of, in_fractions

_MATRIX_KEYS = ("K", "intrinsic_matrix", "intrinsics", "camera_matrix")
Lens = tuple[Any, ...]


def _as_matrix(values: list) -> list[float]:
    flat = np.ravel(values).tolist()
    if len(flat) not in (12, 16):
        raise ValueError(f"a pose has 12 or 16 numbers, not {len(flat)}")
    return flat if len(flat) == 16 else [*flat, 0, 0, 0, 1]


_Matrix = Annotated[list[list[float]] | list[float], AfterValidator(_as_matrix)]
_Radians = Annotated[float, Field(gt=0, lt=np.pi)]


class _LensFields(BaseModel):
    """The fields that describe a lens. They may stand at the top of the file, in a frame, or both."""

    fl_x: PositiveFloat | None = None
    fl_y: PositiveFloat | None = None
    cx: float | None = None
    cy: float | None = None
    w: PositiveFloat | None = Field(None, validation_alias=AliasChoices("w", "width"))
    h: PositiveFloat | None = Field(None, validation_alias=AliasChoices("h", "height"))
    camera_angle_x: _Radians | None = None
    camera_angle_y: _Radians | None = None

    @model_validator(mode="before")
    @classmethod
    def _spell_out(cls, fields: Any) -> Any:
        """Fill the fields from other spellings: some sets give the matrix K, or call the focal lengths fx and fy."""
        if not isinstance(fields, dict):
            return fields
        lens = {"fl_x": fields.get("fx"), "fl_y": fields.get("fy")}
        if matrix := next((fields[key] for key in _MATRIX_KEYS if key in fields), None):
            cells = np.array(matrix, object).ravel()
            side = {9: 3, 16: 4}.get(len(cells))
            if not side:
                raise ValueError(f"K has 9 numbers, not {len(cells)}")
            lens = dict(zip(("fl_x", "fl_y", "cx", "cy"), cells[[0, side + 1, 2, side + 2]], strict=True))
        return lens | fields

    def notes(self) -> Notes:
        """Say what `lens` had to assume, so that the footage's size can settle it later."""
        if self.w and self.h:
            return Notes()
        if self.fl_x and self.cx and self.cy:
            return Notes(assumed_size=(self.w or 2 * self.cx, self.h or 2 * self.cy))
        if self.camera_angle_x:
            return Notes(known_focal=None if self.camera_angle_y else 0)
        return Notes(focal_pixels=(self.fl_x, self.fl_y or self.fl_x) if self.fl_x else None)

    def lens(self) -> Lens | None:
        """Give the intrinsics. With no size the principal point is the centre; with no shape the picture is square."""
        width, height = self.w or 2 * (self.cx or 0), self.h or 2 * (self.cy or 0)
        if self.fl_x and width and height:
            centre = (width / 2 if self.cx is None else self.cx, height / 2 if self.cy is None else self.cy)
            return tuple(in_fractions((self.fl_x, self.fl_y or self.fl_x, *centre), (width, height)))
        if not self.camera_angle_x:
            return None
        fx, aspect = focal_of(self.camera_angle_x), width / height if width and height else 1
        return fx, focal_of(self.camera_angle_y) if self.camera_angle_y else fx * aspect, 0.5, 0.5


class _Frame(_LensFields):
    transform_matrix: _Matrix
    file_path: str = ""


class _Transforms(_LensFields):
    frames: list[_Frame]


class _ViewerPose(BaseModel):
    camera_to_world: _Matrix
    fov: Annotated[float, Field(gt=0, lt=180)] | None = None
    aspect: PositiveFloat = 1


class _ViewerPath(BaseModel):
    camera_path: list[_ViewerPose]
    render_width: PositiveFloat | None = None
    render_height: PositiveFloat | None = None

    def lens(self, pose: _ViewerPose) -> Lens | None:
        """Give a pose's intrinsics. The render size counts over `aspect`, which older viewers leave at 1."""
        if pose.fov is None:
            return None
        aspect = self.render_width / self.render_height if self.render_width and self.render_height else pose.aspect
        fy = focal_of(np.radians(pose.fov))
        return fy / np.float64(aspect), fy, 0.5, 0.5


def from_transforms(document: dict[str, Any]) -> Recording:
    """Read a `transforms.json` in image-name order. Converters list its frames in the order of registration."""
    transforms = _Transforms.model_validate(document)
    frames = sorted(transforms.frames, key=lambda frame: natural_key(frame.file_path))
    own_fields = (frame.model_dump(include=set(_LensFields.model_fields), exclude_none=True) for frame in frames)
    cameras = [transforms.model_copy(update=fields) for fields in own_fields]
    found = _from_opengl([frame.transform_matrix for frame in frames], [camera.lens() for camera in cameras])
    names = tuple(frame.file_path for frame in frames if frame.file_path)
    if sizes := [size for camera in cameras if (size := camera.notes().assumed_size)]:
        # One size for all, or the footage's could not take its place.
        sized = (camera.model_copy(update=dict(zip("wh", sizes[0], strict=True))) for camera in cameras)
        found = replace(found, lenses=[camera.lens() for camera in sized])  # type: ignore[arg-type]
    return replace(found, notes=replace(cameras[0].notes(), names=names if len(names) == len(frames) else ()))


def from_viewer_path(document: dict[str, Any]) -> Recording:
    viewer = _ViewerPath.model_validate(document)
    poses = viewer.camera_path
    return _from_opengl([pose.camera_to_world for pose in poses], [viewer.lens(pose) for pose in poses])


def write_transforms(
    file: str | Path, path: Trajectory, names: Sequence[str], size: tuple[int, int], ply: str | None = None
) -> None:
    """Write a `transforms.json`. The images' `names` and the point cloud `ply` are paths from the file's folder."""
    pixels = path.intrinsics * np.tile(size, 2)
    lenses = [dict(zip(("fl_x", "fl_y", "cx", "cy"), lens, strict=True)) for lens in pixels.tolist()]
    shared = lenses[0] if (pixels == pixels[0]).all() else {}
    frames = [
        {"file_path": name, "transform_matrix": (pose * FLIP_Y_AND_Z + 0.0).tolist(), **({} if shared else lens)}
        for name, pose, lens in zip(names, path.camera_to_world, lenses, strict=True)
    ]
    cloud = {"ply_file_path": ply} if ply else {}
    document = {"camera_model": "OPENCV", "w": int(size[0]), "h": int(size[1]), **shared, **cloud, "frames": frames}
    write_text(file, json.dumps(document, indent=1))


def _from_opengl(matrices: list[Any], lenses: list[Lens | None]) -> Recording:
    check_count(len(matrices))
    known = [lens for lens in lenses if lens is not None]
    if known and len(known) < len(lenses):
        raise InputError(f"Camera pose {lenses.index(None)} has no focal length, although others have.")
    return Recording(np.reshape(matrices, (-1, 4, 4)), OPENGL, lenses=known or None)
