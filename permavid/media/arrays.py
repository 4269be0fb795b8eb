"""NumPy files."""

from pathlib import Path
from tokenize import TokenError

import numpy as np

from ..errors import InputError


def map_array(file: str | Path) -> np.ndarray:
    """The numbers in a `.npy`, mapped, so that a damaged header can't ask for more memory than the file holds."""
    try:
        array = np.lib.format.open_memmap(file, mode="r")
    except (OSError, ValueError, TypeError, OverflowError, SyntaxError, TokenError) as error:
        raise InputError(f"{file} can't be read as a NumPy array of numbers: {error}") from None
    if array.dtype.kind not in "buif":
        raise InputError(f"{file} can't be read as a NumPy array of numbers: it holds {array.dtype}.")
    return array
