"""Depth from files: one map, a folder of them or a video, read as metres."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from ..errors import InputError
from ..limits import MAX_SIDE, SKY
from .depth_kinds import EIGHT_BITS, PICTURE, Scale, Unscaled, depth_kind, kind_of_picture, scale_for
from .files import named_subfolder, numbered_files, split_depth
from .images import IMAGE_SUFFIXES, depth_levels, upright
from .number_files import map_array, open_archive, read_exr_depth
from .photos import deep_colour, open_image
from .video import CLIP_SUFFIXES, count_frames, read_levels

DEPTH_SUFFIXES = (".npy", ".npz", ".exr", ".pfm", *IMAGE_SUFFIXES)
_JUDGED = 5
"""So many of a clip's maps tell what all of them hold."""
_JUDGED_PIXELS = 100_000
"""Those maps are thinned to about this many pixels."""
_INVERSE = re.compile(r"(?<![a-z])(disp|disparity|disparities|inverse|inv.?depth)(?![a-z])", re.IGNORECASE)
_NAMES = ("depth", "depths", "depth_map", "depth_maps", "disparity")
"""The usual names of depth in an archive, and of its subfolder in a dataset."""

Source = Path | list[Path] | np.ndarray
"""Where maps are read from: a video or a file that holds a stack, a file for each, or a stack in memory."""


@dataclass(frozen=True, eq=False)
class DepthMaps:
    """Maps that are read when they are asked for, each float32 H×W in metres, with 0 for unknown.

    The `kind` says what they hold; see `depth_kind`. With `auto`, floats are metres, 16 bits are millimetres, 8 bits
    are a picture in which near is white, and a name such as `disparity.npy` is obeyed. A single map that looks
    otherwise is refused. A clip's maps are taken for what they look like, unless `guess` is off.
    """

    source: Source
    count: int
    scale: Scale

    @classmethod
    def open(cls, source: str | Path, kind: str | float = "auto", guess: bool = True) -> "DepthMaps":
        """Open a file of one map, a folder with one for each frame, a video, or a NumPy file that holds a stack."""
        file, kind = Path(source), depth_kind(kind)
        maps, count = _source_of(file)
        samples = _samples(maps, count)
        with _naming(file):
            return cls(maps, count, scale_for(kind, samples, guess and count > 1, bool(_INVERSE.search(file.stem))))

    @classmethod
    def of_pictures(cls, batch: np.ndarray, kind: str | float = "auto") -> "DepthMaps":
        """Take ComfyUI's T×H×W×C floats, in which 1 stands for a file's white and only raw depth goes beyond it."""
        kind, samples = depth_kind(kind), _samples(batch, count := len(batch))
        if max(np.nanmax(one) for one in samples) > 1.5 or kind in ("metres", "inverse", "relative"):
            return cls(batch, count, scale_for(kind, samples, guess=count > 1))
        if kind != "auto":
            return cls(batch, count, Scale(65535 * scale_for(kind, samples).gain))
        kind = kind_of_picture(samples, count > 1)
        return cls(batch, count, PICTURE if kind == "inverse" else scale_for(kind, samples))

    @property
    def metric(self) -> bool:
        """Whether the maps have a true scale. If not, they tell only near from far."""
        return self.scale.metric

    @property
    def picture(self) -> bool:
        """Whether they are plain 8-bit pictures in which near is white."""
        return self.scale == EIGHT_BITS

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[np.ndarray]:
        return self.read(range(self.count))

    def __getitem__(self, frame: int) -> np.ndarray:
        return next(self.read([range(self.count)[frame]]))

    def read(self, frames: Iterable[int]) -> Iterator[np.ndarray]:
        """Yield the depth of some frames. A frame that a sensor dropped is all zeros."""
        for values in _levels(self.source, frames):
            depth = np.minimum(self.scale(values), SKY)
            if self.metric and self.scale.gain <= 1 / 1000 and values.dtype.kind == "f":
                depth[_blended_with_holes(values)] = 0
            yield depth if self.metric else depth.view(Unscaled)


