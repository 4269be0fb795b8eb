"""Every memory setting in every trial, with the same noise, and what that comes to over many scenes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ... import loop
from ...depth.predictor import DepthPredictor
from ...generation.generator import Generator
from ...memory import Retrieval
from ...train.synthesis.policies import MOVE_FRAMES
from ...world import World
from ..intervals import Estimate
from .stage import Stage
from .trials import Trial, last_frames, trials

DEFAULT = "disentangled"
SETTINGS = {
    DEFAULT: Retrieval(fill=False),
    "entangled": Retrieval(fill=False, memory="entangled"),
    "none": Retrieval(memory="none"),
    "fill to 10": Retrieval(fill=True),
    "frustum overlap": Retrieval(fill=False, use_depth=False),
}
COLUMNS = {
    "appearance": ("Global: appearance, dB", "{:.2f}"),
    "structure": ("Global: structure, dB", "{:.2f}"),
    "reversion": ("Local: reversion", "{:.1%}"),
    "return": ("Local: return, dB", "{:.2f}"),
    "walk": ("Walk, dB", "{:.2f}"),
    "references": ("References a chunk", "{:.1f}"),
}
_SHOWN = 4
"""Frames of each trial in the picture."""

Scores = Mapping[str, Mapping[str, float]]
Table = dict[str, dict[str, Estimate]]
"""Both by setting, then by column."""


@dataclass(frozen=True)
class Outcome:
    scores: Scores
    picture: np.ndarray
    """The truth, then a row for each setting. The trials stand side by side."""


def run_scene(
    seed: int, size: tuple[int, int], generator_for: Callable[[Retrieval], Generator], probe: DepthPredictor
) -> Outcome:
    scene_trials, scores = trials(Stage.of(seed, size), seed, probe), {}
    rows = [[trial.truth for trial in scene_trials]]
    for name, retrieval in SETTINGS.items():
        runs = [_run(trial, generator_for(retrieval), retrieval, probe, seed) for trial in scene_trials]
        ends = list(zip(scene_trials, (end for end, _ in runs), strict=True))
        scores[name] = {key: value for trial, end in ends for key, value in trial.score(end).items()}
        scores[name]["references"] = float(np.concatenate([counts for _, counts in runs]).mean())
        rows.append([last_frames(end, len(trial.path)) for trial, end in ends])
    return Outcome(scores, np.vstack([np.hstack([_strip(frames) for frames in row]) for row in rows]))


def _run(
    trial: Trial, generator: Generator, retrieval: Retrieval, probe: DepthPredictor, seed: int
) -> tuple[World, list[int]]:
    """Colour matching is off, since it would bring memory to the settings that are meant to lack it."""
    world, counts = trial.start, []
    for part in loop.split(trial.path, MOVE_FRAMES + 1):
        counts.append(len(world.memory.retrieve(part, retrieval)))
        world = world.move(part, generator, predictor=probe, seed=seed, match_colour=False)
    return world, counts


def _strip(frames: np.ndarray) -> np.ndarray:
    shown = frames[np.linspace(0, len(frames) - 1, _SHOWN).round().astype(int)]
    framed = np.hstack(list(np.pad(shown, ((0, 0), (1, 1), (1, 1), (0, 0)), constant_values=255)))
    return np.pad(framed, ((0, 0), (3, 3), (0, 0)), constant_values=255)


def means(scenes: Sequence[Scores]) -> Table:
    return {name: _estimates([scene[name] for scene in scenes]) for name in SETTINGS}


def differences(scenes: Sequence[Scores]) -> Table:
    """Each setting less the default, scene by scene, which takes the scenes' own spread out of the intervals."""
    return {
        name: _estimates([{key: value - s[DEFAULT][key] for key, value in s[name].items()} for s in scenes])
        for name in SETTINGS
        if name != DEFAULT
    }


def _estimates(scenes: Sequence[Mapping[str, float]]) -> dict[str, Estimate]:
    columns = {key: [scene[key] for scene in scenes if key in scene] for key in COLUMNS}
    return {key: Estimate.of(values) for key, values in columns.items() if values}


def markdown(table: Table, signed: bool = False) -> str:
    forms = {key: form.replace(":", ":+") if signed else form for key, (_, form) in COLUMNS.items()}
    lines = [["Memory", *(title for title, _ in COLUMNS.values())], ["---"] * (len(COLUMNS) + 1)]
    lines += [
        [name, *(row[key].text(forms[key]) if key in row else "" for key in forms)] for name, row in table.items()
    ]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
