"""From a script's text to its steps."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ...limits import MAX_FRAMES, MAX_SCRIPT_CHARACTERS
from ..trajectory import DEFAULT_MOVE_FRAMES
from .edits import read_edit, read_prompt
from .moves import MoveReader
from .source import STEP_END, Scanner, ScriptError
from .steps import Move, Step

_BETWEEN_STEPS = r"[,;\n ]+|(?:#|//).*"


def parse_script(text: str, frames: int = DEFAULT_MOVE_FRAMES) -> tuple[Step, ...]:
    """The moves and edits of a script. `frames` is the length of a move that names none."""
    moves = MoveReader(frames)
    steps = tuple(_read(text, moves))
    if moves.unused_shake:
        problem = "this shakes the moves after it, and there is none. Put it first, or write 'handheld, hold'."
        raise Scanner(text).error(moves.unused_shake, problem)
    if not steps:
        raise ScriptError("The script is empty. Write a move, such as 'forward 2' or 'w-49-0.05'.", (0, len(text)))
    return steps


def read_steps(text: str, frames: int = DEFAULT_MOVE_FRAMES) -> Iterator[Step]:
    """One step at a time, so that those before a mistake can be had. An empty script has none."""
    return _read(text, MoveReader(frames))


def _read(text: str, moves: MoveReader) -> Iterator[Step]:
    _check_sizes(text, moves.default_frames)
    source = Scanner(re.sub("[\ud800-\udfff]", "\ufffd", text))  # Python holds undecodable bytes as surrogates.
    if (lost := source.text.find("\ufffd")) >= 0:
        raise source.error((lost, lost + 1), "this character couldn't be read. Save the script as UTF-8.")
    step, total = None, 1
    while _find_step(source):
        if moves.read_switch(source):
            _check_step_ends(source)
            continue
        step = read_edit(source) or read_prompt(source) or moves.read(source, step)
        _check_step_ends(source)
        total += step.frames - 1 if isinstance(step, Move) else 0
        if total > MAX_FRAMES:
            raise source.error(step.span, f"here the script passes the limit of {MAX_FRAMES:,} frames.")
        yield step


def _check_sizes(text: str, frames: int) -> None:
    if len(text) > MAX_SCRIPT_CHARACTERS:
        message = f"The script has {len(text):,} characters; the limit is {MAX_SCRIPT_CHARACTERS:,}."
        raise ScriptError(message, (MAX_SCRIPT_CHARACTERS, len(text)))
    if not 2 <= frames <= MAX_FRAMES:
        raise ScriptError(f"The default length of a move must be 2 to {MAX_FRAMES:,} frames, not {frames}.")


def _check_step_ends(source: Scanner) -> None:
    if not source.sees(STEP_END):
        raise source.error(
            source.until(STEP_END),
            "this doesn't belong to the step before it. Put a comma between steps; a move looks like "
            "'w-49-0.05' or 'forward 2 and turn left 30 for 49 frames ease seed 7'.",
        )


def _find_step(source: Scanner) -> bool:
    while source.take(_BETWEEN_STEPS):
        pass
    return source.next_word() < len(source.text)
