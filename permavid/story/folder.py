"""The folder that a command works in: a saved world with its takes, and the video of the current one."""

import logging
import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from queue import SimpleQueue

import numpy as np

from ..camera.script import EditStep, Move, PromptStep, Step
from ..errors import InputError
from ..hub import fingerprint
from ..media.files import check_free, locked
from ..media.images import resize, size_of
from ..media.video import count_frames, frame_rate, read_frames
from ..store import history
from ..store.manifest import MANIFEST, check_saved
from ..store.records import Edit, segments_of
from ..store.storage import Store
from ..store.take import Take
from ..world import World
from ..world.video_file import write_film
from .edit_steps import file_digests
from .route import Route
from .run import Run

logger = logging.getLogger(__name__)

VIDEO = "video.mp4"
BEFORE_ALL = history.Moment(0, 0)
"""Where a command began that makes a new world."""
_CODEC_LOSS = 8
"""Levels by which a frame of our own video may differ from the world's, on average."""


@dataclass(frozen=True)
class Place:
    folder: "Folder"
    start: World
    began: history.Moment | None
    """Given where the same command could also mean the same steps once more."""


class Folder:
    def __init__(self, path: Path, afresh: bool) -> None:
        self.path, self.store = path, Store(path, afresh)
        self.scratch = path / ".permavid-scratch"
        self.video, self._afresh = path / VIDEO, afresh

    @classmethod
    @contextmanager
    def open(cls, path: Path, afresh: bool = False) -> Iterator["Folder"]:
        """Hold the folder's lock. With `afresh`, the first save replaces the world and the video that are there."""
        if path.is_file():
            raise InputError(f"{path} is a file. A world needs a folder.")
        if not (path / MANIFEST).exists():
            check_free(path / VIDEO, afresh)
        with locked(path):
            folder = cls(path, afresh)
            shutil.rmtree(folder.scratch, ignore_errors=True)  # A killed run's.
            try:
                yield folder
            finally:
                shutil.rmtree(folder.scratch, ignore_errors=True)
            if folder.store.manifest:
                folder.store.ledger.write()

    @classmethod
    @contextmanager
    def going_on(cls, world: Path, out: Path | None, route: Route, overwrite: bool) -> Iterator["Place"]:
        """For a command that goes on from a saved world: in `out`, which leaves the world alone, or else in place."""
        check_saved(world)
        if out is not None:
            start = cls(world, afresh=False).load()
            with cls.open(out, overwrite) as folder:
                folder.check_starts_with(_first_picture(start.take))
                yield Place(folder, replace(start, scratch=folder.scratch), None)
        else:
            with cls.open(world) as folder:
                start = folder.load() if overwrite else folder._start_for(route)
                yield Place(folder, start, history.Moment.at_end(start.memory.records))

    def check_free_for(self, start: str) -> None:
        """Refuse a folder that holds a world, unless that is what the same command left unfinished."""
        if not (manifest := self.store.manifest):
            return
        recipe = getattr(self.store.current.records[0], "recipe", None)
        step = recipe.parts[0].step if recipe else None
        check_free(self.path / MANIFEST, manifest.unfinished == BEFORE_ALL and step == start)

    def check_starts_with(self, image: np.ndarray, key: str | None = None) -> None:
        """A folder holds the takes of one world, and so of one first picture. A start's `key` is in its step."""
        if self.store.manifest:
            self.store.check(start := replace(self.store.current, records=self.store.current.records[:1]))
            recipe = getattr(start.records[0], "recipe", None)
            if key and recipe and key in recipe.parts[0].step:
                return
            if not np.array_equal(_first_picture(start), resize(image, start.size)):
                raise InputError(
                    f"{self.path} holds a world that starts from another image. "
                    "Choose another folder, or add --overwrite."
                )

    @property
    def fps(self) -> float | None:
        """The frame rate of the world that is here."""
        if not (manifest := self.store.manifest):
            return None
        return frame_rate(self.video) if manifest.version == 1 and self._shows(self.store.current) else manifest.fps

    def load(self, take: Take | None = None) -> World:
        """The current world, or a take."""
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
        if began is None or not any(step.began == began and step.text == steps[0].text for step in made):
            return self.load()
        records = history.until(current.records, began)
        # The prompt may have been set after the last record that is kept.
        following = (getattr(record, "recipe", None) for record in current.records[len(records) :])
        prompt = next((recipe.prompt for recipe in following if recipe), current.prompt)
        return self.load(replace(current, records=records, prompt=prompt))

    def _just_edited_with(self, step: Step, files: Path) -> bool:
        """A ready picture that is already the current view is no new edit, however the last command ended."""
        last = self.store.current.records[-1]
        if not (isinstance(step, EditStep) and step.image and isinstance(last, Edit) and last.recipe):
            return False
        return last.recipe.parts[0].step == step.text and last.recipe.settings.get("files") == file_digests(step, files)

    def resume(self, run: Run) -> Run:
        """The run, less what any take here has made."""
        in_use = [self.store.current] if self.store.manifest else []
        takes = [*in_use, *reversed(self.store.takes.values())]
        records, at = run.reusable(takes)
        self.store.check(replace(run.world.take, records=records[len(run.world.memory.records) :]))
        resumed = run.resumed(takes)
        if at != run.at:
            logger.info("Frames 0 to %d are already made.", len(resumed.world) - 1)
        return resumed

    @contextmanager
    def filming(self, world: World, began: history.Moment | None = None) -> Iterator[Callable[[World], None]]:
        """Save this world and each later one that it is handed, and encode the video meanwhile.

        However the block ends, the video holds every frame that was saved. Unless it ends well, the folder notes
        where the command `began`, so that the same command takes it up.
        """
        worlds: SimpleQueue[World | None] = SimpleQueue()
        video = self._choose_video()

        def keep(later: World) -> None:
            self.store.save(later.take, unfinished=began, videos=ours)
            worlds.put(later)

        ours, draft = [fingerprint(video)] if video.exists() else [], self.scratch / VIDEO
        try:
            with ThreadPoolExecutor(1) as encoder:
                try:
                    keep(world)
                    written = encoder.submit(write_film, draft, iter(worlds.get, None), video, self._pieces)
                    yield keep
                finally:
                    worlds.put(None)
        finally:
            if draft.exists():
                self._publish(draft, video)
        self.store.note(pieces=written.result(), unfinished=None, videos=[fingerprint(video)])

    def show(self, world: World, take: int | None = None) -> None:
        """Make a finished world the current one. It changes last, so that a killed command can be run again."""
        video, draft = self._choose_video(), self.scratch / VIDEO
        pieces = write_film(draft, [world], video, self._pieces)
        self._publish(draft, video)
        self.store.save(world.take, take, videos=[fingerprint(video)], pieces=pieces)

    @property
    def _pieces(self) -> list[str]:
        return self.store.manifest.pieces if self.store.manifest else []

    def _publish(self, draft: Path, video: Path) -> None:
        """The manifest knows both videos meanwhile, so that after a kill neither is taken for the user's."""
        self.store.note(videos=[fingerprint(file) for file in (video, draft) if file.exists()], fps=self.fps)
        draft.replace(video)

    def _choose_video(self) -> Path:
        """The usual name, unless the user's own file has it."""
        manifest = self.store.manifest
        if self._afresh or not manifest or (manifest.version == 1 and self._shows(self.store.current)):
            return self.video
        for number in count(1):
            self.video = self.path / (VIDEO if number == 1 else f"video-{number}.mp4")
            if not self.video.exists() or fingerprint(self.video) in manifest.videos:
                break
        if number > 1:
            logger.warning("%s is not PermaVid's, so the video goes to %s.", self.path / VIDEO, self.video.name)
        return self.video

    def _shows(self, take: Take) -> bool:
        """Whether the video here is this world's. Format 1 has no record of that, nor of the frame rate."""
        try:
            if count_frames(self.video) != len(take):
                return False
            last = next(read_frames(self.video, [len(take) - 1]))
        except InputError:
            return False
        newest = next(filter(None, map(segments_of, reversed(take.records))))[-1]
        ours = newest.read("rgb", len(newest) - 1)
        return size_of(last) == take.size and np.abs(last.astype(int) - ours).mean() < _CODEC_LOSS


def _first_picture(take: Take) -> np.ndarray:
    return segments_of(take.records[0])[0].read("rgb", 0)
