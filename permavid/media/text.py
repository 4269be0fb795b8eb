"""Text files, as editors and spreadsheets save them."""

from __future__ import annotations

import csv
import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from ..errors import InputError
from .files import atomic

_COMMENT = re.compile(r'^[\s",;]*#(?!N/A|[A-Z/0]+[!?])|\s#\s')
"""A spreadsheet's error, such as #REF!, starts no comment."""
_MOST_BYTES = 2**30
"""A larger file is no script or camera, but something that was named by mistake."""
_OTHER_DELIMITER = re.compile(r';|[0-9"]\s+[-+0-9"]')
_SEMICOLON_OR_SPACES = re.compile(r"\s*;\s*|\s+")


def read_text(file: Path) -> str:
    if file.stat().st_size > _MOST_BYTES:
        raise InputError(f"{file.name} is larger than 1 GB, the limit for a text file.")
    data = file.read_bytes()
    text = data.decode(json.detect_encoding(data), errors="replace")
    if "\0" in text:
        raise InputError(f"{file.name} is not a text file.")
    return text


def write_text(file: str | Path, text: str) -> None:
    with atomic(file) as partial:
        partial.write_text(text, encoding="utf-8", newline="\n")


def split_cells(line: str) -> list[str]:
    """Split a line into cells, without its comment. Between semicolons, tabs or spaces, a comma is a decimal one."""
    line = _COMMENT.split(line, maxsplit=1)[0].strip(" \t,;")
    if "," in line and not _OTHER_DELIMITER.search(line):
        cells = next(csv.reader([line], skipinitialspace=True))
    else:
        cells = _SEMICOLON_OR_SPACES.split(line)
    return [cell.strip(' \t"') for cell in cells] if line.strip('",; \t') else []


def as_number(cell: str) -> float | None:
    """Return a cell's number, written with a decimal point or comma, or None if it holds no number."""
    try:
        return float(cell.replace(",", ".").replace("\u2212", "-"))
    except ValueError:
        return None


def numbers(cells: Sequence[str], line: int) -> list[float]:
    values = [value for cell in cells if (value := as_number(cell)) is not None]
    if len(values) < len(cells):
        bad = next(cell for cell in cells if as_number(cell) is None)
        raise InputError(f"Line {line} has {bad[:40]!r} where a number belongs.")
    return values


def line_of(values: Iterable[float]) -> str:
    """Join numbers into a line, with every digit that is needed to read them back exactly."""
    return " ".join(repr(float(value) + 0.0) for value in values)
