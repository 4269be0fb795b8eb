"""Writing a file so that it is whole or absent, and listing numbered files."""

import re
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def atomic(file: str | Path) -> Iterator[Path]:
    """A hidden path with the same suffix to write to. It becomes `file` if the block ends without an error."""
    file = Path(file)
    file.parent.mkdir(parents=True, exist_ok=True)
    partial = file.with_name(f".partial-{uuid.uuid4().hex[:8]}{file.suffix}")
    try:
        yield partial
        partial.replace(file)
    finally:
        partial.unlink(missing_ok=True)


def numbered_files(folder: str | Path, suffixes: Collection[str]) -> list[Path]:
    """The visible files with one of these lower-case suffixes, with `2.png` before `10.png`."""
    files = [file for file in Path(folder).iterdir() if file.suffix.lower() in suffixes and file.name[0] != "."]
    return sorted(files, key=lambda file: natural_key(file.name))


def natural_key(name: str) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(20), name.lower())
