"""The one step by which frames are made: prepare a job, generate, commit.

Moves, scripts, replays and ComfyUI's Condition and Remember differ only in the jobs that they make. A host that brings
its own sampler calls `prepare` and `commit`, and does the generating between them.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..camera import CameraPath
from ..depth.predictor import DepthPredictor
from ..generation.generator import Chunk, ChunkRequest, Generator, Plate
from ..identity import identity_of
from ..memory import Memory
from ..store.recipe import Recipe
from ..store.records import Frames
from ..store.segment import Segment
from ..strides import WAN, Strides
from .chunking import Chunking
from .intake import measured_chunk
from .settings import RunSettings

OnStep = Callable[[int, int], None]
"""Told how many of a chunk's sampling steps are done, and how many there are. It may raise to interrupt."""


@dataclass(frozen=True)
class Job:
    """One chunk that is to be made. Its first pose is that of the newest frame in `memory`."""

    memory: Memory
    asked: CameraPath
    """Where the frames should be, in the world's coordinates."""
    sent: CameraPath
    """Where the generator is sent. If the last chunk missed its end, this starts there and rejoins `asked`."""
    prompt: str
    seed: int
    recipe: Recipe
    """What is stored with the frames, by which a later run knows that it need not make them again."""
    plate: Plate | None = None
    """Existing pictures of which only some pixels are to be generated."""


@dataclass(frozen=True)
class Engine:
    """Carries out jobs with one generator, one depth model and one set of settings."""

    generator: Generator | None = None
    """None where the host generates by itself."""
    predictor: DepthPredictor | None = None
    settings: RunSettings = RunSettings()
    scratch: Path | None = None
    host_strides: Strides = WAN
    """The frame rule and size step of a generator that states none, or of the host's own sampler."""

    @property
    def chunking(self) -> Chunking:
        return Chunking.of(self.generator, self.settings.chunk_frames)

    @property
    def key(self) -> dict[str, Any]:
        """All that a recipe must record of the engine, so that work by other models or settings is never mixed in."""
        models = {"generator": identity_of(self.generator), "depth_model": identity_of(self.predictor)}
        return models | self.settings.key

    def prepare(self, job: Job) -> ChunkRequest:
        """Everything that a generator needs for a job, with the path padded to a length that the model takes."""
        strides = getattr(self.generator, "strides", self.host_strides)
        return ChunkRequest(job.memory, pad(job.sent, strides), job.prompt, job.seed, strides=strides, plate=job.plate)

    def generate(self, job: Job, on_step: OnStep | None = None) -> Chunk:
        """Prepare a job, and have the generator make its frames."""
        assert self.generator is not None
        request = self.prepare(job)
        return self.generator.generate(replace(request, on_step=on_step or request.on_step))

    def commit(self, job: Job, chunk: Chunk) -> Frames:
        """Measure a generated chunk, correct its colour and write it. The result is its record for a history."""
        request = self.prepare(job)
        # A generator that copies a control video's length returns its frames of overlap too.
        if (lead := len(chunk.frames) - len(request.path)) > 0 and lead == request.lead_in(lead + 1):
            depth = None if chunk.depth is None else chunk.depth[-len(request.path) :]
            chunk = replace(chunk, frames=chunk.frames[lead:], depth=depth)
        arrays = measured_chunk(job.memory, job.sent, chunk, self.predictor, self.settings)
        arrays |= {"asked": job.asked.camera_to_world[1:], "asked_lenses": job.asked.intrinsics[1:]}
        return Frames((Segment.of_arrays(self.scratch, arrays),), len(job.asked) - 1, chunk.original, job.recipe)


def pad(path: CameraPath, strides: Strides = WAN) -> CameraPath:
    """Carry a path's last motion on to a length that the model takes. The extra frames are dropped afterwards."""
    poses = list(path.camera_to_world)
    while not strides.fits(len(poses)):
        poses.append(poses[-1] @ np.linalg.solve(poses[-2:][0], poses[-1]))
    return CameraPath(poses, path.intrinsics[np.arange(len(poses)).clip(max=len(path) - 1)])


def chunk_seed(seed: int, first_frame: int) -> int:
    """The seed of the chunk that starts from a frame, so that each chunk of a run gets other noise."""
    return int(np.random.SeedSequence([seed % 2**64, first_frame]).generate_state(1)[0])
