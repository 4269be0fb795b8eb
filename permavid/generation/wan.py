"""The two generators that sample from Wan. They differ only in how memory becomes conditioning."""

from abc import ABC, abstractmethod
from dataclasses import asdict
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
from .control import check_overlap, control_for
from .generator import Chunk, ChunkRequest

_SAME_LENS = 0.1


class WanGenerator(ABC):
    """`generate` in three steps, so that a host can put its own sampler between `condition` and `decode`."""

    def __init__(self, backbone: Backbone) -> None:
        self.backbone = backbone
        self._conditioner = Conditioner(backbone.encode)

    @property
    def chunk_frames(self) -> int | None:
        return self.backbone.chunk_frames

    @abstractmethod
    def condition(self, request: ChunkRequest) -> Conditioning: ...

    def decode(self, latents: Tensor, references: int) -> Chunk:
        return Chunk(to_frames(self.backbone.decode(latents[:, :, references:])))

    def generate(self, request: ChunkRequest) -> Chunk:
        conditioning = self.condition(request)
        latents = self.backbone.denoise(conditioning, request.prompt, request.seed, request.on_step)
        return Chunk(self.decode(latents, conditioning.references).frames[-len(request.path) :])


class PermaVid(WanGenerator):
    """The paper's method: retrieved views as references, and the poses through the camera adapter."""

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
        """How much longer the world's lens is than the nearest one whose rays the weights have seen."""
        usual = CameraPath.origin().fitted(size[0] / size[1]).intrinsics[0, 0]
        known = getattr(self.backbone, "focal_lengths", None) or (usual, usual)
        zoom = float(path.intrinsics[0, 0] / np.clip(path.intrinsics[0, 0], *known))
        return zoom if abs(np.log(zoom)) > _SAME_LENS else 1


class Vace(WanGenerator):
    """For stock weights: memory, warped into the new views, is the control video."""

    needs_depth = True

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

    def condition(self, request: ChunkRequest) -> Conditioning:
        control = control_for(request, depth_only=self.depth_only, overlap=self.overlap)
        return self._conditioner.from_control(control.video, control.mask)


def make_generator(
    backbone: Backbone,
    name: str | None = None,
    *,
    retrieval: Retrieval | None = None,
    depth_only: bool = False,
    overlap: int = OVERLAP,
) -> WanGenerator:
    """The generator called `permavid` or `vace`. Without a name, a model that has no camera adapter gets `vace`."""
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
