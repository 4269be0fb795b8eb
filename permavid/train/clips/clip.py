"""One posed clip, and the files that a clip of our own has beside those of UE-Mem. Pixels stay on disk until needed."""

import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from pydantic import BaseModel, ValidationError

from ...camera import CameraPath
from ...errors import InputError
from ...geometry.projection import invert
from ...media.depth_maps import DepthMaps
from ...media.filters import nearest
from ...media.images import resize
from ...media.video import read_frames
from ...memory.pictures import depth_pictures

FORMAT = 1
TABLE, RGB, DEPTH_VIDEO, POSES = "metadata.csv", "rgb.mp4", "depth.mp4", "pose.json"
METRIC_DEPTH, INFO = "depth.zip", "clip.json"
GRAY_SPAN = 48
"""How many frames of a depth video share one gray scale, as a chunk's do at inference."""
_MOVING = "moving/"
_UNITS = 1_000_000
"""The stored value for a depth of one metre. The sky's 1000 m is then a whole number."""


@dataclass(frozen=True, eq=False)
class Clip:
    """A clip of a dataset, with a camera pose for each frame.

    Its frames are the video's frames that have a pose. A `size` stretches them, which leaves the intrinsics true.
    """

    name: str
    caption: str
    path: CameraPath
    size: tuple[int, int]
    video: Path
    video_frames: np.ndarray
    """For each pose, the number of its frame in the video."""
    depth_video: Path | None = None
    metric_depth: Path | None = None
    depth_maps: DepthMaps | None = None
    """A sensor's or a model's own depth files, for a clip that has neither a gray video nor a depth archive."""
    first_start: int = 0
    """The first frame at which a sample may start. Earlier frames serve only as memory."""

    def __len__(self) -> int:
        return len(self.path)

    @property
    def has_depth(self) -> bool:
        return self.depth_video is not None or self.depth_maps is not None

    @property
    def has_metres(self) -> bool:
        return self.metric_depth is not None or (self.depth_maps is not None and self.depth_maps.metric)

    def split(self, frame: int) -> tuple["Clip", "Clip"]:
        """Split off the frames before this one.

        The second clip starts its samples after them, and remembers them all.
        """
        head = replace(self, path=self.path[:frame], video_frames=self.video_frames[:frame])
        return head, replace(self, name=f"{self.name}, from frame {frame}", first_start=frame)

    def frames(self, indices: Iterable[int], size: tuple[int, int] | None = None) -> np.ndarray:
        """Decode frames as uint8 N×H×W×3, in the order asked for."""
        return self._decode(self.video, indices, size or self.size)

    def depth_pictures(self, indices: Iterable[int], size: tuple[int, int] | None = None) -> np.ndarray:
        """Draw the depth of a clip that has any as uint8 N×H×W×3 pictures in which near is white.

        A gray video is taken as it is.
        """
        size = size or self.size
        if self.depth_video:
            return self._decode(self.depth_video, indices, size)

        @cache
        def inverse_depth_of(span: int) -> np.ndarray:
            frames = range(span * GRAY_SPAN, min((span + 1) * GRAY_SPAN, len(self)), GRAY_SPAN // 4)
            return invert(self._depths(frames, size))

        frames = list(indices)
        shown = zip(frames, self._depths(frames, size), strict=True)
        return np.array([depth_pictures([depth], inverse_depth_of(frame // GRAY_SPAN))[0] for frame, depth in shown])

    def depths(self, indices: Iterable[int], size: tuple[int, int] | None = None) -> np.ndarray | None:
        """Read depth as float32 N×H×W metres, if the dataset has metric depth."""
        return self._depths(indices, size or self.size) if self.has_metres else None

    def moving(self, indices: Sequence[int] | np.ndarray, size: tuple[int, int]) -> np.ndarray:
        """Read the bool N×H×W masks of what is known to move."""
        masks = np.zeros((len(indices), size[1], size[0]), bool)
        if self.metric_depth:
            with _opened(self.metric_depth) as archive:
                names = set(archive.namelist())
                for mask, frame in zip(masks, self.video_frames[list(indices)], strict=True):
                    if (name := _entry(frame, _MOVING)) in names:
                        mask[:] = resize(_picture(archive, name, cv2.IMREAD_GRAYSCALE), size) > 0
        return masks

    def _depths(self, indices: Iterable[int], size: tuple[int, int]) -> np.ndarray:
        numbers = self.video_frames[list(indices)].tolist()
        if self.depth_maps is None:
            assert self.metric_depth
            maps = read_depths(self.metric_depth, numbers)
        else:
            maps = self.depth_maps.read(numbers)
        return np.array([nearest(depth, size) for depth in maps], np.float32).reshape(-1, size[1], size[0])

    def _decode(self, video: Path, indices: Iterable[int], size: tuple[int, int]) -> np.ndarray:
        """Decode some frames of a video, reading forwards and each frame only once."""
        numbers, order = np.unique(self.video_frames[list(indices)], return_inverse=True)
        images = np.empty((len(order), size[1], size[0], 3), np.uint8)
        for position, image in enumerate(read_frames(video, numbers)):
            images[order == position] = resize(image, size)
        return images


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


def add_frame(archive: zipfile.ZipFile, frame: int, depth: np.ndarray, moving: np.ndarray | None = None) -> None:
    """Store a frame's depth in a clip's archive, and its mask if anything moves in it.

    The depth is 10⁶ / metres in a 24-bit PNG, with red as the high byte. Planes are linear in that, so it packs well.
    """
    units = np.rint(invert(depth) * _UNITS).clip(0, 2**24 - 1).astype("<u4")
    picture = cv2.cvtColor(units[..., None].view(np.uint8), cv2.COLOR_BGRA2BGR)
    png = cv2.imencode(".png", picture, [cv2.IMWRITE_PNG_COMPRESSION, 2])[1]  # Under half of OpenCV's default size.
    archive.writestr(zipfile.ZipInfo(_entry(frame)), png.tobytes())
    if moving is not None and moving.any():
        png = cv2.imencode(".png", moving * np.uint8(255))[1]
        archive.writestr(zipfile.ZipInfo(_entry(frame, _MOVING)), png.tobytes())


def read_depths(file: Path, frames: Iterable[int]) -> Iterator[np.ndarray]:
    """Read some frames' depth maps from a clip's archive, in metres."""
    with _opened(file) as archive:
        for frame in frames:
            picture = _picture(archive, _entry(frame), cv2.IMREAD_COLOR)
            units = cv2.cvtColor(picture, cv2.COLOR_BGR2BGRA).view("<u4")[..., 0] & 0xFFFFFF
            yield np.divide(_UNITS, units, out=np.zeros(units.shape, np.float32), where=units > 0)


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
