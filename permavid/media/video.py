"""Videos and folders of frames, read one frame at a time. `write_video` is here too, for those who use both."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, nullcontext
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
    return _read(Path(source), indices, Player.picture, read_image)


def count_masks(source: Path) -> int:
    """Count the masks in a video, in a folder of images or in one image."""
    return 1 if source.suffix.lower() in IMAGE_SUFFIXES and not source.is_dir() else count_frames(source)


def read_masks(source: Path, indices: Iterable[int] | None = None) -> Iterator[np.ndarray]:
    """Read masks from a video, a folder of images or one image. In a video, all that is brighter than gray counts."""
    if source.suffix.lower() in IMAGE_SUFFIXES and not source.is_dir():
        return map(read_mask, [source])
    return _read(source, indices, lambda video, number: video.picture(number).max(axis=2) > 127, read_mask)


def read_levels(file: Path, indices: Iterable[int]) -> Iterator[np.ndarray]:
    """Read frames as `read_frames` does, except that a video of 16-bit gray keeps its numbers."""
    return _read(file, indices, Player.levels, read_image)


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


def _read(
    source: Path, indices: Iterable[int] | None, of_video: Callable[..., np.ndarray], of_file: Callable[..., np.ndarray]
) -> Iterator[np.ndarray]:
    """Read some frames or all: those of a video with `of_video(player, number)`, or a folder's with `of_file(file)`."""
    with nullcontext(image_files(source)) if source.is_dir() else closing(Player(source)) as clip:
        numbers = range(len(clip)) if indices is None else [int(index) for index in indices]
        if missing := [number for number in numbers if not 0 <= number < len(clip)]:
            raise InputError(f"{source} has {len(clip)} frames, so there is no frame {missing[0]}.")
        yield from (of_video(clip, number) if isinstance(clip, Player) else of_file(clip[number]) for number in numbers)
