"""Writing a video a frame at a time, if need be with the pixel format, times, timecode and sound of the user's clip."""

import itertools
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np

from ..errors import InputError
from ..limits import FRAME_RATES
from ..strides import WAN_FPS
from .files import atomic
from .filtergraphs import LIMITED_RANGE, PixelFormat
from .filters import Size
from .images import as_image, size_of
from .playback import Player
from .sound import SoundTrack, Stretch

VIDEO_SUFFIXES = (".mp4", ".mov", ".mkv")
_KEYFRAME_INTERVAL = 48
"""Frames. A reader that jumps decodes at most so many."""
_FINEST = "118"
"""ProRes's finest quantiser, in FFmpeg's unit. It errs by a fifth of a 10-bit level, and needs no slow search."""
_CLOCK = 600
"""The fewest ticks a second for frames of varying length. A clip with a coarser clock has its ticks divided."""


@dataclass(frozen=True)
class Patched:
    """A frame of the user's clip, with some of its pixels replaced. All others never pass through RGB."""

    frame: av.VideoFrame
    image: np.ndarray | None = None
    """The whole new picture, as uint8 or uint16 sRGB."""
    where: np.ndarray | None = None
    """H×W booleans: the pixels to take from it."""


@dataclass(frozen=True)
class Master:
    """What a delivered video takes over from the user's clip."""

    clip: Player
    own_size: bool
    """Whether the video has the clip's size, and so its pixel aspect too."""
    lengths: Sequence[Fraction] | None = None
    """Each frame's length in seconds, if they differ."""
    sound: Sequence[Stretch] = ()
    timecode: str | None = None


def write_video(
    file: str | Path,
    frames: Iterable[np.ndarray | Patched],
    fps: float = WAN_FPS,
    *,
    crf: int = 16,
    prores: bool = False,
    master: Master | None = None,
) -> None:
    """Write H.264, or ProRes for editing. The file appears only once it is complete.

    A lower `crf` is better and larger; 0 keeps every RGB value, in a form that browsers don't play.
    """
    file = Path(file)
    if prores and file.suffix.lower() != ".mov":
        raise InputError(f"ProRes goes into a .mov file, not {file.name}.")
    if file.suffix.lower() not in VIDEO_SUFFIXES:
        raise InputError(f"{file} needs one of these endings: {', '.join(VIDEO_SUFFIXES)}.")
    check_frame_rate(fps)
    pictures = (one if master or isinstance(one, Patched) else as_image(one) for one in frames)
    if (first := next(pictures, None)) is None:
        raise InputError(f"There are no frames to write to {file}.")
    size = master.clip.size if master and isinstance(first, Patched) else size_of(np.asarray(first))
    form, rate = _pixel_format(size, prores, crf, master), exact_rate(fps)
    tick = _coarsest_tick(master.lengths, master.clip.tick) if master and master.lengths else 1 / rate
    lengths = master.lengths if master and master.lengths else itertools.repeat(tick)
    codec, settings = _encoder(form, prores, crf, varying=bool(master and master.lengths))
    options = {} if file.suffix.lower() == ".mkv" else {"movflags": "+faststart"}
    with atomic(file) as partial, av.open(str(partial.absolute()), "w", options=options) as video:
        stream: Any = video.add_stream(codec, rate=rate, options=settings, time_base=tick)
        _describe(stream, form, size, master)
        tracks = SoundTrack.all_of(video, master.clip.file, master.sound) if master and master.sound else []
        time, ticks = Fraction(0), dict[int, int]()

        def mux(packets: list[Any]) -> None:
            for packet in packets:
                packet.duration = ticks.pop(packet.pts)
                video.mux(packet)

        for picture, length in zip(itertools.chain([first], pictures), lengths, strict=False):
            frame = _encodable(picture, form, size)
            frame.pts, frame.time_base, frame.pict_type = round(time / tick), tick, 0
            ticks[frame.pts] = round((time := time + length) / tick) - frame.pts
            mux(stream.encode(frame))
            for track in tracks:
                track.write_until(time)
        mux(stream.encode())
        for track in tracks:
            track.finish()


def check_frame_rate(fps: float) -> None:
    if not FRAME_RATES[0] <= fps <= FRAME_RATES[1]:
        raise InputError(f"The frame rate must be between {FRAME_RATES[0]} and {FRAME_RATES[1]}, not {fps}.")


def exact_rate(fps: float) -> Fraction:
    """Return a frame rate as a fraction. 23.976 and 29.97 are how people write 24000/1001 and 30000/1001."""
    ntsc = Fraction(round(fps) * 1000, 1001)
    return ntsc if fps > 20 and abs(ntsc - fps) < 0.005 else Fraction(fps).limit_denominator(1001)


