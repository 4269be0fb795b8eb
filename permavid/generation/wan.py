"""The two generators that sample from Wan. They differ only in how memory becomes conditioning."""

import logging
from abc import ABC, abstractmethod
from dataclasses import asdict
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from ..camera import CameraPath
from ..camera.lens import through_lens
from ..errors import InputError
from ..identity import identity_of
from ..limits import OVERLAP
from ..media.images import resize
from ..memory import Retrieval
from ..memory.repair import reference_pictures
from ..strides import WAN
from .backbone import Backbone
from .conditioning import Conditioner, Conditioning, to_frames
from .control import Control, check_overlap, control_for
from .generator import Chunk, ChunkRequest, Generator

logger = logging.getLogger(__name__)

PLAIN_PROMPT = "A smooth, steady shot of the scene in sharp focus, with consistent lighting and fine detail."
"""Stands in for an empty prompt, which Wan knows from training as the order to ignore its text. It suits any style."""
_SAME_LENS = 0.1
"""A focal length within this share of those that a model was trained on is given to it unchanged."""


class WanGenerator(ABC):
    """A generator that conditions, samples and decodes. A host may put its own sampler in the middle."""

    def __init__(self, backbone: Backbone) -> None:
        self.backbone = backbone
        self._conditioner = Conditioner(backbone.encode, getattr(backbone, "device", None))

    @property
    def chunk_frames(self) -> int | None:
        return self.backbone.chunk_frames

    @abstractmethod
    def condition(self, request: ChunkRequest) -> Conditioning: ...

    def prompt_for(self, request: ChunkRequest) -> str:
        return request.prompt

    def decode(self, latents: Tensor, references: int) -> Chunk:
        return Chunk(to_frames(self.backbone.decode(latents[:, :, references:])))

    def generate(self, request: ChunkRequest) -> Chunk:
        conditioning = self.condition(request)
        latents = self.backbone.denoise(conditioning, self.prompt_for(request), request.seed, request.on_step)
        return Chunk(self.decode(latents, conditioning.references).frames[-len(request.path) :])


class PermaVid(WanGenerator):
    """The paper's generator, which gives the model retrieved views as references, and poses through its adapter."""

    def __init__(self, backbone: Backbone, retrieval: Retrieval | None = None) -> None:
        require_camera(backbone.has_camera)
        super().__init__(backbone)
        self.retrieval = retrieval or Retrieval()

    @property
    def identity(self) -> dict[str, Any]:
        return {"name": "permavid", "model": identity_of(self.backbone), "retrieval": asdict(self.retrieval)}

    def condition(self, request: ChunkRequest) -> Conditioning:
        memory, size = request.memory, WAN.snapped(request.memory.size)
        references = memory.retrieve(request.path, self.retrieval)
        images = [resize(image, size) for image in reference_pictures(memory, references, self.retrieval)]
        poses = memory.index.path[[reference.frame for reference in references]]
        path, zoom = request.path, self._zoom(request.path, size)
        if zoom != 1:
            path, poses = through_lens(path, zoom), through_lens(poses, zoom, path[0]) if references else poses
        return self._conditioner.from_references(resize(request.first_frame, size), images, path, poses)

    def _zoom(self, path: CameraPath, size: tuple[int, int]) -> float:
        """Measure how much longer the world's lens is than the nearest one whose rays the weights have seen."""
        usual = CameraPath.origin().fitted(size[0] / size[1]).intrinsics[0, 0]
        known = getattr(self.backbone, "focal_lengths", None) or (usual, usual)
        zoom = float(path.intrinsics[0, 0] / np.clip(path.intrinsics[0, 0], *known))
        return zoom if abs(np.log(zoom)) > _SAME_LENS else 1


class Vace(WanGenerator):
    """The generator for stock weights, whose control video is memory warped into the new views."""

    needs_depth = True
    inpaints = True

    def __init__(self, backbone: Backbone, *, depth_only: bool = False, overlap: int = OVERLAP) -> None:
        check_overlap(overlap)
        super().__init__(backbone)
        self.depth_only, self.overlap = depth_only, overlap

    @property
    def identity(self) -> dict[str, Any]:
        return {
            "name": "vace",
            "model": identity_of(self.backbone),
            "depth_only": self.depth_only,
            "overlap": self.overlap,
        }

    def control(self, request: ChunkRequest) -> Control:
        mixed = getattr(self.backbone, "mixes_tasks", True)
        return control_for(request, depth_only=self.depth_only, overlap=self.overlap, mixed=mixed)

    def condition(self, request: ChunkRequest) -> Conditioning:
        control = self.control(request)
        return self._conditioner.from_control(control.video, control.mask)

    def prompt_for(self, request: ChunkRequest) -> str:
        return never_empty(request.prompt) if getattr(self.backbone, "uses_text", True) else request.prompt


class SavingControl:
    """Wraps any generator, and writes each chunk's control video and mask into a folder as numbered videos.

    For a generator that takes no control video, it writes the one that `vace` would have been shown.
    """

    def __init__(self, generator: Generator, folder: str | Path) -> None:
        self.generator, self.folder = generator, Path(folder)
        self.identity = identity_of(generator)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.generator, name)

    def generate(self, request: ChunkRequest) -> Chunk:
        from ..media.video import write_video

        control = getattr(self.generator, "control", control_for)(request)
        self.folder.mkdir(parents=True, exist_ok=True)
        number = next(f"{one:03d}" for one in count(1) if not any(self.folder.glob(f"{one:03d}-*")))
        write_video(self.folder / f"{number}-control.mp4", control.video)
        write_video(self.folder / f"{number}-mask.mp4", (frame * np.uint8(255) for frame in control.mask))
        return self.generator.generate(request)


def never_empty(prompt: str) -> str:
    """Return the prompt, or a plain description if it is blank, since stock models need one."""
    if prompt.strip():
        return prompt
    logger.warning("The prompt is empty, so the model gets a plain one. Describe the scene for a better video.")
    return PLAIN_PROMPT


def make_generator(
    backbone: Backbone,
    name: str | None = None,
    *,
    retrieval: Retrieval | None = None,
    depth_only: bool = False,
    overlap: int = OVERLAP,
) -> WanGenerator:
    """Make the generator called `permavid` or `vace`. By default a model with no camera adapter gets `vace`."""
    if name not in (None, "permavid", "vace"):
        raise InputError(f"Wan runs the generators permavid and vace, not {name!r}.")
    if name == "permavid" or (name is None and backbone.has_camera):
        return PermaVid(backbone, retrieval)
    return Vace(backbone, depth_only=depth_only, overlap=overlap)


def require_camera(has_camera: bool) -> None:
    if not has_camera:
        raise InputError(
            "The permavid generator needs a camera adapter, and this model has none. "
            "Load a PermaVid checkpoint or adapter, or use the vace generator."
        )
