"""Giving the model only what memory lacks: a steady window around the missing pixels of some frames."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from ..camera import CameraPath
from ..generation.generator import Chunk, Plate
from ..media.filters import Size, feathered, grid, grow
from ..media.images import resize, size_of
from ..memory.finishing import Finished
from ..store.records import Frames
from .intake import Intake
from .step import Job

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

    left: int
    top: int
    size: Size
    full: Size
    working: Size

    @classmethod
    def around(cls, missing: np.ndarray, full: Size) -> "Window":
        """The window around a working-size mask. The model gets no more pixels than a frame of the working size has."""
        box = cv2.boundingRect(missing.view(np.uint8))
        corner, extent = np.reshape(box, (2, 2)) * np.divide(full, size_of(missing))
        width, height = np.minimum(np.maximum(_CONTEXT * extent, _LEAST_SIDE), full).astype(int).tolist()
        left, top = (corner + (extent - (width, height)) / 2).clip(0, np.subtract(full, (width, height))).astype(int)
        return cls(left, top, (width, height), full, grid(missing.size, (width, height)))

    @property
    def region(self) -> tuple[slice, slice]:
        return np.s_[self.top : self.top + self.size[1], self.left : self.left + self.size[0]]

    def of(self, picture: np.ndarray) -> np.ndarray:
        """The window's part of a whole picture of any size, at the size for the model."""
        return resize(resize(picture, self.full)[self.region], self.working)

    def cameras(self, path: CameraPath) -> CameraPath:
        """The same cameras, with lenses that see only the window."""
        in_pixels = path.intrinsics * np.tile(self.full, 2) - (0, 0, self.left, self.top)
        return CameraPath(path.camera_to_world, in_pixels / np.tile(self.size, 2))

    def plate(self, frames: Iterable[Finished]) -> Plate:
        crops = [(self.of(frame.picture), self.of(frame.missing.astype(np.float32)) > 0) for frame in frames]
        return Plate(*map(np.stack, zip(*crops, strict=True)))

    def laid_back(self, frame: Finished, generated: np.ndarray, original: bool) -> Finished:
        """A frame with its missing pixels from the model's picture, less the tint that a model gives all it copies."""
        if not (missing := self.of(frame.missing.astype(np.float32)) > 0).any():
            return frame
        generated, picture = resize(generated, self.working).astype(np.float32), resize(frame.picture, self.full).copy()
        if (ring := grow(missing, _RING) & ~grow(missing, _FEATHER)).any():
            generated += np.median(self.of(picture)[ring] - generated[ring], axis=0)
        share = cv2.resize(feathered(missing, _FEATHER + 1), self.size)
        patch = resize(np.rint(generated).clip(0, 255).astype(np.uint8), self.size)
        picture[self.region] = cv2.blendLinear(patch, picture[self.region], share, 1 - share)
        changed = frame.changed | grow(frame.missing, _FEATHER)
        return replace(frame, picture=picture, changed=changed, missing=frame.missing & (not original))


@dataclass(frozen=True, kw_only=True)
class InpaintingJob(Job):
    """A job whose frames exist already, but for some pixels. Their poses and depth are known, and need no measuring."""

    write: Callable[[Chunk], Frames]
    """Lays the generated pixels into the frames, and writes their record."""

    def record(self, chunk: Chunk, intake: Intake, scratch: Path | None) -> Frames:
        return self.write(chunk)
