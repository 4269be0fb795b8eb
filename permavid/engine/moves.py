"""Camera moves as jobs for the engine, and cuts, which need no generator."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from pathlib import Path

from ..camera import CameraPath
from ..camera.script import Move, PromptStep, Step
from ..camera.script.motions import Cut
from ..errors import InputError
from ..generation.generator import ChunkRequest
from ..generation.preview import Preview
from ..memory import Memory
from ..memory.finishing import Finisher
from ..memory.full_size import full_size
from ..store import history
from ..store.recipe import Part, Recipe
from ..store.records import Frames
from ..store.segment import Segment
from ..store.timeline import opening
from .chunking import Plan, Position
from .finished_frames import record_finished
from .paths import course, surroundings
from .step import Engine, Job, OnStep, chunk_seed


def next_frames(
    memory: Memory, prompt: str, plan: Plan, at: Position, engine: Engine, on_step: OnStep | None
) -> Frames:
    """Make the next chunk of a script's moves, or its next cut."""
    move, recipe = plan.steps[at.step], recipe_for(plan, at, plan.next_chunk(at), prompt, engine)
    assert isinstance(move, Move)
    if isinstance(move.motion, Cut):
        return _cut_to_frame(memory, move.motion.frame or opening(memory.records), recipe, engine.scratch)
    poses = _poses(memory, plan.steps[at.step :], recipe.parts)
    if move.cuts:
        return cut_to_view(memory, poses[-1], recipe, engine.scratch)
    job = move_job(memory, poses, recipe)
    return engine.commit(job, engine.generate(job, on_step))


def recipe_for(plan: Plan, at: Position, parts: tuple[Part, ...], prompt: str, engine: Engine) -> Recipe:
    """The recipe of the frames that hold these parts of a script's moves. A cut depends on no model and no seed."""
    move = plan.steps[at.step]
    if isinstance(move, Move) and move.cuts:
        for_edit = isinstance(move.motion, Cut) and move.motion.for_edit
        return Recipe(parts=parts, prompt=prompt, settings={history.FOR_EDIT: True} if for_edit else {})
    return Recipe(parts=parts, prompt=prompt, seed=plan.seed_of(move), settings=engine.key)


def move_job(memory: Memory, path: CameraPath, recipe: Recipe) -> Job:
    """The job that films one chunk's poses from the current view, with the recipe's prompt and seed.

    While a grade fades in, frames are still made in the old look. They get the prompt from before the grade, unless
    the user has given a new one since.
    """
    (asked, sent), prompt, fading = course(memory, path), recipe.prompt, memory.fading
    if fading and fading.recipe and prompt == fading.prompt:
        prompt = fading.recipe.prompt
    seed = chunk_seed(recipe.seed or 0, len(memory) - 1)
    return Job(memory, asked, sent, prompt, seed, recipe)


def single_job(
    memory: Memory, path: CameraPath, steps: Sequence[Step], prompt: str, seed: int | None, engine: Engine
) -> Job:
    """The job that films a whole path as one chunk. The `steps` of its script may name another prompt or seed."""
    moves = [step for step in steps if isinstance(step, Move)]
    if any(move.cuts for move in moves):
        raise InputError("One chunk can't hold a cut. Film this path with Move, or cut to the frame beforehand.")
    prompts = [prompt, *(step.prompt for step in steps if isinstance(step, PromptStep))]
    seed = moves[0].seed if moves and moves[0].seed is not None else seed
    part = Part(step=Move.along(path).text, end=len(path) - 1)
    return move_job(memory, path, Recipe(parts=(part,), prompt=prompts[-1], seed=seed, settings=engine.key))


def _poses(memory: Memory, moves: Sequence[Step], parts: Sequence[Part]) -> CameraPath:
    """One chunk's poses. A move that is under way is worked out from the world that it began in."""
    path, pieces = memory.index.asked_path, list[CameraPath]()
    for move, part in zip(moves, parts, strict=False):
        assert isinstance(move, Move)
        past = path[: len(path) - part.start]
        poses = move.path(past, surroundings(memory, len(past)))[part.start : part.end + 1]
        pieces.append(poses[1:] if pieces else poses)
        path = CameraPath.concatenate([path, poses[1:]])
    return CameraPath.concatenate(pieces)


def steps_along(path: CameraPath, memory: Memory) -> tuple[Step, ...]:
    """The steps that film a path from the current view. A script's path keeps its moves' ends, seeds and cuts."""
    if path.follows_world:
        return path.steps
    if not path.steps:
        return (Move.along(path),) if len(path) > 1 or path.in_world else ()
    poses, start, steps = path.starting_at(memory.index.asked_path), 0, list(path.steps)
    for number, move in enumerate(steps):
        if isinstance(move, Move):
            piece = poses[start : (start := start + move.frames - 1) + 1]
            if isinstance(move.motion, Cut):  # The script counts frames from its own start.
                steps[number] = replace(move, motion=Cut(move.motion.frame + len(memory) - 1))
            elif not move.cuts:
                steps[number] = Move.along(piece, move.seed)
    return tuple(steps)


def check_depth(memory: Memory, plan: Plan, path: CameraPath, has_predictor: bool) -> None:
    """Refuse travel without depth. A generator that steers by warping would sample for minutes and ignore it."""
    moves = [step for step in plan.steps if isinstance(step, Move)]
    starts = accumulate((move.frames - 1 for move in moves), initial=0)
    cuts = {start for start, move in zip(starts, moves, strict=False) if move.cuts}
    spans = pairwise(accumulate(plan.chunks(), initial=0))
    chunks = [path[start : end + 1] for start, end in spans if start not in cuts]
    if chunks and chunks[0].travels and not memory.index.inverse_depth[-1].any():
        raise InputError(
            "This generator needs the depth of the current view in order to travel; turning needs none. "
            "Start the world with a depth map or a depth model."
        )
    if not has_predictor and any(chunk.travels for chunk in chunks[1:]):
        raise InputError("This generator needs the depth of each chunk to travel on from it. Add a depth model.")


def _cut_to_frame(memory: Memory, frame: int, recipe: Recipe, scratch: Path | None) -> Frames:
    """One new frame: an earlier one with every later edit in force. After a global edit it is a preview of that."""
    recipe = recipe.with_found({"frame": (frame := memory.checked_frame(frame))})
    if memory.relit(frame):
        return cut_to_view(memory, memory.index.path[frame], recipe, scratch)
    finisher = Finisher(memory, completes_fades=False)
    record = record_finished(finisher, [frame], [finisher.finished(frame)], full_size(memory), recipe, scratch)
    return replace(record, original=False, cut=True, stills=False)


def cut_to_view(memory: Memory, view: CameraPath, recipe: Recipe, scratch: Path | None) -> Frames:
    """One new frame: a preview of a view that was never filmed, whose holes the next chunk generates."""
    preview = Preview().generate(ChunkRequest(memory, view, "", 0))
    assert preview.depth is not None
    return Frames((Segment.write(scratch, view, preview.frames, preview.depth),), 1, False, recipe, True, stills=True)
