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
    """T×H×W: the pixels that will be taken from the new chunk."""


@dataclass(frozen=True)
class ChunkRequest:
    memory: Memory
    path: CameraPath
    """As many poses as the generator's strides allow, in the world's coordinates. The first is the current view."""
    prompt: str
    seed: int
    on_step: Callable[[int, int], None] = lambda done, total: None
    """Told of progress within the chunk. It may raise to interrupt."""
    strides: Strides = WAN
    plate: Plate | None = None
    """Given in a replay. A generator may ignore it."""

    @property
    def first_frame(self) -> np.ndarray:
        return self.memory.image(len(self.memory) - 1)

    def lead_in(self, overlap: int) -> int:
        """How many frames go before the first, for a chunk to share up to `overlap` with the video so far."""
        return self.memory.lead_in(overlap - 1) // self.strides.frames * self.strides.frames


@dataclass(frozen=True)
class Chunk:
    frames: np.ndarray
    """uint8 T×H×W×3, one for each pose. The loop drops the first, and resizes the rest to the world's size."""
    depth: np.ndarray | None = None
    """T×H×W in the world's metres, from a generator that knows it. Otherwise the depth predictor runs."""
    original: bool = True
    """False for frames that only repeat memory. They are neither colour-corrected nor warped again."""


class Generator(Protocol):
    """It may also state any of these.

    `chunk_frames`: the length that it was trained at. `strides`: its frame rule and size step, if not Wan's, such as
    `Strides.of("8n+1", 32)`. `needs_depth`: true if it can travel only where memory has depth. `identity`: see
    `identity_of`.
    """

    def generate(self, request: ChunkRequest) -> Chunk: ...
