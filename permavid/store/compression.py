"""Compression for the chunk files of large footage. Each frame is compressed alone, so that it can be read alone.

A compressed array is stored as three: `name` with no frames, which keeps its type and a frame's shape; `name.data`,
the frames' bytes one after another; and `name.ends`, where each frame's bytes end.
"""

import zlib

import cv2
import numpy as np

from ..errors import InputError

_JPEG_QUALITY = 90
"""About 42 dB. These pictures only serve memory, since delivery reads the source."""
_DEPTH_BITS_DROPPED = 2
"""Depth stays within 0.2%, which is finer than any sensor or network, and takes a third less room."""
_OFFSET = 128
"""Added to differences between rows, so that small negative ones leave the high byte at zero too."""


def compressed(name: str, frames: np.ndarray) -> dict[str, np.ndarray]:
    """Return the three arrays that store these frames. `rgb` and `depth` lose a little; any other loses nothing."""
    if name == "depth":
        step = 1 << _DEPTH_BITS_DROPPED
        frames = ((frames.view(np.uint16) + step // 2) // step * step).view(np.float16)
    parts = [jpeg(frame, _JPEG_QUALITY) if name == "rgb" else _deflated(frame) for frame in frames]
    ends = np.cumsum([len(part) for part in parts])
    return {name: frames[:0], f"{name}.data": np.concatenate(parts), f"{name}.ends": ends}


def decompressed(name: str, data: np.ndarray, empty: np.ndarray) -> np.ndarray:
    """Return one frame from its bytes. `empty` is the stored array with no frames."""
    shape, width = empty.shape[1:], empty.itemsize
    try:
        if name == "rgb":
            return np.asarray(cv2.imdecode(data, cv2.IMREAD_COLOR)).reshape(shape)[..., ::-1].copy()
        planes = np.frombuffer(zlib.decompressobj().decompress(data.tobytes(), width * int(np.prod(shape))), np.uint8)
        rows = np.column_stack(list(planes.reshape(width, -1))).view(f"u{width}").reshape(shape)
    except (ValueError, zlib.error, cv2.error):
        raise InputError(f"The world is damaged: a frame of '{name}' can't be decompressed.") from None
    return np.cumsum(rows - _OFFSET, axis=0, dtype=rows.dtype).view(empty.dtype)


def jpeg(image: np.ndarray, quality: int) -> np.ndarray:
    """Return the bytes of an RGB image as a JPEG that keeps colour at full resolution."""
    full_colour = cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444
    options = cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_OPTIMIZE, 1, *full_colour
    return cv2.imencode(".jpg", cv2.cvtColor(image, cv2.COLOR_RGB2BGR), options)[1]


def _deflated(frame: np.ndarray) -> np.ndarray:
    """Deflate the differences between rows, low bytes first. Smooth maps come to two thirds of a PNG's size."""
    bits = frame.view(f"u{frame.itemsize}")
    differences = np.diff(bits, axis=0, prepend=np.zeros_like(bits[:1])) + _OFFSET
    planes, packer = differences.view(np.uint8).reshape(-1, frame.itemsize).T, zlib.compressobj(strategy=zlib.Z_RLE)
    return np.frombuffer(packer.compress(planes.tobytes()) + packer.flush(), np.uint8)
