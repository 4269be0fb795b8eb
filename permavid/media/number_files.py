"""Files of floating-point maps: NumPy's, which may be damaged, and OpenEXR."""

import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import Any
from zipfile import BadZipFile

import av
import numpy as np

from ..errors import InputError, optional_package
from .files import atomic

_CHANNEL = re.compile(rb"([^\0]+)\0.{16}", re.DOTALL)
_CHANNEL_LIST = re.compile(rb"channels\0chlist\0.{4}((?:[^\0]+\0.{16})+)\0", re.DOTALL)
_DEPTH_CHANNEL = re.compile(r"(^|\.)(z|depth)(\.[zvr])?$", re.IGNORECASE)
_HEADER_BYTES = 2**20
"""How far into a file its list of channels is looked for. Headers with many passes take some kilobytes."""
_DAMAGE = (OSError, ValueError, TypeError, OverflowError, EOFError, SyntaxError, TokenError, BadZipFile, zlib.error)
"""What NumPy raises for a damaged file."""


def map_array(file: str | Path) -> np.ndarray:
    """Map a `.npy` file's numbers into memory, so that a damaged header can't ask for more than the file holds."""
    try:
        array = np.lib.format.open_memmap(file, mode="r")
    except _DAMAGE as error:
        raise InputError(f"{file} can't be read as a NumPy array of numbers: {error}") from None
    if array.dtype.kind not in "buif":
        raise InputError(f"{file} can't be read as a NumPy array of numbers: it holds {array.dtype}.")
    return array


@contextmanager
def open_archive(file: Path) -> Iterator[Any]:
    """Open a `.npz` file, whose arrays are unpacked when they are asked for. Pickled ones never are."""
    try:
        with file.open("rb") as stream, np.lib.npyio.NpzFile(stream, allow_pickle=False) as archive:
            yield archive
    except (*_DAMAGE, MemoryError, NotImplementedError) as error:
        raise InputError(f"{file} can't be read as a NumPy archive of numbers: {error}") from None


def read_exr_depth(file: Path) -> np.ndarray:
    """Read a render's depth pass, or else its only picture, as H×W or H×W×C floats.

    FFmpeg reads a plain gray or RGB file. A pass with a name of its own needs the OpenEXR package.
    """
    with file.open("rb") as stream:
        listed = _CHANNEL_LIST.search(stream.read(_HEADER_BYTES))
    names = [name.decode(errors="replace") for name in _CHANNEL.findall(listed[1])] if listed else []
    try:
        if not set(names) <= set("RGBAY"):
            return _named_pass(file)
        with av.open(str(file.absolute())) as picture:
            frame = next(picture.decode(video=0))
        # Asking for floats would clip them at 1, so the planes are taken as they are.
        kind = np.dtype(np.float16 if "f16" in frame.format.name else np.float32)
        planes = [
            np.frombuffer(bytes(plane), kind).reshape(frame.height, -1)[:, : frame.width] for plane in frame.planes
        ]
        return np.dstack(planes[: 3 if len(planes) > 2 else 1])
    except (av.FFmpegError, StopIteration, RuntimeError) as error:
        raise InputError(f"{file} can't be read as an EXR file: {error}") from None


def _named_pass(file: Path) -> np.ndarray:
    parts = optional_package("OpenEXR", "exr", f"{file} has named passes").File(str(file), separate_channels=True).parts
    channels = {name: channel.pixels for part in parts for name, channel in part.channels.items()}
    found = [name for name in channels if _DEPTH_CHANNEL.search(name) and not re.search(r"normal|position", name, re.I)]
    if not found and len(channels) != 1:
        raise InputError(f"{file} has no depth pass among its channels: {', '.join(channels)}.")
    return channels[min(found or channels, key=lambda name: ("depth" not in name.lower(), len(name)))]


def write_exr(file: Path, values: np.ndarray, half: bool = False) -> None:
    """Write H×W×3 floats as R, G and B, or H×W floats as the one channel Y, which compositors show as gray."""
    pixels = "gbrpf32le" if values.ndim == 3 else "grayf32le"
    frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(values, np.float32), format=pixels)
    codec = av.CodecContext.create("exr", "w")
    codec.width, codec.height, codec.pix_fmt = frame.width, frame.height, pixels
    codec.thread_count, codec.options = 1, {"compression": "zip16", "format": "half" if half else "float"}
    with atomic(file) as partial:
        partial.write_bytes(b"".join(map(bytes, [*codec.encode(frame), *codec.encode()])))
