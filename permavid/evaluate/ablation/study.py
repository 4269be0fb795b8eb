"""Running a miniature model through every trial of one scene, under each setting that is compared."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...depth.predictor import DepthPredictor
from ...engine.chunking import Chunking
from ...generation.backbone import Backbone
from ...generation.conditioning import to_clip, to_frames
from ...generation.diffusers_wan.backbone import DiffusersBackbone
from ...generation.diffusers_wan.sources import ModelSources
from ...generation.diffusers_wan.vae import WanCodec
from ...generation.generator import Chunk
from ...generation.wan import make_generator
from ...memory import Retrieval
from ...world import World
from .stage import Staging
from .trials import Trial, last_frames, trials

MEMORIES = {
    "disentangled": Retrieval(fill=False),
    "entangled": Retrieval(fill=False, memory="entangled"),
    "none": Retrieval(memory="none"),
    "fill to 10": Retrieval(fill=True),
    "frustum overlap": Retrieval(fill=False, use_depth=False),
}
"""The kinds of memory that a model with a camera adapter is tried with. The others are compared with the first."""
CEILING = "truth through the VAE"
"""The name of the row that a perfect model would score."""
_SHOWN = 4
"""How many frames of each trial the picture shows."""

Scores = Mapping[str, Mapping[str, float]]
"""One scene's scores, by setting and then by measure."""


@dataclass(frozen=True)
class Outcome:
    scores: Scores
    picture: np.ndarray
    """Rows of frames: the truth, the truth through the VAE, then each setting. The trials stand side by side."""


def load_miniature(sources: ModelSources, device: str, steps: int | None) -> DiffusersBackbone:
    """Load a miniature as `generate` does, but drop the blocks of its VAE whose weights of zero change nothing."""
    sampling: dict[str, Any] = {} if steps is None else {"steps": steps}
    backbone = DiffusersBackbone.load(sources, device=device, offload="none", **sampling)
    assert isinstance(backbone.codec, WanCodec)
    vae = backbone.codec.vae
    for blocks in (vae.encoder.down_blocks, *(block.resnets for block in vae.decoder.up_blocks)):
        for number, block in reversed(list(enumerate(blocks))):
            keeps_width = hasattr(block, "conv2") and block.in_dim == block.out_dim
            if keeps_width and not (block.conv2.weight.any() or block.conv2.bias.any()):
                del blocks[number]
    return backbone


def run_scene(seed: int, size: tuple[int, int], backbone: Backbone, probe: DepthPredictor) -> Outcome:
    """Score one scene. A model without a camera adapter has one setting: the `vace` generator's defaults."""
    settings: Mapping[str, Retrieval | None] = MEMORIES if backbone.has_camera else {"the defaults": None}
    scene_trials = trials(Staging.of(seed, size), seed, probe)
    made: dict[tuple, World] = {}

    def run(trial: Trial, retrieval: Retrieval | None, counts: list[int]) -> World:
        """Settings that retrieve the same references for a chunk get the same chunk, so it is made only once."""
        world, generator = trial.start, make_generator(backbone, retrieval=retrieval)
        parts = Chunking.of(generator).split(trial.path)
        for part in parts:
            references = world.memory.retrieve(world.request(part).path, retrieval) if retrieval else []
            counts.append(len(references))
            if (key := (world, *references)) not in made:
                predictor = None if part is parts[-1] else probe  # Only a later chunk would read the depth.
                # Colour matching would bring memory to the settings that are meant to lack it.
                made[key] = world.move(part, generator, predictor=predictor, seed=seed, match_colour=not retrieval)
            world = made[key]
        return world

    ends = {CEILING: [_reconstructed(trial, backbone) for trial in scene_trials]}
    scores: dict[str, dict[str, float]] = {}
    for name, retrieval in settings.items():
        counts: list[int] = []
        ends[name] = [run(trial, retrieval, counts) for trial in scene_trials]
        scores[name] = {"references": float(np.mean(counts))} if retrieval else {}
    rows = [[trial.truth for trial in scene_trials]]
    for name, worlds in ends.items():
        rows.append([])
        for trial, end in zip(scene_trials, worlds, strict=True):
            scores.setdefault(name, {}).update(trial.score(end))
            rows[-1].append(last_frames(end, len(trial.path)))
    return Outcome(scores, np.vstack([np.hstack([_strip(frames) for frames in row]) for row in rows]))


def _reconstructed(trial: Trial, backbone: Backbone) -> World:
    """End a trial as a model would that found the true latents."""
    frames = to_frames(backbone.decode(backbone.encode(to_clip(trial.truth))))
    return trial.start.remember(trial.path, Chunk(frames), match_colour=False, measure_poses=False)


def _strip(frames: np.ndarray) -> np.ndarray:
    shown = frames[np.linspace(0, len(frames) - 1, _SHOWN).round().astype(int)]
    framed = np.hstack(list(np.pad(shown, ((0, 0), (1, 1), (1, 1), (0, 0)), constant_values=255)))
    return np.pad(framed, ((0, 0), (3, 3), (0, 0)), constant_values=255)
