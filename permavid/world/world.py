"""The world: a video so far, its memory and its edits."""

from __future__ import annotations

import logging
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..camera import CameraPath
from ..camera.script import Move, PromptStep, Step, at_rate, follow
from ..camera.script.motions import Cut, Surroundings
from ..camera.trajectory import Trajectory
from ..depth.predictor import DepthPredictor
from ..engine.chunking import Chunking, Plan, Position
from ..engine.following import Following
from ..engine.moves import check_depth, next_frames, single_job, steps_along
from ..engine.paths import depth_from, fitted, in_axes, settled, surroundings, worked_out
from ..engine.replay import Replay, ReplaySettings
from ..engine.settings import RunSettings
from ..engine.step import Engine, Job, OnStep
from ..errors import InputError
from ..generation.generator import Chunk, ChunkRequest, Generator
from ..limits import MAX_REFERENCES
from ..media.files import locked
from ..media.filters import Size
from ..media.video import check_frame_rate
from ..memory import Memory, Reference, Rendering, Retrieval
from ..memory.outlines import Pick, outline
from ..memory.repair import reference_pictures
from ..store import history
from ..store.history import Take
from ..store.records import Edit, Frames
from ..store.storage import Store
from ..store.timeline import video_frames
from ..strides import WAN, WAN_FPS, Strides
from ..tracking.segmenter import Segmenter
from .creation import FootageStart, PictureStart
from .editing import EditRequest, check_no_fade, record_edit
from .footage import FootageFiles
from .removal import record_removal
from .video_file import own_videos, save_with_video

logger = logging.getLogger(__name__)

Folder = str | Path


