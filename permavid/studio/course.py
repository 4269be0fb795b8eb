"""Where a script that may be unfinished takes the camera. The poses are the runner's own."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple

from ..camera import CameraPath
from ..camera.script import EditStep, Move, ScriptError, Step, follow, read_steps
from ..camera.script.motions import Surroundings, gravity
from ..camera.trajectory import DEFAULT_MOVE_FRAMES
from ..engine.chunking import Chunking, Position
from ..errors import InputError
from ..limits import MAX_FRAMES
from ..world import World
from .scene import surroundings_of
from .takes import MadeTakes

MOST_STEPS = 500
"""Steps that are drawn. Each costs a little on every key press; a run has no such limit."""
NEEDS_WORLD = " To use the frames before this script, connect `world` to this node."
_UNSEEN = "The frames before this script aren't known here, so the map stops at a move that needs them."


@dataclass(frozen=True)
class Draft:
    """A script that may be unfinished. `frames` is the length of a move that names none."""

    text: str
    frames: int = DEFAULT_MOVE_FRAMES
    path_only: bool = False
    """It becomes one camera path, and so holds no edits."""
    detached: bool = False
    """Its path is planned with no world, and then laid onto the current view."""


@dataclass(frozen=True, kw_only=True)
class Context:
    """What is known around a script."""

    world: World | None = None
    """The latest world before the script that has been made. Without one, the camera starts at the origin."""
    earlier: tuple[Draft, ...] = ()
    """The scripts between that world and this one."""
    known: bool = True
    """False if the camera has also made moves that nothing here tells of."""
    chunking: Chunking = field(default_factory=Chunking)
    takes: MadeTakes | None = None
    result: World | None = None
    """What a run of this very script gave, for a node that keeps no takes."""
    check_edit: Callable[[EditStep], object] = lambda step: None
    """Raises for an edit that a run would refuse."""


class _Followed(NamedTuple):
    steps: list[Step]
    path: CameraPath
    mistake: ScriptError | None


@dataclass(frozen=True)
class Course:
    draft: Draft
    context: Context
    steps: tuple[Step, ...]
    """Those before the first mistake."""
    path: CameraPath
    """As it is asked: every frame before the script, and then the script's."""
    start: int
    """The frame that the script starts from."""
    made: World | None
    """The world, with as much of the script as a run would not make again."""
    around: Surroundings
    known: bool
    mistake: ScriptError | None
    refusals: tuple[ScriptError, ...]
    """Of edits that are well written, but can't be carried out."""
    doubt: str | None
    """Why the path ends early, if not for a mistake."""

    @classmethod
    def of(cls, draft: Draft, context: Context) -> Course:
        past, known = _past(context)
        steps, mistake = _steps_before_mistake(draft, len(past))
        doubt = f"The map and the counts show the first {MOST_STEPS} steps." if len(steps) > MOST_STEPS else None
        del steps[MOST_STEPS:]
        refusals = tuple(filter(None, (_refusal(step, context) for step in steps)))
        made, at = _made([step for step in steps if not refusals or step.span < refusals[0].span], context)
        # A move that is under way is worked out from the world that it began in.
        begun = made.rewind(len(made) - at.frames) if made and at > Position() else None
        around = _surroundings(begun or context.world)
        rest = _follow(draft, steps[at.step :], begun.asked_path if begun else past, around)
        if rest.mistake:
            mistake, doubt = (rest.mistake, None) if known else (mistake, _UNSEEN)
        steps, start = steps[: at.step] + rest.steps, len(past) - 1
        return cls(draft, context, tuple(steps), rest.path, start, made, around, known, mistake, refusals, doubt)

    @property
    def joins(self) -> list[int]:
        """The frame that each step starts from, and then the last frame."""
        lengths = (step.frames - 1 if isinstance(step, Move) else 0 for step in self.steps)
        return list(accumulate(lengths, initial=self.start))


def _surroundings(world: World | None) -> Surroundings:
    return surroundings_of(world) if world else Surroundings(gravity(CameraPath.origin()))


def _past(context: Context) -> tuple[CameraPath, bool]:
    """The path before a script, and whether that is all of it."""
    past, known, count = context.world.asked_path if context.world else CameraPath.origin(), context.known, 0
    for draft in context.earlier:
        steps, mistake = _steps_before_mistake(draft, len(past))
        followed = _follow(draft, steps[: MOST_STEPS - count], past, _surroundings(context.world))
        past, count = followed.path, count + len(followed.steps)
        known = known and not mistake and len(followed.steps) == len(steps)
    return past, known


def _made(steps: Sequence[Step], context: Context) -> tuple[World | None, Position]:
    if context.result and len(steps) < MOST_STEPS:
        return context.result, Position(len(steps))
    return context.takes.reached(steps) if context.takes else (context.world, Position())


def _follow(draft: Draft, steps: list[Step], past: CameraPath, around: Surroundings) -> _Followed:
    """As many steps as can be made."""
    try:
        path = follow(steps, CameraPath.origin()).starting_at(past) if draft.detached else follow(steps, past, around)
    except ScriptError as error:
        before = [step for step in steps[:-1] if step.span < error.span]
        return _follow(draft, before, past, around)._replace(mistake=error)
    return _Followed(steps, CameraPath.concatenate([past, path[1:]]), None)


def _steps_before_mistake(draft: Draft, frames_so_far: int) -> tuple[list[Step], ScriptError | None]:
    steps: list[Step] = []
    try:
        for step in read_steps(draft.text, draft.frames):
            if isinstance(step, Move):
                frames_so_far += step.frames - 1
            elif draft.path_only:
                raise ScriptError(
                    "A camera path can't hold an edit or a prompt. Use Run Script, or an Edit node.", step.span
                )
            if frames_so_far > MAX_FRAMES:
                raise ScriptError(f"Here the world passes the limit of {MAX_FRAMES:,} frames.", step.span)
            steps.append(step)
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
