"""Finds what earlier runs have made of a script, step by step. `Run` decides what counts as made."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

from ..camera.script import EditStep, Move, Step
from ..engine.chunking import Position
from ..media.filters import grid
from ..media.images import resize
from ..store import history
from ..store.history import Take
from ..store.timeline import last_picture
from ..story import Run
from ..world import World
from .scene import picture_address

_THUMBNAIL_PIXELS = 128 * 72
"""The area of a take's picture on its step's card: twice as sharp as it is shown."""

_reached: WeakKeyDictionary[World, World] = WeakKeyDictionary()
"""For each starting world, the one that was last built from its takes. Building one reads all its frames."""


def can_reroll(step: Step) -> bool:
    """Tell whether a step's result depends on a seed."""
    return not step.cuts if isinstance(step, Move) else isinstance(step, EditStep) and bool(step.prompt)


@dataclass(frozen=True)
class MadeTakes:
    """The takes that have been made from a script's starting world, in the order in which they were made."""

    run: Run
    """A run with the node's world, models and settings, and no steps."""
    takes: tuple[Take, ...]
    models_assumed: bool = False
    """Whether the node's models are not loaded, and the run has those of the latest take in their place."""

    def reached(self, steps: Sequence[Step]) -> tuple[World, Position]:
        """Give the world that a run of these steps would go on from, and how far into them that is."""
        start, (records, at) = self.run.world, self._reusable(steps)
        if at == Position():
            return start, at
        last = _reached.get(start, start)
        if last.memory.records != records:
            on_the_way = records[: len(last.memory.records)] == last.memory.records
            last = _reached[start] = (last if on_the_way else start).with_history(records)
        return last, at

    def of_steps(self, steps: Sequence[Step]) -> list[list[dict[str, Any]]]:
        """List as JSON, for each step that a run has reached, the takes that follow the steps before it as they are.

        A seed is text, since JavaScript's numbers can't hold them all, or None for the node's own.
        """
        reached = min(self._reusable(steps)[1].step + 1, len(steps))
        return [list(self._of_last(steps[: number + 1])) for number in range(reached)]

    def _of_last(self, steps: Sequence[Step]) -> Iterator[dict[str, Any]]:
        if not isinstance(step := steps[-1], (Move, EditStep)):
            return
        seeds = {None, *(made.seed for made in self._steps)} if can_reroll(step) else {step.seed}
        versions = {(other := replace(step, seed=seed)).text: other for seed in seeds}
        for other in (versions.pop(made.text) for made in self._steps if made.text in versions):
            records, at = self._reusable([*steps[:-1], other])
            if at.step == len(steps):
                picture = resize(last_picture(records), grid(_THUMBNAIL_PIXELS, self.run.world.size))
                seed = None if other.seed is None else str(other.seed)
                yield {"seed": seed, "picture": picture_address(picture), "chosen": other.seed == step.seed}

    def _reusable(self, steps: Sequence[Step]) -> tuple[history.History, Position]:
        return replace(self.run, plan=replace(self.run.plan, steps=tuple(steps))).reusable(self.takes)

    @cached_property
    def _steps(self) -> list[history.MadeStep]:
        return [step for take in self.takes for step in history.steps_of(take.records)]
