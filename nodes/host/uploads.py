"""Declares inputs that name a file or a folder which the user has, or uploads."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from PIL import Image

from ...permavid.media.files import natural_key
from . import folders
from .declaring import Hook, choice

_MOST_LISTED = 12
"""A folder with more files than this is taken for a clip, and is listed without its files."""
_DEPTH_FOLDER = f"{folders.OURS}/depth"
"""Where Load Depth's uploads go, inside ComfyUI's input folder."""
_ONLY_DEPTH = (".npy", ".npz", ".pfm", ".exr")


def file_in(suffixes: Sequence[str], tooltip: str, state: Hook, depth: bool = False) -> Any:
    """Declare a `file` input that lists either depth files or all others. One that isn't listed may be used too."""
    uploads = {"permavid_upload": suffixes, "permavid_folder": _DEPTH_FOLDER if depth else folders.OURS}
    return choice(
        lambda: ["", *_listed(suffixes, depth)], tooltip, check=folders.chosen, state=state, extra_dict=uploads
    )


def _listed(suffixes: Sequence[str], depth: bool) -> list[str]:
    by_folder = defaultdict(list)
    for name in folders.choices(*suffixes):
        if not name.endswith("[output]") and not name.startswith("clipspace-"):  # Those are the mask editor's.
            by_folder[Path(name).parent.as_posix()].append(name)
    listed = [name for top in (".", folders.OURS, _DEPTH_FOLDER) for name in by_folder.pop(top, [])]
    listed += [name for names in by_folder.values() if len(names) <= _MOST_LISTED for name in names]
    samples = {name: name for name in listed} | {f"{folder}/": names[0] for folder, names in by_folder.items()}
    return sorted((entry for entry, name in samples.items() if _holds_depth(name) == depth), key=natural_key)


def _holds_depth(name: str) -> bool:
    """Guess from a file's path, or from its having a single channel, whether it is a depth map."""
    if "depth" in name.lower() or name.lower().endswith(_ONLY_DEPTH):
        return True
    with suppress(OSError, Image.DecompressionBombError), Image.open(folders.input_folder() / name) as image:
        return image.format != "JPEG" and Image.getmodebase(image.mode) == "L" and image.mode != "P"
    return False
