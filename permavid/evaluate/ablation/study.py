"""Every setting in every trial of one scene, with the same noise."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field

import numpy as np

from ...depth.predictor import DepthPredictor
from ...engine.chunking import Chunking
from ...generation.backbone import Backbone
from ...generation.conditioning import to_clip, to_frames
from ...generation.generator import Chunk
from ...world import World
from .settings import FEATURES, MEMORIES, References, Setting
from .stage import Staging
from .trials import Trial, last_frames, long_walk, trials

CEILING = "truth through the VAE"
_SHOWN = 4
"""Frames of each trial in the picture."""

Scores = Mapping[str, Mapping[str, float]]
"""By setting, then by measure."""


@dataclass(frozen=True)
class Outcome:
    scores: Scores
    picture: np.ndarray
    """The truth, the truth through the VAE, then a row for each setting. The trials stand side by side."""


def run_scene(seed: int, size: tuple[int, int], backbone: Backbone, probe: DepthPredictor) -> Outcome:
    """A model with a camera adapter goes through the paper's memories, and any other through the `vace` features."""
    stage, runner = Staging.of(seed, size), _Runner(backbone, probe, seed, size)
    settings: Mapping[str, Setting] = MEMORIES if backbone.has_camera else FEATURES
    scene_trials = trials(stage, seed, probe) + ([] if backbone.has_camera else [long_walk(stage, seed)])
    ends = {CEILING: [_reconstructed(trial, backbone) for trial in scene_trials]}
    scores: dict[str, dict[str, float]] = {}
    for name, setting in settings.items():
        runs = [runner.run(trial, setting) for trial in scene_trials]
        ends[name], counts = [end for end, _ in runs], [count for _, some in runs for count in some]
        scores[name] = {"references": float(np.mean(counts))} if counts else {}
    rows = [[trial.truth for trial in scene_trials]]
    for name, worlds in ends.items():
        rows.append([])
        for trial, end in zip(scene_trials, worlds, strict=True):
            scores.setdefault(name, {}).update(trial.score(end))
            rows[-1].append(last_frames(end, len(trial.path), size))
    return Outcome(scores, np.vstack([np.hstack([_strip(frames) for frames in row]) for row in rows]))


def _reconstructed(trial: Trial, backbone: Backbone) -> World:
    """What a model would give that found the true latents."""
    frames = to_frames(backbone.decode(backbone.encode(to_clip(trial.truth))))
    return trial.start.remember(trial.path, Chunk(frames), match_colour=False, measure_poses=False)


@dataclass(frozen=True)
class _Runner:
    backbone: Backbone
    probe: DepthPredictor
    seed: int
    size: tuple[int, int]
    made: dict[tuple[World, Hashable], World] = field(default_factory=dict)
    """Settings that agree on a chunk get the same one, so it is made once."""

    def run(self, trial: Trial, setting: Setting) -> tuple[World, list[int]]:
        """The last world, and each chunk's count of references if it has such."""
        world, generator, counts = trial.start, setting.generator(self.backbone, self.size), []
        parts = Chunking.of(generator).split(trial.path)
        switches = {"match_colour": setting.match_colour, "measure_poses": setting.measure_poses}
        for part in parts:
            if isinstance(setting, References):
                counts.append(len(setting.decided_by(world, part)))
            if (key := (world, setting.decided_by(world, part))) not in self.made:
                predictor = None if part is parts[-1] else self.probe  # Only a later chunk would read the depth.
                self.made[key] = world.move(part, generator, predictor=predictor, seed=self.seed, **switches)
            world = self.made[key]
        return world, counts


def _strip(frames: np.ndarray) -> np.ndarray:
    shown = frames[np.linspace(0, len(frames) - 1, _SHOWN).round().astype(int)]
    framed = np.hstack(list(np.pad(shown, ((0, 0), (1, 1), (1, 1), (0, 0)), constant_values=255)))
    return np.pad(framed, ((0, 0), (3, 3), (0, 0)), constant_values=255)
