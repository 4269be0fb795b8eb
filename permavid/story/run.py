"""Running a script: its moves and edits in turn, less what earlier takes have already made."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..camera.script import EditStep, Move, PromptStep, Step, parse_script
from ..depth.predictor import DepthPredictor
from ..engine.chunking import Chunking, Plan, Position
from ..engine.moves import recipe_for
from ..engine.settings import RunSettings
from ..engine.step import Engine, OnStep
from ..generation.generator import Generator
from ..identity import digest, identity_of
from ..media.depth_maps import read_depth
from ..media.images import read_mask
from ..store import history
from ..store.history import Take
from ..store.recipe import Part, Recipe
from ..store.records import Edit, Frames, Record
from ..tracking.segmenter import Segmenter
from ..world import World
from .checks import Abilities, check_script
from .painting import read_painting

logger = logging.getLogger(__name__)

Editor = Callable[[np.ndarray, str, int], np.ndarray]
"""An image editor, which takes a picture, an instruction and a seed, and gives the edited picture."""
Captioner = Callable[[np.ndarray], str]


@dataclass(frozen=True)
class Models:
    """The video generator, and the optional models that estimate depth, edit, caption and segment pictures."""

    generator: Generator
    predictor: DepthPredictor | None = None
    editor: Editor | None = None
    captioner: Captioner | None = None
    segmenter: Segmenter | None = None


@dataclass(frozen=True, eq=False)
class Run:
    """A script that is being run: the world so far, and how far the script has got. Each step gives a new `Run`."""

    world: World
    plan: Plan
    models: Models
    settings: RunSettings
    at: Position = Position()

    @classmethod
    def begin(cls, world: World, steps: Sequence[Step], models: Models, settings: RunSettings) -> Run:
        """Start a script, after refusing anything in it that can't be run."""
        world, plan = world.planned(steps, Chunking.of(models.generator, settings.chunk_frames), settings.seed)
        needs_depth = getattr(models.generator, "needs_depth", False)
        abilities = Abilities(needs_depth, models.predictor is not None, models.editor is not None)
        check_script(world, plan, settings.folder, abilities)
        return cls(world, plan, models, settings)

    @property
    def next_step(self) -> Step | None:
        return self.plan.steps[self.at.step] if self.at.step < len(self.plan.steps) else None

    @property
    def last_frame(self) -> int:
        """How many frames the world will have."""
        moves = (step for step in self.plan.steps[self.at.step :] if isinstance(step, Move))
        return len(self.world) - self.at.frames + sum(move.frames - 1 for move in moves)

    def reusable(self, takes: Iterable[Take]) -> tuple[history.History, Position]:
        """The longest history in any take that this run would make again, and how far into the script it reaches.

        This is the one place that knows whether a step has been done.
        """
        records = self.world.memory.records
        found = [self._follow(take.records) for take in takes if take.records[: len(records)] == records]
        return max([(records, self.at), *found], key=lambda reached: reached[1])

    def resumed(self, takes: Iterable[Take]) -> Run:
        """The run, moved on past everything that one of these takes has already made."""
        records, at = self.reusable(takes)
        return self if at == self.at else replace(self, world=self.world.with_history(records), at=at)

    def advanced(self, on_step: OnStep | None = None, stand_ins: Models | None = None) -> Run:
        """The run after one more chunk or edit. `stand_ins` return results that ComfyUI's own nodes gave."""
        if isinstance(step := self.next_step, EditStep):
            world, at = self._edited(step, stand_ins or self.models), Position(self.at.step + 1)
        else:
            world, at = self.world.advanced(self.plan, self.at, self._engine, on_step)
        return replace(self, world=world, at=at)

    def worlds(self, on_step: OnStep | None = None) -> Iterator[World]:
        """The world after each chunk and each edit that is left."""
        run = self
        while run.next_step:
            run = run.advanced(on_step)
            yield run.world

    @property
    def _engine(self) -> Engine:
        return Engine(self.models.generator, self.models.predictor, self.settings, self.world.scratch)

    def _follow(self, records: history.History) -> tuple[history.History, Position]:
        """The beginning of a history that this script would make again, and the position that it reaches."""
        kept, at, prompt = list(self.world.memory.records), self.at, self.world.prompt
        for record in records[len(kept) :]:
            begun = at
            while begun.step < len(self.plan.steps) and isinstance(step := self.plan.steps[begun.step], PromptStep):
                begun, prompt = Position(begun.step + 1), step.prompt
            if begun.step == len(self.plan.steps) or not (match := self._match(record, begun, prompt)):
                break
            kept.append(match[0])
            at = self.plan.after(begun, match[1])
            prompt = (record.prompt or "") if isinstance(record, Edit) else prompt
            if match[0] is not record:
                break
        return tuple(kept), at

    def _match(self, record: Record, at: Position, prompt: str) -> tuple[Record, Sequence[Part]] | None:
        """As much of a record as the script asks for at this position, with the parts of steps that it holds."""
        step = self.plan.steps[at.step]
        if isinstance(record, Edit) and isinstance(step, EditStep) and record.recipe:
            return (record, record.recipe.parts) if record.recipe.same_work(self._edit_recipe(step, prompt)) else None
        if not (isinstance(record, Frames) and isinstance(step, Move) and record.recipe):
            return None
        made = record.recipe.parts
        next_parts = self.plan.parts(at, max(sum(part.frames for part in made), 1))
        asked = recipe_for(self.plan, at, next_parts, prompt, self._engine)
        if not record.recipe.same_conditions(asked):
            return None
        if asked.parts == made and len(record) < sum(part.frames for part in made):
            return None  # It was rewound into, and the script is as it was: the whole chunk is made again.
        # Moves that shared a chunk with a changed one are kept.
        parts: list[Part] = []
        for ours, theirs in zip(asked.parts, made, strict=False):
            if ours != theirs or sum(part.frames for part in parts) + ours.frames > len(record):
                break
            parts.append(ours)
        return (record.first(sum(part.frames for part in parts)), parts) if parts else None

    def _edit_recipe(self, step: EditStep, prompt: str) -> Recipe:
        """List what decides an edit. A new seed or editor leaves a ready picture alone, since that uses neither."""
        return Recipe.of_step(
            recorded_text(step),
            prompt,
            self.plan.seed_of(step) if step.prompt else None,
            files=file_digests(step, self.settings.folder),
            editor=identity_of(self.models.editor if step.prompt else None),
            captioner=identity_of(None if step.caption else self.models.captioner),
            depth_model=identity_of(self.models.predictor),
            segmenter=identity_of(self.models.segmenter),
        )

    def _edited(self, step: EditStep, models: Models) -> World:
        folder = self.settings.folder
        if step.image:
            image, mask = read_painting(folder / step.image, self.world.view)
        else:
            assert models.editor is not None and step.prompt
            image, mask = models.editor(self.world.view, step.prompt, self.plan.seed_of(step)), None
        world = self.world.edit(
            image,
            read_mask(folder / step.mask) if step.mask else mask,
            step.scope,
            prompt=step.caption,
            depth=read_depth(folder / step.depth, step.depth_kind) if step.depth else None,
            geometry=step.geometry,
            fade=step.fade,
            predictor=models.predictor,
            segmenter=models.segmenter,
            instruction=step.prompt,
            captioner=models.captioner,
            recipe=self._edit_recipe(step, self.world.prompt),
        )
        logger.info("The edit is %s. The prompt is now %r.", world.edits[-1].scope, world.prompt)
        return world


