"""Filming a video again, with every edit in force from its first frame, along its own path or another.

Each frame is first finished from memory. Only the pixels that memory then lacks become jobs for the engine, and what
the model makes of them is remembered for the frames to come. Frames whose colour a global edit has outdated are the
exception: they are filmed anew, outwards from the edited view.

Finishing a frame depends on no other chunk, so a second thread finishes the next chunk's frames while the model works.
"""

import logging
import pickle
import weakref
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import chain, count, groupby, islice, pairwise
from pathlib import Path
from tempfile import SpooledTemporaryFile
from threading import Event

import numpy as np

from ..camera import CameraPath
from ..edits.background import Donor
from ..errors import InputError
from ..generation.generator import Chunk, Plate
from ..generation.preview import Preview
from ..geometry.projection import typical_inverse_depth, view_distance
from ..identity import digest
from ..media.files import locked
from ..media.filters import Size, nearest, resized_mask
from ..memory import Memory
from ..memory.finishing import Finished, Finisher, filled
from ..memory.repair import repair
from ..memory.viewpoint import seen_from
from ..store.history import Take
from ..store.recipe import Part, Recipe
from ..store.records import Frames, segments_of
from ..store.storage import Store
from ..store.timeline import given_frames, locate, shots
from ..strides import WAN, WAN_FPS
from .finished_frames import Tally, frame_ranges, joined, record_finished
from .inpainting import Window
from .moves import cut_to_view
from .paths import other_camera
from .settings import RunSettings
from .step import Engine, Job, OnStep, chunk_seed

logger = logging.getLogger(__name__)

_SPOOLED_BYTES = 2**27
"""How much of one chunk's full-size pictures stays in RAM while the model works. The rest waits on disk."""
_REMEMBERED = 6
"""How many frames that the model has filled are kept for filling later ones."""
_NEGLIGIBLE = WAN.cell**2
"""If no frame of a chunk lacks more pixels than this, which one latent cell covers, they are only smoothed over."""


@dataclass(frozen=True, kw_only=True)
class ReplaySettings(RunSettings):
    """How a replay is made, and from which other camera it shows the same moments, if any."""

    path: CameraPath | None = None
    """One pose for each frame, in the coordinates of the world's own path."""
    stabilise: str | None = None
    """Either `smooth` or `locked`."""
    script: str | None = None
    """A move that is added to the camera's own."""
    size: Size | None = None
    """Another size of frame, which sees more and crops nothing."""
    on_progress: Callable[[float, int], None] = lambda done, total: None
    """Told how many of how many frames are done. It may raise to interrupt."""
    journal: str | Path | None = None
    """A folder that keeps what the model has made, so that the same replay doesn't make it again."""


class _Spool:
    """A list of finished frames, which moves to a temporary file once it is large. Fill it first, and read it then."""

    def __init__(self) -> None:
        self._file, self.count = SpooledTemporaryFile(_SPOOLED_BYTES), 0  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def append(self, frame: Finished) -> None:
        pickle.dump(frame, self._file)
        self.count += 1

    def __iter__(self) -> Iterator[Finished]:
        self._file.seek(0)
        return (pickle.load(self._file) for _ in range(self.count))


