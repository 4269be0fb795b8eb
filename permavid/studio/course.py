"""Works out where a script takes the camera, even while it is unfinished. The poses come from the code that runs it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple

from ..camera import CameraPath
from ..camera.script import EditStep, Move, ScriptError, Step, at_rate, follow, parse_script, read_steps
from ..camera.script.motions import Surroundings, gravity
from ..camera.trajectory import DEFAULT_MOVE_FRAMES
from ..engine.chunking import Chunking, Position
from ..errors import InputError
from ..limits import MAX_FRAMES
from ..strides import WAN_FPS
from ..world import World
from .scene import surroundings_of
from .takes import MadeTakes, can_reroll

MOST_STEPS = 500
"""How many steps the editor draws. Each costs a little on every key press; a run has no such limit."""
NEEDS_WORLD = " To use the frames before this script, connect `world` to this node."
_UNSEEN = "The frames before this script aren't known here, so the map stops at a move that needs them."


@dataclass(frozen=True)
class Draft:
    """The text of a script that may be unfinished. `frames` is the length of a move that names none."""

    text: str
    frames: int = DEFAULT_MOVE_FRAMES
    path_only: bool = False
    """Whether the script becomes one camera path, and so can hold no edits."""
    lacks_world: bool = False
    """Whether its node has no world wired to it, and so refuses a move that needs the frames before the script."""


@dataclass(frozen=True, kw_only=True)
class Context:
    """What the editor knows of the world, the models and the earlier runs around a script."""

    world: World | None = None
    """The latest world before the script that has been made. Without one, the camera starts at the origin."""
    earlier: tuple[Draft, ...] = ()
    """The scripts between that world and this one."""
    known: bool = True
    """False if the camera has also made moves that nothing here tells of."""
    chunking: Chunking = field(default_factory=Chunking)
    takes: MadeTakes | None = None
    check_edit: Callable[[EditStep], object] = lambda step: None
    """Raises an InputError for an edit that a run would refuse."""


class _Followed(NamedTuple):
    steps: list[Step]
    path: CameraPath
    mistake: ScriptError | None


@dataclass(frozen=True)
class Course:
    """A draft's steps and camera path, as far as they can be worked out in its context."""

    draft: Draft
    context: Context
    steps: tuple[Step, ...]
    """The steps before the first mistake."""
    path: CameraPath
    """The asked pose of every frame before the script, and then of the script's own frames."""
    start: int
    """The frame that the script starts from."""
    made: World | None
    """The world after as much of the script as earlier takes already hold."""
    around: Surroundings
    known: bool
    """Whether all of the camera's moves before the script are known."""
    mistake: ScriptError | None
    refusals: tuple[ScriptError, ...]
    """An error for each edit that is well written, but can't be carried out."""
    doubt: str | None
    """Why the path ends early, if not for a mistake."""

    @classmethod
    def of(cls, draft: Draft, context: Context) -> Course:
        past, known = _past(context)
        steps, mistake = _steps_before_mistake(draft, len(past), context)
        doubt = f"The map and the counts show the first {MOST_STEPS} steps." if len(steps) > MOST_STEPS else None
        del steps[MOST_STEPS:]
        refusals = tuple(filter(None, (_refusal(step, context) for step in steps)))
        runnable = [step for step in steps if not refusals or step.span < refusals[0].span]
        made, at = context.takes.reached(runnable) if context.takes else (context.world, Position())
        # A move that is under way is worked out from the world that it began in.
        begun = made.rewind(len(made) - at.frames) if made and at > Position() else None
        around = _surroundings(begun or context.world)
        rest = _follow(steps[at.step :], begun.asked_path if begun else past, around)
        if rest.mistake:
            mistake, doubt = (rest.mistake, None) if known else (mistake, _UNSEEN)
        if draft.lacks_world and not mistake and (alone := _follow(steps, CameraPath.origin(), None).mistake):
            mistake = ScriptError(f"{alone}{NEEDS_WORLD}", alone.span)
        steps, start = steps[: at.step] + rest.steps, len(past) - 1
        return cls(draft, context, tuple(steps), rest.path, start, made, around, known, mistake, refusals, doubt)

    @property
    def joins(self) -> list[int]:
        """The frame that each step starts from, and then the last frame."""
        lengths = (step.frames - 1 if isinstance(step, Move) else 0 for step in self.steps)
        return list(accumulate(lengths, initial=self.start))

    def rolls(self, number: int) -> bool:
        """Tell whether there is a step of this number whose result depends on a seed."""
        return number < len(self.steps) and can_reroll(self.steps[number])


def _surroundings(world: World | None) -> Surroundings:
    return surroundings_of(world) if world else Surroundings(gravity(CameraPath.origin()))


def _past(context: Context) -> tuple[CameraPath, bool]:
    """Give the camera's path before the script, and tell whether that is all of it."""
    past, known, count = context.world.asked_path if context.world else CameraPath.origin(), context.known, 0
    for draft in context.earlier:
        steps, mistake = _steps_before_mistake(draft, len(past), context)
        followed = _follow(steps[: MOST_STEPS - count], past, _surroundings(context.world))
        past, count = followed.path, count + len(followed.steps)
        known = known and not mistake and len(followed.steps) == len(steps)
    return past, known


def _follow(steps: list[Step], past: CameraPath, around: Surroundings | None) -> _Followed:
    """Follow the steps up to the first one that can't be made."""
    try:
        path = follow(steps, past, around)
    except ScriptError as error:
        before = [step for step in steps[:-1] if step.span < error.span]
        return _follow(before, past, around)._replace(mistake=error)
    return _Followed(steps, CameraPath.concatenate([past, path[1:]]), None)


def _steps_before_mistake(draft: Draft, frames_so_far: int, context: Context) -> tuple[list[Step], ScriptError | None]:
    steps: list[Step] = []
    try:
        for read in read_steps(draft.text, draft.frames):
            (step,) = at_rate([read], context.world.fps if context.world else WAN_FPS)
            if isinstance(step, Move):
                frames_so_far += step.frames - 1
            elif draft.path_only:
                raise ScriptError(
                    "A camera path can't hold an edit or a prompt. Use Run Script, or an Edit node.", step.span
                )
            if frames_so_far > MAX_FRAMES:
                raise ScriptError(f"Here the world passes the limit of {MAX_FRAMES:,} frames.", step.span)
            steps.append(step)
        if steps and "held" in draft.text.lower():  # Only a whole script shows a `handheld` that no move follows.
            parse_script(draft.text, draft.frames)
    except ScriptError as error:
        return steps, error
    return steps, None


def _refusal(step: Step, context: Context) -> ScriptError | None:
    try:
        if isinstance(step, EditStep):
            context.check_edit(step)
    except InputError as error:
        return ScriptError(str(error), step.span)
    return None
