"""All that can be refused before a script runs. No model has to be loaded for it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from pathlib import Path

from ..camera.script import EditStep, Move, ScriptError, Step, follow
from ..camera.script.motions import Surroundings
from ..engine import loop
from ..world import World
from .edit_steps import check_edits
from .plan import Plan
from .route import fitted
from .settings import Models


@dataclass(frozen=True)
class Abilities:
    """What the checks must know of the models."""

    needs_depth: bool
    has_predictor: bool
    has_editor: bool

    @classmethod
    def of(cls, models: Models) -> "Abilities":
        needs_depth = getattr(models.generator, "needs_depth", False)
        return cls(needs_depth, models.predictor is not None, models.editor is not None)


def check_script(world: World, plan: Plan, folder: Path, abilities: Abilities) -> None:
    world, steps = fitted(world, plan.steps, quiet=True)
    plan = replace(plan, steps=steps)
    path = follow(plan.steps, world.asked_path, Surroundings(world.memory.down))
    check_edits(plan.steps, folder, abilities.has_editor, world.size)
    _check_fades(world, plan)
    cuts = {frame for frame, step in _timed(plan) if isinstance(step, Move) and step.cuts}
    chunks = (
        path[start : end + 1] for start, end in pairwise(accumulate(plan.chunks(), initial=0)) if start not in cuts
    )
    loop.check_depth(abilities, world.memory, chunks, abilities.has_predictor)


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
