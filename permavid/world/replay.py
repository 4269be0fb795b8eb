"""Filming a shot again along its own path, with every edit in force from the first frame.

Runs of frames that an edit touched are filmed in a working copy of the world, so that each chunk remembers the last. Of
those frames only the touched pixels are taken. All else is the shot's own.
"""

from __future__ import annotations

import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby, pairwise, repeat
from pathlib import Path

import numpy as np

from ..engine.chunking import Chunking
from ..engine.moves import cut_to_frame
from ..engine.step import Engine, chunk_seed, pad
from ..generation.generator import Chunk, ChunkRequest, Generator, Plate
from ..identity import digest
from ..media.files import atomic
from ..media.filters import distance_to, grow
from ..media.images import resize
from ..memory import Memory
from ..memory.moving import stored
from ..memory.repair import repaired_depth, touched_pixels
from ..store.recipe import Recipe
from ..store.records import Frames, segments_of
from ..store.segment import Segment

_FILE_FRAMES = 48
_FEATHER, _RING = 1 / 250, 1 / 40
"""Shares of the picture: inside a touched region's rim it fades in, and outside it the two colours are compared."""


def shot_length(memory: Memory) -> int:
    """The frames before the first cut."""
    return min(memory.cuts, default=len(memory))


@dataclass
class Replay:
    memory: Memory
    prompt: str
    generator: Generator
    chunking: Chunking
    seed: int
    scratch: Path | None
    on_progress: Callable[[float, int], None]
    """Told how many of how many frames are filmed. It may raise to interrupt."""
    journal: Path | None = None
    """A folder that keeps each finished chunk, so that the same replay can be taken up after an interruption."""
    _touches: dict[int, np.ndarray] = field(default_factory=dict)
    _filmed: dict[int, tuple[Segment, int]] = field(default_factory=dict)

    def records(self) -> list[Frames]:
        """The history of the new world."""
        working, runs = self.memory, list(self._runs())
        total = sum(len(run) for run in runs)
        for run in runs:
            working = working.with_frames(cut_to_frame(working, run[0], self._recipe, self.scratch))
            joins = np.cumsum([0, *(len(part) - 1 for part in self.chunking.split(working.index.path[run]))])
            for start, end in pairwise(joins if len(run) > 1 else (0, 0)):
                working = self._film(working, run[start : end + 1], total)
        groups = groupby(range(shot_length(self.memory)), lambda frame: bool(self.memory.index.original[frame]))
        shots = [(original, list(frames)) for original, frames in groups]
        return [
            Frames(tuple(self._segments(frames)), len(frames), original, self._recipe) for original, frames in shots
        ]

    @cached_property
    def _recipe(self) -> Recipe:
        recipe = Recipe.of_step("replay", self.prompt, self.seed, **Engine(self.generator).key)
        start = self.memory.records[0]
        assert isinstance(start, Frames)
        given = start.recipe.found.get("given", len(start)) if start.recipe else len(start)
        return recipe.model_copy(update={"found": {"given": given}})  # How many frames are the user's own.

    def _runs(self) -> Iterator[list[int]]:
        """Frames in the order of filming. Each run starts from a frame that is right already, if there is one."""
        memory, length = self.memory, shot_length(self.memory)
        if relit := [edit.frame for edit in memory.edits if edit.scope == "global" and edit.frame > 0]:
            # The new look is known only from the edited view, so the shot is filmed outwards from there.
            poses, last = memory.index.path.camera_to_world, min(relit[-1], length - 1)
            middle = (
                last if relit[-1] < length else int(np.abs(poses[:length] - poses[relit[-1]]).sum(axis=(1, 2)).argmin())
            )
            yield from (
                run
                for run in (list(range(middle, -1, -1)), list(range(middle, last + 1)))
                if len(run) > 1 or length == 1
            )
        else:
            last = -1
        touched = [frame > last and self._touched(frame).any() for frame in range(length)]
        for wanted, group in groupby(range(length), touched.__getitem__):
            if wanted and (frames := list(group)):
                yield list(range(max(frames[0] - 1, 0), frames[-1] + 1))

    def _touched(self, frame: int) -> np.ndarray:
        if frame not in self._touches:
            self._touches[frame] = np.packbits(touched_pixels(self.memory, frame) | self.memory.relit(frame), axis=1)
        return np.unpackbits(self._touches[frame], axis=1, count=self.memory.size[0]).view(bool)

    def _picture(self, frame: int) -> np.ndarray:
        """With every grade, even one that is still fading in."""
        image = self.memory.image(frame)
        return self.memory.gradings[-1].grade.apply(image) if self.memory.fading else image

    def _film(self, working: Memory, frames: list[int], total: int) -> Memory:
        first = int(frames[0] in self._filmed or not self._touched(frames[0]).any())
        shown = [one.digest for record in self.memory.records for one in segments_of(record)]
        file = self.journal and self.journal / digest(repr((shown, self._recipe, frames)).encode())
        if file and file.exists():
            segment, original = Segment.of_bytes(self.scratch, file.read_bytes()), True
        else:
            segment, original = self._generated(working, frames, first, total)
            if file and original:
                with atomic(file) as partial:
                    shutil.copyfile(segment.file, partial)
        self._filmed |= {frame: (segment, position) for position, frame in enumerate(frames[first:])}
        return working.with_frames(Frames((segment,), len(segment), original))

    def _generated(self, working: Memory, frames: list[int], first: int, total: int) -> tuple[Segment, bool]:
        """The frames from the `first` on, and whether they are more than a preview."""
        path, done = self.memory.index.path[frames], len(self._filmed)
        plate = Plate(np.stack(list(map(self.memory.image, frames))), np.stack(list(map(self._touched, frames))))
        sent = pad(path if len(frames) > 1 else path[[0, 0]], self.chunking.strides)
        request = ChunkRequest(
            working,
            sent,
            self.prompt,
            chunk_seed(self.seed, frames[0]),
            lambda step, steps: self.on_progress(done + len(frames) * step / steps, total),
            self.chunking.strides,
            plate,
        )
        chunk = self.generator.generate(request)
        chunk = Chunk(chunk.frames[-len(sent) :], None, chunk.original)
        rgb = np.stack([_inlaid(*one) for one in zip(plate.frames, chunk.frames, plate.touched, strict=False)])
        seen = self.memory.render(path)
        depth = np.stack(list(map(repaired_depth, repeat(self.memory), frames, plate.touched, seen.depth)))
        invented = np.packbits((plate.touched & ~seen.known & (not chunk.original)).reshape(len(frames), -1), axis=1)
        arrays = rgb[first:], depth[first:]
        return Segment.write(self.scratch, path[first:], *arrays, invented=invented[first:]), chunk.original

    def _segments(self, frames: list[int]) -> Iterator[Segment]:
        for start in range(0, len(frames), _FILE_FRAMES):
            some = frames[start : start + _FILE_FRAMES]
            rgb, depth, marks, invented, edited = map(np.stack, zip(*map(self._final, some), strict=True))
            extra = stored(marks) | {"measured": self.memory.index.measured[some]}
            extra |= {name: bits for name, bits in (("invented", invented), ("edited", edited)) if bits.any()}
            yield Segment.write(self.scratch, self.memory.index.path[some], rgb, depth, **extra)

    def _final(self, frame: int) -> tuple[np.ndarray, ...]:
        """A frame's picture, depth and marks; and as packed bits, its invented and its edited pixels."""
        memory = self.memory
        invented = np.packbits(memory.invented(frame) & memory.index.original[frame])
        segment, position = memory.places[frame]
        edited = segment.read("edited", position) if "edited" in segment.names else np.zeros_like(invented)
        if frame not in self._filmed:
            return self._picture(frame), memory.depth(frame), memory.marks(frame), invented, edited
        segment, position = self._filmed[frame]
        rgb, depth, filled = (segment.read(name, position) for name in ("rgb", "depth", "invented"))
        rgb = memory.gradings[-1].grade.apply(rgb) if memory.fading else rgb
        touched = self._touched(frame)
        return rgb, depth, memory.marks(frame) * ~touched, invented | filled, edited | np.packbits(touched)


def _inlaid(own: np.ndarray, filmed: np.ndarray, touched: np.ndarray) -> np.ndarray:
    """The touched pixels of the new picture in the old one, less the tint that a model gives to all that it copies."""
    filmed, side = resize(filmed, (own.shape[1], own.shape[0])).astype(np.float32), max(touched.shape)
    if (ring := grow(touched, _RING * side) & ~touched).any():
        filmed += np.median(own[ring] - filmed[ring], axis=0)
    share = (distance_to(~touched) / max(_FEATHER * side, 1)).clip(max=1)[..., None]
    return np.rint(share * filmed + (1 - share) * own).clip(0, 255).astype(np.uint8)
