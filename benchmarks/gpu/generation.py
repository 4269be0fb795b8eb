"""One chunk through `World.move`, with the VAE and the depth model, as `--offload auto` runs it on each card."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import torch

from permavid import CameraPath, World
from permavid.depth import VideoDepthAnything
from permavid.depth.network import Network
from permavid.generation.diffusers_wan.backbone import DiffusersBackbone
from permavid.generation.generator import Chunk, ChunkRequest, Generator
from permavid.generation.sampling import Sampling
from permavid.generation.wan import make_generator
from permavid.memory import Retrieval
from permavid.scenes import sample_scene

from ..speed.support.sizes import DEPTH_SMALL, VAE_WIDTH, WAN_1_3B, WAN_14B
from ..speed.support.twins import twins
from ..speed.support.walks import stroll
from . import GPU, SIZE, Options, Watch, card_of, peak

MODELS = {"1.3B": WAN_1_3B, "14B": WAN_14B}
REMEMBERED = 12


@dataclass(frozen=True)
class Case:
    generator: str
    frames: int = 49
    free: float | None = None
    """Gigabytes. None is the whole card."""


CASES = {
    "1.3B": (Case("vace"), Case("vace", 81), Case("vace", free=11), Case("vace", free=7.5), Case("vace", free=5.5)),
    "14B": (Case("permavid"), Case("permavid", free=23)),
}


@dataclass
class Watched:
    inner: Generator
    watch: Watch
    chunk_frames: int

    def generate(self, request: ChunkRequest) -> Chunk:
        return self.inner.generate(replace(request, on_step=self.watch.mark))


def _setting() -> tuple[World, CameraPath, VideoDepthAnything]:
    """A world of a few frames, a path of 81 poses that goes on from it, and the depth model."""
    scene = sample_scene()
    path = stroll(scene, REMEMBERED + 80)
    world = World.from_footage(*scene.render(path[:REMEMBERED], SIZE), path[:REMEMBERED])
    network = Network(*DEPTH_SMALL).eval().requires_grad_(False)
    depth = VideoDepthAnything(network, metric=True, device=GPU, dtype=torch.float16, offload=False)
    return world, path[REMEMBERED - 1 :], depth


def measure(options: Options) -> Iterator[dict[str, str]]:
    world, path, depth = _setting()
    for model, cases in CASES.items():
        parts = twins(None, MODELS[model], VAE_WIDTH, device=GPU)[0]
        for case in cases:
            if case.free:
                for module in (parts.transformer, parts.adapter, parts.codec.vae):
                    module.cpu()
            with card_of(case.free) as held:
                backbone = _placed_afresh(parts)
                generator = make_generator(backbone, case.generator, retrieval=Retrieval(fill=True))
                watched = Watched(generator, Watch(), case.frames)
                world.move(path[: case.frames], watched, predictor=depth)
                step, setup, rest = watched.watch.read()
                yield {
                    "Model": f"{model}, `{case.generator}`",
                    "Frames": str(case.frames),
                    "Free VRAM": f"{case.free:g} GB" if case.free else "all",
                    "`auto` picks": f"`{backbone.offload}`" + ", tiled VAE" * backbone.codec.vae.use_tiling,
                    "Peak": peak(held),
                    "A step": f"{step:.2f} s",
                    "Around the steps": f"{setup + rest:.1f} s",
                }


def _placed_afresh(parts: DiffusersBackbone) -> DiffusersBackbone:
    """Offloading by the block can't be undone, so it comes last among a model's cases."""
    parts.codec.vae.disable_tiling()
    return DiffusersBackbone(parts.transformer, parts.adapter, parts.codec, parts.text, Sampling(steps=2), device=GPU)
