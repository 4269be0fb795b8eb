"""Whether the miniature follows the camera and uses its memory: python -m benchmarks.miniature [CHECKPOINT]"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from permavid import CameraPath
from permavid.evaluate.ablation.stage import Staging
from permavid.generation.conditioning import Conditioner, to_clip, to_frames
from permavid.generation.diffusers_wan.backbone import DiffusersBackbone
from permavid.generation.diffusers_wan.sources import ModelSources
from permavid.memory import Reference, Retrieval
from permavid.memory.repair import reference_pictures
from permavid.train.synthesis.policies import MOVE_FRAMES, walk
from permavid.train.synthesis.routes import Routes

MINIATURE = Path(__file__).parents[3] / "models" / "miniature" / "model.safetensors"
WARP = MINIATURE.with_name("warp.safetensors")
SIZE, MOVES = (64, 32), 8
LEAST_REVISITED = 0.1
"""The share of a move's pixels that makes it a return."""
COMPARISONS = (
    ("Camera", "right poses", "shuffled poses"),
    ("Camera", "right poses", "the first frame, held"),
    ("Memory", "RGB references", "another scene's RGB"),
    ("Memory", "RGB references", "no references"),
    ("Memory", "depth references", "another scene's depth"),
    ("Memory", "depth references", "no references"),
    ("Memory", "RGB references", "the truth through the VAE"),
)


class Model:
    def __init__(self, checkpoint: Path) -> None:
        self.backbone = DiffusersBackbone.load(ModelSources(checkpoint=checkpoint), device="cpu")
        self.conditioner = Conditioner(self.backbone.encode)

    def generate(
        self,
        first: np.ndarray,
        path: CameraPath,
        seed: int,
        references: Sequence[np.ndarray] = (),
        poses: CameraPath | None = None,
    ) -> np.ndarray:
        conditioning = self.conditioner.from_references(first, references, path, poses)
        latents = self.backbone.denoise(conditioning, "", seed, lambda done, total: None)
        return to_frames(self.backbone.decode(latents[:, :, len(references) :]))


@dataclass(frozen=True)
class Walk:
    seed: int
    stage: Staging
    path: CameraPath

    @classmethod
    def of(cls, seed: int) -> "Walk":
        stage, rng = Staging.of(seed, SIZE), np.random.default_rng([seed, 2])
        return cls(
            seed, stage, stage.with_lens(walk(Routes(stage.scene.floor), "script", MOVES * MOVE_FRAMES + 1, rng))
        )

    def move(self, number: int) -> CameraPath:
        return self.path[number * MOVE_FRAMES : (number + 1) * MOVE_FRAMES + 1]


def camera_scores(model: Model, own: Walk, other: Walk) -> dict[str, float]:
    path, shuffled = (one.move(one.seed % MOVES) for one in (own, other))
    truth = own.stage.film(path)[0]
    clips = {
        "right poses": model.generate(truth[0], path, own.seed),
        "shuffled poses": model.generate(truth[0], shuffled, own.seed),
        "the first frame, held": np.broadcast_to(truth[0], truth.shape),
    }
    return {name: psnr(clip[1:], truth[1:]) for name, clip in clips.items()}


def memory_scores(model: Model, own: Walk, other: Walk) -> dict[str, float]:
    """Empty if the walk never returns."""
    for number in range(MOVES - 1, 0, -1):
        path, before = own.move(number), own.path[: number * MOVE_FRAMES + 1]
        world = own.stage.world(before)
        revisited = world.render(path).known & ~own.stage.world(path[0]).render(path).known
        if revisited.mean() >= LEAST_REVISITED:
            break
    else:
        return {}
    truth, frames = own.stage.film(path)[0], [reference.frame for reference in world.retrieve(path)]
    rgb, depth = ([Reference(frame, modality) for frame in frames] for modality in ("rgb", "depth"))
    elsewhere, retrieval = other.stage.world(before), Retrieval()
    references = {
        "RGB references": reference_pictures(world.memory, rgb, retrieval),
        "another scene's RGB": reference_pictures(elsewhere.memory, rgb, retrieval),
        "depth references": reference_pictures(world.memory, depth, retrieval),
        "another scene's depth": reference_pictures(elsewhere.memory, depth, retrieval),
    }
    generate = partial(model.generate, truth[0], path, own.seed)
    clips = {name: generate(images, before[frames]) for name, images in references.items()}
    clips["no references"] = generate()
    clips["the truth through the VAE"] = to_frames(model.backbone.decode(model.backbone.encode(to_clip(truth))))
    return {name: psnr(clip[revisited], truth[revisited]) for name, clip in clips.items()}


def psnr(pixels: np.ndarray, truth: np.ndarray) -> float:
    return float(10 * np.log10(255**2 / np.mean((pixels.astype(float) - truth) ** 2)))


def measure(checkpoint: Path, seeds: range) -> list[dict[str, float]]:
    model, walks = Model(checkpoint), [Walk.of(seed) for seed in seeds]
    pairs = zip(walks, walks[1:] + walks[:1], strict=True)
    return [camera_scores(model, own, other) | memory_scores(model, own, other) for own, other in pairs]
