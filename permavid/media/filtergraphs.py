"""FFmpeg's filters, which convert between a video's own pixels and sRGB, and make frames between frames."""

import itertools
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache

import av
import av.filter
import numpy as np

from ..errors import InputError
from .filters import Size

Filters = tuple[tuple[str, str], ...]
"""A chain of FFmpeg filters, each as its name and its options."""
EXACT = "flags=bilinear+full_chroma_int+accurate_rnd"
"""Options for the scale filter. Without them, decoding darkens a picture by a level or two."""
_BT709 = LIMITED_RANGE = 1
"""FFmpeg's codes for those colour tags."""
_PQ_IN_BT709 = "color_trc=smpte2084:color_primaries=bt709"
_HDR_TRANSFERS = (16, 18)
"""FFmpeg's codes for PQ and HLG."""
_WHITE = 203
"""Nits of a white sheet of paper in HDR, by ITU-R BT.2408."""
_KNEE = 0.6
"""HDR light is shown as it is up to this share of white. All above is bent into the rest, so that no sky clips."""
_BRIGHTEST = 1000
"""Nits that pure white becomes when it is laid into HDR footage: the peak of an HLG display."""
_LEAST_SIDE = 32
"""Pixels. The motion search of FFmpeg's interpolation needs a few blocks along each side."""
_shared = threading.Lock()


def filtered(frame: av.VideoFrame, *filters: tuple[str, str]) -> av.VideoFrame:
    """Pass one frame through filters that give one frame for each."""
    if not filters:
        return frame
    with _shared:
        graph = _kept_graph((("buffer", _described(frame)), *filters))
        graph.vpush(frame)
        return graph.vpull()


def to_rgb(frame: av.VideoFrame, size: Size | None = None, deep: bool = False) -> np.ndarray:
    """Convert a frame to sRGB, as uint8 or, if `deep`, as uint16. HDR is tone-mapped."""
    width, height = size or (frame.width, frame.height)
    scale, hdr = ("scale", f"w={width}:h={height}:{EXACT}"), frame.color_trc in _HDR_TRANSFERS
    if not (deep or hdr):
        return np.ascontiguousarray(filtered(frame, scale, ("format", "rgb24")).to_ndarray())
    # Straight from 4:2:0 to 16-bit RGB, FFmpeg gives wrong colours. So chroma first gets the full resolution.
    whole_chroma = "format", "gbrp16le" if frame.format.is_rgb else "yuv444p16le"
    colours = "out_transfer=smpte2084:out_primaries=bt709:intent=relative_colorimetric" if hdr else EXACT
    rgb = np.asarray(filtered(frame, scale, whole_chroma, ("scale", colours), ("format", "rgb48le")).to_ndarray(), "u2")
    return _tone_curve(deep)[rgb] if hdr else np.ascontiguousarray(rgb)


@dataclass(frozen=True)
class PixelFormat:
    """How a video stores its pictures. The colour tags are FFmpeg's codes, and are BT.709 by default."""

    name: str
    size: Size
    matrix: int = _BT709
    range: int = LIMITED_RANGE
    transfer: int = _BT709
    primaries: int = _BT709

    @classmethod
    def of(cls, frame: av.VideoFrame) -> "PixelFormat":
        tags = frame.colorspace, frame.color_range or LIMITED_RANGE, frame.color_trc, frame.color_primaries
        return cls(frame.format.name, (frame.width, frame.height), *tags)

    def from_rgb(self, image: np.ndarray) -> av.VideoFrame:
        """Convert a uint8 or uint16 sRGB image to a frame of this format. This undoes `to_rgb`."""
        if self.transfer not in _HDR_TRANSFERS:
            return self.converted(av.VideoFrame.from_ndarray(image, "rgb48le" if image.itemsize == 2 else "rgb24"))
        image = _inverse_tone_curve()[image if image.itemsize == 2 else image * np.uint16(257)]
        frame = filtered(av.VideoFrame.from_ndarray(image, "rgb48le"), ("setparams", _PQ_IN_BT709))
        wanted = f":out_transfer={self.transfer}:out_primaries={self.primaries}:intent=relative_colorimetric"
        return self.converted(frame, wanted)

    def converted(self, frame: av.VideoFrame, options: str = "") -> av.VideoFrame:
        """Convert a frame to this format. One that has it already keeps every value."""
        scale = "w={}:h={}:{}{}".format(*self.size, EXACT, options)
        if self.name == "rgb24":
            return filtered(frame, ("scale", scale), ("format", self.name))
        scale += f":out_color_matrix={self.matrix}:out_range={self.range}"
        tags = f"color_trc={self.transfer}:color_primaries={self.primaries}:field_mode=prog"
        return filtered(frame, ("scale", scale), ("format", self.name), ("setparams", tags))


