"""Describes a script for the editor to draw: its steps, poses, chunk joins and mistakes. This runs at every key."""

from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from ..camera import CameraPath
from ..camera.script import EditStep, Move, ScriptError, Step
from ..camera.script.motions import DEFAULT_ORBIT_RADIUS, Glide
from ..engine.chunking import Plan
from ..identity import identity_of
from ..memory.shortlist import spread
from ..strides import WAN_FPS
from .course import Course
from .scene import levelling
from .takes import can_reroll

_MOST_POSES = 1000
"""A longer path is sampled, since the map has fewer pixels than this across."""
_UNKNOWN = "The frames before this script aren't known yet, so the map may start in the wrong place. Show the scene."
_ORBIT = f"An orbit with no radius is drawn at {DEFAULT_ORBIT_RADIUS:g} m until you show the scene."
_NOT_RUN = "The steps before this script have changed or not run, so the scene is an earlier one. Show the scene."
_ASSUMED = "These takes were made with the models of the last run. If you have changed those, Run makes new ones."
_NO_DEPTH = "This world has no depth, so the map has no surfaces and travel is a guess. Give it depth or a depth model."


def outline(course: Course) -> dict[str, Any]:
    """Describe a course as JSON.

    `poses`, `lenses` and `measured` are those of `frames`, but `measured` goes only as far as frames have been made.
    `scene` and `takes` only tell the editor when the world or the takes are others than before.
    """
    joins, world = course.joins, course.context.world
    shown = np.union1d(spread(np.arange(len(course.path)), _MOST_POSES), [0, *joins])
    level = levelling(world) if world else np.eye(4)
    chunks = Plan(course.steps, course.context.chunking).chunks()
    return {
        "start": course.start,
        "end": joins[-1],
        "steps": [
            _described(step) | {"span": step.span, "frames": frames, "rolls": can_reroll(step)}
            for step, frames in zip(course.steps, pairwise(joins), strict=True)
        ],
        "chunks": list(accumulate(chunks, initial=course.start))[1:],
        "frames": shown.tolist(),
        "poses": _rows(level, course.path[shown]),
        "lenses": course.path.intrinsics[shown].round(5).tolist(),
        "measured": _rows(level, course.made.path[shown[shown < len(course.made)]]) if course.made else [],
        "scene": identity_of(world),
        "takes": [len(take) for take in course.context.takes.takes] if course.context.takes else [],
        "behind": bool(course.context.earlier),
        "fps": world.fps if world else WAN_FPS,
        "mistakes": [marked(error) for error in (course.mistake, *course.refusals) if error],
        "notes": list(_notes(course)),
    }


def marked(error: ScriptError) -> dict[str, Any]:
    return {"message": str(error), "span": error.span}


def _described(step: Step) -> dict[str, Any]:
    if isinstance(step, Move):
        return {"kind": "cut" if step.cuts else "move", "text": step.words}
    return {"kind": "edit" if isinstance(step, EditStep) else "prompt", "text": step.text}


def _rows(level: np.ndarray, path: CameraPath) -> list[list[float]]:
    """Give each camera-to-world matrix as sixteen numbers, by rows."""
    return (level @ path.camera_to_world).reshape(-1, 16).round(5).tolist()


def _notes(course: Course) -> Iterator[str]:
    world = course.context.world
    motions = [step.motion for step in course.steps if isinstance(step, Move)]
    if course.doubt or not course.known:
        yield course.doubt or _UNKNOWN
    elif world and course.context.earlier:
        yield _NOT_RUN
    if (takes := course.context.takes) and takes.models_assumed and takes.takes:
        yield _ASSUMED
    if world and not world.memory.index.inverse_depth.any():
        yield _NO_DEPTH
    if not world and any(isinstance(one, Glide) and one.orbit and one.radius is None for one in motions):
        yield _ORBIT
