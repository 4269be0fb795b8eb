"""Giving the model only what memory lacks: a steady window around the missing pixels of some frames."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import cv2
import numpy as np

from ..camera import CameraPath
from ..generation.generator import Plate
from ..media.filters import Size, feathered, grid, grow
from ..media.framing import Framing
from ..media.images import resize, size_of
from ..memory.finishing import Finished

_LEAST_SIDE = 480
"""The least width and height of a window in pixels. Wan was trained on pictures that are no smaller."""
_CONTEXT = 1.6
"""How much larger a window is than what is missing in it, so that the model sees what it has to continue."""
_FEATHER = 3
"""Pixels of the model's picture, around what was missing, over which it fades into the frame."""
_RING = 16
"""Pixels around what was missing in which the model's copy of the frame is compared with the frame itself."""


@dataclass(frozen=True)
class Window:
    """A rectangle of the full-size frames, and the size at which the model works on it."""

    framing: Framing
    working: Size

    @classmethod
    def around(cls, missing: np.ndarray, full: Size) -> "Window":
        """The window around a working-size mask. The model gets no more pixels than a frame of the working size has."""
        box = cv2.boundingRect(missing.view(np.uint8))
        corner, extent = np.reshape(box, (2, 2)) * np.divide(full, size_of(missing))
        width, height = np.minimum(np.maximum(_CONTEXT * extent, _LEAST_SIDE), full).astype(int).tolist()
        left, top = (corner + (extent - (width, height)) / 2).clip(0, np.subtract(full, (width, height))).astype(int)
        return cls(Framing(full, (left, top, width, height)), grid(missing.size, (width, height)))

    def of(self, picture: np.ndarray) -> np.ndarray:
        """The window's part of a whole picture of any size, at the size for the model."""
        return resize(self.framing.cut(resize(picture, self.framing.whole)), self.working)

    def cameras(self, path: CameraPath) -> CameraPath:
        """The same cameras, with lenses that see only the window."""
        return CameraPath(path.camera_to_world, self.framing.lens(path.intrinsics))

    def plate(self, frames: Iterable[Finished]) -> Plate:
        crops = [(self.of(frame.picture), self.of(frame.missing.astype(np.float32)) > 0) for frame in frames]
        return Plate(*map(np.stack, zip(*crops, strict=True)))

    def laid_back(self, frame: Finished, generated: np.ndarray, original: bool) -> Finished:
        """A frame with its missing pixels from the model's picture, less the tint that a model gives all it copies."""
        if not (missing := self.of(frame.missing.astype(np.float32)) > 0).any():
            return frame
        generated = resize(generated, self.working).astype(np.float32)
        region = self.framing.cut(picture := resize(frame.picture, self.framing.whole).copy())
        if (ring := grow(missing, _RING) & ~grow(missing, _FEATHER)).any():
            generated += np.median(self.of(picture)[ring] - generated[ring], axis=0)
        share = cv2.resize(feathered(missing, _FEATHER + 1), self.framing.size)
        patch = resize(np.rint(generated).clip(0, 255).astype(np.uint8), self.framing.size)
        region[:] = cv2.blendLinear(patch, region, share, 1 - share)
        changed = frame.changed | grow(frame.missing, _FEATHER)
        return replace(frame, picture=picture, changed=changed, missing=frame.missing & (not original))
