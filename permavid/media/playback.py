"""Reading a video as a player shows it: upright, progressive, with square pixels, and each frame at its time."""

import bisect
import struct
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import Any

import av
import numpy as np

from ..errors import InputError
from .filtergraphs import EXACT, Filters, deinterlaced, filtered, to_rgb
from .filters import Size

Box = tuple[int, int, int, int]
"""Left, top, width and height, in pixels."""
UNTAGGED = 2
"""FFmpeg's code for a colour tag that is missing."""
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
"""From version 19, PyAV accepts tags in any encoding by itself, and has no such option."""
_SEEKABLE = ("mov", "matroska")
"""The demuxers of MP4, MOV, MKV and WebM. Others can't jump to a given frame, and are played from the start."""
_JITTER = 0.0015
"""Seconds by which a frame may be off at a constant rate, since Matroska rounds times to milliseconds."""


class Player:
    """An open video whose frames are asked for by number. Asking in order is cheap, and a jump costs a seek."""

    def __init__(self, file: str | Path, crop: Box | None = None) -> None:
        """The `crop` is in the pixels of the picture as it is shown."""
        self.file, self._crop, self._lock = Path(file), crop, threading.Lock()
        if not self.file.is_file():
            raise InputError(f"{file} does not exist.")
        with self._reading(), open_container(file) as video:
            if not video.streams.video:
                raise InputError(f"{file} holds no video.")
            stream: Any = video.streams.video[0]
            self._ticks, self._keys, self._last_ticks = _packet_times(video, self.file)
            self.tick, self._stated_rate = stream.time_base, stream.guessed_rate or stream.average_rate
            self._aspect = stream.sample_aspect_ratio or Fraction(1)
            self.has_sound = bool(video.streams.audio)
            self._seekable = video.format.name.startswith(_SEEKABLE)
            self._timed = self._seekable or video.format.name == "mpegts"
            self.codec: str = stream.codec_context.name if stream.codec_context else ""
            self.timecode: str | None = stream.metadata.get("timecode", video.metadata.get("timecode"))
        self._video: Any = None
        self._decoder: Iterator[av.VideoFrame] = iter(())
        self._recent: dict[int, av.VideoFrame] = {}

    def __len__(self) -> int:
        return len(self._ticks)

    @cached_property
    def times(self) -> list[Fraction]:
        """When each frame begins and the last one ends, in seconds on the clock that the file's sound shares."""
        times = [ticks * self.tick for ticks in self._ticks]
        if rate := self._stated_rate:
            even = [times[0] + number / rate for number in range(len(times) + 1)]
            if all(abs(time - expected) < _JITTER for time, expected in zip(times, even, strict=False)):
                return even
        last = self._last_ticks * self.tick or (times[-1] - times[0]) / max(len(times) - 1, 1) or Fraction(1)
        return [*times, times[-1] + last]

    @property
    def rate(self) -> Fraction:
        """Frames a second. For a variable rate this is the mean."""
        return len(self) / (self.times[-1] - self.times[0])

    @cached_property
    def size(self) -> Size:
        """The width and height as shown."""
        return self._crop[2:] if self._crop else self._whole_size

    @property
    def pixel_aspect(self) -> Fraction:
        """The width of a pixel of `frame` over its height."""
        return Fraction(1) if self._crop else 1 / self._aspect if ("transpose", "") in self._turns else self._aspect

    @property
    def deep(self) -> bool:
        """Whether the video has more than 8 bits."""
        return self.first.format.components[0].bits > 8

    def picture(self, number: int, deep: bool = False) -> np.ndarray:
        """Return one frame as an sRGB image: uint8, or uint16 if `deep`."""
        return to_rgb(self.frame(number), self.size, deep)

    def levels(self, number: int) -> np.ndarray:
        """Return one frame as `picture` does, except that 16-bit gray keeps its numbers."""
        deep = "gray16" in self.first.format.name
        return self.frame(number).to_ndarray(format="gray16le") if deep else self.picture(number)

    def frame(self, number: int) -> av.VideoFrame:
        """Return one frame, upright and progressive, in the video's own pixel format. Its pixels may not be square."""
        filters = self._filters
        with self._lock, self._reading():
            frame = self._decoded(number)
            if frame.interlaced_frame:
                before = self._decoded(max(number - 1, 0))
                frame = deinterlaced(before, self._decoded(number), self._decoded(min(number + 1, len(self) - 1)))
            return filtered(frame, *filters)

    @cached_property
    def first(self) -> av.VideoFrame:
        """The first frame as it is stored, with the file's own colour tags."""
        with self._lock, self._reading():
            return self._decoded(0)

    def close(self) -> None:
        if self._video is not None:
            self._decoder, self._recent = iter(()), {}
            self._video.close()
            self._video = None

    @cached_property
    def _turns(self) -> Filters:
        """The filters that apply the display matrix, with which phones record a turn or a mirror image."""
        matrix = self.first.side_data.get("DISPLAYMATRIX")
        a, b, _, c, d = struct.unpack_from("5i", bytes(matrix)) if matrix else (1, 0, 0, 0, 1)
        sideways = abs(b) > abs(a)
        wanted = {"transpose": sideways, "hflip": (c if sideways else a) < 0, "vflip": (b if sideways else d) < 0}
        return tuple((name, "") for name, needed in wanted.items() if needed)

    @property
    def _whole_size(self) -> Size:
        width, height = self.first.width, self.first.height
        width = width if self._aspect == 1 else 2 * round(width * self._aspect / 2)
        return (height, width) if ("transpose", "") in self._turns else (width, height)

    @cached_property
    def _filters(self) -> Filters:
        first, filters = self.first, self._turns
        if first.colorspace == UNTAGGED and not first.format.is_rgb:
            high_definition = max(first.width, first.height) >= 1280 or min(first.width, first.height) > 576
            filters = (("setparams", f"colorspace={'bt709' if high_definition else 'smpte170m'}"), *filters)
        if self._crop:
            filters += (("scale", "{}:{}:{}".format(*self._whole_size, EXACT)),)
            filters += (("crop", "x={}:y={}:w={}:h={}:exact=1".format(*self._crop)),)
        return filters

    def _decoded(self, number: int) -> av.VideoFrame:
        """Decode onwards from the newest frame, unless the wanted one lies behind that or beyond a keyframe."""
        if self._recent and min(self._recent) <= number <= max(self._recent):
            return self._held(number)
        newest = max(self._recent, default=len(self))
        key = self._keys[max(bisect.bisect_right(self._keys, self._ticks[number]) - 1, 0)]
        if number < newest or (self._seekable and key > self._ticks[newest + 1]):
            self._restart(key)
            newest = -1
        for frame in self._decoder:
            listed = bisect.bisect_left(self._ticks, frame.pts) if self._timed and frame.pts is not None else 0
            newest = max(listed, newest + 1)
            # Deinterlacing needs three frames in a row.
            self._recent = dict(list(self._recent.items())[-2:]) | {newest: frame}
            if newest >= number:
                break
        return self._held(number)

    def _held(self, number: int) -> av.VideoFrame:
        """Return a recent frame. Where the file lists a frame that has no picture, the one before it stays on show."""
        if not self._recent:
            raise InputError(f"{self.file} is damaged: frame {number} can't be decoded.")
        return self._recent[max((one for one in self._recent if one <= number), default=min(self._recent))]

    def _restart(self, key: int) -> None:
        if self._video is None or not self._seekable:
            self.close()
            self._video = open_container(self.file)
        if self._seekable:
            self._video.seek(key, stream=self._video.streams.video[0])
        self._decoder, self._recent = self._video.decode(video=0), {}

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except av.FFmpegError as error:
            raise InputError(f"{self.file} can't be read as a video: {error.strerror}.") from None


