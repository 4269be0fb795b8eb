"""The camera adapter: Plücker rays become features that are added to Wan's patch embedding."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..camera.rays import plucker_rays, with_references
from ..errors import InputError
from ..strides import WAN
from .architecture import ADAPTER_PREFIX, PACKED_RAYS
from .conditioning import Conditioning


class CameraAdapter(nn.Module):
    """Turns camera rays into features for Wan's tokens.

    Layers have the names of the released checkpoint, less `control_adapter.`.
    """

    posed_references = False
    """Whether it was trained on the rays of the references' own poses. The released weights were not."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width
        self.conv = nn.Conv2d(PACKED_RAYS * WAN.cell * WAN.cell, width, kernel_size=2, stride=2)
        self.residual_blocks = nn.ModuleList([_Residual(width)])

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, Tensor], posed_references: bool = False) -> CameraAdapter:
        """Make the adapter that holds these `control_adapter.*` tensors themselves, in their own precision."""
        state = {name.removeprefix(ADAPTER_PREFIX): tensor for name, tensor in tensors.items()}
        with torch.device("meta"):
            adapter = cls(len(state["conv.bias"]))
        adapter.load_state_dict(state, assign=True)
        adapter.posed_references = posed_references
        return adapter

    @classmethod
    def silent(cls, width: int) -> CameraAdapter:
        """Make a new adapter whose output is zero.

        It still learns, since the gradient reaches `conv` by the skip path.
        """
        adapter = cls(width)
        for name, parameter in adapter.named_parameters():
            if "conv1" not in name:
                nn.init.zeros_(parameter)
        return adapter

    def forward(self, rays: Tensor, references: int = 0) -> Tensor:
        """Compute B×D×(K+n)×H/16×W/16 features from packed B×24×n×H×W rays, after K references without a pose.

        Those have rays of zero, whose features are not zero. One latent frame runs at a time, to save memory.
        """
        return self._run(rays.unbind(2), references)

    def features(self, conditioning: Conditioning) -> Tensor | None:
        """Compute the features of a whole chunk, on the adapter's device. Every pass of every step uses the same."""
        if conditioning.path is None:
            return None
        if self.posed_references and conditioning.references and conditioning.reference_poses is None:
            raise InputError("This model was trained with the poses of its references. Give them as reference_poses.")
        poses, weight = conditioning.reference_poses if self.posed_references else None, self.conv.weight
        path, frames = with_references(conditioning.path, poses)
        rays = (
            plucker_rays(path, conditioning.size, weight.device, weight.dtype, latent_frames=[frame])[:, :, 0]
            for frame in frames
        )
        return self._run(rays, conditioning.latent_shape[2] - len(frames))

    def _run(self, rays: Iterable[Tensor], references: int) -> Tensor:
        frames = []
        for frame in rays:
            frames.append(self._frame(frame))
        if references:
            frames = [self._frame(torch.zeros_like(frame))] * references + frames
        return torch.stack(frames, dim=2)

    def _frame(self, rays: Tensor) -> Tensor:
        return self.residual_blocks[0](self.conv(functional.pixel_unshuffle(rays, WAN.cell)))


class _Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(width, width, kernel_size=3, padding=1)
        self.conv2 = nn.Conv2d(width, width, kernel_size=3, padding=1)

    def forward(self, features: Tensor) -> Tensor:
        return features + self.conv2(self.conv1(features).relu())


def camera_added(patch_embedding: nn.Module, features: Tensor | None) -> AbstractContextManager[object]:
    """Within this context, add the features to what a layer returns, so that both of the model's branches get them."""
    if features is None:
        return nullcontext()
    return patch_embedding.register_forward_hook(lambda layer, inputs, tokens: tokens + features.to(tokens))
