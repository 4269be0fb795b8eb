"""Checking that a saved world's files are as they were saved, and hold what a world needs."""

from contextlib import suppress
from pathlib import Path

import numpy as np
from safetensors import safe_open

from ..errors import InputError
from ..media.filters import Size, grid
from .records import Edit, Frames, Record, files_of, segments_of
from .segment import Segment, StoredFile
from .thumbnails import THUMBNAIL_CELLS
from .traces import Trace


class Ledger:
    """The files that were found whole, each with its size, inode and times of that moment.

    As in git's index, a file is hashed again only when one of those has changed. So a command that adds a chunk doesn't
    pay for reading the whole world.
    """

    def __init__(self, chunks: Path) -> None:
        self._file = chunks / ".checked"
        self._earlier: set[str] = set()
        self._whole: dict[Path, tuple[int, ...]] = {}
        """The files that this process has hashed or written, each with its stamp."""
        with suppress(OSError, ValueError):  # Without it, every file is hashed.
            self._earlier = set(self._file.read_text("ascii").splitlines())

    def intact(self, segment: StoredFile, thorough: bool) -> bool:
        stamp = _stamp(segment.file)
        if self._whole.get(segment.file) == stamp or (_line(segment.file) in self._earlier and not thorough):
            return True
        if intact := segment.intact:
            self._whole[segment.file] = stamp
        return intact

    def wrote(self, file: Path) -> None:
        self._whole[file] = _stamp(file)

    def write(self) -> None:
        """Save the list. Call this once temporary links to the files are gone, since removing one changes a time."""
        files = [*self._file.parent.glob("*.safetensors"), *self._file.parents[1].glob("sources/*")]
        whole = [
            one for one in files if self._whole.get(one, ())[:-1] == _stamp(one)[:-1] or _line(one) in self._earlier
        ]
        with suppress(OSError):  # On a full disk, the files are hashed again next time.
            self._file.write_text("\n".join(map(_line, whole)), "ascii")


def _stamp(file: Path) -> tuple[int, ...]:
    status = file.stat()
    return status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns


def _line(file: Path) -> str:
    return ascii((file.stem, *_stamp(file)))


def check_record(record: Record, size: Size, folder: Path, ledger: Ledger, thorough: bool) -> None:
    """Refuse a record whose files are missing, changed, outside the world's folder, or of the wrong shape."""
    for stored in files_of(record):
        name = f"{stored.subfolder}/{stored.file.name}"
        if not stored.file.is_file():
            raise InputError(f"{name} is missing.")
        if not (stored.temporary or stored.file.is_relative_to(folder.resolve())):
            raise InputError(f"{name} is a link to a file outside the world's folder.")
        if not (stored.temporary or ledger.intact(stored, thorough)):
            raise InputError(f"{name} has changed since it was saved.")
    for segment in segments_of(record):
        if not segment.temporary:
            _check_arrays(segment, size, record if isinstance(record, Edit) else None)
    if isinstance(record, Frames) and record.source and len(record.source.frames) < len(record):
        raise InputError(f"its source names fewer than {len(record)} frames.")
    if isinstance(record, Frames) and len(record) > sum(map(len, record.segments)):
        raise InputError(f"chunks/{record.segments[0].file.name} holds fewer than {len(record)} frames.")


def _check_arrays(segment: Segment, size: Size, edit: Edit | None) -> None:
    scope = edit.scope if edit else None
    frame, cells, bits = [*size[::-1]], [*grid(THUMBNAIL_CELLS, size)[::-1]], -(-size[0] * size[1] // 8)
    count = len(segment) if scope is None else 1
    wanted = {"rgb": ("U8", [count, *frame, 3]), "depth": ("F16", [count, *frame])}
    if scope is not None:
        wanted |= {"mask": ("BOOL", frame), "camera_to_world": ("F64", [1, 4, 4])}
    if edit and scope == "removal":
        wanted |= {"removed": ("U8", [edit.frame + 1, bits])}
    if scope == "grade":
        wanted |= {"grade_matrix": ("F32", [3, 4]), "grade_curves": ("U8", [256, 3])}
    optional = {
        **dict.fromkeys(("asked", "sent"), ("F64", [count, 4, 4])),
        **dict.fromkeys(("nearness", "farthest"), ("F16", [count, *cells])),
        "brightness": ("U8", [count, *cells]),
        "asked_lenses": ("F64", [count, 4]),
        "layer_places": ("I64", [count, 3]),
        "measured": ("BOOL", [count]),
        "moving": ("U8", [count, 2, bits]),
        "moved": ("U8", [1, 2, bits]),
        **dict.fromkeys(("invented", "edited"), ("U8", [count, bits])),
    }
    wanted |= {name: kind for name, kind in optional.items() if name in segment.names}
    with safe_open(segment.file, "np") as file:
        for name, (dtype, shape) in wanted.items():
            array = file.get_slice(name)
            found = array.get_shape()
            if f"{name}.ends" in segment.names:
                found = [*file.get_slice(f"{name}.ends").get_shape(), *found[1:]]
            if (array.get_dtype(), found) != (dtype, shape):
                raise InputError(f"'{name}' in chunks/{segment.file.name} is not {dtype} of shape {shape}.")
    if scope == "local" and not np.any(segment.read("mask")):
        raise InputError(f"the mask in chunks/{segment.file.name} is empty.")
    if (trace := Trace.stored_in(segment)) and not trace.fits(size):
        raise InputError(f"the arrays that place the edit in chunks/{segment.file.name} don't fit together.")
