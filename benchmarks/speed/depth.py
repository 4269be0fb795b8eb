"""Depth for a chunk of 49 frames: Video Depth Anything Small with random weights, at 208×112 and an input size of 112.

PermaVid's time includes aligning the depth with memory and warping it to the frames that it skips, but not
tracking. The baseline is the published inference: a window of 32 frames starting at every 22nd, each run whole through
the same network.

Random weights know no depth, so coverage is judged with exact depth in place of the network's answer: in procedural
scenes, the share of what a retraced stretch sees that four references show.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from support.truth import Footage, shows, surface

from permavid import World
from permavid.depth import VideoDepthAnything
from permavid.depth.head import WINDOW, stretch
from permavid.depth.network import Network
from permavid.depth.video_depth import network_size
from permavid.depth.windows import STRIDE
from permavid.engine.chunking import CHUNK_FRAMES
from permavid.engine.intake import Intake
from permavid.generation.generator import Chunk
from permavid.memory import Retrieval, retrieve
from permavid.scenes import make_scene

from . import Options, Row, timed
from .support.sizes import DEPTH_SMALL
from .support.walks import stroll

SIZE, INPUT_SIZE, CHUNKS = (208, 112), 112, 3


@dataclass(frozen=True)
class _Oracle:
    """Answers with the exact depth of a frame, after paying for the `model` if there is one."""

    footage: Footage
    model: VideoDepthAnything | None = None
    metric: bool = True

    def predict(self, frames: np.ndarray) -> np.ndarray:
        if self.model:
            self.model.predict(frames, INPUT_SIZE)
        numbers = {image.tobytes(): number for number, image in enumerate(self.footage.images)}
        return self.footage.depths[[numbers[frame.tobytes()] for frame in frames]]


def measure(options: Options) -> Iterator[Row]:
    walks = [_walk(11, "room"), _walk(12, "outdoor")]
    network = Network(*DEPTH_SMALL).eval().requires_grad_(False)
    oracle = _Oracle(walks[0], VideoDepthAnything(network, True, torch.device("cpu"), torch.float32, False))
    memory, path, frames = _start(walks[0]).memory, walks[0].path[:CHUNK_FRAMES], walks[0].images[:CHUNK_FRAMES]
    intake = Intake(oracle)
    ours = np.mean([_coverage(_remembered(walk), walk) for walk in walks])
    full = np.mean([_coverage(World.from_footage(walk.images, walk.depths, walk.path), walk) for walk in walks])
    yield Row(
        work="Depth for a chunk",
        seconds=timed(lambda: intake.take(memory, path, Chunk(frames, original=False)), 2),
        baseline="the published inference on every frame",
        baseline_seconds=timed(lambda: _published(network, frames), 1),
        note=f"coverage {ours:.1%} against {full:.1%}; one window over every second frame, in place of three",
    )


def _walk(seed: int, kind: str) -> Footage:
    scene = make_scene(seed, kind)
    path = stroll(scene, CHUNKS * (CHUNK_FRAMES - 1) + 1)
    return Footage(*scene.render(path, SIZE), path)


def _start(walk: Footage) -> World:
    return World.from_footage(walk.images[:1], walk.depths[:1], walk.path[:1])


def _remembered(walk: Footage) -> World:
    world = _start(walk)
    for start in range(0, len(walk) - 1, CHUNK_FRAMES - 1):
        part = slice(start, start + CHUNK_FRAMES)
        world = world.remember(walk.path[part], Chunk(walk.images[part]), predictor=_Oracle(walk), match_colour=False)
    return world


def _coverage(world: World, walk: Footage) -> float:
    sampled, shares = np.zeros(SIZE[::-1], bool), []
    sampled[4::8, 4::8] = True
    for start in range(0, len(walk) - CHUNK_FRAMES, 8):
        back = [len(walk) - 1, *range(start + CHUNK_FRAMES - 2, start - 1, -1)]
        points = np.concatenate([surface(walk.depths[frame], walk.path[frame], sampled) for frame in back[1::4]])
        frames = [reference.frame for reference in retrieve(world.memory.index, walk.path[back], Retrieval(budget=4))]
        shown = [shows(points, walk.depths[frame], walk.path[frame]) for frame in (*frames, len(walk) - 1)]
        shares.append(np.any(shown, axis=0).mean())
    return float(np.mean(shares))


def _published(network: Network, frames: np.ndarray) -> None:
    """The cost of its windows. Which frames fill a window's first slots makes no difference to that."""
    images = stretch(torch.from_numpy(frames).permute(0, 3, 1, 2) / 255, network_size(SIZE, INPUT_SIZE)[::-1])
    for start in range(0, len(frames), STRIDE):
        window = images[np.arange(start, start + WINDOW).clip(max=len(frames) - 1)].contiguous()
        stretch(network(window)[:, None], SIZE[::-1])
