"""Saved worlds: a manifest, and chunk files named by their SHA-256. One folder holds all of a world's takes.

Before a take is used, its files are checked: that they are as they were saved, and hold what a world needs.
"""

import os
import re
import shutil
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open

from ..errors import InputError
from ..hub import fingerprint
from ..media.files import atomic
from ..media.filters import Size, grid
from ..media.images import size_of
from ..media.video import count_frames, frame_rate, read_frames
from .history import Take, leads_to
from .manifest import FILE_NAME, FORMAT_VERSION, MANIFEST, Manifest, check_saved, manifest_of, read_manifest
from .records import Edit, Frames, Record, files_of, segments_of
from .segment import Segment, StoredFile
from .thumbnails import THUMBNAIL_CELLS
from .timeline import last_picture
from .traces import Trace

VIDEO = "video.mp4"
"""The name of the video that commands keep in a world's folder."""
_CODEC_LOSS = 8
"""The mean error, in levels of 255, that encoding may add to a frame. Another video differs by far more."""


class Store:
    """A world's folder. Whoever writes through it holds the folder's lock."""

    def __init__(self, folder: Path, afresh: bool = False) -> None:
        """Open a world's folder, which may be new. With `afresh`, the first save replaces whatever world is there."""
        self.folder = folder
        self.manifest = None if afresh or not (folder / MANIFEST).exists() else read_manifest(folder)
        self.ledger = Ledger(folder.resolve() / "chunks")
        self._files: dict[str, Any] = {}
        if self.manifest and self.manifest.version == 1:
            with suppress(InputError):  # There is no video, or the world is damaged, which checking it will say.
                self.manifest = self.manifest.model_copy(update=self._notes_of_format_1())

    def _notes_of_format_1(self) -> dict[str, Any]:
        """Read from the folder's video what format 1 didn't record: the frame rate, and that the video is PermaVid's.

        It counts as that if it has the world's length and last frame.
        """
        video, take = self.folder / VIDEO, self.current
        if count_frames(video) != len(take):
            return {}
        with self.reading():
            last, stored = next(read_frames(video, [len(take) - 1])), last_picture(take.records)
        same = size_of(last) == take.size and np.abs(last.astype(int) - stored).mean() < _CODEC_LOSS
        return {"fps": frame_rate(video), "videos": [fingerprint(video)]} if same else {}

    @classmethod
    def existing(cls, folder: Path) -> "Store":
        """Open a folder that must hold a world."""
        check_saved(folder)
        return cls(folder)

    @property
    def current(self) -> Take:
        assert self.manifest
        with self.reading():
            return self.manifest.opened(self._stored)

    @property
    def takes(self) -> dict[int, Take]:
        """The takes by number. Their files are not yet checked."""
        saved = self.manifest.all_takes if self.manifest else {}
        with self.reading():
            return {number: one.opened(self._stored) for number, one in saved.items()}

    def take(self, number: int) -> Take:
        if number not in (takes := self.takes):
            raise InputError(f"{self.folder} has no take {number}. Its takes are {', '.join(map(str, takes))}.")
        return takes[number]

    def check(self, take: Take, thorough: bool = False) -> None:
        """Refuse a take whose files are not as they were saved. With `thorough`, every file is hashed again."""
        with self.reading(), ThreadPoolExecutor(2) as pool:
            list(pool.map(lambda record: self._check_record(record, take.size, thorough), take.records))

    def _check_record(self, record: Record, size: Size, thorough: bool) -> None:
        """Refuse a record whose files are missing, changed, outside the world's folder, or of the wrong shape."""
        for stored in files_of(record):
            name = f"{stored.subfolder}/{stored.file.name}"
            if not stored.file.is_file():
                raise InputError(f"{name} is missing.")
            if not (stored.temporary or stored.file.is_relative_to(self.folder.resolve())):
                raise InputError(f"{name} is a link to a file outside the world's folder.")
            if not (stored.temporary or self.ledger.intact(stored, thorough)):
                raise InputError(f"{name} has changed since it was saved.")
        for segment in segments_of(record):
            if not segment.temporary:
                _check_arrays(segment, size, record if isinstance(record, Edit) else None)
        if isinstance(record, Frames) and record.source and len(record.source.frames) < len(record):
            raise InputError(f"its source names fewer than {len(record)} frames.")
        if isinstance(record, Frames) and len(record) > sum(map(len, record.segments)):
            raise InputError(f"chunks/{record.segments[0].file.name} holds fewer than {len(record)} frames.")

    def sound_part(self, take: Take) -> Take:
        """Return a take up to its first damaged record."""
        for count, record in enumerate(take.records):
            try:
                self.check(replace(take, records=(record,)))
            except InputError:
                if not count:
                    raise
                return replace(take, records=take.records[:count])
        return take

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Report whatever goes wrong with reading the world's files as damage to this folder."""
        try:
            yield
        except FileNotFoundError as error:
            raise InputError(f"The world in {self.folder} is damaged: a chunk file is missing. {error}") from None
        except (InputError, SafetensorError) as error:
            raise InputError(f"The world in {self.folder} is damaged: {error}") from None

    def save(self, take: Take, prefer: int | None = None, **notes: Any) -> None:
        """Make this the current world, and lose no take. `notes` are further fields of the manifest.

        If several takes begin with this history, `prefer` picks which one stays current. By default that is the current
        take. Files go first and the manifest last, so that an interruption leaves the earlier world whole.
        """
        takes = before.all_takes if (before := self.manifest) else {}
        there = {name for one in takes.values() for name in one.files}
        for name, stored in {one.saved_name: one for record in take.records for one in files_of(record)}.items():
            if name not in there or not (self.folder / name).exists():
                _place(stored, self.folder / name)
                if stored.temporary:
                    self.ledger.wrote((self.folder / name).resolve())
        number, whole = self._filed_under(take, prefer)
        if whole:
            takes.pop(number, None)
        notes = ({"videos": before.videos, "pieces": before.pieces} if before else {}) | notes
        self._write(manifest_of(take, number, takes=takes, **notes))

    def note(self, **notes: Any) -> None:
        """Change some fields of the manifest, and leave the world as it is."""
        assert self.manifest
        self._write(self.manifest.model_copy(update=notes | {"version": FORMAT_VERSION}))

    def delete(self, numbers: Collection[int]) -> None:
        """Delete these takes, with the files that only they need. The take in use is refused."""
        assert self.manifest
        for number in numbers:
            self.take(number)
        if self.manifest.take in numbers:
            raise InputError(f"Take {self.manifest.take} is in use. Go to another take first.")
        kept = {number: one for number, one in self.manifest.takes.items() if number not in numbers}
        self._prune(self.manifest.model_copy(update={"takes": kept}))  # First, to make room on a full disk.
        self.note(takes=kept)

    def _filed_under(self, take: Take, prefer: int | None) -> tuple[int, bool]:
        """Return the number of the take that a world belongs to, and whether the world is the whole of that take."""
        takes = self.takes
        in_use = prefer or (self.manifest.take if self.manifest else 0)
        numbers = sorted(takes, key=lambda number: (number == in_use, number), reverse=True)
        for number in numbers:
            whole = leads_to(takes[number].records, take.records)
            if whole or leads_to(take.records, takes[number].records):
                return number, whole
        return max(takes, default=0) + 1, True

    def _write(self, manifest: Manifest) -> None:
        (self.folder / "chunks").mkdir(exist_ok=True)
        with atomic(self.folder / MANIFEST, within=self.folder / "chunks") as draft:
            draft.write_text(manifest.model_dump_json(indent=1, exclude_none=True), encoding="utf-8")
            _flush(draft)
        self.manifest = manifest
        self._prune(manifest)

    def _prune(self, manifest: Manifest) -> None:
        """Delete what a killed save left, and files that no take needs, unless a world in this process reads them."""
        needed = {name for one in manifest.all_takes.values() for name in one.files}
        self._files = {name: stored for name, stored in self._files.items() if name in needed}
        # Another thread may name new files meanwhile, and only the list of references is copied in one step.
        in_use = {stored.file for reference in StoredFile.alive.valuerefs() if (stored := reference()) is not None}
        for file in [*self.folder.glob("chunks/*"), *self.folder.glob("sources/*")]:
            unneeded = re.fullmatch(FILE_NAME, file.name) and f"{file.parent.name}/{file.name}" not in needed
            if file.name.startswith(".partial-") or (unneeded and file.resolve() not in in_use):
                file.unlink()

    def _stored(self, kind: type[StoredFile], name: str) -> Any:
        """Return the one object for a file, which all takes share along with what it has read."""
        if (path := f"{kind.subfolder}/{name}") not in self._files:
            self._files[path] = kind(self.folder / path, Path(name).stem)
        return self._files[path]


def _place(segment: StoredFile, target: Path) -> None:
    """Put a file into a saved world: as a hard link where the file system allows, so that it is written once."""
    if target.exists() and target.samefile(segment.file):
        return
    with atomic(target) as draft:
        try:
            os.link(segment.file, draft)
        except OSError:
            shutil.copyfile(segment.file, draft)
        if segment.temporary or not draft.samefile(segment.file):  # A saved file is flushed, and may be read-only.
            _flush(draft)


def _flush(file: Path) -> None:
    with file.open("rb+") as stream:
        os.fsync(stream.fileno())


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
        unchanged = {file for file in files if self._whole.get(file, ())[:-1] == _stamp(file)[:-1]}
        whole = [file for file in files if file in unchanged or _line(file) in self._earlier]
        with suppress(OSError):  # On a full disk, the files are hashed again next time.
            self._file.write_text("\n".join(map(_line, whole)), "ascii")


def _stamp(file: Path) -> tuple[int, ...]:
    status = file.stat()
    return status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns


def _line(file: Path) -> str:
    return ascii((file.stem, *_stamp(file)))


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
