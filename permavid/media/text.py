"""Text files and CSV tables, as editors and spreadsheets save them."""

import csv
import io
import json
import logging
import re
from collections.abc import Iterable, Mapping, Sequence, Set
from contextlib import suppress
from pathlib import Path

from ..errors import InputError
from .files import atomic

_COMMENT = re.compile(r'^[\s",;]*#(?!N/A|[A-Z/0]+[!?])|\s#\s')
"""A spreadsheet's error, such as #REF!, starts no comment."""
_MOST_BYTES = 2**30
"""A larger file is no script or camera, but something that was named by mistake."""
_OTHER_DELIMITER = re.compile(r';|[0-9"]\s+[-+0-9"]')
_SEMICOLON_OR_SPACES = re.compile(r"\s*;\s*|\s+")
log = logging.getLogger(__name__)

_FORMULA = re.compile(r"'*\s*[=+\-@]")
_GUARDED = re.compile(f"^'(?={_FORMULA.pattern})")


def read_text(file: Path) -> str:
    """Read Unicode text, with any line ends as `\\n`. Bytes that are no characters become U+FFFD."""
    if file.stat().st_size > _MOST_BYTES:
        raise InputError(f"{file.name} is larger than 1 GB, the limit for a text file.")
    data = file.read_bytes()
    text = io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data), errors="replace").read()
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


def read_rows(
    file: Path, needed: Set[str], aliases: Mapping[str, str] | None = None, keep_case: bool = False
) -> dict[int, dict[str, str]]:
    """Read a table's rows by line number. Its header is the first line that names the `needed` columns."""
    text = _decoded(file)
    for delimiter in sorted(",;\t|", key=text.lstrip().partition("\n")[0].count, reverse=True):
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
        try:
            for cells in reader:
                header = [(aliases or {}).get(name := cell.strip().lower(), name) for cell in cells]
                if needed <= set(header):
                    header = _distinct(cells) if keep_case else header
                    rows = [(reader.line_num, [_GUARDED.sub("", cell.strip()) for cell in row]) for row in reader]
                    return {line: dict(zip(header, row, strict=False)) for line, row in rows if any(row)}
        except csv.Error as error:
            raise InputError(f"Line {reader.line_num} of {file} is not CSV: {error}.") from None
    raise InputError(f"{file} has no header that names {' and '.join(map(repr, sorted(needed)))}.")


def _distinct(names: list[str]) -> list[str]:
    """Make column names distinct: a blank or repeated name gets the number of its column."""
    names = [name.strip() for name in names]
    taken = [name.lower() for name in names]
    return [name if name and taken.index(name.lower()) == at else f"{name} {at + 1}" for at, name in enumerate(names)]


def _decoded(file: Path) -> str:
    """Decode a table as Unicode, or else as the Western code page in which Excel saves a plain CSV.

    Western accents come one or two at a time, so a longer run of high bytes means another code page, and is refused.
    """
    data = file.read_bytes()
    with suppress(UnicodeDecodeError):
        return data.decode(json.detect_encoding(data))
    if foreign := re.search(rb"[\x80-\xff]{4}|[\0\x81\x8d\x8f\x90\x9d]", data):
        line = data.count(b"\n", 0, foreign.start()) + 1
        raise InputError(f"Line {line} of {file} is not UTF-8 text. Save the table as 'CSV UTF-8'.")
    log.warning("%s is not UTF-8, so it is read as Western European (Windows-1252).", file)
    return data.decode("cp1252")


def slashed(cell: str) -> str:
    """Turn the backslashes of a Windows path into slashes, which any system reads."""
    return cell.replace("\\", "/")


def as_cell(text: str) -> str:
    """Guard text that a spreadsheet would run as a formula with an apostrophe, which `read_rows` takes off."""
    return f"'{text}" if _FORMULA.match(text) else text
