"""The grammar of an edit step: `edit: PROMPT`, then any of `image=`, `mask=`, `scope=` and `caption=`."""

from __future__ import annotations

import re

from .source import Source, Span
from .steps import SCOPES, EditStep

_OPTION = r"(image|mask|scope|caption) *="
_BARE_END = rf"[,;\n]|(?<=[ :])(?:{_OPTION}|(?:#+|//)(?=[ \n]|\Z))"
"""A comment needs a space on both sides here, so that '#ff0000' can be part of a prompt."""
_QUOTED_END = rf"(?= *(?:[,;\n#]|//|\Z|{_OPTION}))"
_QUOTED = (
    r'"(?:[^"]|"")*"',
    r"[“„”][^“”]*[”“]",
    r'["“„”][^"“”]*["”“]',
    r"['‘’](?:[^'’]|(?<=\w)['’](?=\w))*['’]",
    r"«[^«»]*»",
    r"「[^「」]*」",
)
_UNCLOSED = re.compile(r"""["“„«「][^"“”»」]*|['‘][^'’]*""")
_IMAGE_NAME = re.compile(r"\S+\.(png|jpe?g|webp|bmp|tiff?)", re.IGNORECASE)


def read_edit(source: Source) -> EditStep | None:
    """The edit step that comes next, if one does."""
    start = source.next_word()
    if not source.take(r"edit *:"):
        return None
    values = {} if source.sees(_OPTION) else _read_subject(source)
    while option := source.take(_OPTION):
        name, value = option[1], _read_value(source)
        if name in values or not value:
            raise source.error((option.start(), source.position), f"give {name}= once, with a value.")
        if name == "scope" and value.lower() not in SCOPES:
            raise source.error((option.start(), source.position), f"the scope is one of {', '.join(SCOPES)}.")
        values[name] = value.lower() if name == "scope" else value
    return _checked(source, values, (start, source.position))


def _read_subject(source: Source) -> dict[str, str]:
    value = _read_value(source)
    return {"image" if _IMAGE_NAME.fullmatch(value) else "prompt": value} if value else {}


def _read_value(source: Source) -> str:
    """Text in quotes, where a straight double quote is written twice, or bare text up to the next separator."""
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


def _checked(source: Source, values: dict[str, str], span: Span) -> EditStep:
    if ("prompt" in values) == ("image" in values):
        raise source.error(span, "an edit takes either a prompt or image=FILE. Use caption= to describe an image.")
    return EditStep(**values, span=span)
