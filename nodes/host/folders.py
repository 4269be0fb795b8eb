"""Decides where nodes read and write. A workflow may be a stranger's, so every name stays inside ComfyUI's folders."""

import math
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

import folder_paths
from comfy.memory_management import extra_ram_release

from ...permavid.errors import InputError

OURS = "permavid"
"""The pack's subfolder in ComfyUI's input, output and temp folders."""
_UNUSABLE = re.compile(r'[<>:"|?*\x00-\x1f]|[^/\\]{81}|(^|[/\\])[. ]*$')
"""Matches a file name that some system refuses: a character that Windows forbids, too long a part, or no last part."""
_SPARE_BYTES = 10 * 2**30
"""With less free disk than this, cached worlds are dropped. It holds about 100 chunks at 832×480."""


def scratch() -> Path:
    """Give the folder for temporary files. Each is deleted with the last value that needs it, or at the next start."""
    folder = Path(folder_paths.get_temp_directory(), OURS)
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def make_room() -> None:
    """When the disk fills up, have ComfyUI drop what it cached for earlier runs, and so those worlds' chunk files.

    By itself it does that only for want of RAM, of which a world takes little.
    """
    if shutil.disk_usage(scratch()).free < _SPARE_BYTES:
        extra_ram_release(math.inf)


def input_folder() -> Path:
    return Path(folder_paths.get_input_directory())


def choices(*endings: str) -> list[str]:
    """List the files with these endings, in input/ itself and anywhere under input/permavid/ and output/permavid/."""
    beside = [file.name for file in input_folder().iterdir() if _matches(file, endings)]
    saved = [f"{name} [output]" for name in _under(Path(folder_paths.get_output_directory()), endings)]
    return sorted([*beside, *_under(input_folder(), endings)]) + sorted(saved)


def existing(name: str) -> Path:
    """Find the file or folder behind a name such as `choices` gives."""
    if not name.strip():
        raise InputError("No file is chosen. Press 'upload files', drop one on the node, or pick one from its list.")
    if not folder_paths.exists_annotated_filepath(name):
        raise InputError(f"There is no {name!r} in ComfyUI's input or output folder.")
    return Path(folder_paths.get_annotated_filepath(name))


def chosen(name: str | None) -> Path | None:
    """Find the file or folder behind the name in a widget that may be left empty."""
    return existing(name) if name else None


def input_file(name: str) -> Path:
    file = input_folder() / name
    if not folder_paths.is_within_directory(str(input_folder()), str(file)) or not file.is_file():
        raise InputError(f"There is no file {name!r} in ComfyUI's input folder.")
    return file


def stamp(file: Path) -> tuple[int, int]:
    """Give a file's size and time of last change, by which a node notices that it was replaced."""
    status = file.stat()
    return status.st_size, status.st_mtime_ns


def new_output(name: str, suffix: str = "") -> Path:
    """Give an unused place under output/permavid/, numbered as ComfyUI numbers its own files."""
    check_name(name)
    folder, stem, number, *_ = folder_paths.get_save_image_path(name.strip(), str(_outputs()))
    return Path(folder, f"{stem}_{number:05}_{suffix}")


def check_name(name: str) -> None:
    """Refuse a name to save under that leaves the output folder, or that some operating system can't hold."""
    place = _outputs() / name.strip()
    if _UNUSABLE.search(name) or not folder_paths.is_within_directory(str(_outputs()), str(place.parent)):
        raise InputError(f"{name!r} is no name inside output/{OURS}/. Give a plain one, such as 'kitchen'.")


def shown(output: Path) -> str:
    return f"output/{output.relative_to(folder_paths.get_output_directory()).as_posix()}"


def _outputs() -> Path:
    return Path(folder_paths.get_output_directory(), OURS)


def _under(root: Path, endings: tuple[str, ...]) -> Iterator[str]:
    return (file.relative_to(root).as_posix() for file in (root / OURS).rglob("*") if _matches(file, endings))


def _matches(file: Path, endings: tuple[str, ...]) -> bool:
    return file.name.lower().endswith(endings) and not file.name.startswith(".")
