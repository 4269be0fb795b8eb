"""A CSV with named columns, as a script or a spreadsheet saves it."""

import csv
import io
import json
import logging
import re
from collections.abc import Mapping, Set
from contextlib import suppress
from pathlib import Path

from ..errors import InputError

log = logging.getLogger(__name__)

_FORMULA = re.compile(r"'*\s*[=+\-@]")
_GUARDED = re.compile(f"^'(?={_FORMULA.pattern})")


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
