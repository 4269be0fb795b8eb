"""From a script's text to its steps, with the grammar of `edit:` and `prompt:`. That of moves is in `moves`."""

import re
from collections.abc import Iterator
from typing import Any

from ...errors import InputError
from ...limits import MAX_FRAMES, MAX_SCRIPT_CHARACTERS, SCOPES
from ...media.depth_kinds import depth_kind
from ..trajectory import DEFAULT_MOVE_FRAMES
from .moves import MoveReader
from .source import NUMBER, STEP_END, Scanner, ScriptError
from .steps import EditStep, Move, PromptStep, Step

_BETWEEN_STEPS = r"(?:[,;\n ]|(?:#|//).*)*"
_OPTION = rf"(?:(?:image|mask|depth(?:[-_]kind)?|geometry|scope|caption|seed|fade) *=|seed +[0-9]+ *(?:{STEP_END}))"
_BARE_END = rf"[,;\n]|(?<=[ :])(?:{_OPTION}|(?:#+|//)(?=[ \n]|\Z))"
"""A comment needs a space on both sides here, so that '#ff0000' can be part of a prompt."""
_QUOTED_END = rf"(?= *(?:{STEP_END}|{_OPTION}))"
_QUOTED = (
    r'"(?:[^"]|"")*"',
    r"[“„”][^“”]*[”“]",
    r'["“„”][^"“”]*["”“]',
    r"['‘’](?:[^'’]|(?<=\w)['’](?=\w))*['’]",
    r"«[^«»]*»",
    r"「[^「」]*」",
)
_UNCLOSED = re.compile(r"""["“„«「][^"“”»」]*|['‘][^'’0-9][^'’]*""")
_IMAGE_NAME = re.compile(r"\S+\.(png|jpe?g|webp|bmp|tiff?)", re.IGNORECASE)


def parse_script(text: str, frames: int = DEFAULT_MOVE_FRAMES) -> tuple[Step, ...]:
    """Read the moves and edits of a script. `frames` is the length of a move that names none."""
    moves = MoveReader(frames)
    steps = tuple(_read(text, moves))
    if moves.unused_shake:
        problem = "this shakes the moves after it, and there is none. Put it first, or write 'handheld, hold'."
        raise Scanner(text).error(moves.unused_shake, problem)
    if not steps:
        raise ScriptError("The script is empty. Write a move, such as 'forward 2' or 'w-49-0.05'.", (0, len(text)))
    return steps


def read_steps(text: str, frames: int = DEFAULT_MOVE_FRAMES) -> Iterator[Step]:
    """Read one step at a time, so that those before a mistake can be had. An empty script has none."""
    return _read(text, MoveReader(frames))


def _read(text: str, moves: MoveReader) -> Iterator[Step]:
    if len(text) > MAX_SCRIPT_CHARACTERS:
        message = f"The script has {len(text):,} characters; the limit is {MAX_SCRIPT_CHARACTERS:,}."
        raise ScriptError(message, (MAX_SCRIPT_CHARACTERS, len(text)))
    source = Scanner(re.sub("[\ud800-\udfff]", "\ufffd", text))  # Python holds undecodable bytes as surrogates.
    if (lost := source.text.find("\ufffd")) >= 0:
        raise source.error((lost, lost + 1), "this character couldn't be read. Save the script as UTF-8.")
    step, total = None, 1
    while source.take(_BETWEEN_STEPS) and (start := source.position) < len(text):
        if not (switch := moves.read_switch(source)):
            step = _read_edit(source, start) or _read_prompt(source, start) or moves.read(source, step)
        if not source.sees(STEP_END):
            raise source.error(
                source.until(STEP_END),
                "this doesn't belong to the step before it. Put a comma between steps; a move looks like "
                "'w-49-0.05' or 'forward 2 and turn left 30 for 49 frames ease seed 7'.",
            )
        if step and not switch:
            if isinstance(step, Move) and (total := total + step.frames - 1) > MAX_FRAMES:
                raise source.error(step.span, f"here the script passes the limit of {MAX_FRAMES:,} frames.")
            yield step


def _read_prompt(source: Scanner, start: int) -> PromptStep | None:
    """Read a `prompt:` step, if one comes next."""
    if not source.take(r"prompt *:"):
        return None
    if not (prompt := _read_value(source)):
        raise source.error(start, "write the new prompt after the colon.")
    return PromptStep(prompt, (start, source.position))


def _read_edit(source: Scanner, start: int) -> EditStep | None:
    """Read an `edit:` step, if one comes next: a prompt or a picture's name, and then options such as `mask=`."""
    if not source.take(r"edit *:"):
        return None
    subject = "" if source.sees(_OPTION) else _read_value(source)
    fields: dict[str, Any] = {"image" if _IMAGE_NAME.fullmatch(subject) else "prompt": subject} if subject else {}
    while option := source.sees(_OPTION):
        name, value = _read_option(source)
        if name in fields or value == "":
            wanted = "number" if name in ("seed", "fade") else "value"
            raise source.error(option.start(), f"give {name}= once, with a {wanted}.")
        try:
            fields[name] = _checked_option(name, value)
        except InputError as error:
            raise source.error(option.start(), str(error)) from None
    if ("prompt" in fields) == ("image" in fields):
        raise source.error(start, "an edit takes either a prompt or image=FILE. Use caption= to describe an image.")
    if "fade" in fields and fields.get("scope", "auto") not in ("auto", "grade"):
        raise source.error(start, "only a grade can fade in.")
    return EditStep(**fields, span=(start, source.position))


def _read_option(source: Scanner) -> tuple[str, str | int]:
    """Read an option's name and its value, which is empty if a number is wanted and none is there."""
    if (seed := source.take_seed()) is not None:
        return "seed", seed
    if fade := source.take(rf"fade *= *({NUMBER})(?: *frames?)?"):
        return "fade", source.whole(fade, 1, MAX_FRAMES, "a fade's length in frames")
    label = source.take(r"([-a-z_]+) *=")
    name, value = label[1].replace("-", "_") if label else "seed", _read_value(source)
    return name, {"scope": value.lower(), "geometry": value.lower(), "seed": "", "fade": ""}.get(name, value)


def _checked_option(name: str, value: str | int) -> str | int | bool:
    if name == "scope" and value not in SCOPES:
        raise InputError(f"the scope is one of {', '.join(SCOPES)}.")
    if name == "geometry" and value not in ("changed", "unchanged"):
        raise InputError("the geometry is changed or unchanged.")
    if name == "depth_kind":
        depth_kind(value)
    return value == "changed" if name == "geometry" else value


def _read_value(source: Scanner) -> str:
    """Read text in quotes, where a straight double quote is written twice, or bare text up to the next separator."""
    for pattern in _QUOTED:
        if quoted := source.take(pattern + _QUOTED_END):
            text = source.text[quoted.start() + 1 : quoted.end() - 1]
            text = text.replace('""', '"') if quoted[0][0] == '"' else text
            return " ".join(line.strip() for line in text.splitlines()).strip()
    start, end = source.until(_BARE_END)
    if _UNCLOSED.fullmatch(source.plain, start, end):
        raise source.error((start, end), "this quote is never closed, or other words follow it.")
    source.position = end if end > start else source.position
    return " ".join(source.text[start:end].splitlines())