@dataclass(frozen=True, eq=False, repr=False)
class World:
    """A video so far, with its memory and its edits. It is immutable: each operation returns a new world.

    A path passed to a world starts at the current view, wherever its own first pose lies.
    """

    memory: Memory
    prompt: str = ""
    lens_assumed: bool = False
    """True if the start image's lens is unknown. The first camera file that has a lens then decides it."""
    fps: float = WAN_FPS
    scratch: Path | None = None
    """Where temporary chunk files go. None is the system's temporary folder."""

    @classmethod
    def from_image(cls, image: Any, depth: Any = None, prompt: str = "", **options: Any) -> World:
        """Start a world from an image or its file. A 360° panorama gives several frames that look all around.

        The world keeps the full-size picture too. `options` are the fields of `PictureStart`: `predictor`,
        `intrinsics`, `size`, `max_pixels`, `projection`, `moving`, `segmenter` and `scratch`.
        """
        start = PictureStart(scratch=_folder(options.pop("scratch", None)), **options)
        memory, lens_assumed = start.memory(image, depth, prompt)
        return cls(memory, prompt, lens_assumed, scratch=start.scratch)

    @classmethod
    def from_footage(
        cls,
        images: Iterable[Any] | Folder,
        depths: Iterable[Any] | None = None,
        path: CameraPath | None = None,
        prompt: str = "",
        **options: Any,
    ) -> World:
        """Start a world from a clip or from overlapping photos. The last frame is the current view.

        Given a video's or a folder's path, the world keeps those files and by default works at about 832×480. Given
        images, it works at their own size. A `path` keeps its coordinates; without one, the poses are measured.

        `options` are the fields of `FootageStart`: `predictor`, `intrinsics`, `size`, `camera_scale`, `photos`,
        `moving`, `segmenter`, `scratch` and `on_progress`.
        """
        start = FootageStart(scratch=_folder(options.pop("scratch", None)), **options)
        if isinstance(images, (str, Path)):
            images = FootageFiles.open(Path(images), path)
            path = images.path
        fps = images.fps if isinstance(images, FootageFiles) else None
        return cls(start.memory(images, depths, path, prompt), prompt, scratch=start.scratch).with_fps(fps or WAN_FPS)

    @classmethod
    def load(cls, folder: Folder, scratch: Folder | None = None, *, take: int | None = None) -> World:
        """Open a saved world, or one of its takes. Its pixels stay in `folder`, and are checked against digests."""
        store = Store.existing(Path(folder))
        chosen = store.current if take is None else store.take(take)
        store.check(chosen, thorough=True)
        return cls.from_store(store, chosen, scratch)

    @classmethod
    def from_store(cls, store: Store, take: Take, scratch: Folder | None = None) -> World:
        """Open a take of a folder that is open already. Files that were found whole before are not hashed again."""
        store.check(take)
        with store.reading():
            memory = Memory.of(take.records, take.size)
        return cls(memory, take.prompt, take.lens_assumed, take.fps, _folder(scratch))

    def save(self, folder: Folder, overwrite: bool = False, *, as_take: bool = False) -> None:
        """Save atomically. A world in `folder` that this one did not grow from is refused.

        With `as_take` that world stays, as another take. With `overwrite` it is replaced, takes and all. If a command
        left a video in the folder, that is brought up to date.
        """
        with locked(Path(folder)):
            store = Store(Path(folder), afresh=overwrite)
            if store.manifest and not as_take and not history.grew_from(self.memory.records, store.current.records):
                raise InputError(f"{folder} holds another world. Choose another folder, or ask to overwrite it.")
            if ours := own_videos(Path(folder)):
                save_with_video(store, self.memory, self.take, ours)
            else:
                store.save(self.take)

    @property
    def take(self) -> Take:
        return Take(self.memory.records, self.size, self.prompt, self.lens_assumed, self.fps)

    def __len__(self) -> int:
        return len(self.memory)

    def __repr__(self) -> str:
        return f"World({len(self)} frames of {self.size[0]}×{self.size[1]}, {len(self.edits)} edits)"

    @property
    def size(self) -> Size:
        return self.memory.size

    @property
    def path(self) -> CameraPath:
        """Where every frame so far is."""
        return self.memory.index.path

    @property
    def asked_path(self) -> CameraPath:
        """Where every frame was asked to be. A video model follows that only roughly."""
        return self.memory.index.asked_path

    @property
    def surroundings(self) -> Surroundings:
        return surroundings(self.memory)

    def following(self, since: int = 0) -> Following | None:
        """How closely the generator followed the camera after frame `since`. None if only a preview has run."""
        return Following.of(self.memory, since)

    @property
    def edits(self) -> tuple[Edit, ...]:
        return self.memory.edits

    @property
    def view(self) -> np.ndarray:
        """The newest frame, from which the next chunk starts."""
        return self.frame(-1)

    def frame(self, number: int) -> np.ndarray:
        return self.memory.frame(number)

    def moving(self, frame: int) -> np.ndarray:
        """bool H×W: what moves in a frame, or is free to. It stays in the video, but memory leaves it out."""
        return self.memory.marks(frame) > 0

    def frames(self) -> Iterator[np.ndarray]:
        """The video, read from disk a frame at a time. A panorama's tiles and a cut for an edit are not part of it."""
        return map(self.frame, video_frames(self.memory.records))

    def depth_from(self, view: Trajectory) -> np.ndarray:
        """A small depth map of what memory shows from one pose in the world's coordinates."""
        return depth_from(self.memory, view)

    def with_prompt(self, prompt: str) -> World:
        return replace(self, prompt=prompt)

    def with_fps(self, fps: float) -> World:
        check_frame_rate(fps)
        return replace(self, fps=fps)

    def with_history(self, records: history.History) -> World:
        """The world that these records make, with the prompt that they left in force."""
        prompt = history.last_prompt(records)
        return replace(self, memory=self.memory.become(records), prompt=self.prompt if prompt is None else prompt)

    def rewind(self, frames: int) -> World:
        """The world as it was with this many frames: with the edits of those frames, and the prompt of that time."""
        count = len(self)
        if not 1 <= frames <= count:
            raise InputError(f"The world has {count} frames, so it can be rewound to 1 to {count}, not {frames}.")
        return self if frames == count else self.with_history(history.rewound(self.memory.records, frames))

    def undo(self) -> World:
        """The world before its last step: a move, however many chunks it took, an edit, or a change of prompt."""
        records, prompt = history.undone(self.memory.records, self.prompt)
        return replace(self, memory=self.memory.become(records), prompt=prompt)

    def retrieve(self, path: CameraPath, budget: int = MAX_REFERENCES, **settings: Any) -> list[Reference]:
        """The references for a chunk along `path`, in time order. `settings` are further fields of `Retrieval`."""
        world, path = self.anchored(path)
        return world.memory.retrieve(path, Retrieval(budget=budget, **settings))

    def reference_pictures(self, path: CameraPath, budget: int = MAX_REFERENCES, **settings: Any) -> list[np.ndarray]:
        """What the `permavid` generator is shown for each of those references, with later edits drawn in."""
        references = self.retrieve(path, budget, **settings)
        return reference_pictures(self.memory, references, Retrieval(budget=budget, **settings))

    def render(self, path: CameraPath) -> Rendering:
        """Memory as seen from each pose of `path`."""
        world, path = self.anchored(path)
        return world.memory.render(path, continues=True)

    def move(self, path: CameraPath, generator: Generator, **settings: Any) -> World:
        """Add a frame for each pose of `path` after the first. `settings` are those of `chunks`."""
        world = self
        for world in self.chunks(path, generator, **settings):  # noqa: B007
            pass
        return world

    def chunks(
        self,
        path: CameraPath,
        generator: Generator,
        *,
        predictor: DepthPredictor | None = None,
        on_step: OnStep | None = None,
        **settings: Any,
    ) -> Iterator[World]:
        """The world after each chunk of a move, so that a caller can keep what is finished.

        `settings` are the fields of `RunSettings`, such as `seed` and `chunk_frames`.
        """
        engine, at = Engine(generator, predictor, RunSettings(**settings), self.scratch), Position()
        world, plan = self.planned(self.steps_along(path), engine.chunking, engine.settings.seed)
        world.check_moves(plan, getattr(generator, "needs_depth", False), predictor is not None)
        while at.step < len(plan.steps):
            world, at = world.advanced(plan, at, engine, on_step)
            yield world

    def steps_along(self, path: CameraPath) -> tuple[Step, ...]:
        """The steps of a script that films this path from the current view."""
        return steps_along(path.at_rate(self.fps) if path.steps else path, self.memory)

    def planned(self, steps: Sequence[Step], chunking: Chunking, seed: int, quiet: bool = False) -> tuple[World, Plan]:
        """This world and a plan for some steps, each with what it takes from the other.

        A new world takes on a camera file's lens and frame rate, and moves are timed at the world's rate.
        """
        memory, fps, steps = fitted(self.memory, self.lens_assumed, self.fps, steps, quiet)
        world = self if memory is self.memory and fps == self.fps else replace(self, memory=memory).with_fps(fps)
        return world, Plan(at_rate(steps, fps), chunking, seed)

    def check_moves(self, plan: Plan, needs_depth: bool, has_predictor: bool) -> None:
        """Refuse a plan whose moves can't be made, or that travels without the depth that its generator needs."""
        path = follow(plan.steps, self.asked_path, replace(self.surroundings, depth_from=None))
        if needs_depth:
            check_depth(self.memory, plan, path, has_predictor)

    def advanced(self, plan: Plan, at: Position, engine: Engine, on_step: OnStep | None) -> tuple[World, Position]:
        """The world after a plan's next chunk, cut or change of prompt, and how far into the plan that is."""
        if isinstance(step := plan.steps[at.step], PromptStep):
            return self.with_prompt(step.prompt), Position(at.step + 1)
        record = next_frames(self.memory, self.prompt, plan, at, engine, on_step)
        assert record.recipe
        return self._with_frames(record), plan.after(at, record.recipe.parts)

    def request(self, path: CameraPath, seed: int = 0, strides: Strides = WAN) -> ChunkRequest:
        """All that a generator needs in order to film a path as one chunk. `remember` takes its result.

        If the last chunk missed its end, this one's poses start where that really ended, and rejoin the asked path.
        """
        engine = Engine(host_strides=strides)
        return engine.prepare(self._job(path, seed, engine))

    def remember(
        self,
        path: CameraPath,
        chunk: Chunk,
        *,
        predictor: DepthPredictor | None = None,
        strides: Strides = WAN,
        **settings: Any,
    ) -> World:
        """Add a chunk that was generated elsewhere, less its first frame, which repeats the current view.

        Each frame is stored at the pose that its picture shows. Frames of overlap in front are dropped too; `strides`
        are those of the request, which tell padding from overlap. `settings` are the fields of `RunSettings`.
        """
        if len(path) == 1:
            return self
        engine = Engine(None, predictor, RunSettings(**settings), self.scratch, strides)
        job = self._job(path, None, engine)
        return replace(self, memory=job.memory, prompt=job.recipe.prompt)._with_frames(engine.commit(job, chunk))

    def _job(self, path: CameraPath, seed: int | None, engine: Engine) -> Job:
        memory, poses = settled(self.memory, self.lens_assumed, path), worked_out(self.memory, self.fps, path)
        return single_job(memory, poses, path.steps, self.prompt, seed, engine)

    def _with_frames(self, record: Frames) -> World:
        world = replace(self, memory=self.memory.with_frames(record))
        if (following := world.following(len(self) - 1)) and not following.faithful:
            logger.warning("Frames %d to %d: %s", len(self), len(world) - 1, following)
        return world

    def edit(self, image: Any, mask: Any = None, scope: str = "auto", **options: Any) -> World:
        """Replace the current view with an edit of it, and outdate the memory that contradicts it.

        `scope` is `auto`, `global`, `local` or `grade`; it and the `mask` overrule what the pictures suggest. A picture
        of some other view is refused, unless the scope is `global`. `options` are the fields of `EditRequest`:
        `geometry`, `depth`, `predictor`, `fade`, `earlier_masks`, `segmenter`, `prompt`, `captioner` and `instruction`.
        """
        edit = record_edit(self.memory, self.prompt, EditRequest(image, mask, scope, **options), self.scratch)
        if edit.scope == "none":
            warnings.warn("The edited picture shows no change, so memory stays as it was.", stacklevel=2)
        return replace(self, memory=self.memory.with_edit(edit), prompt=edit.prompt or "")

    def cut_to(self, frame: int) -> World:
        """One new frame: an earlier frame's view, as memory now has it. So anything in the shot can be edited."""
        plan = Plan((Move(Cut(self.memory.checked_frame(frame)), 2),), Chunking())
        return self.advanced(plan, Position(), Engine(scratch=self.scratch), None)[0]

    def remove(
        self,
        mask: Any = None,
        *,
        frame: int | None = None,
        points: ArrayLike | None = None,
        box: ArrayLike | None = None,
        segmenter: Segmenter | None = None,
        on_progress: Callable[[float, int], None] = lambda done, total: None,
    ) -> World:
        """Take a thing out of every frame, with its shadow and what it carries. A replay then shows what lay behind.

        Give a `mask` for each frame, or pick the thing in one `frame`: by a mask, by `points` on it, or by a `box` of
        left, top, right and bottom. Points and boxes are fractions of the picture. The `segmenter` follows the thing
        through the clip; without one, it is followed by what was found to move.
        """
        check_no_fade(self.memory)
        masks = outline(self.memory, Pick.of(self.memory, mask, frame, points, box), segmenter, on_progress)
        edit = record_removal(self.memory, masks, self.prompt, self.scratch)
        return replace(self, memory=self.memory.with_edit(edit))

    def removed(self, frame: int) -> np.ndarray:
        """bool H×W: the pixels of a frame that a replay will replace with the background."""
        return self.memory.stored.removed(frame)

    def replay(self, generator: Generator | None, **settings: Any) -> World:
        """A new world: every shot, with every edit in force from its start. Only what memory lacks is generated.

        `settings` are the fields of `ReplaySettings`. With `path`, `stabilise`, `script` or `size`, the same moments
        are seen from another camera. With a `journal` folder, an interrupted replay resumes.
        """
        engine, asked = Engine(generator, scratch=self.scratch), ReplaySettings(**settings)
        memory = Replay(self.memory, self.prompt, self.fps, engine, asked).filmed()
        return replace(self, memory=memory, lens_assumed=False)

    def anchored(self, path: CameraPath) -> tuple[World, CameraPath]:
        """This world with its lens settled, and the path in its coordinates."""
        memory = settled(self.memory, self.lens_assumed, path)
        world = self if memory is self.memory else replace(self, memory=memory)
        return world, in_axes(memory, worked_out(self.memory, self.fps, path)).starting_at(world.path[-1])


def _folder(folder: Folder | None) -> Path | None:
    return None if folder is None else Path(folder)