def deinterlaced(before: av.VideoFrame, frame: av.VideoFrame, after: av.VideoFrame) -> av.VideoFrame:
    """Make a whole picture from an interlaced frame's first field, with the help of the frames on either side."""
    graph = _graph((("buffer", _described(frame)), ("bwdif", "mode=send_frame")))
    for one in (before, frame, after):
        graph.vpush(one)
    graph.vpull()
    return graph.vpull()


def interpolated(images: Iterable[np.ndarray], starts: np.ndarray, count: int) -> Iterator[np.ndarray]:
    """Make the frames at times 0 to `count` - 1 from images at the times `starts`, by following their motion."""
    first = next(rest := iter(images))
    height, width = first.shape[:2]
    if min(width, height) < _LEAST_SIDE:
        raise InputError(f"Frames of {width}×{height} are too small to interpolate. The least side is {_LEAST_SIDE}.")
    filters = (
        ("buffer", f"video_size={width}x{height}:pix_fmt=rgb24:time_base=1/1000:frame_rate=1"),
        ("scale", "out_range=full"),
        ("format", "yuv444p"),
        ("minterpolate", "fps=1:mc_mode=aobmc:vsbmc=1:mb_size=8:scd=none"),
        ("format", "rgb24"),
    )

    def made() -> Iterator[np.ndarray]:
        """The filter looks two frames ahead, so the last image is repeated for as long as it takes."""
        image, graph = first, _graph(filters)
        for time in itertools.chain(starts[:-1], itertools.count(starts[-1])):
            frame = av.VideoFrame.from_ndarray(image, format="rgb24")
            frame.pts = round(1000 * time)
            graph.vpush(frame)
            with suppress(av.BlockingIOError):
                while True:
                    yield graph.vpull().to_ndarray()
            image = next(rest, image)

    return itertools.islice(made(), count)


def _nits() -> np.ndarray:
    """The light of each 16-bit PQ level. The constants are those of SMPTE ST 2084."""
    power = np.linspace(0, 1, 2**16) ** (1 / 78.84375)
    return (np.maximum(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)) ** (1 / 0.1593017578125) * 1e4


@cache
def _tone_curve(deep: bool) -> np.ndarray:
    """A table from each 16-bit PQ level to an sRGB level of 16 bits or of 8."""
    light = _nits() / _WHITE
    above = np.maximum(light - _KNEE, 0)
    levels = (light - above + above / (1 + above / (1 - _KNEE))) ** (1 / 2.4)
    return np.rint(65535 * levels).astype(np.uint16) if deep else np.rint(255 * levels).astype(np.uint8)


@cache
def _inverse_tone_curve() -> np.ndarray:
    """A table from each 16-bit sRGB level to a 16-bit PQ level."""
    return np.searchsorted(_tone_curve(True)[_nits() < _BRIGHTEST], np.arange(2**16)).astype(np.uint16)


def _described(frame: av.VideoFrame) -> str:
    size, tags = f"{frame.width}x{frame.height}", f"colorspace={frame.colorspace}:range={frame.color_range}"
    return f"video_size={size}:pix_fmt={frame.format.name}:time_base={frame.time_base or 1}:{tags}"


def _graph(filters: Filters) -> av.filter.Graph:
    graph = av.filter.Graph()
    graph.link_nodes(*(graph.add(name, options) for name, options in filters), graph.add("buffersink")).configure()
    return graph


_kept_graph = lru_cache(8)(_graph)  # FFmpeg takes seconds to build the tables of an HDR conversion.
