"""Turns the editor's keys and buttons into script text. Only the step concerned is rewritten."""

import math
import random
import re
from dataclasses import replace

from pydantic import BaseModel, ConfigDict, Field

from ..camera.script import EditStep, Move, ScriptError, Step, parse_script, read_steps
from ..camera.script.motions import AXIS_WORDS, Cut, Glide, GoBack, Loop, number_words, pivot_distance
from ..errors import InputError
from ..limits import MAX_FRAMES
from .course import Course

TAP_FRAMES = 16
"""How many frames one key press adds. Three presses then fill a chunk."""
_TAP_AMOUNTS = {"forward": 1.0, "strafe": 1.0, "rise": 0.5, "turn": 15.0, "tilt": 10.0, "orbit": 15.0, "roll": 5.0}
"""The metres or degrees of one key press. They stay within the speeds at which the released weights were run."""
_TAP_ZOOM = 1.25
"""The factor by which one key press zooms. Three presses about double the focal length."""
_TAPS = {"hold": ("forward", 0.0), "zoom in": ("zoom", 1.0), "zoom out": ("zoom", -1.0)} | {
    words: (axis, sign * _TAP_AMOUNTS[axis])
    for axis, both in (AXIS_WORDS | {"roll": ("roll right", "roll left")}).items()
    for words, sign in zip(both, (1, -1), strict=True)
}
_RETURN_FRAMES = 3 * TAP_FRAMES + 1
"""The length of a return or a loop: one chunk."""
_SEEDS = 10**6
"""A re-roll draws a seed below this, so that it is short enough to read."""
_PLACEHOLDER = f"\nhold for {TAP_FRAMES + 1} frames # until you add a move"
"""A script can't end on `handheld`, which needs a move to shake. So the editor puts this one after it."""
_STEP_OR_COMMENT = re.compile(r'(?:#|//).*|((?:"[^"]*"|(?!//)[^,;#\n])+)')
"""Splits text that can't be parsed into steps, at the commas, semicolons and line ends outside quotes."""


class KeyPress(BaseModel):
    """A key or a button of the editor. Each `action` reads only the fields that it needs."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    action: str = Field(max_length=20)
    blend: bool = False
    """Whether a move's key joins the last move, which keeps its length, instead of adding one."""
    frame: int = Field(0, ge=0, le=MAX_FRAMES)
    """The frame to go back to or to cut to."""
    point: tuple[float, float] = (0.5, 0.5)
    """The point to look at, as fractions of the last view."""
    file: str = ""
    """The picture that is to become an edit."""
    step: int = Field(0, ge=0)
    """The number of the step to re-roll, or to pick a take of."""
    seed: int | None = Field(None, ge=0, lt=2**64)
    """The seed of the take to pick. None stands for the node's own seed."""


def steer(course: Course, key: KeyPress) -> str:
    """Give the script as it is after a key press. Pressing a move's key again lengthens that move.

    Only `remove` works on a script with a mistake; the other keys raise that mistake.
    """
    if key.action in ("reroll", "pick"):
        return _reseeded(course, key)
    script = course.draft.text.removesuffix(_PLACEHOLDER)
    script = _without_last(script, course) if key.action == "remove" else _with_step(script, course, key)
    ends_on_shake = _parses(script + _PLACEHOLDER) and not _parses(script) and "handheld" in script.lower()
    return script + _PLACEHOLDER * ends_on_shake


def _parses(script: str) -> bool:
    try:
        return bool(parse_script(script))
    except ScriptError:
        return False


def _with_step(script: str, course: Course, key: KeyPress) -> str:
    # A move that is added for the purpose tells which switches are on at the end.
    *steps, after = read_steps(f"{script}\nhold", course.draft.frames)
    assert isinstance(after, Move)
    if key.action in _TAPS:
        return _tap(script, course, steps, after, key)
    lines = {
        "go back": Move(GoBack(key.frame, "" if after.smooth else "ease"), _RETURN_FRAMES).words,
        "loop": Move(Loop(), _RETURN_FRAMES).words,
        "cut": Move(Cut(key.frame), 2).words,
        "look at": Move(Glide(target=(round(key.point[0], 2), round(key.point[1], 2))), 2 * TAP_FRAMES + 1).words,
        "picture": EditStep(image=key.file).text,
        "smooth": "smooth off" if after.smooth else "smooth",
        "handheld": "handheld off" if after.shake else "handheld",
    }
    if key.action not in lines:
        actions = ", ".join([*_TAPS, *lines, "remove", "reroll", "pick"])
        raise InputError(f"The action is one of {actions}; not {key.action!r}.")
    return _append(script, lines[key.action])


