"""Turns the editor's keys into script text."""

from dataclasses import replace

from ..camera.script import Move, Step, read_steps
from ..camera.script.motions import AXIS_WORDS, Glide, GoBack
from ..errors import InputError

TAP_FRAMES = 16
"""Frames that one key press adds, so that three fill a chunk."""
_TAP_AMOUNTS = {"forward": 1.0, "strafe": 1.0, "rise": 0.5, "turn": 15.0, "tilt": 10.0, "orbit": 15.0}
"""Metres or degrees. Over `TAP_FRAMES` they stay within the speeds that the released weights were run at."""
_TAPS = {"hold": ("forward", 0.0)} | {
    words: (axis, sign * _TAP_AMOUNTS[axis])
    for axis, both in AXIS_WORDS.items()
    for words, sign in zip(both, (1, -1), strict=True)
}


def steer(script: str, action: str, frames: int, *, blend: bool = False, frame: int = 0) -> str:
    """The script after a key press: a move's words, `go back` to `frame`, `edit`, or `remove` the last step.

    Pressing a key again lengthens its move. With `blend` it joins the last move, which keeps its length.
    """
    last = (None, *read_steps(script, frames))[-1]
    if action in _TAPS:
        return _tap(script, last, *_TAPS[action], blend)
    if action == "go back":
        return _append(script, Move(GoBack(frame, "ease"), 3 * TAP_FRAMES + 1).text)
    if action == "edit":
        return _append(script, "edit: ")
    if action == "remove":
        return script[: last.span[0]].rstrip(",; \t\r\n") + script[last.span[1] :].lstrip(",;") if last else script
    raise InputError(f"The action is one of {', '.join(_TAPS)}, go back, edit or remove; not {action!r}.")


def _tap(script: str, last: Step | None, axis: str, amount: float, blend: bool) -> str:
    if isinstance(last, Move) and isinstance(last.motion, Glide):
        taps = (last.frames - 1) / TAP_FRAMES
        if blend and amount:
            return _rewrite(script, replace(last, motion=_added(last.motion, axis, amount)))
        if last.motion == _added(Glide(), axis, taps * amount) and last.seed is None:
            longer = replace(last, motion=_added(last.motion, axis, amount), frames=last.frames + TAP_FRAMES)
            return _rewrite(script, longer)
    return _append(script, Move(_added(Glide(), axis, amount), TAP_FRAMES + 1).text)


def _added(glide: Glide, axis: str, amount: float) -> Glide:
    glide = replace(glide, **{axis: round(getattr(glide, axis) + amount, 6)})
    return glide if glide.orbit else replace(glide, pivot=Glide.pivot, radius=None)


def _rewrite(script: str, move: Move) -> str:
    return script[: move.span[0]] + move.text + script[move.span[1] :]


def _append(script: str, step: str) -> str:
    return f"{script.rstrip()}\n{step}" if script.strip() else step