def file_digests(step: EditStep, folder: Path) -> list[str]:
    return [digest((folder / name).read_bytes()) for name in step.files if (folder / name).is_file()]


def recorded_text(step: EditStep) -> str:
    """The step as a world records it. Files go by their bare names, so that a shared world tells of no folders."""
    image, mask, depth = (name and Path(name).name for name in (step.image, step.mask, step.depth))
    return replace(step, image=image, mask=mask, depth=depth).text


def tell(
    world: World,
    steps: str | Sequence[Step],
    generator: Generator,
    *,
    editor: Editor | None = None,
    captioner: Captioner | None = None,
    predictor: DepthPredictor | None = None,
    segmenter: Segmenter | None = None,
    folder: str | Path = ".",
    on_step: OnStep | None = None,
    takes: Iterable[World] = (),
    **settings: Any,
) -> Iterator[World]:
    """The world after each chunk and each edit of a script. `folder` holds the files that edit steps name.

    What any of the `takes` has already made from this world is not made again, and comes first, as one world.
    `settings` are the fields of `RunSettings`, such as `seed` and `chunk_frames`.
    """
    steps = parse_script(steps) if isinstance(steps, str) else steps
    models = Models(generator, predictor, editor, captioner, segmenter)
    fresh = Run.begin(world, steps, models, RunSettings(folder=Path(folder), **settings))
    run = fresh.resumed(one.take for one in takes)
    if run is not fresh:
        yield run.world
    yield from run.worlds(on_step)
