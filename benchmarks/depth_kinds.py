"""How often `--depth-kind auto` takes a real depth map, when it is saved as each kind of file.

Usage: python -m benchmarks.depth_kinds FOLDER, with a sensor's 16-bit millimetres in FOLDER. Each is judged alone.
"""

import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from permavid import InputError
from permavid.geometry.projection import invert
from permavid.media.depth_maps import DepthMaps, read_depth


def _stretched(values: np.ndarray, dtype: type) -> np.ndarray:
    known = values[values > 0]
    return ((values - known.min()).clip(0) / np.ptp(known) * np.iinfo(dtype).max).astype(dtype)


KINDS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "metres (to be taken)": lambda metres: metres,
    "millimetres (to be taken)": lambda metres: np.rint(metres * 1000).astype(np.uint16),
    "8 bits, near is white (to be taken)": lambda metres: _stretched(invert(metres), np.uint8),
    "inverse, in the range of metres": lambda metres: 8 * invert(metres),
    "inverse, stretched to 16 bits": lambda metres: _stretched(invert(metres), np.uint16),
    "relative, stretched to 16 bits": lambda metres: _stretched(metres, np.uint16),
    "8 bits, near is black": lambda metres: _stretched(metres, np.uint8),
}


def is_taken(values: np.ndarray, file: Path) -> bool:
    np.save(file, values)
    try:
        return read_depth(file).any()
    except InputError:
        return False


if __name__ == "__main__":
    maps = list(DepthMaps.open(sys.argv[1], "millimetres"))
    with TemporaryDirectory() as folder:
        for name, saved in KINDS.items():
            print(f"{name}: {sum(is_taken(saved(one), Path(folder, 'map.npy')) for one in maps)} of {len(maps)} taken")
