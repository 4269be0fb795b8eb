"""Saved worlds: a manifest, and chunk files named by their SHA-256. One folder holds all of a world's takes."""

import os
import re
import shutil
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from safetensors import SafetensorError

from ..errors import InputError
from ..limits import MAX_FRAMES
from ..media.files import atomic
from .history import Take, leads_to
from .integrity import Ledger, check_record
from .manifest import (
    FILE_NAME,
    FORMAT_VERSION,
    MANIFEST,
    EditEntry,
    Entry,
    FramesEntry,
    LensEntry,
    Manifest,
    SavedWorld,
    SourceEntry,
    read_manifest,
)
from .records import Edit, Frames, Lens, Record, files_of, segments_of
from .segment import Segment, StoredFile
from .sources import Source, SourceFile
from .timeline import consecutive_runs

_PLAIN_FIELDS = ("original", "recipe", "cut", "canvas", "stills")
"""The fields that a `Frames` record and its entry in the manifest have alike."""


class Store:
    """A world's folder. Whoever writes through it holds the folder's lock."""

    def __init__(self, folder: Path, afresh: bool = False) -> None:
        """Open a world's folder, which may be new. With `afresh`, the first save replaces whatever world is there."""
        self.folder = folder
        self.manifest = None if afresh or not (folder / MANIFEST).exists() else read_manifest(folder)
        self.ledger = Ledger(folder.resolve() / "chunks")
        self._files: dict[str, Any] = {}

    @classmethod
    def existing(cls, folder: Path) -> "Store":
        store = cls(folder)
        store.manifest = store.manifest or read_manifest(folder)
        return store

    @property
    def current(self) -> Take:
        assert self.manifest
        return self._take(self.manifest.current)

    @property
    def takes(self) -> dict[int, Take]:
        """The takes by number. Their files are not yet checked."""
        return {number: self._take(one) for number, one in self.manifest.all_takes.items()} if self.manifest else {}

    def take(self, number: int) -> Take:
        if number not in (takes := self.takes):
            raise InputError(f"{self.folder} has no take {number}. Its takes are {', '.join(map(str, takes))}.")
        return takes[number]

    def check(self, take: Take, thorough: bool = False) -> None:
        """Refuse a take whose files are not as they were saved. With `thorough`, every file is hashed again."""
        check = partial(check_record, size=take.size, folder=self.folder, ledger=self.ledger, thorough=thorough)
        with self.reading(), ThreadPoolExecutor(2) as pool:
            list(pool.map(check, take.records))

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
        before = self.manifest
        saved, takes = _saved(take), before.all_takes if before else {}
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
        self._write(
            Manifest(format="permavid-world", version=FORMAT_VERSION, **dict(saved), take=number, takes=takes, **notes)
        )

    def note(self, **notes: Any) -> None:
        assert self.manifest
        self._write(self.manifest.model_copy(update=notes | {"version": FORMAT_VERSION}))

    def delete(self, numbers: Collection[int]) -> None:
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
        in_use = {stored.file for stored in StoredFile.alive.values()}
        for file in [*self.folder.glob("chunks/*"), *self.folder.glob("sources/*")]:
            unneeded = re.fullmatch(FILE_NAME, file.name) and f"{file.parent.name}/{file.name}" not in needed
            if file.name.startswith(".partial-") or (unneeded and file.resolve() not in in_use):
                file.unlink()

    def _take(self, saved: SavedWorld) -> Take:
        with self.reading():
            return Take(self._records(saved), saved.size, saved.prompt, saved.lens_assumed, saved.fps)

    def _records(self, saved: SavedWorld) -> tuple[Record, ...]:
        records: list[Record] = []
        frames = 0
        for entry in saved.history:
            if isinstance(entry, FramesEntry) and (frames or entry.original):
                segments = tuple(map(self._segment, entry.files))
                count = entry.frames or sum(map(len, segments))
                plain = {name: getattr(entry, name) for name in _PLAIN_FIELDS}
                source = self._source(entry.source) if entry.source else None
                grades = tuple(map(self._segment, entry.grades))
                records.append(Frames(segments, count, source=source, grades=grades, **plain))
                frames += count
            elif isinstance(entry, EditEntry) and frames:
                segment = self._segment(entry.files[0])
                records.append(
                    Edit(frames - 1, entry.scope, entry.geometry, segment, entry.prompt, entry.recipe, entry.fade)
                )
            elif isinstance(entry, LensEntry) and frames == 1:
                records.append(Lens(entry.intrinsics, entry.pose, entry.down))
            else:
                raise InputError(f"its history can't have an entry of kind '{entry.kind}' after {frames} frames.")
        if frames > MAX_FRAMES:
            raise InputError(f"it has {frames:,} frames, and the limit is {MAX_FRAMES:,}.")
        return tuple(records)

    def _source(self, entry: SourceEntry) -> Source:
        if sum(count for _, count in entry.frames) > MAX_FRAMES:
            raise InputError(f"a source names more than {MAX_FRAMES:,} frames.")
        frames = tuple(frame for first, count in entry.frames for frame in range(first, first + count))
        return Source(tuple(self._stored(SourceFile, name) for name in entry.files), frames, entry.size, entry.crop)

    def _segment(self, digest: str) -> Segment:
        return self._stored(Segment, f"{digest}.safetensors")

    def _stored(self, kind: type[StoredFile], name: str) -> Any:
        """Return the one object for a file, which all takes share along with what it has read."""
        if (path := f"{kind.subfolder}/{name}") not in self._files:
            self._files[path] = kind(self.folder / path, Path(name).stem)
        return self._files[path]


def _saved(take: Take) -> SavedWorld:
    history = list(map(_entry, take.records))
    return SavedWorld(size=take.size, prompt=take.prompt, lens_assumed=take.lens_assumed, fps=take.fps, history=history)


def _entry(record: Record) -> Entry:
    files = [segment.digest for segment in segments_of(record)]
    if isinstance(record, Frames):
        plain = {name: getattr(record, name) for name in _PLAIN_FIELDS}
        source, grades = _source_entry(record.source) if record.source else None, [one.digest for one in record.grades]
        return FramesEntry(files=files, frames=len(record), source=source, grades=grades, **plain)
    if isinstance(record, Edit):
        decision = {name: getattr(record, name) for name in ("scope", "geometry", "prompt", "recipe", "fade")}
        return EditEntry(files=files, **decision)
    return LensEntry(intrinsics=record.intrinsics, pose=record.pose, down=record.down)


def _source_entry(source: Source) -> SourceEntry:
    files = [Path(one.saved_name).name for one in source.files]
    frames = [(run[0], len(run)) for run in consecutive_runs(source.frames)]
    return SourceEntry(files=files, frames=frames, size=source.size, crop=source.crop)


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
