"""Running a script in a folder, as `generate`, `move`, `edit` and `protocol` do."""

import argparse
import json
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from tqdm import tqdm

from ...camera import CameraPath
from ...camera.script import EditStep
from ...engine.chunking import Chunking
from ...engine.finished_frames import Tally
from ...memory.full_size import full_size
from ...options import read_options
from ...store.history import Moment
from ...store.timeline import video_frames
from ...story import Models, Run, RunSettings
from ...story.checks import check_script
from ...story.folder import Folder
from ...story.route import Route
from ...story.start import Clip, Start, StartSettings, earlier_start, read_start
from ...world import World
from .. import models
from . import cameras


def route_of(args: argparse.Namespace) -> Route:
    """Read the steps that a command's `--script` or `--camera` gives."""
    if args.camera is None:
        return Route.of_script(args.script, args.frames)
    path = cameras.load(args).scaled(args.camera_scale)
    if args.frames is not None:
        path = path.resampled(args.frames)
    elif fps := getattr(args, "fps", None):  # The world is then not to take the file's rate.
        path = path.at_rate(fps)
        path = path.noted(replace(path.notes, fps=None))
    return Route.along(path)


def start_of(args: argparse.Namespace, path: CameraPath | None = None, camera_scale: float | None = None) -> Start:
    names = "prompt", "size", "fov", "projection", "moving", "depth_kind", "range", "photos"
    chosen = {name: getattr(args, name) for name in names}
    start = read_start(args.image, args.depth, path, StartSettings(**chosen, camera_scale=camera_scale))
    return replace(start, quiet=args.json) if isinstance(start, Clip) else start


@dataclass(frozen=True)
class Command:
    """What a command is to do: its steps, the settings, and the options that name its models."""

    route: Route
    settings: RunSettings
    options: models.ModelOptions
    fps: float | None
    """The frame rate that the user asked for, or None to keep the world's."""
    quiet: bool

    @classmethod
    def of(cls, args: argparse.Namespace, route: Route) -> "Command":
        settings = read_options(RunSettings, args, folder=route.folder)
        return cls(route, settings, models.ModelOptions.of(args), args.fps, args.json)

    @property
    def edits_by_prompt(self) -> bool:
        return any(isinstance(step, EditStep) and step.prompt for step in self.route.steps)

    def check(self, world: World, lacks_depth: bool = False) -> None:
        """Refuse all that can be refused before a model is fetched or loaded."""
        chunking = Chunking.of(None, self.settings.chunk_frames)
        world, plan = world.with_fps(self.fps or world.fps).planned(self.route.steps, chunking, 0, quiet=True)
        check_script(world, plan, self.settings.folder, models.abilities(self.options, lacks_depth))
        models.check_models(self.options, self.edits_by_prompt)

    def check_start(self, start: Start) -> None:
        lacks_depth = start.depth is None
        with _quietly():
            stand_in = start.stand_in(models.abilities(self.options, lacks_depth).has_predictor)
        self.check(stand_in, lacks_depth)

    def load(self, lacks_depth: bool = False) -> Models:
        """Load the models. An editor or captioner that is sure to be needed is fetched now, not hours into the run."""
        edits = [step for step in self.route.steps if isinstance(step, EditStep)]
        editor = models.load_editor(self.options, needed=any(not step.image for step in edits))
        captioner = models.load_captioner(self.options, needed=any(not step.caption for step in edits))
        generator, samples = models.load_generator(self.options), self.options.generator != "preview"
        predictor = models.load_predictor(self.options, needed=lacks_depth or samples)
        segmenter = models.load_segmenter(self.options, wanted=samples or self.edits_by_prompt)
        return Models(generator, predictor, editor, captioner, segmenter)

    def start_in(self, folder: Folder, start: Start, loaded: Models) -> World:
        """The world that a start gives, reused from an earlier take in the folder if one began the same way."""
        trained = models.trained_for(self.options)
        if trained and trained.size and not start.settings.size:
            start = replace(start, settings=replace(start.settings, size=trained.size))
        if earlier := earlier_start(start, folder.store.takes.values(), loaded):
            world = folder.load(earlier)
        else:
            world = start.world(folder.scratch, loaded)
        return world.with_fps(folder.fps or world.fps)

    def begin(self, folder: Folder, world: World, loaded: Models) -> Run:
        world = replace(world.with_fps(self.fps or world.fps), scratch=folder.scratch)
        return folder.resume(Run.begin(world, self.route.steps, loaded, self.settings))

    def finish(self, folder: Folder, run: Run, began: Moment | None = None, bar: bool = True) -> World:
        """Run the rest of the script, and save every chunk and edit as it is finished."""
        world = run.world
        with (
            folder.filming(world, began) as keep,
            tqdm(total=run.last_frame, initial=len(world), unit="frame", disable=self.quiet or not bar) as progress,
        ):
            for world in run.worlds(lambda done, total: progress.set_postfix_str(f"step {done}/{total}")):
                keep(world)
                progress.update(len(world) - progress.n)
        return world


@contextmanager
def _quietly() -> Iterator[None]:
    """Hold back the notes of a trial run, which the real one will give again."""
    logging.disable(logging.INFO)
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)


@contextmanager
def progress_bar(hidden: bool) -> Iterator[Callable[[float, int], None]]:
    """A bar that is told how much of how much work is done."""
    with tqdm(disable=hidden, leave=False, bar_format="{l_bar}{bar}| {elapsed}<{remaining}") as bar:

        def show(done: float, total: int) -> None:
            bar.total = total
            bar.update(int(done) - bar.n)

        yield show


def elsewhere(world: Path, out: Path | None) -> Path | None:
    """The folder `out`, or None if that is the world's own folder."""
    return None if out is None or out.resolve() == world.resolve() else out


def report(folder: Folder, world: World, as_json: bool, since: int = 0, tally: Tally | None = None) -> None:
    """Print where a command's result is, how the camera was followed after frame `since`, and a replay's tally."""
    from ...inspector import summary

    assert folder.store.manifest
    take, takes = folder.store.manifest.take, len(folder.store.manifest.all_takes)
    if as_json:
        places = {"world": str(folder.path), "video": str(folder.video), "take": take}
        print(json.dumps(summary(world, since=since) | places | (tally.figures if tally else {})))
        return
    frames, full = len(video_frames(world.memory.records)), full_size(world.memory)
    print(f"{frames} frames of {world.size[0]}x{world.size[1]} in {folder.video}; the world is {folder.path}")
    for line in filter(None, (tally, world.following(since))):
        print(line)
    if full != world.size and frames > 1:
        print(f"That is the working size. `permavid export` delivers larger: the source is {full[0]}x{full[1]}.")
    if takes > 1:
        print(f"This is take {take}. `permavid takes` lists all {takes}.")
