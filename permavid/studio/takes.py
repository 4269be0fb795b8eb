"""What earlier runs have made of a script, step by step. The runner decides what counts as made."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from ..camera.script import EditStep, Move, Step
from ..engine.chunking import Position
from ..media.filters import grid
from ..media.images import resize
from ..store import history
from ..store.records import Edit, Frames, segments_of
from ..store.take import Take
from ..story import Run
from ..world import World
from .scene import picture_address

_THUMBNAIL_PIXELS = 128 * 72

_reached: WeakKeyDictionary[World, World] = WeakKeyDictionary()
"""For each start, the world that was last built from its takes. Building one reads all its frames."""


def can_reroll(step: Step) -> bool:
    """Whether a seed has any part in the step."""
    return not step.cuts if isinstance(step, Move) else isinstance(step, EditStep) and bool(step.prompt)


@dataclass(frozen=True)
class MadeTakes:
    run: Run
    """With the node's world, models and settings, and no steps."""
    takes: tuple[Take, ...]

    def reached(self, steps: Sequence[Step]) -> tuple[World, Position]:
        """The world that a run of these steps would go on from, and how far into them that is."""
        start, (records, at) = self.run.world, self._reusable(steps)
        if at == Position():
            return start, at
        last = _reached.get(start, start)
        if last.memory.records != records:
            on_the_way = records[: len(last.memory.records)] == last.memory.records
            last = _reached[start] = (last if on_the_way else start).with_history(records)
        return last, at

    def of_steps(self, steps: Sequence[Step]) -> list[list[dict[str, Any]]]:
        """JSON-ready: for each step that a run has reached, every take that follows the steps before it as they are.

        A seed is text, since JavaScript's numbers can't hold them all, or None for the node's own.
        """
        reached = min(self._reusable(steps)[1].step + 1, len(steps))
        return [list(self._of_last(steps[: number + 1])) for number in range(reached)]

    def _of_last(self, steps: Sequence[Step]) -> Iterator[dict[str, Any]]:
        if not isinstance(step := steps[-1], (Move, EditStep)):
            return
        for seed in [None, *self._seeds] if can_reroll(step) else [step.seed]:
            if (other := replace(step, seed=seed)).text in self._texts:
                records, at = self._reusable([*steps[:-1], other])
                if at.step == len(steps):
                    picture = resize(_last_picture(records), grid(_THUMBNAIL_PIXELS, self.run.world.size))
                    named = None if seed is None else str(seed)
                    yield {"seed": named, "picture": picture_address(picture), "chosen": seed == step.seed}

    def _reusable(self, steps: Sequence[Step]) -> tuple[history.History, Position]:
        return replace(self.run, plan=replace(self.run.plan, steps=tuple(steps))).reusable(self.takes)

    @cached_property
    def _steps(self) -> list[history.MadeStep]:
        return [step for take in self.takes for step in history.steps_of(take.records)]

    @cached_property
    def _texts(self) -> set[str]:
        return {step.text for step in self._steps}

    @cached_property
    def _seeds(self) -> list[int]:
        return sorted({step.seed for step in self._steps if step.seed is not None})


def _last_picture(records: history.History) -> np.ndarray:
    last = records[-1]
    if isinstance(last, Edit):
        return last.segment.read("rgb", 0)
    assert isinstance(last, Frames)
    return segments_of(last)[0].read("rgb", len(last) - 1)
