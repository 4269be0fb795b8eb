"""Lenses: from an angle or a photo's own data, and the motion that looks the same through another."""

import math
from itertools import accumulate

import numpy as np
from PIL import ExifTags, Image

from ..media.filters import Size
from ..media.images import size_of
from .path import CameraPath

Intrinsics = tuple[float, float, float, float]

_FILM_DIAGONAL = math.hypot(36, 24)
"""The diagonal of 35 mm film, in millimetres. An equivalent focal length gives the same angle across it."""
_MILLIMETRES = {2: 25.4, 3: 10.0, 4: 1.0, 5: 0.001}
"""The millimetres in each of EXIF's units of resolution."""
_PLAUSIBLE = (1.0, 150.0)
"""The least and most degrees across a photo that its EXIF data are believed to tell."""


def lens_for(degrees: float, size: Size) -> Intrinsics:
    """Make the intrinsics of a picture with square pixels and this horizontal field of view."""
    focal = 0.5 / math.tan(math.radians(degrees) / 2)
    return focal, focal * size[0] / size[1], 0.5, 0.5


def field_of_view(focal: float) -> float:
    """Give the degrees across a picture, from its focal length in widths."""
    return math.degrees(2 * math.atan(0.5 / focal))


def exif_field_of_view(photo: Image.Image, upright: np.ndarray) -> float | None:
    """Read the degrees across a photo as it is shown, `upright`, from its EXIF data. None means they don't say."""
    tags, size, names = photo.getexif().get_ifd(ExifTags.IFD.Exif), size_of(upright), ExifTags.Base
    if equivalent := tags.get(names.FocalLengthIn35mmFilm):
        in_diagonals = float(equivalent) / _FILM_DIAGONAL
    else:
        # The resolution counts pixels of the picture as it was taken, which may since have been scaled.
        taken = (tags.get(names.ExifImageWidth, size[0]), tags.get(names.ExifImageHeight, size[1]))
        unit = _MILLIMETRES.get(tags.get(names.FocalPlaneResolutionUnit, 2), math.nan)
        pixels = float(tags.get(names.FocalLength, 0)) * float(tags.get(names.FocalPlaneXResolution, 0)) / unit
        in_diagonals = pixels / (math.hypot(*taken) or 1)
    degrees = field_of_view(in_diagonals * math.hypot(*size) / size[0]) if in_diagonals > 0 else 0
    return degrees if _PLAUSIBLE[0] < degrees < _PLAUSIBLE[1] else None


def through_lens(path: CameraPath, zoom: float, origin: CameraPath | None = None) -> CameraPath:
    """Find the motion that moves the picture the same way through a lens whose focal length is divided by `zoom`.

    A pan or a step sideways shifts the picture in proportion to the focal length, so those grow by `zoom`. A roll or a
    step forward look the same through any lens. Steps are from one pose to the next, or else all from the `origin`.
    """
    from scipy.spatial.transform import Rotation

    poses = path.camera_to_world
    steps = np.linalg.solve(
        np.concatenate([poses[:1], poses[:-1]]) if origin is None else origin.camera_to_world, poses
    )
    turns = Rotation.from_matrix(steps[:, :3, :3]).as_rotvec() * (zoom, zoom, 1)
    steps[:, :3, :3], steps[:, :3, 3] = Rotation.from_rotvec(turns).as_matrix(), steps[:, :3, 3] * (zoom, zoom, 1)
    if origin is None:
        moved = list(accumulate(steps[1:], np.matmul, initial=poses[0]))
    else:
        moved = list(origin.camera_to_world[0] @ steps)
    return CameraPath(moved, path.intrinsics / (zoom, zoom, 1, 1))
