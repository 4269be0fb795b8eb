"""Depth from files: one map, a folder of them or a video, read as metres."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from ..errors import InputError
from ..limits import MAX_SIDE
from .depth_kinds import (
    PICTURE,
    Scale,
    Unscaled,
    depth_kind,
    kind_of_numbers,
    kind_of_picture,
    looks_like_distances,
    scale_for,
)
from .files import named_subfolder, numbered_files, split_depth
from .images import IMAGE_SUFFIXES, NO_DEPTH, SKY, depth_levels, upright
from .number_files import map_array, read_archive, read_exr_depth
from .photos import open_image
from .video import CLIP_SUFFIXES, count_frames, read_levels

DEPTH_SUFFIXES = (".npy", ".npz", ".exr", ".pfm", *IMAGE_SUFFIXES)
_JUDGED = 5
"""So many of a clip's maps tell what all of them hold."""
_JUDGED_PIXELS = 100_000
"""Those maps are thinned to about this many pixels."""
_NAMED_INVERSE = re.compile(r"(?<![a-z])(disp|disparity|disparities|inverse|inv.?depth)(?![a-z])", re.IGNORECASE)
_NAMES = ("depth", "depths", "depth_map", "depth_maps", "disparity")
"""The usual names of depth in an archive, and of its subfolder in a dataset."""

Reader = Callable[[Iterable[int]], Iterator[np.ndarray]]


@dataclass(frozen=True)
class DepthMaps:
    """Maps that are read when they are asked for, each float32 H×W in metres, with 0 for unknown.

    The `kind` says what they hold; see `depth_kind`. With `auto`, floats are metres, 16 bits are millimetres, 8 bits
    are a picture in which near is white, and a name such as `disparity.npy` is obeyed. A single map that looks
    otherwise is refused. A clip's maps are taken for what they look like, unless `guess` is off.
    """

    levels: Reader
    count: int
    scale: Scale

    @classmethod
    def open(cls, source: str | Path, kind: str | float = "auto", guess: bool = True) -> "DepthMaps":
        """Open a file of one map, a folder with one for each frame, a video, or a NumPy file that holds a stack."""
        source, kind = Path(source), depth_kind(kind)
        levels, count = _reader(source)
        samples = _samples(levels, count)
        try:
            return cls(
                levels, count, _scale(samples, kind, bool(_NAMED_INVERSE.search(source.stem)), guess and count > 1)
            )
        except InputError as error:
            raise InputError(f"{source}: {error}") from None

    @classmethod
    def of_pictures(cls, batch: np.ndarray, kind: str | float = "auto") -> "DepthMaps":
        """Take ComfyUI's T×H×W×C floats, in which 1 stands for a file's white and only raw depth goes beyond it."""
        levels, kind = partial(_picked, batch), depth_kind(kind)
        samples = _samples(levels, len(batch))
        if max(np.nanmax(one) for one in samples) > 1.5 or kind in ("metres", "inverse", "relative"):
            return cls(levels, len(batch), _scale(samples, kind, guess=len(batch) > 1))
        if kind != "auto":
            return cls(levels, len(batch), Scale(65535 * scale_for(kind, samples).gain))
        _check_known(samples)
        kind = kind_of_picture(samples, len(batch) > 1)
        return cls(levels, len(batch), PICTURE if kind == "inverse" else scale_for(kind, samples))

    @property
    def metric(self) -> bool:
        """Whether the maps have a true scale. If not, they tell only near from far."""
        return self.scale.metric

    @property
    def picture(self) -> bool:
        """Whether they are plain 8-bit pictures in which near is white."""
        return self.scale == _EIGHT_BITS

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[np.ndarray]:
        return self.read(range(self.count))

    def __getitem__(self, frame: int) -> np.ndarray:
        return next(self.read([range(self.count)[frame]]))

    def read(self, frames: Iterable[int]) -> Iterator[np.ndarray]:
        """Yield the depth of some frames. A frame that a sensor dropped is all zeros."""
        for values in self.levels(frames):
            depth = np.minimum(self.scale(values), SKY)
            if self.metric and self.scale.gain <= 1 / 1000 and values.dtype.kind == "f":
                depth[_blended_with_holes(values)] = 0
            yield depth if self.metric else depth.view(Unscaled)


