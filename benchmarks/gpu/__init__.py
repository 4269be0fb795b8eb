"""Time and VRAM of full-size models with random weights. Each table is a module with `measure`, which yields rows."""

import gc
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import torch

from permavid.generation.architecture import Architecture
from permavid.media.filters import Size

from ..speed.support.sizes import DEPTH_SMALL, VAE_WIDTH, WAN_1_3B, WAN_14B

GPU = torch.device("cuda")
SIZE = (832, 480)


@dataclass(frozen=True)
class Scale:
    """The device, and the sizes of the pictures and the models. The defaults are the real ones."""

    device: torch.device = GPU
    size: Size = SIZE
    footage_size: Size = (1920, 1080)
    frames: int = 49
    small: Architecture = WAN_1_3B
    large: Architecture = WAN_14B
    vae_width: int = VAE_WIDTH
    depth_network: tuple[int, int, int, tuple[int, ...]] = DEPTH_SMALL


_TINY_WAN = Architecture(width=128, feed_forward=64, blocks=2, vace_blocks=1)
TINY = Scale(torch.device("cpu"), (96, 48), (192, 96), 5, _TINY_WAN, _TINY_WAN, 4, (16, 12, 32, (8, 8, 32, 32)))
"""Sizes at which a CPU shows in seconds that a table runs. Its times mean nothing."""


@dataclass(frozen=True)
class Options:
    authors: Path | None = None
    """A checkout of the authors' repository."""
    scale: Scale = Scale()


def now() -> float:
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter()


class Seconds(NamedTuple):
    step: float
    setup: float
    """What the first step took more: moving weights, the camera's features, choosing or compiling kernels."""
    rest: float


@dataclass
class Watch:
    """Times a chunk whose first step warms up, and whose last step counts for all."""

    began: float = field(default_factory=now)
    marks: list[float] = field(default_factory=list)
    """The start of the first step, then the end of each."""

    def mark(self, *progress: object) -> None:
        self.marks.append(now())

    def read(self) -> Seconds:
        step, sampling = self.marks[-1] - self.marks[-2], self.marks[-1] - self.marks[0]
        return Seconds(step, sampling - step * (len(self.marks) - 1), now() - self.began - sampling)


@contextmanager
def card_of(gigabytes: float | None) -> Iterator[int]:
    """Leave only so much of the GPU free, and start counting its peak. Gives the bytes that are held for that."""
    gc.collect()
    torch.cuda.empty_cache()
    spare = torch.cuda.mem_get_info()[0] - int(gigabytes * 1e9) if gigabytes else 0
    ballast = torch.empty(max(spare, 0), dtype=torch.uint8, device=GPU)
    torch.cuda.reset_peak_memory_stats()
    yield ballast.nbytes


def peak(held: int = 0) -> str:
    return f"{(torch.cuda.max_memory_allocated() - held) / 1e9:.1f} GB"
