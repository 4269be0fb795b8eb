"""Keeps what the nodes have generated on disk, so that it outlasts ComfyUI's cache, other workflows and a restart.

Each world that a node starts from gets a folder in ComfyUI's user directory. That folder is an ordinary saved world
with takes, and a node resumes from it by the same recipes as the command line does.
"""

import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import takewhile
from pathlib import Path

import folder_paths

from ...permavid.errors import InputError
from ...permavid.identity import digest
from ...permavid.media.files import locked
from ...permavid.store.history import History, Take
from ...permavid.store.records import Edit, Frames, Record, segments_of
from ...permavid.store.segment import Segment, StoredFile
from ...permavid.store.storage import Store
from ...permavid.story import Run
from ...permavid.version import VERSION
from ...permavid.world import World
from . import folders, made

_MOST_BYTES = {"takes": 20 * 2**30, "previews": 4 * 2**30}
"""Disk space for each kind of take. Previews have their own, so that trying out moves never pushes out sampled work."""
_MOST_TAKES = 100
"""How many takes one folder holds. Its manifest lists them all, and is rewritten after every chunk."""


@dataclass(frozen=True)
class Takes:
    """All that any node, in any workflow, has made from one starting world."""

    start: History

    @classmethod
    def of(cls, world: World) -> "Takes":
        return cls(world.memory.records)

    def __iter__(self) -> Iterator[Take]:
        """Yield the takes in the order in which they were made, each as far as its files are still there."""
        for kind in _MOST_BYTES:
            for take in _opened(self._folder(kind)).takes.values():
                yield replace(take, records=tuple(takewhile(_is_on_disk, take.records)))

    def resumed(self, run: Run) -> Run:
        """Skip what a take already holds of this run. A damaged chunk is deleted, and so is generated again."""
        for segment in _segments(run.reusable(self)[0]) - _segments(self.start):
            if not _is_intact(segment.file, folders.stamp(segment.file)):
                segment.file.unlink()
        return run.resumed(self)

    def keep(self, world: World) -> None:
        """Save a world that was made from the start. Call this after every chunk."""
        known = _segments(self.start)
        new = [record for record in world.memory.records if not known.issuperset(segments_of(record))]
        if new:
            _save(world, self._folder("takes" if any(map(_needed_a_model, new)) else "previews"))

    @property
    def journal(self) -> Path:
        """The folder in which a replay of the start keeps what the model has made."""
        folder = self._folder("takes")
        return folder.with_name(f"{folder.name}-replay")

    def _folder(self, kind: str) -> Path:
        contents = [segment.digest for record in self.start for segment in segments_of(record)]
        return _root(kind) / digest(" ".join(contents).encode())


def started(begin: Callable[[], World], prompt: str, *ignored: str) -> World:
    """Give the world that the running node began before with the same inputs, or else `begin` it.

    Tracking a clip takes minutes, and its result depends neither on the prompt nor on the `ignored` inputs.
    """
    folder = _root("takes") / digest(f"{VERSION} {made.identity(without=('prompt', *ignored))}".encode())
    try:
        world = World.load(folder, folders.scratch())
        folder.touch()
    except InputError:
        shutil.rmtree(folder, ignore_errors=True)
        _save(world := begin(), folder)
    records = [
        replace(record, recipe=record.recipe.model_copy(update={"prompt": prompt}))
        if isinstance(record, Frames) and record.recipe
        else record
        for record in world.memory.records
    ]
    return world if world.prompt == prompt else world.with_history(tuple(records)).with_prompt(prompt)


def _root(kind: str) -> Path:
    return Path(folder_paths.get_system_user_directory(folders.OURS), kind)


def _opened(folder: Path) -> Store:
    """Open a folder of takes. One whose manifest is damaged counts as empty."""
    try:
        return Store(folder)
    except InputError:
        return Store(folder, afresh=True)


def _save(world: World, folder: Path) -> None:
    """Add a take. To make room, the folders that were used longest ago go, and then this one's oldest takes."""
    with locked(folder):
        (store := _opened(folder)).save(world.take)
        folder.touch()
        in_use = {place for segment in list(StoredFile.alive.values()) for place in segment.file.parents}
        for other in sorted(folder.parent.iterdir(), key=lambda one: one.stat().st_mtime_ns):
            if not _is_full(folder.parent):
                break
            if other.resolve() not in {*in_use, folder.resolve()}:
                shutil.rmtree(other, ignore_errors=True)
        if len(store.takes) > _MOST_TAKES or _is_full(folder.parent):
            with suppress(InputError):  # The oldest take is the one that was just saved.
                store.delete([min(store.takes)])


def _is_full(root: Path) -> bool:
    """Tell whether these takes exceed their allowance, or take more of the disk than they leave free."""
    used = sum(file.stat().st_size for file in root.rglob("*"))
    return used > min(_MOST_BYTES[root.name], shutil.disk_usage(root).free)


def _segments(records: History) -> set[Segment]:
    return {segment for record in records for segment in segments_of(record)}


def _is_on_disk(record: Record) -> bool:
    return all(segment.file.exists() for segment in segments_of(record))


@lru_cache(maxsize=1000)
def _is_intact(file: Path, stamp: tuple[int, int]) -> bool:
    """Check a chunk file against the digest in its name, once for each `stamp` that it has."""
    return Segment(file, file.stem).intact


def _needed_a_model(record: Record) -> bool:
    return isinstance(record, Edit) or (isinstance(record, Frames) and record.original)
