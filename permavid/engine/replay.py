"""Filming a video again, with every edit in force from its first frame, along its own path or another.

Each frame is first finished from memory. Only the pixels that memory then lacks become jobs for the engine, and what
the model makes of them is remembered for the frames to come. Frames whose colour a global edit has outdated are the
exception: they are filmed anew, outwards from the edited view.
"""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from itertools import chain, groupby, islice
from pathlib import Path
from tempfile import SpooledTemporaryFile

import numpy as np

from ..camera import CameraPath
from ..edits.background import Donor
from ..errors import InputError
from ..generation.generator import Chunk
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
from ..strides import WAN_FPS
from .finished_frames import Tally, joined, record_finished
from .inpainting import InpaintingJob, Window
from .moves import cut_to_view
from .step import Engine, Job, chunk_seed

_SPOOLED_BYTES = 2**28
"""How much of one chunk's full-size pictures stays in RAM while the model works. The rest waits on disk."""
_REMEMBERED = 6
"""How many frames that the model has filled are kept for filling later ones."""


@dataclass
class Replay:
    """One replay of a memory. `records` carries it out."""

    memory: Memory
    prompt: str
    engine: Engine
    cameras: CameraPath | None
    """Another camera for each frame of the memory, or None for the frames' own."""
    size: Size
    """The working size of the new world."""
    full: Size
    on_progress: Callable[[float, int], None]
    """Told how many of how many frames are done. It may raise to interrupt."""
    journal: Path | None
    """A folder that keeps what the model has made, as a take, so that an interrupted replay can resume."""
    _made: list[Frames] = field(default_factory=list)
    _remembered: list[Donor] = field(default_factory=list)
    _done: int = 0

    def records(self) -> list[Frames]:
        """The history of the new world: every shot, without the cuts that only served an edit."""
        self._made, records = self._journalled(), list[Frames]()
        working, relit = self._film_relit()
        for shot in self._shots:
            for frames in self._chunks(shot):
                opens = frames[0] == shot[0]
                record = self._chunk(frames, partial(self._finished, working, relit), None if opens else records[-1])
                records.append(replace(record, cut=opens and bool(records)))
                self._done += len(frames)
        return joined(records, given_frames(self.memory.records))

    @cached_property
    def _finisher(self) -> Finisher:
        return Finisher(self.memory)

    @cached_property
    def _shots(self) -> list[range]:
        """The stretches between cuts. The first takes in a panorama's tiles, which stay in the new world's memory."""
        first, *rest = shots(self.memory.records)
        return [range(first.stop), *rest]

    @cached_property
    def _path(self) -> CameraPath:
        return self.cameras or self.memory.index.path

    def _chunks(self, shot: range) -> Iterator[list[int]]:
        """Divide a shot into stretches that come from one record and have the same grades, and that fit in a chunk."""
        finisher, records = self._finisher, self.memory.records
        for _, group in groupby(shot, lambda frame: (id(locate(records, frame)[0]), finisher.grades(frame))):
            frames = list(group)
            while frames:
                length = self.engine.chunking.first(len(frames))
                yield frames[:length]
                del frames[:length]

    def _finished(self, working: Memory, relit: dict[int, int], frame: int) -> Finished:
        """A frame as far as memory has it. One that was filmed anew is `relit[frame]` of the `working` memory."""
        if frame in relit:
            picture, depth = working.image(relit[frame]), nearest(working.depth(relit[frame]), self.size)
            invented, whole = resized_mask(working.invented(relit[frame]), self.size), np.ones(depth.shape, bool)
            return Finished(
                self._path[frame], picture, depth, np.zeros(depth.shape, np.uint8), whole, ~whole, invented, (), True
            )
        if self.cameras is None:
            return self._finisher.finished(frame, small=self._finisher.untouched(frame))
        return seen_from(self._finisher, frame, self.cameras[frame], self.size, self._size_of(frame))

    def _size_of(self, frame: int) -> Size:
        """The size at which a frame is worked on. A generated one has no more detail than the working size."""
        return self.full if self._finisher.source(frame) else self.size

    def _chunk(self, frames: list[int], finish: Callable[[int], Finished], before: Frames | None) -> Frames:
        """The record of some frames. If the model is needed, it goes on from the last frame of the record `before`."""
        recipe = self._recipe("replay", frames)
        if record := self._reused(recipe):
            return self._remember(record)
        tally, wanted = Tally(), {}
        with SpooledTemporaryFile(_SPOOLED_BYTES) as spool:
            for number, frame in enumerate(frames):
                self._progress(number / 2)
                tally.count(frame, finished := finish(frame))
                if finished.missing.any() and self._remembered:
                    finished = filled(finished, finished.missing, self._remembered, still_only=True)
                if finished.missing.any() and not self.memory.relit(frame):
                    wanted[number] = finished.missing
                pickle.dump(finished, spool)

            def spooled() -> Iterator[Finished]:
                spool.seek(0)
                return (pickle.load(spool) for _ in frames)

            def write(finished: Iterable[Finished]) -> Frames:
                made = recipe.with_found(asdict(tally))
                return record_finished(self._finisher, frames, finished, self.full, made, self.engine.scratch)

            if not wanted or self.engine.generator is None or isinstance(self.engine.generator, Preview):
                return write(spooled())
            job = self._inpainting(frames, wanted, spooled, write, before, recipe)
            return self._remember(self._run(job, len(frames) / 2, len(frames) / 2))

    def _inpainting(
        self,
        frames: list[int],
        wanted: dict[int, np.ndarray],
        finished: Callable[[], Iterator[Finished]],
        write: Callable[[Iterable[Finished]], Frames],
        before: Frames | None,
        recipe: Recipe,
    ) -> Job:
        """The job for the frames from the first that lacks something to the last, after one that is complete."""
        first, end = max(min(wanted) - 1, 0), max(wanted) + 1
        lead = [self._finisher_of(before).finished(len(before) - 1)] if before and 0 in wanted else []
        missing = np.any(list(wanted.values()), axis=0)
        window = Window.around(
            missing if getattr(self.engine.generator, "inpaints", False) else missing | True, self._size_of(frames[0])
        )
        path = CameraPath.concatenate([*(one.camera for one in lead), self._path[frames[first:end]]])

        def lay_back(chunk: Chunk) -> Frames:
            generated = dict(zip(range(first, end), chunk.frames[len(lead) :], strict=False))
            return write(
                window.laid_back(frame, generated[number], chunk.original) if number in wanted else frame
                for number, frame in enumerate(finished())
            )

        sent = window.cameras(path if len(path) > 1 else path[[0, 0]])
        return InpaintingJob(
            memory=self.memory.with_frames(cut_to_view(self.memory, path[0], recipe, self.engine.scratch)),
            asked=sent,
            sent=sent,
            prompt=self.prompt,
            seed=chunk_seed(self.engine.settings.seed, frames[0]),
            recipe=recipe,
            plate=window.plate(chain(lead, islice(finished(), first, end))),
            write=lay_back,
        )

    def _film_relit(self) -> tuple[Memory, dict[int, int]]:
        """Film the frames from before the last global edit, in a working copy of memory that remembers each chunk.

        The result is that memory, and where in it each of those frames is.
        """
        memory, working, relit = self.memory, self.memory, dict[int, int]()
        edited = max((edit.frame for edit in memory.edits if edit.scope == "global"), default=0)
        poses, scale = memory.index.path.camera_to_world, typical_inverse_depth(memory.index.inverse_depth[edited])
        for shot in (shot for shot in self._shots if shot[0] < edited):
            frames = list(range(shot[0], min(shot.stop, edited + 1)))
            middle = frames[::-1][view_distance(poses[frames[::-1]], poses[edited], scale).round(6).argmin()]
            for run in (list(range(middle, frames[0] - 1, -1)), list(range(middle, frames[-1] + 1))):
                cut = cut_to_view(working, self._path[middle], self._recipe("cut", run), self.engine.scratch)
                relit[middle], working = len(working), working.with_frames(cut)
                while len(run) > 1:
                    some = run[: self.engine.chunking.first(len(run) - 1) + 1]
                    relit |= {frame: len(working) + number for number, frame in enumerate(some[1:])}
                    working, run = working.with_frames(self._filmed_anew(working, some)), run[len(some) - 1 :]
                    self._done += len(some) - 1
        return working, {frame: number for frame, number in relit.items() if frame != edited}

    def _filmed_anew(self, working: Memory, frames: list[int]) -> Frames:
        """Generate some frames, of which the working memory has the first. Their shapes are known, and stay."""
        recipe, path = self._recipe("film anew", frames), self._path[frames]
        if record := self._reused(recipe):
            return record
        depth = working.render(path).depth if self.cameras else np.stack([repair(self.memory, n).depth for n in frames])
        seed = chunk_seed(self.engine.settings.seed, frames[0])
        job = Job(memory=working, asked=path, sent=path, prompt=self.prompt, seed=seed, recipe=recipe, depth=depth)
        return self._run(job, 0, len(frames))

    def _run(self, job: Job, done: float, worth: float) -> Frames:
        """Carry out a job that is `worth` so many frames of the progress, and keep its result in the journal."""
        if self.engine.generator is None:
            raise InputError("After a global edit, the frames before it must be generated again. Give a generator.")
        record = self.engine.run(job, lambda step, steps: self._progress(done + worth * step / steps))
        if self.journal and record.original:
            self._made.append(record)
            with locked(self.journal):
                Store(self.journal, afresh=True).save(Take(tuple(self._made), self.size, self.prompt, False, WAN_FPS))
        return record

    def _journalled(self) -> list[Frames]:
        """The intact records that an earlier attempt at this replay left in the journal."""
        with suppress(InputError, OSError):
            records = Store.existing(self.journal).current.records if self.journal else ()
            return [one for one in records if isinstance(one, Frames) and all(file.intact for file in one.segments)]
        return []

    def _reused(self, recipe: Recipe) -> Frames | None:
        return next((record for record in self._made if record.recipe and record.recipe.same_work(recipe)), None)

    def _remember(self, record: Frames) -> Frames:
        """Let later frames take what the model made for these, so that it is made once and doesn't flicker."""
        finisher, frames = self._finisher_of(record), {0, len(record) // 2, len(record) - 1}
        newest = [finisher.donor(frame, 1, still_only=True) for frame in sorted(frames, reverse=True)]
        self._remembered = [*newest, *self._remembered][:_REMEMBERED]
        return record

    def _finisher_of(self, record: Frames) -> Finisher:
        return Finisher(Memory.of([replace(record, original=True)], self.size))

    def _recipe(self, step: str, frames: list[int]) -> Recipe:
        part, settings = Part(step=step, start=frames[0], end=frames[-1]), self.engine.key | {"of": self._subject}
        return Recipe(parts=(part,), prompt=self.prompt, seed=self.engine.settings.seed, settings=settings)

    @cached_property
    def _subject(self) -> str:
        """A digest of what is replayed, and through which cameras."""
        files = [one.digest for record in self.memory.records for one in segments_of(record)]
        described = repr((files, len(self.memory), self.size, self.full)).encode()
        return digest(described + self._path.camera_to_world.tobytes() + self._path.intrinsics.tobytes())

    def _progress(self, frames: float) -> None:
        self.on_progress(min(self._done + frames, self._total), self._total)

    @cached_property
    def _total(self) -> int:
        """The work in frames. One that is filmed anew counts twice."""
        return sum(1 + self.memory.relit(frame) for shot in self._shots for frame in shot)
