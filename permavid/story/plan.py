"""From a script's steps to chunks.

A video model does badly on a clip much shorter than those that it was trained on, so short moves share a chunk. The
next chunk depends only on what is left of the script, which makes a resumed run the same as an unbroken one.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from ..camera.script import Move, PromptStep, Step
from ..engine.loop import Chunking
from ..store.recipe import Part


@dataclass(frozen=True, order=True)
class Position:
    """How far a script has got: the step that is under way, and how many of its frames are made."""

    step: int = 0
    frames: int = 0


@dataclass(frozen=True)
class Plan:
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
        """The next so many frames, or as many as can share a chunk."""
        parts, start = [], at.frames
        for move in self._moves_ahead(at):
            if not frames:
                break
            parts.append(Part(step=move.text, start=start, end=min(start + frames, move.frames - 1)))
            frames, start = frames - parts[-1].frames, 0
        return tuple(parts)

    def after(self, at: Position, parts: Sequence[Part]) -> Position:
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
        """Up to the next edit, cut or other seed. Each adds a frame at least, so twice a chunk's worth decides all."""
        moves: list[Move] = []
        for step in islice(self.steps, at.step, at.step + 2 * self.chunking.most):
            if not isinstance(step, Move) or self.seed_of(step) != self.seed_of(self.steps[at.step]):
                break
            if step.cuts:
                return moves or [step]
            moves.append(step)
        return moves
