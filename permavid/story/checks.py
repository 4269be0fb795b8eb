"""All that can be refused before a script runs. No model has to be loaded for it."""

from dataclasses import dataclass
from pathlib import Path

from ..camera.script import EditStep, Move, ScriptError
from ..engine.chunking import Plan
from ..errors import InputError
from ..media.depth_maps import read_depth
from ..media.filters import Size
from ..media.images import check_orientation, read_image, read_mask
from ..world import World


@dataclass(frozen=True)
class Abilities:
    """Which models a run will have, as far as checking its script needs to know before they are loaded."""

    needs_depth: bool
    has_predictor: bool
    has_editor: bool


def check_script(world: World, plan: Plan, folder: Path, abilities: Abilities) -> None:
    """Refuse a script that can't be run from this world, with models that have these abilities."""
    world.check_moves(plan, abilities.needs_depth, abilities.has_predictor)
    fading = world.memory.fading
    fade_left = fading.frame + fading.fade + 1 - len(world) if fading else 0
    for step in plan.steps:
        if isinstance(step, Move):
            fade_left -= step.frames - 1
        elif isinstance(step, EditStep):
            _check_edit(step, folder, abilities.has_editor, world.size)
            if fade_left > 0:
                problem = f"comes {fade_left} frames before a grade has faded in. Shorten the fade, or move on first."
                raise ScriptError(f"The step {step.text} {problem}", step.span)
            fade_left = step.fade


def _check_edit(step: EditStep, folder: Path, has_editor: bool, size: Size) -> None:
    """Refuse an edit whose files can't be read or whose prompt nothing can carry out."""
    if step.image:
        read_image(folder / step.image)
    elif not has_editor:
        raise InputError(f"The step {step.text} needs an image editor. Give one, or name a ready image.")
    if step.depth:
        check_orientation(f"depth map {step.depth}", read_depth(folder / step.depth, step.depth_kind), size)
    if step.mask:
        if not (mask := read_mask(folder / step.mask)).any():
            raise InputError(f"The mask {step.mask} is empty. Paint the edited region white, or give no mask.")
        check_orientation(f"mask {step.mask}", mask, size)
