"""Removing a small thing from a chunk of 1080p footage with the default model, against sampling its whole frames.

The thing keeps its place in the picture and the camera hardly moves, so no frame shows what lies behind it, and the
model has to fill it in. Each side runs once to warm up. Whole frames run for two steps, and the time is summed for all.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from permavid import CameraPath, World
from permavid.cli.models import load_generator
from permavid.generation.conditioning import Conditioner
from permavid.generation.generator import Chunk, ChunkRequest
from permavid.generation.wan import Vace
from permavid.media.filters import nearest
from permavid.media.images import resize
from permavid.scenes import sample_scene
from permavid.strides import WAN

from . import Options, Watch
from .chunks import model_options

THING = (0.45, 0.55, 0.4, 0.6)
"""Its left, right, top and bottom, as shares of the picture: 192×216 pixels of 1080p."""


class Watched(Vace):
    watch: Watch

    def generate(self, request: ChunkRequest) -> Chunk:
        return super().generate(replace(request, on_step=self.watch.mark))


def measure(options: Options) -> Iterator[dict[str, str]]:
    scale, scene = options.scale, sample_scene()
    path = CameraPath.from_script(f"forward 0.05 for {scale.frames} frames").starting_at(scene.start)
    path = path.fitted(np.divide(*scale.footage_size))
    images, depths = scene.render(path, scale.size)
    footage = np.stack([resize(image, scale.footage_size) for image in images])
    masks = np.zeros(footage.shape[:3], bool)
    left, right, top, bottom = np.multiply(THING, np.repeat(scale.footage_size, 2)).astype(int)
    masks[:, top:bottom, left:right] = True
    world = World.from_footage(footage, depths, path, scene.description, size=scale.size)

    with model_options(scale) as models:
        generator = Watched(load_generator(models).backbone)
        for _ in range(2):
            generator.watch = Watch()
            world.remove(masks).replay(generator)
        step, setup, rest = generator.watch.read()
        steps = generator.backbone.sampling.steps
        assert len(generator.watch.marks) == steps + 1, "The replay should have sampled exactly one chunk."
        ours = {"Sampling": steps * step + setup, "In all": steps * step + setup + rest}
        step, _, rest = _whole_frames(generator, footage, masks, scene.description).read()
    theirs = {"Sampling": steps * step, "In all": steps * step + rest}
    yield {"Method": "Whole frames"} | {name: f"{seconds:.1f} s" for name, seconds in theirs.items()}
    yield {"Method": "PermaVid"} | {name: f"{ours[name]:.1f} s ({theirs[name] / ours[name]:.1f}×)" for name in ours}


def _whole_frames(generator: Vace, footage: np.ndarray, masks: np.ndarray, prompt: str) -> Watch:
    backbone, size = generator.backbone, WAN.snapped(footage.shape[2:0:-1])
    backbone.sampling = replace(backbone.sampling, steps=2)
    video = np.stack([resize(frame, size) for frame in footage])
    holes = np.stack([nearest(mask.view(np.uint8), size) for mask in masks]).view(bool)
    for _ in range(2):
        watch = Watch()
        conditioning = Conditioner(backbone.encode, backbone.device).from_control(video, holes)
        generator.decode(backbone.denoise(conditioning, prompt, 0, watch.mark), 0)
    return watch
