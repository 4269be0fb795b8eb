"""Writing files without harm to any that are there, and listing numbered files."""

import re
import uuid
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from ..errors import InputError


@contextmanager
def atomic(file: str | Path, within: Path | None = None) -> Iterator[Path]:
    """Give a hidden path to write to, which becomes `file` if the block ends without an error.

    The path has the same suffix, and lies beside `file` or `within` a folder on the same file system.
    """
    file = Path(file)
    file.parent.mkdir(parents=True, exist_ok=True)
    partial = (within or file.parent) / f".partial-{uuid.uuid4().hex[:8]}{file.suffix}"
    try:
        yield partial
        partial.replace(file)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other processes from writing this folder. The system releases the lock of a process that dies."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(folder.resolve() / ".lock", is_singleton=True).acquire(timeout=0)
    except Timeout:
        raise InputError(f"Another run is writing {folder}. Wait for it to end, or choose another folder.") from None
    with held:
        yield


def check_free(target: Path, overwrite: bool) -> None:
    """Refuse a file that exists, a folder that holds anything, and a place where neither can be made."""
    if not overwrite and target.exists() and (target.is_file() or any(target.iterdir())):
        raise InputError(f"{target} already exists. Choose another name, or ask for it to be replaced (--overwrite).")
    if not (parent := next(one for one in target.absolute().parents if one.exists())).is_dir():
        raise InputError(f"{target} can't be written, since {parent} is not a folder.")


def check_own_folder(folder: Path, manifest: str) -> None:
    """Refuse a folder that holds visible files, unless this manifest is among them."""
    if folder.exists() and not (folder / manifest).is_file() and (folder.is_file() or any(folder.glob("[!.]*"))):
        raise InputError(f"{folder} holds other files. Choose a new or empty folder.")


def numbered_files(folder: str | Path, suffixes: Collection[str]) -> list[Path]:
    """List a folder's visible files that have one of these lower-case suffixes, with `2.png` before `10.png`."""
    files = [file for file in Path(folder).iterdir() if file.suffix.lower() in suffixes and file.name[0] != "."]
    return sorted(files, key=lambda file: natural_key(file.name))


def natural_key(name: str) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(20), name.lower())


def named_subfolder(folder: Path, names: Sequence[str]) -> Path | None:
    """Return the subfolder that has the first of these lower-case names, in any case, or None."""
    inside = {one.name.lower(): one for one in folder.iterdir() if one.is_dir()}
    return next((inside[name] for name in names if name in inside), None)


def names_depth(file: Path) -> bool:
    """Whether a file's name says that it holds depth."""
    return bool(re.search(r"depth|disparit|(?<![a-z])disp(?![a-z])", file.stem.lower()))


def split_depth(files: list[Path]) -> tuple[list[Path], list[Path]]:
    """Sort files such as `0.color.png` and `0.depth.png` into pictures and depth maps.

    If the names don't pair up in that way, both lists hold all the files.
    """
    maps, others = [file for file in files if names_depth(file)], [file for file in files if not names_depth(file)]
    return (others, maps) if maps and len(maps) == len(others) else (files, files)
