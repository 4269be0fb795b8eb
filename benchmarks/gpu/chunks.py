"""The command's own models with random weights, and the time of a whole chunk with them."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from support.flaws import as_predicted
from support.tiny_models import write_text_encoder

from permavid import CameraPath, World
from permavid.cli.models import ModelOptions, load_generator, load_predictor
from permavid.depth import DepthPredictor
from permavid.generation.generator import Chunk, ChunkRequest, Generator
from permavid.media.encoding import write_video
from permavid.scenes import sample_scene

from . import Scale, Watch, now
from .files import Files

MOVES = "forward 0.5 and turn left 30 for {0} frames, forward 0.5 and turn right 45 for {0} frames"
"""The second move passes over what the first one saw, and on into the unknown."""


@dataclass
class TrueToTheScene:
    """A generator and a depth model in one. It runs the real ones, and then answers with a scene's frames and depth.

    Random weights give noise, on which tracking and warping would do other work than they do on a real video.
    """

    generator: Generator
    predictor: DepthPredictor
    frames: np.ndarray
    depths: np.ndarray
    metric: bool = True
    watch: Watch = field(default_factory=Watch)
    generated: float = 0.0
    """The time at which the generator last returned."""

    @property
    def chunk_frames(self) -> int:
        return len(self.frames)

    def generate(self, request: ChunkRequest) -> Chunk:
        self.generator.generate(replace(request, on_step=self.watch.mark))
        self.generated = now()
        return Chunk(self.frames)

    def predict(self, frames: np.ndarray) -> np.ndarray:
        self.predictor.predict(frames)
        return self.depths[np.linspace(0, len(self.depths) - 1, len(frames)).round().astype(int)]


@contextmanager
def model_options(scale: Scale, **sampling: Any) -> Iterator[ModelOptions]:
    """The options that name the default models, in files that last for as long as the context."""
    with tempfile.TemporaryDirectory() as name:
        files, text = Files.write(Path(name), scale, camera=False), write_text_encoder(name)
        named = {"base_model": files.model, "vae": files.vae, "depth_model": files.depth, "text_encoder": text}
        yield ModelOptions(**{key: str(file) for key, file in named.items()}, device=str(scale.device), **sampling)


def whole_chunk(scale: Scale, **sampling: Any) -> dict[str, str]:
    """Film two chunks, and time the second. The first has loaded the prompt, and chosen or compiled the kernels."""
    scene, rng, seconds = sample_scene(), np.random.default_rng(0), []
    path = CameraPath.from_script(MOVES.format(scale.frames)).starting_at(scene.start).fitted(np.divide(*scale.size))
    images, depths = scene.render(path, scale.size)
    world = World.from_footage(images[:1], depths[:1], path[:1], scene.description)
    with model_options(scale, **sampling) as options:
        generator, predictor = load_generator(options), load_predictor(options)
        assert predictor and options.text_encoder
        for part in (slice(scale.frames), slice(scale.frames - 1, None)):
            flawed = np.stack([as_predicted(depth, rng) for depth in depths[part]])
            models = TrueToTheScene(generator, predictor, images[part], flawed)
            world, stored = world.move(path[part], models, predictor=models), now()
            write_video(Path(options.text_encoder, "chunk.mp4"), images[part])
            seconds.append(now() - models.watch.began)
    marks = models.watch.marks
    times = np.diff(
        [models.watch.began, marks[0], marks[-1], models.generated, stored, models.watch.began + seconds[1]]
    )
    names = "Warping and encoding", f"{len(marks) - 1} steps", "Decoding", "Depth, tracking and storing", "The video"
    row = dict(zip(names, times, strict=True)) | {"The chunk": seconds[1], "The first chunk": seconds[0]}
    return {name: f"{value:.2f} s" for name, value in row.items()}