_EIGHT_BITS = Scale(PICTURE.gain / 255, PICTURE.offset, inverse=True, metric=False)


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


def _scale(samples: Sequence[np.ndarray], kind: str, named_inverse: bool = False, guess: bool = False) -> Scale:
    """Choose the scale for some maps. With `guess`, a kind of `auto` goes by their shapes where it would refuse."""
    _check_known(samples)
    eight_bits = samples[0].dtype == np.uint8
    if kind == "auto" and named_inverse and not looks_like_distances(samples):
        kind = "inverse"
    elif kind == "auto" and eight_bits:
        kind = kind_of_picture([one / np.float32(255) for one in samples], guess)
    elif kind == "auto":
        kind = kind_of_numbers(samples, guess)
    return _EIGHT_BITS if eight_bits and kind == "inverse" else scale_for(kind, samples)


def _blended_with_holes(values: np.ndarray) -> np.ndarray:
    """Mark a sensor's values that a resize has mixed with the zeros of a hole. Only those have fractions."""
    return (cv2.dilate((values == 0).view(np.uint8), np.ones((3, 3))) > 0) & (values != np.rint(values))


def _check_known(samples: Sequence[np.ndarray]) -> None:
    if not any((np.isfinite(one) & (one > 0)).any() for one in samples):
        raise InputError(NO_DEPTH)


def _samples(levels: Reader, count: int) -> list[np.ndarray]:
    frames = np.unique(np.linspace(0, count - 1, _JUDGED).round().astype(int)).tolist()
    return [_thinned(one, round((one.size / _JUDGED_PIXELS) ** 0.5)) for one in levels(frames)]


def _thinned(values: np.ndarray, step: int) -> np.ndarray:
    return values if step < 2 else values[step // 2 :: step, step // 2 :: step].copy()


def _reader(source: Path) -> tuple[Reader, int]:
    if not source.exists():
        raise InputError(f"{source} does not exist.")
    if source.is_file() and source.suffix.lower() in CLIP_SUFFIXES:
        return partial(_from_video, source), count_frames(source)
    if source.is_file() and source.suffix.lower() in (".npy", ".npz") and _is_stack(stack := _stored(source)):
        return partial(_from_stack, source), len(stack)
    files = depth_files(source)
    return partial(_from_files, files), len(files)


def _is_stack(array: np.ndarray) -> bool:
    return array.size > 0 and (array.ndim == 4 or (array.ndim == 3 and array.shape[2] > 4))


def _picked(stack: np.ndarray, frames: Iterable[int]) -> Iterator[np.ndarray]:
    return (depth_levels(stack[frame]) for frame in frames)


def _from_stack(file: Path, frames: Iterable[int]) -> Iterator[np.ndarray]:
    stack = _stored(file)
    return (_levels(stack[frame], file) for frame in frames)


def _from_video(file: Path, frames: Iterable[int]) -> Iterator[np.ndarray]:
    return (_levels(values, file) for values in read_levels(file, frames))


def _from_files(files: Sequence[Path], frames: Iterable[int]) -> Iterator[np.ndarray]:
    return (_levels(_stored(files[frame]), files[frame]) for frame in frames)


def _levels(stored: np.ndarray, file: Path) -> np.ndarray:
    try:
        return depth_levels(_thinned(stored, min(stored.shape[:2]) // MAX_SIDE) if stored.ndim > 1 else stored)
    except InputError as error:
        raise InputError(f"{file}: {error}") from None


def _stored(file: Path) -> np.ndarray:
    """Read a file's own numbers, with all their bits."""
    if (suffix := file.suffix.lower()) == ".npy":
        return map_array(file)
    if suffix == ".npz":
        return read_archive(file, _NAMES)
    if suffix == ".exr":
        return read_exr_depth(file)
    image = open_image(file)
    if image.mode in ("RGB", "RGBA", "LA") and image.format in ("PNG", "TIFF"):  # Pillow keeps only 8 bits of these.
        deep = cv2.imdecode(np.fromfile(file, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR)
        if deep is not None and deep.dtype != np.uint8:
            return deep
    return upright(image)
