"""Reading NumPy files that may be damaged."""

import zlib
from collections.abc import Sequence
from pathlib import Path
from tokenize import TokenError
from zipfile import BadZipFile

import numpy as np

from ..errors import InputError


def map_array(file: str | Path) -> np.ndarray:
    """Map a `.npy` file's numbers into memory, so that a damaged header can't ask for more than the file holds."""
    try:
        array = np.lib.format.open_memmap(file, mode="r")
    except (OSError, ValueError, TypeError, OverflowError, SyntaxError, TokenError) as error:
        raise InputError(f"{file} can't be read as a NumPy array of numbers: {error}") from None
    if array.dtype.kind not in "buif":
        raise InputError(f"{file} can't be read as a NumPy array of numbers: it holds {array.dtype}.")
    return array


def read_archive(file: Path, names: Sequence[str]) -> np.ndarray:
    """Read the only array in a `.npz` file, or else the first that has one of these names."""
    try:
        with file.open("rb") as stream, np.lib.npyio.NpzFile(stream) as archive:
            found = archive.files if len(archive.files) == 1 else [name for name in names if name in archive.files]
            if found:
                return np.asarray(archive[found[0]])
            held = ", ".join(archive.files) or "nothing"
    except (OSError, ValueError, EOFError, SyntaxError, TokenError, BadZipFile, zlib.error) as error:
        raise InputError(f"{file} can't be read as a NumPy archive: {error}") from None
    raise InputError(f"{file} has no array named {names[0]!r}. It holds {held}.")
