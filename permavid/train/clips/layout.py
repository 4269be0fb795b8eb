"""The files that a synthesised clip has beside those of UE-Mem."""

import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
from pydantic import BaseModel, ValidationError

from ...errors import InputError
from ...geometry.projection import invert

FORMAT = 1
TABLE, RGB, DEPTH_VIDEO, POSES = "metadata.csv", "rgb.mp4", "depth.mp4", "pose.json"
METRIC_DEPTH, INFO = "depth.zip", "clip.json"
GRAY_SPAN = 48
"""How many frames of a depth video share one gray scale, as a chunk's do at inference."""
_MOVING = "moving/"
_UNITS = 1_000_000
"""The stored value for a depth of one metre. The sky's 1000 m is then a whole number."""


class _Versioned(BaseModel):
    format: int = FORMAT


class ClipInfo(_Versioned):
    number: int
    caption: str
    intrinsics: tuple[float, float, float, float]
    frames: int
    revisit_rate: float
    coverage: float | None
    """The share of the floor that the camera passed near. It is None for footage, whose floor is unknown."""
    metres_walked: float

    @classmethod
    def read(cls, file: Path) -> "ClipInfo":
        try:
            if (version := _Versioned.model_validate_json(file.read_bytes()).format) != FORMAT:
                raise InputError(f"{file} has format {version}, and this PermaVid reads format {FORMAT}. Update it.")
            return cls.model_validate_json(file.read_bytes())
        except ValidationError as error:
            raise InputError(f"{file} is damaged: {error.errors()[0]['msg']}.") from None


def add_depth(archive: zipfile.ZipFile, frame: int, depth: np.ndarray) -> None:
    """Store 10⁶ / depth as a 24-bit PNG with red as the high byte. Planes are linear in it, so it packs well."""
    units = np.rint(invert(depth) * _UNITS).clip(0, 2**24 - 1).astype("<u4")
    picture = cv2.cvtColor(units[..., None].view(np.uint8), cv2.COLOR_BGRA2BGR)
    png = cv2.imencode(".png", picture, [cv2.IMWRITE_PNG_COMPRESSION, 2])[1]  # Under half of OpenCV's default size.
    archive.writestr(zipfile.ZipInfo(_entry(frame)), png.tobytes())


def add_moving(archive: zipfile.ZipFile, frame: int, mask: np.ndarray) -> None:
    if mask.any():
        archive.writestr(
            zipfile.ZipInfo(_entry(frame, _MOVING)), cv2.imencode(".png", mask * np.uint8(255))[1].tobytes()
        )


def read_depths(file: Path, frames: Iterable[int]) -> Iterator[np.ndarray]:
    """Read some frames' depth maps from a clip's archive, in metres."""
    with _opened(file) as archive:
        for frame in frames:
            picture = _picture(archive, _entry(frame), cv2.IMREAD_COLOR)
            units = cv2.cvtColor(picture, cv2.COLOR_BGR2BGRA).view("<u4")[..., 0] & 0xFFFFFF
            yield np.divide(_UNITS, units, out=np.zeros(units.shape, np.float32), where=units > 0)


def read_moving(file: Path, frames: Iterable[int]) -> Iterator[tuple[int, np.ndarray]]:
    """Read the masks of moving things, each with its position among `frames`.

    A frame in which nothing moves has none.
    """
    with _opened(file) as archive:
        names = set(archive.namelist())
        for position, frame in enumerate(frames):
            if (name := _entry(frame, _MOVING)) in names:
                yield position, _picture(archive, name, cv2.IMREAD_GRAYSCALE)


@contextmanager
def _opened(file: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(file) as archive:
            yield archive
    except (zipfile.BadZipFile, KeyError, cv2.error) as error:
        raise InputError(f"{file} is damaged: {error}") from None


def _picture(archive: zipfile.ZipFile, name: str, how: int) -> np.ndarray:
    picture = cv2.imdecode(np.frombuffer(archive.read(name), np.uint8), how)
    if picture is None:
        raise InputError(f"{archive.filename} is damaged: {name} is not a picture.")
    return picture


def _entry(frame: int, folder: str = "") -> str:
    return f"{folder}{frame:06d}.png"
