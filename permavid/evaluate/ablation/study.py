"""Running a miniature through the trials under each setting that is compared, and what the scores come to."""

from collections.abc import Mapping, Sequence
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
from ...media.filters import Size
from ...memory import Retrieval
from ...memory.shortlist import spread
from ...world import World
from ..score import Table, estimates, table_as_json
from .stage import Staging, Trial, last_frames, trials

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
_COLUMNS = {
    "appearance": ("Global: appearance, dB", "{:.2f}"),
    "structure": ("Global: structure, dB", "{:.2f}"),
    "reversion": ("Local: reversion", "{:.1%}"),
    "return": ("Local: return, dB", "{:.2f}"),
    "walk": ("Walk, dB", "{:.2f}"),
    "references": ("References a chunk", "{:.1f}"),
}

Scores = Mapping[str, Mapping[str, float]]
"""One scene's scores, by setting and then by measure."""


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


def run_scene(seed: int, size: Size, backbone: Backbone, probe: DepthPredictor) -> tuple[Scores, np.ndarray]:
    """Score one scene, and draw its trials side by side: the truth, the truth through the VAE, then each setting.

    A model without a camera adapter has one setting, the `vace` generator's defaults.
    """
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
    return scores, np.vstack([np.hstack([_strip(frames) for frames in row]) for row in rows])


def _reconstructed(trial: Trial, backbone: Backbone) -> World:
    """End a trial as a model would that found the true latents."""
    frames = to_frames(backbone.decode(backbone.encode(to_clip(trial.truth))))
    return trial.start.remember(trial.path, Chunk(frames), match_colour=False, measure_poses=False)


def _strip(frames: np.ndarray) -> np.ndarray:
    framed = np.hstack(list(np.pad(spread(frames, _SHOWN), ((0, 0), (1, 1), (1, 1), (0, 0)), constant_values=255)))
    return np.pad(framed, ((0, 0), (3, 3), (0, 0)), constant_values=255)


@dataclass(frozen=True)
class Summary:
    """What the scores of many scenes come to."""

    scenes: Sequence[Scores]

    def means(self) -> Table:
        return {name: estimates([scene[name] for scene in self.scenes]) for name in self.scenes[0]}

    def differences(self) -> Table:
        """Subtract the first setting from each other one scene by scene, so that the scenes' own spread drops out."""
        baseline, *others = (name for name in self.scenes[0] if name != CEILING)
        return {name: estimates([_less(scene[name], scene[baseline]) for scene in self.scenes]) for name in others}

    def as_json(self) -> dict[str, Any]:
        tables = {"means": table_as_json(self.means()), "differences": table_as_json(self.differences())}
        return tables | {"scenes": self.scenes}

    def text(self) -> str:
        """Write the means as a Markdown table, and their differences as another if there are several settings."""
        text = f"Means over {len(self.scenes)} scenes, with 95% intervals:\n\n{_markdown(self.means())}"
        if table := self.differences():
            text += f"\n\nEach setting less {next(iter(MEMORIES))}, scene by scene:\n\n{_markdown(table, signed=True)}"
        return text


def _less(scores: Mapping[str, float], baseline: Mapping[str, float]) -> dict[str, float]:
    return {key: value - baseline[key] for key, value in scores.items() if key in baseline}


def _markdown(table: Table, signed: bool = False) -> str:
    columns = {key: column for key, column in _COLUMNS.items() if any(key in row for row in table.values())}
    forms = {key: form.replace(":", ":+") if signed else form for key, (_, form) in columns.items()}
    lines = [["Setting", *(title for title, _ in columns.values())], ["---"] * (len(columns) + 1)]
    for name, row in table.items():
        lines.append([name, *(row[key].text(forms[key]) if key in row else "" for key in forms)])
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
