"""Videos, written and read one frame at a time."""

import itertools
from collections.abc import Iterable, Iterator
from contextlib import closing
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np

from ..errors import InputError
from ..limits import FRAME_RATES
from ..strides import WAN_FPS
from .files import atomic, numbered_files, split_depth
from .images import IMAGE_SUFFIXES, as_image, read_image, read_mask, size_of
from .playback import Player

VIDEO_SUFFIXES = (".mp4", ".mov", ".mkv")
CLIP_SUFFIXES = (*VIDEO_SUFFIXES, ".webm", ".m4v", ".avi", ".mts", ".mpg", ".3gp")
"""Those that are read. Only the first three are written."""
_BT709, _LIMITED_RANGE, _FULL_RANGE = 1, 1, 2
"""FFmpeg's codes for the colour tags."""
_KEYFRAME_INTERVAL = 48


def write_video(
    file: str | Path, frames: Iterable[np.ndarray], fps: float = WAN_FPS, *, crf: int = 16, prores: bool = False
) -> None:
    """Write H.264, or ProRes 422 HQ for editing. The file appears only once it is complete.

    A lower `crf` is better and larger; 0 keeps every RGB value, in a form that browsers don't play.
    """
    if prores and Path(file).suffix.lower() != ".mov":
        raise InputError(f"ProRes goes into a .mov file, not {Path(file).name}.")
    if Path(file).suffix.lower() not in VIDEO_SUFFIXES:
        raise InputError(f"{file} needs one of these endings: {', '.join(VIDEO_SUFFIXES)}.")
    check_frame_rate(fps)
    images = map(as_image, frames)
    first = next(images, None)
    if first is None:
        raise InputError(f"There are no frames to write to {file}.")
    options = {} if Path(file).suffix.lower() == ".mkv" else {"movflags": "+faststart"}
    with atomic(file) as partial, av.open(str(partial.absolute()), "w", options=options) as video:
        rate = _rate(fps)
        stream = _add_prores(video, size_of(first), rate) if prores else _add_h264(video, size_of(first), rate, crf)
        for image in itertools.chain([first], images):
            video.mux(stream.encode(_encodable(image, stream.codec_context)))
        video.mux(stream.encode())


def read_frames(source: str | Path, indices: Iterable[int] | None = None) -> Iterator[np.ndarray]:
    """The frames of a video or of a folder of images: all of them, or those numbered, in the order given."""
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


def check_frame_rate(fps: float) -> None:
    if not FRAME_RATES[0] <= fps <= FRAME_RATES[1]:
        raise InputError(f"The frame rate must be between {FRAME_RATES[0]} and {FRAME_RATES[1]}, not {fps}.")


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


def _rate(fps: float) -> Fraction:
    """23.976 and 29.97 are how people write 24000/1001 and 30000/1001, and editors know only those."""
    ntsc = Fraction(round(fps) * 1000, 1001)
    return ntsc if fps > 20 and abs(ntsc - fps) < 0.005 else Fraction(fps).limit_denominator(1001)


def _add_prores(video: Any, size: tuple[int, int], rate: Fraction) -> Any:
    stream = video.add_stream("prores_ks", rate=rate, options={"profile": "hq", "vendor": "apl0"})
    return _shaped(stream, size, "yuv422p10le")


def _add_h264(video: Any, size: tuple[int, int], rate: Fraction, crf: int) -> Any:
    options = {"crf": str(crf), "preset": "veryfast", "g": str(_KEYFRAME_INTERVAL)}
    options["x264-params"] = "cpu-independent=1"  # With AVX-512, equal frames would give differing files.
    stream = video.add_stream("libx264" if crf else "libx264rgb", rate=rate, options=options)
    yuv = "yuv444p" if size[0] % 2 or size[1] % 2 else "yuv420p"  # Halved chroma needs even sides.
    return _shaped(stream, size, yuv if crf else "rgb24")


def _shaped(stream: Any, size: tuple[int, int], pixels: str) -> Any:
    codec = stream.codec_context
    (codec.width, codec.height), codec.pix_fmt = size, pixels
    if pixels != "rgb24":
        codec.colorspace = codec.color_primaries = codec.color_trc = _BT709
        codec.color_range = _LIMITED_RANGE
    return stream


def _encodable(image: np.ndarray, codec: Any) -> av.VideoFrame:
    width, height = size_of(image)
    if (width, height) != (codec.width, codec.height):
        raise InputError(f"A frame is {width}×{height}, but the video is {codec.width}×{codec.height}.")
    frame = av.VideoFrame.from_ndarray(image, format="rgb24")
    if codec.pix_fmt == "rgb24":
        return frame
    return frame.reformat(format=codec.pix_fmt, dst_colorspace="ITU709", dst_color_range=_LIMITED_RANGE)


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
