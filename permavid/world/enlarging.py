"""Generated frames at a larger size."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..media.filters import Size
from ..media.framing import Framing
from ..media.images import resize
from ..memory import Memory

Upscale = Callable[[np.ndarray], np.ndarray]
"""A model that enlarges a uint8 image by a factor of its own."""


@dataclass(frozen=True)
class Enlarger:
    memory: Memory
    size: Size
    framing: Framing
    upscale: Upscale | None

    def picture(self, frame: int) -> np.ndarray:
        picture = self.memory.frame(frame)
        return resize(self.framing.cut(self.upscale(picture) if self.upscale else picture), self.size)
