"""The interface between the chunk loop and whatever makes the pictures."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ..camera import CameraPath
from ..memory import Memory
from ..strides import WAN, Strides


@dataclass(frozen=True)
class Plate:
    """Existing frames of which only some pixels are to be generated. They may end before the path does."""

    frames: np.ndarray
    touched: np.ndarray
    """T×H×W booleans: the pixels that are to be generated. All others should be kept."""


@dataclass(frozen=True)
class ChunkRequest:
    """Everything that a generator is given in order to make one chunk."""

    memory: Memory
    path: CameraPath
    """As many poses as the generator's strides allow, in the world's coordinates. The first is the current view."""
    prompt: str
    seed: int
    on_step: Callable[[int, int], None] = lambda done, total: None
    """Told of progress within the chunk. It may raise to interrupt."""
    strides: Strides = WAN
    plate: Plate | None = None
    """Existing frames to fill in, which a replay gives. A generator that ignores them makes whole frames."""

    @property
    def first_frame(self) -> np.ndarray:
        return self.memory.image(len(self.memory) - 1)

    def lead_in(self, overlap: int) -> int:
        """How many frames go before the first, for a chunk to share up to `overlap` with the video so far."""
        return self.memory.lead_in(overlap - 1) // self.strides.frames * self.strides.frames


@dataclass(frozen=True)
class Chunk:
    """The frames that a generator has made for a request."""

    frames: np.ndarray
    """uint8 T×H×W×3, one for each pose. The loop drops the first, and resizes the rest to the world's size."""
    depth: np.ndarray | None = None
    """T×H×W in the world's metres, from a generator that knows it. Otherwise the depth predictor runs."""
    original: bool = True
    """False for a preview, which only repeats memory. Such frames are never colour-corrected or remembered."""


class Generator(Protocol):
    """Whatever makes a chunk's frames from a request. It may also have these attributes.

    `chunk_frames`: the length that it was trained at.
    `strides`: its frame rule and size step, if not Wan's, such as `Strides.of("8n+1", 32)`.
    `needs_depth`: true if it can travel only where memory has depth.
    `inpaints`: true if it fills in a request's plate, so that a replay gives it only a window of the frames.
    `identity`: a JSON-ready value. Finished chunks are reused while it stays the same.
    """

    def generate(self, request: ChunkRequest) -> Chunk: ...
