"""Changed pixels at the source's own size, kept as layers over the user's untouched file."""

from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from ..errors import InputError
from .segment import Segment, jpeg

_LARGE = 500_000
"""Pixels. An opaque layer of more is a whole picture, of which a PNG would take megabytes for every frame."""
_JPEG_QUALITY = 98
"""About 48 dB, which is finer than the codec that delivers it."""


@dataclass(frozen=True)
class Layer:
    """A rectangle of new pixels that is laid over one frame, as in a painting program."""

    left: int
    top: int
    rgba: np.ndarray
    """uint8 h×w×4. The colour is not premultiplied."""

    @classmethod
    def cropped(cls, rgb: np.ndarray, opacity: np.ndarray) -> "Layer | None":
        """Return the smallest layer that holds the visible part of a picture, given its H×W opacity from 0 to 1."""
        alpha = cv2.convertScaleAbs(opacity.astype(np.float32, copy=False), alpha=255)
        left, top, width, height = cv2.boundingRect(alpha)
        window = np.s_[top : top + height, left : left + width]
        return cls(left, top, np.dstack([rgb[window], alpha[window]])) if width else None

    @property
    def window(self) -> tuple[slice, slice]:
        """The rows and columns of the frame that the layer covers."""
        return np.s_[self.top : self.top + self.rgba.shape[0], self.left : self.left + self.rgba.shape[1]]

    def covers(self, size: tuple[int, int]) -> bool:
        """Whether the layer hides the whole of a picture of this size."""
        return self.rgba.shape[1::-1] == size and bool(self.rgba[..., 3].min() == 255)

    def over(self, picture: np.ndarray) -> np.ndarray:
        """Return a copy of a uint8 or uint16 H×W×3 picture with this layer laid over it."""
        result, opacity = picture.copy(), self.rgba[..., 3].astype(np.float32) / 255
        colour, under = self.rgba[..., :3].copy(), picture[self.window]
        if picture.dtype == np.uint16:
            colour, under = colour * np.float32(257), under.astype(np.float32)
        blended = cv2.blendLinear(colour, under, opacity, 1 - opacity)
        result[self.window] = blended if picture.dtype == np.uint8 else np.rint(blended)
        return result

    def encoded(self) -> np.ndarray:
        """Return the bytes of a PNG, or of a JPEG if the layer is large and opaque."""
        if self.rgba[..., 3].size > _LARGE and self.rgba[..., 3].min() == 255:
            return jpeg(self.rgba[..., :3], _JPEG_QUALITY)
        return cv2.imencode(".png", cv2.cvtColor(self.rgba, cv2.COLOR_RGBA2BGRA))[1]


def layer_arrays(layers: Iterable[Layer | None]) -> dict[str, np.ndarray]:
    """Return the arrays that store one layer, or none, for each frame of a chunk file. Only one is held unencoded."""
    files, places, end = [], [], 0
    for layer in layers:
        if layer:
            files.append(layer.encoded())
            end += len(files[-1])
        places.append((layer.left, layer.top, end) if layer else (0, 0, end))
    return {"layers": np.concatenate(files), "layer_places": np.array(places, np.int64)} if files else {}


def read_layer(segment: Segment, position: int) -> Layer | None:
    """Read the layer of one frame of a chunk file, if it has one."""
    if "layers" not in segment.names:
        return None
    places = segment.read("layer_places")
    (left, top, end), start = places[position].tolist(), int(places[position - 1, 2]) if position else 0
    if start == end:
        return None
    if (pixels := cv2.imdecode(segment.read_range("layers", start, end), cv2.IMREAD_UNCHANGED)) is None:
        raise InputError(f"The world is damaged: a layer in chunks/{segment.file.name} can't be decoded.")
    return Layer(left, top, cv2.cvtColor(pixels, cv2.COLOR_BGRA2RGBA if pixels.shape[2] == 4 else cv2.COLOR_BGR2RGBA))
