"""Changed pixels at the source's own size, kept as layers over the user's untouched file."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from .segment import Segment


@dataclass(frozen=True)
class Layer:
    """A rectangle of new pixels that is laid over one frame, as in a painting program."""

    left: int
    top: int
    rgba: np.ndarray
    """uint8 h×w×4. The colour is not premultiplied."""

    @classmethod
    def cropped(cls, rgb: np.ndarray, opacity: np.ndarray) -> "Layer | None":
        """The smallest layer that holds the visible part of a picture, given its H×W opacity from 0 to 1."""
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
        """A copy of a uint8 H×W×3 picture with this layer laid over it."""
        result, opacity = picture.copy(), self.rgba[..., 3].astype(np.float32) / 255
        result[self.window] = cv2.blendLinear(self.rgba[..., :3].copy(), picture[self.window], opacity, 1 - opacity)
        return result


def layer_arrays(layers: Sequence[Layer | None]) -> dict[str, np.ndarray]:
    """The arrays that store one layer, or none, for each frame of a chunk file. Each layer is a PNG."""
    files = [cv2.imencode(".png", layer.rgba)[1] if layer else np.zeros(0, np.uint8) for layer in layers]
    corners = [(layer.left, layer.top) if layer else (0, 0) for layer in layers]
    ends = np.cumsum([len(file) for file in files])
    return {"layers": np.concatenate(files), "layer_places": np.column_stack([corners, ends])} if any(layers) else {}


def read_layer(segment: Segment, position: int) -> Layer | None:
    """The layer of one frame of a chunk file, if it has one."""
    if "layers" not in segment.names:
        return None
    places = segment.read("layer_places")
    (left, top, end), start = places[position].tolist(), int(places[position - 1, 2]) if position else 0
    if start == end:
        return None
    return Layer(left, top, cv2.imdecode(segment.read_range("layers", start, end), cv2.IMREAD_UNCHANGED))