class Replay:
    """One replay of a memory. `filmed` carries it out."""

    def __init__(self, memory: Memory, prompt: str, fps: float, engine: Engine, asked: ReplaySettings) -> None:
        self._memory, self._prompt, self._asked = memory, prompt, asked
        self._engine = replace(engine, settings=replace(asked, measure_poses=False))
        view = asked.path, asked.size, asked.stabilise, asked.script
        self._cameras, self._size, self._full = other_camera(memory, fps, *view)
        self._path, self._finisher = self._cameras or memory.index.path, Finisher(memory)
        first, *rest = shots(memory.records)
        self._shots = [range(first.stop), *rest]
        """The stretches between cuts. The first takes in a panorama's tiles, which stay in the new world's memory."""
        self._done, self._total = 0, sum(1 + memory.relit(frame) for shot in self._shots for frame in shot)
        """The work in frames. One that is filmed anew counts twice."""
        self._working, self._relit = memory, dict[int, int]()
        """A copy of memory that remembers the frames which are filmed anew, and where in it each of them is."""
        self._made = _journalled(asked.journal)
        self._remembered: list[Donor] = []
        self._ahead = _Spool()
        """The first frames of the next chunk, as far as they were finished while the model worked."""

    def filmed(self) -> Memory:
        """Make the new world's memory: every shot, without the cuts that only served an edit."""
        self._film_relit()
        records: list[Frames] = []
        for frames, next_frames in pairwise([*self._chunks(), []]):
            opens = any(frames[0] == shot[0] for shot in self._shots)
            record = self._chunk(frames, None if opens else records[-1], next_frames)
            records.append(replace(record, cut=opens and bool(records)))
            self._done += len(frames)
        records = joined(records, given_frames(self._memory.records))
        if lost := Tally.of_replay(records).lost:
            logger.warning("An edit could not be carried to %s. Edit one of them too.", frame_ranges(lost))
        return Memory.of(records, self._size)

    def _chunks(self) -> Iterator[list[int]]:
        """Divide the shots into stretches that come from one record and have the same grades, and fit in a chunk."""
        finisher, records = self._finisher, self._memory.records
        for shot in self._shots:
            for _, group in groupby(shot, lambda frame: (id(locate(records, frame)[0]), finisher.grades(frame))):
                frames = list(group)
                yield from (frames[start:end] for start, end in self._engine.chunking.spans(len(frames)))

    def _finished(self, frame: int) -> Finished:
        """Give a frame as far as memory has it, or as it was filmed anew."""
        if (number := self._relit.get(frame)) is not None:
            picture, depth = self._working.image(number), nearest(self._working.depth(number), self._size)
            invented, whole = resized_mask(self._working.invented(number), self._size), np.ones(depth.shape, bool)
            marks = np.zeros(depth.shape, np.uint8)
            return Finished(self._path[frame], picture, depth, marks, whole, ~whole, invented, redrawn=True)
        if self._cameras is None:
            return self._finisher.finished(frame, small=self._finisher.untouched(frame))
        return seen_from(self._finisher, frame, self._cameras[frame], self._size, self._size_of(frame))

    def _size_of(self, frame: int) -> Size:
        """The size at which a frame is worked on. A generated one has no more detail than the working size."""
        return self._full if self._finisher.source(frame) else self._size

    def _chunk(self, frames: list[int], before: Frames | None, next_frames: list[int]) -> Frames:
        """Make the record of some frames. If the model is needed, it goes on from the end of the record `before`."""
        recipe, ahead, self._ahead = self._recipe("replay", frames), self._ahead, _Spool()
        if record := self._reused(recipe):
            return self._remember(record)
        spool, tally, wanted = _Spool(), Tally(), {}
        for number, finished in enumerate(chain(ahead, map(self._finished, frames[ahead.count :]))):
            self._progress(number / 2)
            tally.count(frames[number], finished)
            if finished.missing.any() and self._remembered:
                finished = filled(finished, finished.missing, self._remembered, still_only=True)
            if finished.missing.any() and not self._memory.relit(frames[number]):
                wanted[number] = finished.missing
            spool.append(finished)
        recipe, generator = recipe.with_found(asdict(tally)), self._engine.generator
        negligible = all(missing.sum() <= _NEGLIGIBLE for missing in wanted.values())
        if negligible or generator is None or isinstance(generator, Preview):
            return record_finished(self._finisher, frames, spool, self._full, recipe, self._engine.scratch)

        # The model gets the frames from the first that lacks something to the last, after one that is complete.
        first, end = max(min(wanted) - 1, 0), max(wanted) + 1
        lead = [self._finisher_of(before).finished(len(before) - 1)] if before and 0 in wanted else []
        missing = np.any(list(wanted.values()), axis=0) | (not getattr(generator, "inpaints", False))
        window = Window.around(missing, self._size_of(frames[0]))
        path = CameraPath.concatenate([*(one.camera for one in lead), self._path[frames[first:end]]])
        memory = self._memory.with_frames(cut_to_view(self._memory, path[0], recipe, self._engine.scratch))
        plate = window.plate(chain(lead, islice(spool, first, end)))
        job = self._job(memory, window.cameras(path if len(path) > 1 else path[[0, 0]]), recipe, plate)
        chunk = self._generate_and_finish(job, self._on_step(len(frames) / 2, len(frames) / 2), next_frames)
        made = {number: chunk.frames[len(lead) + number - first] for number in wanted}
        complete = (window.laid_back(one, made[n], chunk.original) if n in made else one for n, one in enumerate(spool))
        record = record_finished(self._finisher, frames, complete, self._full, recipe, self._engine.scratch)
        return self._remember(self._kept(record))

    def _generate_and_finish(self, job: Job, on_step: OnStep, next_frames: Iterable[int]) -> Chunk:
        """Generate a job's frames, and for as long as that takes, finish the next chunk's in a second thread.

        An error there only stops that thread, and so can't cost the generated frames. The frame that it failed on is
        finished again in its turn, which raises the error once those are in the journal.
        """
        generated = Event()

        def finish() -> None:
            for frame in next_frames:
                if not generated.is_set():
                    self._ahead.append(self._finished(frame))

        with ThreadPoolExecutor(1) as worker:
            try:
                worker.submit(finish)
                return self._engine.generate(job, on_step)
            finally:
                generated.set()

    def _film_relit(self) -> None:
        """Film the frames from before the last global edit anew, outwards from the view that is nearest to the edit."""
        memory = self._memory
        edited = max((edit.frame for edit in memory.edits if edit.scope == "global"), default=0)
        poses, scale = memory.index.path.camera_to_world, typical_inverse_depth(memory.index.inverse_depth[edited])
        for shot in (shot for shot in self._shots if shot[0] < edited):
            frames = list(range(shot[0], min(shot.stop, edited + 1)))
            middle = frames[::-1][view_distance(poses[frames[::-1]], poses[edited], scale).round(6).argmin()]
            for run in (list(range(middle, frames[0] - 1, -1)), list(range(middle, frames[-1] + 1))):
                cut = cut_to_view(self._working, self._path[middle], self._recipe("cut", run), self._engine.scratch)
                self._relit |= dict(zip(run, count(len(self._working))))
                self._working = self._working.with_frames(cut)
                for start, end in self._engine.chunking.spans(len(run) - 1):
                    self._working = self._working.with_frames(self._filmed_anew(run[start : end + 1]))
                    self._done += end - start
        self._relit.pop(edited, None)  # That frame is the user's own picture.

    def _filmed_anew(self, frames: list[int]) -> Frames:
        """Generate some frames, of which the working memory has the first. Their shapes are known, and stay."""
        recipe, path = self._recipe("film anew", frames), self._path[frames]
        if record := self._reused(recipe):
            return record
        if self._engine.generator is None:
            raise InputError("After a global edit, the frames before it must be generated again. Give a generator.")
        job, memory = self._job(self._working, path, recipe), self._memory
        depth = job.memory.render(path).depth if self._cameras else np.stack([repair(memory, n).depth for n in frames])
        chunk = self._engine.generate(job, self._on_step(0, len(frames)))
        return self._kept(self._engine.commit(job, replace(chunk, depth=depth)))

    def _job(self, memory: Memory, path: CameraPath, recipe: Recipe, plate: Plate | None = None) -> Job:
        return Job(memory, path, path, self._prompt, chunk_seed(self._asked.seed, recipe.parts[0].start), recipe, plate)

    def _kept(self, record: Frames) -> Frames:
        """Add what the model has made to the journal, if there is one."""
        if self._asked.journal and record.original:
            self._made.append(record)
            with locked(folder := Path(self._asked.journal)):
                Store(folder, afresh=True).save(Take(tuple(self._made), self._size, self._prompt, False, WAN_FPS))
        return record

    def _reused(self, recipe: Recipe) -> Frames | None:
        return next((record for record in self._made if record.recipe and record.recipe.same_work(recipe)), None)

    def _remember(self, record: Frames) -> Frames:
        """Let later frames take what the model made for these, so that it is made once and doesn't flicker."""
        finisher, frames = self._finisher_of(record), {0, len(record) // 2, len(record) - 1}
        newest = [finisher.donor(frame, 1, still_only=True) for frame in sorted(frames, reverse=True)]
        self._remembered = [*newest, *self._remembered][:_REMEMBERED]
        return record

    def _finisher_of(self, record: Frames) -> Finisher:
        return Finisher(Memory.of([replace(record, original=True)], self._size))

    def _recipe(self, step: str, frames: list[int]) -> Recipe:
        part, settings = Part(step=step, start=frames[0], end=frames[-1]), self._engine.key | {"of": self._subject}
        return Recipe(parts=(part,), prompt=self._prompt, seed=self._asked.seed, settings=settings)

    @cached_property
    def _subject(self) -> str:
        """A digest of what is replayed, and through which cameras."""
        files = [one.digest for record in self._memory.records for one in segments_of(record)]
        described = repr((files, len(self._memory), self._size, self._full)).encode()
        return digest(described + self._path.camera_to_world.tobytes() + self._path.intrinsics.tobytes())

    def _progress(self, frames: float) -> None:
        self._asked.on_progress(min(self._done + frames, self._total), self._total)

    def _on_step(self, done: float, worth: float) -> OnStep:
        """Report a generator's steps as `worth` so many frames, after those of this chunk that are `done`."""
        return lambda step, steps: self._progress(done + worth * step / steps)


def _journalled(journal: str | Path | None) -> list[Frames]:
    """Read the intact records that an earlier attempt at a replay left in its journal."""
    with suppress(InputError, OSError):
        records = Store.existing(Path(journal)).current.records if journal else ()
        return [one for one in records if isinstance(one, Frames) and all(file.intact for file in one.segments)]
    return []