def open_container(file: str | Path) -> av.container.InputContainer:
    """Open a media file for reading. The path is made absolute, so that FFmpeg never takes a name for a protocol."""
    return av.open(str(Path(file).absolute()), "r", **_ANY_TAGS)


def _packet_times(video: Any, file: Path) -> tuple[list[int], list[int], int]:
    """Return, in ticks, when each frame is shown, when each keyframe is, and how long the last frame lasts.

    The packets are read but not decoded.
    """
    stream, shown, keys, end = video.streams.video[0], [], [], 0
    for packet in video.demux(stream):
        if packet.size and not packet.is_corrupt:
            time = packet.dts if packet.pts is None else packet.pts
            if time is None:
                raise InputError(f"{file} is a bare stream without times. Save it as an .mp4.")
            if packet.is_keyframe:
                keys.append(time)
            if not packet.is_discard:
                shown.append((time, packet.duration or 0))
            end = max(end, time + 2 * (packet.duration or 0))
    if not (keys and shown) or (len(shown) < stream.frames and end < (stream.duration or 0)):
        raise InputError(f"{file} is cut short: it ends after {len(shown)} frames.")
    # A recording may begin before its first keyframe, and may give two frames one time.
    first = min(keys)
    times = accumulate(sorted(time for time, _ in shown if time >= first), lambda last, time: max(time, last + 1))
    return list(times), sorted(keys), max(shown)[1]
