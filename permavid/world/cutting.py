"""A cut: one new frame that shows an earlier frame's view as memory now has it."""

from pathlib import Path

import numpy as np

from ..errors import InputError
from ..generation.generator import ChunkRequest
from ..generation.preview import Preview
from ..memory import Memory
from ..memory.moving import stored
from ..memory.repair import repair
from ..store.recipe import Part, Recipe
from ..store.records import Frames
from ..store.segment import Segment


def checked_frame(memory: Memory, frame: int) -> int:
    """A negative number counts from the end."""
    if not -len(memory) <= frame < len(memory):
        raise InputError(f"The world has {len(memory)} frames, counted from 0, so there is no frame {frame}.")
    return frame % len(memory)


def cut_recipe(frame: int, prompt: str) -> Recipe:
    return Recipe(parts=(Part(step=f"cut to frame {frame}", end=1),), prompt=prompt)


def record_cut(memory: Memory, frame: int, prompt: str, scratch: Path | None) -> Frames:
    """It only repeats memory. Where a global edit has left no colour, it shows what a preview would."""
    view, now = memory.index.path[frame], repair(memory, frame)
    rgb = Preview().generate(ChunkRequest(memory, view, prompt, 0)).frames if memory.relit(frame) else now.rgb[None]
    extra = stored([memory.marks(frame) * ~now.touched]) | {"measured": np.array(memory.index.measured[[frame]])}
    return Frames(
        (Segment.write(scratch, view, rgb, now.depth[None], **extra),), 1, False, cut_recipe(frame, prompt), True
    )