def _tap(script: str, course: Course, steps: list[Step], after: Move, key: KeyPress) -> str:
    """Add a move's key to the script: to the last move if it can join that, or else as a move of its own."""
    (axis, amount), last = _TAPS[key.action], steps[-1] if steps else None
    *_, begins, ends = course.start, *course.joins[: len(steps) + 1]
    if isinstance(last, Move) and isinstance(glide := last.motion, Glide):
        further = _with_radius(_added(glide, axis, amount), course, begins)
        turns_twice = glide.target and axis in ("turn", "tilt", "orbit")  # `look at` does its own turning.
        if key.blend and amount and not turns_twice:
            return _rewrite(script, replace(last, motion=further))
        tapped = replace(_added(Glide(), axis, (last.frames - 1) / TAP_FRAMES * amount), radius=glide.radius)
        if last == replace(after, motion=tapped, frames=last.frames) and not last.seconds:
            return _rewrite(script, replace(last, motion=further, frames=last.frames + TAP_FRAMES))
    move = Move(_with_radius(_added(Glide(), axis, amount), course, ends), TAP_FRAMES + 1)
    return _append(script if script.strip() else "smooth", move.words)


def _added(glide: Glide, axis: str, amount: float) -> Glide:
    """Add metres or degrees to one axis of a move. A zoom's amount counts key presses, each of which multiplies it."""
    if axis == "zoom" and glide.lens:
        return replace(glide, lens=round(glide.lens * _TAP_ZOOM**amount, 1))
    if axis == "zoom":
        presses = math.log(glide.zoom, _TAP_ZOOM) + amount
        factor = round(_TAP_ZOOM ** abs(presses), 2)  # So that it reads well, whether it zooms in or out.
        return replace(glide, zoom=factor if presses > 0 else 1 / factor)
    glide = replace(glide, **{axis: round(getattr(glide, axis) + amount, 6)})
    return glide if glide.orbit else replace(glide, pivot=Glide.pivot, radius=None)


def _with_radius(glide: Glide, course: Course, frame: int) -> Glide:
    """Give an orbit from that frame the radius that it is drawn with, so that depth found later can't change it."""
    if not glide.orbit or glide.radius is not None:
        return glide
    distance = pivot_distance(glide.pivot, course.path[: frame + 1], course.around)
    return replace(glide, radius=float(f"{distance:.3g}"))


def _reseeded(course: Course, key: KeyPress) -> str:
    if not course.rolls(key.step):
        raise InputError(f"Step {key.step + 1} has no seed.")
    step, seed = course.steps[key.step], key.seed if key.action == "pick" else random.randrange(1, _SEEDS)
    assert isinstance(step, (Move, EditStep))
    return _rewrite(course.draft.text, replace(step, seed=seed))


def _without_last(script: str, course: Course) -> str:
    """Remove the last step, which may also be a switch or a mistake."""
    start, end = next((step.span for step in reversed(course.steps) if step.span[1] <= len(script)), (0, 0))
    for found in _STEP_OR_COMMENT.finditer(script, end):
        if (found[1] or "").strip():
            start, end = found.start(), found.start() + len(found[1].rstrip())
    return (script[:start].rstrip(",; \t\r\n") + script[end:].lstrip(",;")).rstrip(" ")


def _rewrite(script: str, step: Move | EditStep) -> str:
    """Put a changed step in the place of its old text."""
    before, after = script[: step.span[0]], script[step.span[1] :]
    if isinstance(step, EditStep):
        return before + step.text + after
    words = step.words
    if step.seconds:
        words = words.replace(f"for {step.frames} frames", f"for {number_words(step.seconds)} seconds")
    # A move has the switches that are on before it. Any others are its own, and must be written out again.
    *_, plain = read_steps(before + "hold")
    assert isinstance(plain, Move)
    if step.smooth and not plain.smooth:
        words += " smooth"
    if step.shake != plain.shake:
        shake = step.shake
        words += f" handheld {number_words(shake.strength)} seed {shake.seed}" if shake else " handheld off"
    return before + words + after


def _append(script: str, step: str) -> str:
    return f"{script.rstrip()}\n{step}" if script.strip() else step