def later_timecode(timecode: str, frames: int, fps: float) -> str | None:
    """Return the timecode of the frame so many later, or None if it isn't of the form 01:00:00:00.

    A semicolon marks drop-frame counting, which skips the first numbers of every minute but each tenth.
    """
    if not (match := re.fullmatch(r"(\d\d):(\d\d):(\d\d)([:;.])(\d+)", timecode)) or not (rate := round(fps)):
        return None
    skipped, minutes = 0 if match[4] == ":" else rate // 15, 60 * int(match[1]) + int(match[2])
    count = (60 * minutes + int(match[3])) * rate + int(match[5]) - skipped * (minutes - minutes // 10) + frames
    tens, rest = divmod(count, 600 * rate - 9 * skipped)
    count += skipped * (9 * tens + max(rest - skipped, 0) // (60 * rate - skipped))
    seconds = count // rate
    return f"{seconds // 3600 % 24:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{match[4]}{count % rate:02}"


def _coarsest_tick(lengths: Sequence[Fraction], clips_tick: Fraction) -> Fraction:
    """Return the longest tick on which all frames lie. Programs take a needlessly fine one for the frame rate."""
    fine = clips_tick / math.ceil(clips_tick * _CLOCK)
    return fine * math.gcd(*(round(time / fine) for time in itertools.accumulate(lengths)))


def _pixel_format(size: Size, prores: bool, crf: int, master: Master | None) -> PixelFormat:
    """Choose the clip's own format, as far as the codec has it. Without a clip it is 8-bit BT.709."""
    if not (crf or prores):
        return PixelFormat("rgb24", size)
    form, chroma, deep = PixelFormat("", size), "420", prores
    if master:
        stored, shown = master.clip.first.format, master.clip.frame(0)
        form = PixelFormat.of(shown) if not stored.is_rgb else form
        form = replace(form, size=(shown.width, shown.height) if master.own_size else size)
        chroma = "444" if stored.is_rgb and master.clip.deep else chroma
        chroma, deep = next((one for one in ("422", "444") if one in stored.name), chroma), prores or master.clip.deep
    if prores:
        return replace(form, name="yuv444p10le" if chroma == "444" else "yuv422p10le", range=LIMITED_RANGE)
    chroma = "444" if form.size[0] % 2 or form.size[1] % 2 else chroma  # Halved chroma needs even sides.
    return replace(form, name=f"yuv{chroma}p{'10le' * deep}")


def _encoder(form: PixelFormat, prores: bool, crf: int, varying: bool) -> tuple[str, dict[str, str]]:
    """Choose FFmpeg's encoder and its options. `varying` says that the frames differ in length."""
    if prores:
        profile = "4444" if "444" in form.name else "hq"
        return "prores_ks", {"profile": profile, "vendor": "apl0", "global_quality": _FINEST}
    options = {"crf": str(crf), "preset": "veryfast", "g": str(_KEYFRAME_INTERVAL)}
    options["x264-params"] = "cpu-independent=1"  # With AVX-512, equal frames would give differing files.
    if varying:  # With reordered frames, an MP4 misstates its length.
        options["bf"] = "0"
    return "libx264" if crf else "libx264rgb", options


def _describe(stream: Any, form: PixelFormat, size: Size, master: Master | None) -> None:
    """Give a new stream its pixel format, colour tags and timecode, and the pixel aspect that shows it at `size`."""
    codec = stream.codec_context
    (codec.width, codec.height), codec.pix_fmt, codec.time_base = form.size, form.name, stream.time_base
    if form.name != "rgb24":
        codec.colorspace, codec.color_range = form.matrix, form.range
        codec.color_trc, codec.color_primaries = form.transfer, form.primaries
    if form.size != size:
        codec.sample_aspect_ratio = master.clip.pixel_aspect if master else 1
    if master and master.timecode:
        stream.metadata["timecode"] = master.timecode


def _encodable(picture: np.ndarray | Patched, form: PixelFormat, size: Size) -> av.VideoFrame:
    if isinstance(picture, np.ndarray):
        if size_of(picture) != size:
            raise InputError("A frame is {}×{}, but the video is {}×{}.".format(*size_of(picture), *size))
        return form.from_rgb(picture)
    old = form.converted(picture.frame)
    if picture.image is None or picture.where is None:
        return old
    new, kind = form.from_rgb(picture.image), np.uint16 if "10" in form.name else np.uint8
    planes: Any = zip(new.planes, old.planes, strict=True)
    for ours, theirs in planes:
        into, kept = (np.frombuffer(one, kind).reshape(one.height, -1)[:, : one.width] for one in (ours, theirs))
        touched = cv2.resize(picture.where * np.uint8(255), size_of(into), interpolation=cv2.INTER_AREA)
        np.copyto(into, kept, where=touched == 0)
    return new
