"""Videos and folders of frames, read one frame at a time. `write_video` is here too, for those who use both."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

import numpy as np

from ..errors import InputError
from .encoding import VIDEO_SUFFIXES
from .encoding import check_frame_rate as check_frame_rate
from .encoding import write_video as write_video
from .files import numbered_files, split_depth
from .images import IMAGE_SUFFIXES, read_image, read_mask
from .playback import Player

CLIP_SUFFIXES = (*VIDEO_SUFFIXES, ".webm", ".m4v", ".avi", ".mts", ".mpg", ".3gp")
"""The endings of the videos that are read."""


def read_frames(source: str | Path, indices: Iterable[int] | None = None) -> Iterator[np.ndarray]:
    """Read the frames of a video or of a folder of images: all of them, or those numbered, in the order given."""
    if Path(source).is_dir():
        files = image_files(source)
        chosen = files if indices is None else [files[index] for index in _checked(indices, len(files), source)]
        yield from map(read_image, chosen)
        return
    with closing(Player(source)) as video:
        yield from map(video.picture, range(len(video)) if indices is None else _checked(indices, len(video), source))


def count_masks(source: Path) -> int:
    """Count the masks in a video, in a folder of images or in one image."""
    return 1 if source.suffix.lower() in IMAGE_SUFFIXES and not source.is_dir() else count_frames(source)


def read_masks(source: Path, indices: Iterable[int] | None = None) -> Iterator[np.ndarray]:
    """Read masks from a video, a folder of images or one image. In a video, all that is brighter than gray counts."""
    if source.is_dir():
        files = image_files(source)
        return map(read_mask, files if indices is None else [files[index] for index in indices])
    if source.suffix.lower() in IMAGE_SUFFIXES:
        return map(read_mask, [source])
    return (frame.max(axis=2) > 127 for frame in read_frames(source, indices))


def read_levels(file: Path, indices: Iterable[int]) -> Iterator[np.ndarray]:
    """Read frames as `read_frames` does, except that a video of 16-bit gray keeps its numbers."""
    with closing(Player(file)) as video:
        for number in _checked(indices, len(video), file):
            deep = "gray16" in video.first.format.name
            yield video.frame(number).to_ndarray(format="gray16le") if deep else video.picture(number)


def frame_rate(source: str | Path) -> float | None:
    """Return a video's frames a second, or None for a folder of images."""
    return None if Path(source).is_dir() else float(Player(source).rate)


def frames_between(file: Path, start: float, duration: float) -> list[int]:
    """Return the numbers of a video's frames from `start` on, for `duration` seconds or, with 0, to the end."""
    times = [round(float(time), 6) for time in Player(file).times[:-1]]
    end = round(start + duration, 6) if duration else times[-1] + 1
    return [number for number, time in enumerate(times) if round(start, 6) <= time < end]


def count_frames(source: str | Path) -> int:
    return len(image_files(source) if Path(source).is_dir() else Player(source))


def image_files(folder: str | Path, may_be_none: bool = False) -> list[Path]:
    files = split_depth(numbered_files(folder, IMAGE_SUFFIXES))[0]
    if not (files or may_be_none):
        raise InputError(f"{folder} holds no images ({', '.join(IMAGE_SUFFIXES)}).")
    return files


def _checked(indices: Iterable[int], count: int, source: str | Path) -> list[int]:
    numbers = [int(index) for index in indices]
    for number in numbers:
        if not 0 <= number < count:
            raise InputError(f"{source} has {count} frames, so there is no frame {number}.")
    return numbers
