"""All that can be refused before a script runs. No model has to be loaded for it."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

from ..camera.script import EditStep, Move, ScriptError, Step
from ..engine.chunking import Plan
from ..world import World
from .edit_steps import check_edits
from .models import Models


@dataclass(frozen=True)
class Abilities:
    """Which models a run will have, as far as checking its script needs to know before they are loaded."""

    needs_depth: bool
    has_predictor: bool
    has_editor: bool

    @classmethod
    def of(cls, models: Models) -> "Abilities":
        needs_depth = getattr(models.generator, "needs_depth", False)
        return cls(needs_depth, models.predictor is not None, models.editor is not None)


def check_script(world: World, plan: Plan, folder: Path, abilities: Abilities) -> None:
    """Refuse a script that can't be run from this world, with models that have these abilities."""
    world.check_moves(plan, abilities.needs_depth, abilities.has_predictor)
    check_edits(plan.steps, folder, abilities.has_editor, world.size)
    _check_fades(world, plan)


def _timed(plan: Plan) -> Iterator[tuple[int, Step]]:
    """Each step, with the number of frames that those before it add."""
    lengths = (step.frames - 1 if isinstance(step, Move) else 0 for step in plan.steps)
    return zip(accumulate(lengths, initial=0), plan.steps, strict=False)


def _check_fades(world: World, plan: Plan) -> None:
    fading = world.memory.fading
    ends = fading.frame + fading.fade + 1 - len(world) if fading else 0
    for frame, step in _timed(plan):
        if isinstance(step, EditStep):
            if frame < ends:
                problem = (
                    f"comes {ends - frame} frames before a grade has faded in. Shorten the fade, or move on first."
                )
                raise ScriptError(f"The step {step.text} {problem}", step.span)
            ends = frame + step.fade
