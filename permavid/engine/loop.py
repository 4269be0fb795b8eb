"""The parts of the chunk loop: dividing a path, padding it, and what each chunk is made with."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from ..camera import CameraPath
from ..errors import InputError
from ..generation.generator import Chunk, ChunkRequest
from ..identity import identity_of
from ..memory import Memory
from ..strides import WAN, Strides
from .intake import Intake

CHUNK_FRAMES = 49
"""The length that the released weights were run at."""


@dataclass(frozen=True)
class Chunking:
    """How long a generator's chunks may be."""

    longest: int = CHUNK_FRAMES
    strides: Strides = WAN

    def __post_init__(self) -> None:
        if self.longest < (least := self.strides.padded(2)):
            raise InputError(f"A chunk needs at least {least} frames, not {self.longest}.")

    @classmethod
    def of(cls, generator: object, chunk_frames: int | None = None) -> "Chunking":
        strides = getattr(generator, "strides", WAN)
        own = getattr(generator, "chunk_frames", None) or max(CHUNK_FRAMES, strides.padded(2))
        return cls(own if chunk_frames is None else chunk_frames, strides)

    @property
    def most(self) -> int:
        """The most frames that a chunk adds."""
        return self.longest - 1 - (self.longest - self.strides.first) % self.strides.frames

    def first(self, frames: int) -> int:
        """How many of these new frames the next chunk adds, so that all its chunks are about equally long."""
        chunks = -(-frames // self.most)
        return min(self.strides.padded(1 + -(-frames // chunks)) - 1, frames)

    def split(self, path: CameraPath) -> list[CameraPath]:
        """Each chunk starts at the last pose of the one before."""
        joins = [0]
        while left := len(path) - 1 - joins[-1]:
            joins.append(joins[-1] + self.first(left))
        return [path[start : end + 1] for start, end in pairwise(joins)]


def check_depth(generator: object, memory: Memory, chunks: Iterable[CameraPath], predicted: bool) -> None:
    """A generator that steers by warping alone would, without depth, sample for minutes and ignore any travel."""
    if not getattr(generator, "needs_depth", False):
        return
    for number, chunk in enumerate(chunks):
        if chunk.travels and not number and not memory.index.inverse_depth[-1].any():
            raise InputError(
                "This generator needs the depth of the current view in order to travel; turning needs none. "
                "Start the world with a depth map or a depth model."
            )
        if chunk.travels and number and not predicted:
            raise InputError("This generator needs the depth of each chunk to travel on from it. Add a depth model.")


def pad(path: CameraPath, strides: Strides = WAN) -> CameraPath:
    """Carry the last motion on to a length that the model takes. The extra frames are dropped afterwards."""
    poses = list(path.camera_to_world)
    while not strides.fits(len(poses)):
        poses.append(poses[-1] @ np.linalg.solve(poses[-2:][0], poses[-1]))
    return CameraPath(poses, path.intrinsics[np.arange(len(poses)).clip(max=len(path) - 1)])


def without_overlap(chunk: Chunk, request: ChunkRequest) -> Chunk:
    """A generator that copies a control video's length returns its frames of overlap too."""
    lead = len(chunk.frames) - len(request.path)
    if lead <= 0 or lead != request.lead_in(lead + 1):
        return chunk
    return replace(
        chunk, frames=chunk.frames[lead:], depth=None if chunk.depth is None else chunk.depth[-len(request.path) :]
    )


def conditions(generator: object, chunk_frames: int | None, intake: Intake) -> dict[str, Any]:
    """The settings of a chunk's recipe."""
    return {"generator": identity_of(generator), "chunk_frames": chunk_frames, **intake.identity}


def chunk_seed(seed: int, first_frame: int) -> int:
    return int(np.random.SeedSequence([seed % 2**64, first_frame]).generate_state(1)[0])
