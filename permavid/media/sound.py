"""Copying stretches of a clip's sound into a new video, to the sample."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np

from .playback import open_container

_AAC_BITS = 160_000
"""Bits a second for each channel. Encoding a second time at this rate is not audible."""
_AAC_RATES = (44_100, 48_000)
_RUN_UP = 1
"""Seconds that are decoded before a stretch, since a compressed packet depends on those before it."""
_GAP = 0.02
"""Seconds. A packet that is further than this from where it belongs marks a gap; less is the rounding of its time."""
_BLOCK = 4096
"""Samples in each block of silence."""


@dataclass(frozen=True)
class Stretch:
    """Some seconds of a video's sound."""

    start: Fraction | None
    """Where they begin in the clip, or None for silence."""
    length: Fraction


class SoundTrack:
    """One of a clip's sound tracks, which is written into a new video while its pictures are."""

    def __init__(self, video: Any, file: Path, track: Any, stretches: Sequence[Stretch]) -> None:
        """An MP4 gets AAC. Any other container gets uncompressed sound."""
        sound = track.codec_context
        self._video, self._file, self._index, self._rate = video, file, track.index, sound.rate
        self._channels, self._written = sound.layout.nb_channels, 0
        self._layout = f"{self._channels}c" if "channels" in sound.layout.name else sound.layout.name
        if video.format.name == "mp4":
            rate = self._rate if self._rate in _AAC_RATES else _AAC_RATES[-1]
            self._stream = video.add_stream("aac", rate, layout=self._layout, bit_rate=_AAC_BITS * self._channels)
        else:
            codec = "pcm_s16le" if sound.format.bits <= 16 else "pcm_s24le"
            self._stream = video.add_stream(codec, self._rate, layout=self._layout)
        self._blocks = self._all_blocks(stretches)

    @classmethod
    def all_of(cls, video: Any, file: Path, stretches: Sequence[Stretch]) -> list["SoundTrack"]:
        """Add to a new video each of a clip's tracks that FFmpeg can decode."""
        with open_container(file) as clip:
            return [cls(video, file, track, stretches) for track in clip.streams.audio if track.codec_context]

    def write_until(self, seconds: Fraction) -> None:
        while self._written < seconds * self._rate and (block := next(self._blocks, None)) is not None:
            frame = av.AudioFrame.from_ndarray(block.reshape(1, -1), "s32", self._layout)
            frame.rate, frame.pts, frame.time_base = self._rate, self._written, Fraction(1, self._rate)
            self._video.mux(self._stream.encode(frame))
            self._written += len(block)

    def finish(self) -> None:
        self._video.mux(self._stream.encode())

    def _all_blocks(self, stretches: Sequence[Stretch]) -> Iterator[np.ndarray]:
        """Yield samples × channels. Each stretch ends at the nearest sample, so rounding never adds up."""
        time = Fraction(0)
        for stretch in stretches:
            count = round((time + stretch.length) * self._rate) - round(time * self._rate)
            time += stretch.length
            for block in () if stretch.start is None else self._decoded(stretch.start):
                if count:
                    yield block[:count]
                if not (count := max(count - len(block), 0)):
                    break
            yield from self._silence(count)

    def _decoded(self, start: Fraction) -> Iterator[np.ndarray]:
        """Yield the track's samples from this time on, with silence where it has a gap or begins late."""
        wanted, expected = round(start * self._rate), None
        with open_container(self._file) as clip:
            track, convert = clip.streams[self._index], av.AudioResampler("s32", self._layout, self._rate)
            if start - _RUN_UP > (track.start_time or 0) * track.time_base:
                clip.seek(int((start - _RUN_UP) / track.time_base), stream=track)
            for frame in _frames_in(clip.demux(track), convert):
                first = round(frame.time * self._rate)
                first = expected if expected is not None and abs(first - expected) < _GAP * self._rate else first
                block = frame.to_ndarray().reshape(-1, self._channels)
                if (expected := first + len(block)) > wanted:
                    yield from self._silence(first - wanted)
                    yield block[max(wanted - first, 0) :]
                    wanted = expected

    def _silence(self, count: int) -> Iterator[np.ndarray]:
        return (np.zeros((min(_BLOCK, left), self._channels), np.int32) for left in range(count, 0, -_BLOCK))


def _frames_in(packets: Iterator[Any], convert: av.AudioResampler) -> Iterator[av.AudioFrame]:
    """Decode packets. A broken one, such as the first after a seek in an MPEG stream, leaves a gap as in a player."""
    for packet in packets:
        with suppress(av.InvalidDataError):
            yield from (frame for decoded in packet.decode() for frame in convert.resample(decoded))
