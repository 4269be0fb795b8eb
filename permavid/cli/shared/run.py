"""Running a script in a folder, so that the same command resumes it and no other is mixed in."""

import argparse
import json
import logging
from collections.abc import Callable
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError
from tqdm import tqdm

from ...camera.script import EditStep
from ...depth import DepthPredictor
from ...errors import InputError
from ...media.files import atomic
from ...story import Mark, check_edits, tell
from ...world import World
from .. import models
from .folder import Folder
from .route import Route

logger = logging.getLogger(__name__)


class Run(BaseModel):
    """The content of `run.json`: all that decides the frames."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    settings: dict[str, Any]
    steps: list[str]
    began: Mark

    @classmethod
    def planned(cls, args: argparse.Namespace, route: Route, began: Mark, **origin: Any) -> "Run":
        """Check everything that can be checked without a model. `origin` identifies what the run starts from."""
        check_edits(route.steps, route.folder, args.editor != "none")
        if args.chunk_frames is not None and args.chunk_frames < 5:
            raise InputError(f"A chunk needs at least 5 frames, not {args.chunk_frames}.")
        models.check_models(args)
        loop = {name: getattr(args, name) for name in ("seed", "chunk_frames", "match_colour")}
        settings = json.loads(json.dumps(origin | loop | models.model_settings(args)))
        return cls(settings=settings, steps=route.identities(), began=began)

    @classmethod
    def read(cls, folder: Folder) -> "Run | None":
        if not folder.run_file.exists():
            return None
        try:
            return cls.model_validate_json(folder.run_file.read_bytes())
        except ValidationError:
            raise InputError(f"{folder.run_file} is damaged or is not PermaVid's. --overwrite replaces it.") from None

    def write(self, folder: Folder) -> None:
        with atomic(folder.run_file) as partial:
            partial.write_text(self.model_dump_json(indent=1), encoding="utf-8")

    def conflict(self, earlier: "Run", route: Route, reached: Mark) -> str | None:
        """Why this run can't take up the world that an earlier one left at `reached`. Steps not begun may differ."""
        for name in sorted(self.settings | earlier.settings):
            if self.settings.get(name) != earlier.settings.get(name):
                return f"its {name} was {earlier.settings.get(name)!r}, and now is {self.settings.get(name)!r}"
        mark = earlier.began
        for number, (step, new, old) in enumerate(zip(route.steps, self.steps, earlier.steps, strict=False), 1):
            if mark.covers(reached):
                return None
            if new != old:
                return f"its step {number} was {old!r}, and now is {new!r}"
            mark = mark.after(step)
        return None if mark.covers(reached) else "it has gone further than this script goes"


def run_fresh_or_resume(
    args: argparse.Namespace, route: Route, run: Run, begin: Callable[[Folder, DepthPredictor | None], World]
) -> None:
    """Run in `args.out`. `begin` makes the first world, unless an earlier run of this command left one there."""
    with Folder.open(args.out) as folder:
        earlier = None if args.overwrite else Run.read(folder)
        world = World.load(folder.path, folder.scratch) if earlier and folder.has_world else None
        if earlier and world and (conflict := run.conflict(earlier, route, Mark.of(world))):
            raise InputError(f"{args.out} holds another run: {conflict}. Choose another folder, or add --overwrite.")
        if not earlier and not args.overwrite:
            folder.check_free()
        if world is None:
            carry_out(args, route, run, folder, lambda predictor: begin(folder, predictor), replace=True)
        else:
            logger.info("Resuming from frame %d.", len(world) - 1)
            carry_out(args, route, run, folder, lambda _: world)


def carry_out(
    args: argparse.Namespace,
    route: Route,
    run: Run,
    folder: Folder,
    begin: Callable[[DepthPredictor | None], World],
    replace: bool = False,
) -> None:
    """Load the models, and only then touch the folder. Every chunk and edit is saved as it is finished."""
    edits = [step for step in route.steps if isinstance(step, EditStep)]
    editor = models.load_editor(args, needed=any(not step.image for step in edits))
    captioner = models.load_captioner(args, needed=any(not step.caption for step in edits))
    generator = models.load_generator(args)
    predictor = models.load_predictor(args, needed=args.generator != "preview" or args.needs_depth)
    world = begin(predictor)
    if replace:
        folder.forget()
    run.write(folder)
    end = run.began
    for step in route.steps:
        end = end.after(step)
    with (
        folder.filming(world, args.fps) as keep,
        tqdm(total=end.frames, initial=len(world), unit="frame", disable=args.json) as bar,
    ):
        story = tell(
            world,
            route.steps,
            generator,
            editor=editor,
            captioner=captioner,
            predictor=predictor,
            seed=args.seed,
            folder=route.folder,
            began=run.began,
            chunk_frames=args.chunk_frames,
            match_colour=args.match_colour,
            on_step=lambda done, total: bar.set_postfix_str(f"step {done}/{total}"),
        )
        for world in story:
            keep(world)
            bar.update(len(world) - bar.n)
    report(args, folder, world)


def report(args: argparse.Namespace, folder: Folder, world: World) -> None:
    from ...inspector import summary

    if args.json:
        print(json.dumps(summary(world) | {"world": str(folder.path), "video": str(folder.video)}))
    else:
        print(f"{len(world)} frames of {world.size[0]}x{world.size[1]} in {folder.video}; the world is {folder.path}")