def read_depth(file: str | Path, kind: str | float = "auto") -> np.ndarray:
    """Read one image's depth. See `DepthMaps`."""
    if len(maps := DepthMaps.open(file, kind)) != 1:
        raise InputError(f"{file} holds {len(maps)} depth maps, and one image takes one.")
    return maps[0]


def depth_files(source: Path) -> list[Path]:
    """List the depth files in a folder or a dataset. If it has both numbers and pictures of them, the numbers win."""
    if not source.is_dir():
        return [source]
    files = split_depth(numbered_files(named_subfolder(source, _NAMES) or source, DEPTH_SUFFIXES))[1]
    if not files:
        raise InputError(f"{source} holds no depth maps ({', '.join(DEPTH_SUFFIXES)}).")
    numbers = [file for file in files if file.suffix.lower() not in IMAGE_SUFFIXES]
    return numbers if 2 * len(numbers) >= len(files) else files


def _blended_with_holes(values: np.ndarray) -> np.ndarray:
    """Mark a sensor's values that a resize has mixed with the zeros of a hole. Only those have fractions."""
    return (cv2.dilate((values == 0).view(np.uint8), np.ones((3, 3))) > 0) & (values != np.rint(values))


def _samples(source: Source, count: int) -> list[np.ndarray]:
    """Read the few small maps by which all of a source's are judged."""
    frames = np.unique(np.linspace(0, count - 1, _JUDGED).round().astype(int)).tolist()
    return [_thinned(one, round((one.size / _JUDGED_PIXELS) ** 0.5)) for one in _levels(source, frames)]


def _thinned(values: np.ndarray, step: int) -> np.ndarray:
    return values if step < 2 else values[step // 2 :: step, step // 2 :: step].copy()


def _source_of(file: Path) -> tuple[Source, int]:
    """Find where the maps of a file or a folder are read from, and count them."""
    if not file.exists():
        raise InputError(f"{file} does not exist.")
    if file.is_file() and file.suffix.lower() in CLIP_SUFFIXES:
        return file, count_frames(file)
    if file.is_file() and file.suffix.lower() in (".npy", ".npz") and _is_stack(stack := _stored(file)):
        return file, len(stack)
    return (files := depth_files(file)), len(files)


def _is_stack(array: np.ndarray) -> bool:
    return array.size > 0 and (array.ndim == 4 or (array.ndim == 3 and array.shape[2] > 4))


def _levels(source: Source, frames: Iterable[int]) -> Iterator[np.ndarray]:
    """Read some frames' maps as H×W, in the source's own numbers."""
    if isinstance(source, np.ndarray):
        return (depth_levels(source[frame]) for frame in frames)
    if isinstance(source, list):
        return (_one_channel(_stored(source[frame]), source[frame]) for frame in frames)
    is_video = source.suffix.lower() in CLIP_SUFFIXES
    maps = read_levels(source, frames) if is_video else map(_stored(source).__getitem__, frames)
    return (_one_channel(one, source) for one in maps)


def _one_channel(stored: np.ndarray, file: Path) -> np.ndarray:
    with _naming(file):
        return depth_levels(_thinned(stored, min(stored.shape[:2]) // MAX_SIDE) if stored.ndim > 1 else stored)


@contextmanager
def _naming(file: Path) -> Iterator[None]:
    """Put a file's name before any refusal in the block."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{file}: {error}") from None


def _stored(file: Path) -> np.ndarray:
    """Read a file's own numbers, with all their bits."""
    if (suffix := file.suffix.lower()) == ".npy":
        return map_array(file)
    if suffix == ".npz":
        with open_archive(file) as archive:
            if found := archive.files if len(archive) == 1 else [name for name in _NAMES if name in archive.files]:
                return np.asarray(archive[found[0]])
        raise InputError(f"{file} has no array named 'depth'. It holds {', '.join(archive.files) or 'nothing'}.")
    if suffix == ".exr":
        return read_exr_depth(file)
    return upright(open_image(file)) if (deep := deep_colour(file)) is None else deep
