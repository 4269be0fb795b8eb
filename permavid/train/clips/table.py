"""A CSV with named columns, as a script or a spreadsheet saves it."""

import csv
import io
from collections.abc import Mapping, Set
from pathlib import Path

from ...camera.formats.text import read_text
from ...errors import InputError


def read_rows(file: Path, needed: Set[str], aliases: Mapping[str, str] | None = None) -> dict[int, dict[str, str]]:
    """Rows by line number. The header is the first line that names the `needed` columns, with whichever delimiter."""
    text = read_text(file)
    if "\ufffd" in text:
        line = text.count("\n", 0, text.index("\ufffd")) + 1
        raise InputError(f"Line {line} of {file} is not UTF-8 text. Save the table as 'CSV UTF-8'.")
    for delimiter in sorted(",;\t|", key=text.lstrip().partition("\n")[0].count, reverse=True):
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
        try:
            for cells in reader:
                header = [(aliases or {}).get(name := cell.strip().lower(), name) for cell in cells]
                if needed <= set(header):
                    rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
                    return {line: dict(zip(header, row, strict=False)) for line, row in rows if any(row)}
        except csv.Error as error:
            raise InputError(f"Line {reader.line_num} of {file} is not CSV: {error}.") from None
    raise InputError(f"{file} has no header that names {' and '.join(map(repr, sorted(needed)))}.")


def slashed(cell: str) -> str:
    """A path as Windows writes it, for any system."""
    return cell.replace("\\", "/")
