"""Dividing a script's moves into chunks.

A video model does badly on a clip much shorter than those that it was trained on, so short moves share a chunk. The
next chunk depends only on what is left of the script, which makes a resumed run the same as an unbroken one.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise

from ..camera import CameraPath
from ..camera.script import Move, PromptStep, Step
from ..errors import InputError
from ..store.recipe import Part
from ..strides import WAN, Strides

CHUNK_FRAMES = 49
"""The default length of a chunk, which is the one that the released weights were run at."""


@dataclass(frozen=True)
class Chunking:
    """The lengths of chunk that a generator can make: up to `longest` frames, and fitting its frame rule."""

    longest: int = CHUNK_FRAMES
    strides: Strides = WAN

    def __post_init__(self) -> None:
        if self.longest < (least := self.strides.padded(2)):
            raise InputError(f"A chunk needs at least {least} frames, not {self.longest}.")

    @classmethod
    def of(cls, generator: object, chunk_frames: int | None = None) -> "Chunking":
        """The lengths for a generator: up to `chunk_frames`, or else up to the length that it was trained at."""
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

    def spans(self, frames: int) -> list[tuple[int, int]]:
        """Divide so many new frames into chunks. Each is given by how many are made before it, and after it."""
        joins = [0]
        while left := frames - joins[-1]:
            joins.append(joins[-1] + self.first(left))
        return list(pairwise(joins))

    def split(self, path: CameraPath) -> list[CameraPath]:
        """Divide a path into chunks of about equal length, each starting at the last pose of the one before."""
        return [path[start : end + 1] for start, end in self.spans(len(path) - 1)]


@dataclass(frozen=True, order=True)
class Position:
    """How far a script has got: the step that is under way, and how many of its frames are made."""

    step: int = 0
    frames: int = 0


@dataclass(frozen=True)
class Plan:
    """A script's steps, with the chunk lengths and the seed by which its moves are filmed."""

    steps: tuple[Step, ...]
    chunking: Chunking
    seed: int = 0

    def seed_of(self, step: Step) -> int:
        return self.seed if isinstance(step, PromptStep) or step.seed is None else step.seed

    def next_chunk(self, at: Position) -> tuple[Part, ...]:
        """The parts of the moves from `at` on that are sampled together."""
        ahead, group = self._moves_ahead(at), 0
        lengths = [move.frames - 1 - (0 if number else at.frames) for number, move in enumerate(ahead)]
        short = self.chunking.most / 2
        for number, length in enumerate(lengths):
            fills_up = length < short and group + length <= self.chunking.most
            if group >= short and not fills_up and sum(lengths[number:]) >= short:
                break
            group += length
        return self.parts(at, self.chunking.first(group))

    def parts(self, at: Position, frames: int) -> tuple[Part, ...]:
        """The parts of moves that make up the next so many frames, or as many of them as can share a chunk."""
        parts, start = [], at.frames
        for move in self._moves_ahead(at):
            if not frames:
                break
            parts.append(Part(step=move.text, start=start, end=min(start + frames, move.frames - 1)))
            frames, start = frames - parts[-1].frames, 0
        return tuple(parts)

    def after(self, at: Position, parts: Sequence[Part]) -> Position:
        """Where the script has got to once these parts of its steps are made."""
        last = self.steps[number := at.step + len(parts) - 1]
        ended = not isinstance(last, Move) or parts[-1].end == last.frames - 1
        return Position(number + 1) if ended else Position(number, parts[-1].end)

    def chunks(self, at: Position = Position()) -> Iterator[int]:  # noqa: B008
        """How many frames each chunk from `at` on adds."""
        while at.step < len(self.steps):
            if not isinstance(self.steps[at.step], Move):
                at = Position(at.step + 1)
            else:
                parts = self.next_chunk(at)
                at = self.after(at, parts)
                yield sum(part.frames for part in parts)

    def _moves_ahead(self, at: Position) -> list[Move]:
        """The moves from `at` on that could share a chunk: those before the next edit, cut or change of seed."""
        # Each move adds at least one frame, so two chunks' worth of moves is as far as the choice can depend on.
        moves: list[Move] = []
        for step in islice(self.steps, at.step, at.step + 2 * self.chunking.most):
            if not isinstance(step, Move) or self.seed_of(step) != self.seed_of(self.steps[at.step]):
                break
            if step.cuts:
                return moves or [step]
            moves.append(step)
        return moves
