"""The folder that a command works in: a saved world with its takes, and the video of the current one."""

import logging
import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from queue import SimpleQueue

import numpy as np

from ..camera.script import EditStep, Move, PromptStep, Step, at_rate
from ..errors import InputError
from ..hub import fingerprint
from ..media.files import check_free, locked
from ..media.images import resize
from ..memory import Memory
from ..store import history
from ..store.history import Take
from ..store.manifest import MANIFEST, check_saved, read_manifest
from ..store.records import Edit, segments_of
from ..store.storage import VIDEO, Store
from ..store.timeline import start_of
from ..world import World
from ..world.video_file import SCRATCH, own_videos, publish, save_with_video, video_place, write_film
from .route import Route
from .run import Run, file_digests, recorded_text

logger = logging.getLogger(__name__)

BEFORE_ALL = history.Moment(0, 0)
"""The moment at which a command begins that makes a new world, when there are no frames and no edits yet."""


@dataclass(frozen=True)
class Place:
    """The folder in which a command goes on, and the world that it goes on from."""

    folder: "Folder"
    start: World
    began: history.Moment | None
    """Where the command begins. It is recorded for a world that grows in place, where a rerun could mean more steps."""


class Folder:
    """A world's folder while a command works in it. With `overwrite`, the first save replaces the world there."""

    def __init__(self, path: Path, overwrite: bool = False) -> None:
        self.path, self.scratch, self.video, self._overwrite = path, path / SCRATCH, path / VIDEO, overwrite
        self.store = Store(path, afresh=overwrite and not _holds_unfinished_world(path))

    @classmethod
    @contextmanager
    def open(cls, path: Path, overwrite: bool = False) -> Iterator["Folder"]:
        """Hold the folder's lock, and clear its temporary files away before and afterwards."""
        if path.is_file():
            raise InputError(f"{path} is a file. A world needs a folder.")
        check_free(path / MANIFEST, overwrite=True)
        if (path / VIDEO).exists() and not (overwrite or (path / MANIFEST).exists()):
            raise InputError(
                f"{path / VIDEO} already exists. Choose another folder, or add --overwrite to write beside it."
            )
        with locked(path):
            folder = cls(path, overwrite)
            shutil.rmtree(folder.scratch, ignore_errors=True)
            try:
                yield folder
            finally:
                shutil.rmtree(folder.scratch, ignore_errors=True)
            if folder.store.manifest:
                folder.store.ledger.write()

    @classmethod
    @contextmanager
    def going_on(cls, world: Path, out: Path | None, route: Route, overwrite: bool) -> Iterator["Place"]:
        """Open the folder in which a command goes on from a saved world: `out` if given, or else the world's own."""
        check_saved(world)
        if out is not None:
            start = cls(world).load()
            with cls.open(out, overwrite) as folder:
                folder.check_starts_with(_first_picture(start.take))
                yield Place(folder, replace(start, scratch=folder.scratch), None)
        else:
            with cls.open(world) as folder:
                start = folder.load() if overwrite or not route.steps else folder._start_for(route)
                yield Place(folder, start, history.Moment.at_end(start.memory.records))

    def check_free_for(self, start: str) -> None:
        """Refuse a folder that holds a world, unless that is what the same command left unfinished."""
        if not (manifest := self.store.manifest):
            return
        recipe = start_of(self.store.current.records).recipe
        step = recipe.parts[0].step if recipe else None
        if manifest.unfinished != BEFORE_ALL or step != start:
            check_free(self.path / MANIFEST, self._overwrite)
            self.store = Store(self.path, afresh=True)

    def check_starts_with(self, image: np.ndarray, key: str | None = None) -> None:
        """Refuse a folder whose takes start from another picture. The digest `key` tells that without a comparison."""
        if self.store.manifest:
            self.store.check(start := replace(self.store.current, records=self.store.current.records[:1]))
            recipe = start_of(start.records).recipe
            if key and recipe and key in recipe.parts[0].step:
                return
            if np.array_equal(_first_picture(start), resize(image, start.size)):
                return
            if not self._overwrite:
                raise InputError(
                    f"{self.path} holds a world that starts from another image. "
                    "Choose another folder, or add --overwrite."
                )
            self.store = Store(self.path, afresh=True)

    @property
    def fps(self) -> float | None:
        """The frame rate of the world that is here."""
        return self.store.manifest.fps if self.store.manifest else None

    def load(self, take: Take | None = None) -> World:
        """The current world or one of its takes, at the folder's frame rate."""
        world = World.from_store(self.store, self.store.current if take is None else take, self.scratch)
        return world.with_fps(self.fps or world.fps)

    def _start_for(self, route: Route) -> World:
        """The current world, unless these steps take up what the last command began. Then it is where that began."""
        assert self.store.manifest
        steps = sorted(route.steps, key=lambda step: isinstance(step, PromptStep))  # A prompt leaves no record.
        lead = steps[: 2 if isinstance(steps[0], Move) and steps[0].cuts else 1]
        current, made = self.store.current, history.steps_of(self.store.current.records)
        began = self.store.manifest.unfinished
        if len(made) >= len(lead) and self._just_edited_with(lead[-1], route.folder):
            began = made[-len(lead)].began
        (first,) = at_rate(steps[:1], current.fps)
        text = recorded_text(first) if isinstance(first, EditStep) else first.text
        if not (repeated := next((step for step in made if (step.began, step.text) == (began, text)), None)):
            return self.load()
        records, prompt = history.before_step(current.records, repeated, current.prompt)
        return self.load(replace(current, records=records, prompt=prompt))

    def _just_edited_with(self, step: Step, files: Path) -> bool:
        """Whether the last record is this very edit from a ready picture. To run it again is then no second edit."""
        last = self.store.current.records[-1]
        if not (isinstance(step, EditStep) and step.image and isinstance(last, Edit) and last.recipe):
            return False
        same_files = last.recipe.settings.get("files") == file_digests(step, files)
        return same_files and last.recipe.parts[0].step == recorded_text(step)

    def resume(self, run: Run) -> Run:
        """The run, moved on past all that any take in this folder has already made."""
        in_use = [self.store.current] if self.store.manifest else []
        takes = [*in_use, *reversed(self.store.takes.values())]
        records, at = run.reusable(takes)
        self.store.check(replace(run.world.take, records=records[len(run.world.memory.records) :]))
        if at != run.at:
            logger.info("Frames 0 to %d are already made.", history.Moment.at_end(records).frames - 1)
        return run.resumed(takes)

    @contextmanager
    def filming(
        self, world: World, began: history.Moment | None = None, on_frames: Callable[[int], object] = int
    ) -> Iterator[Callable[[World], None]]:
        """Save this world and each later one that it is handed, and encode the video, while the caller goes on.

        One thread saves and another encodes. However the block ends, it waits for both, so every world that was handed
        over is saved, and the video holds its frames. A failed save is raised at the next hand-over, or at the end.
        Unless the block ends well, the folder notes where the command `began`, so that the same command takes it up.
        """
        saved: SimpleQueue[Memory | None] = SimpleQueue()
        saves: list[Future[None]] = []
        ours, draft = own_videos(self.path), self.scratch / VIDEO
        self.video, began = video_place(self.path, ours), began or (BEFORE_ALL if self._overwrite else None)
        pieces = self.store.manifest.pieces if self.store.manifest else []

        def save(later: World) -> None:
            self.store.save(later.take, unfinished=began, videos=ours)
            saved.put(later.memory)

        def keep(later: World) -> None:
            saves.append(saver.submit(save, later))  # This comes first, since it may succeed where the last one failed.
            if len(saves) > 1:
                saves.pop(0).result()

        save(world)
        try:
            with ThreadPoolExecutor(1) as encoder, ThreadPoolExecutor(1) as saver:
                try:
                    memories = iter(saved.get, None)
                    written = encoder.submit(write_film, draft, memories, world.fps, self.video, pieces, on_frames)
                    yield keep
                    for last in saves:
                        last.result()
                finally:
                    saver.submit(saved.put, None)
        finally:
            if draft.exists():
                publish(self.store, draft, self.video)
        self.store.note(pieces=written.result(), unfinished=None, videos=[fingerprint(self.video)])

    def show(self, world: World, take: int | None = None) -> None:
        """Make a finished world the current one, as the take of this number if it is part of several."""
        self.video = save_with_video(self.store, world.memory, world.take, own_videos(self.path), take)


def _holds_unfinished_world(path: Path) -> bool:
    """Whether a command began a new world here and was interrupted. Its finished chunks outlast an overwrite."""
    try:
        return read_manifest(path).unfinished == BEFORE_ALL
    except InputError:
        return False


def _first_picture(take: Take) -> np.ndarray:
    return segments_of(take.records[0])[0].read("rgb", 0)
