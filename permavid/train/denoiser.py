"""The transformer and any camera adapter as one module, which is what gets wrapped, sharded and saved."""

from collections.abc import Mapping
from functools import partial

import torch
from diffusers import WanVACETransformer3DModel
from torch import Tensor, nn

from ..camera.rays import plucker_rays, with_references
from ..generation.architecture import ADAPTER_PREFIX, to_released
from ..generation.diffusers_wan.transformer import velocity
from ..strides import WAN
from .data.batches import Batch


class Denoiser(nn.Module):
    rays_per_cell = WAN.cell
    """How many camera rays the adapter takes along each side of a latent cell."""

    def __init__(
        self,
        transformer: WanVACETransformer3DModel,
        adapter: nn.Module | None,
        dtype: torch.dtype,
        posed_references: bool,
    ) -> None:
        """`dtype` is the precision of the arithmetic. Weights that train are held in float32."""
        super().__init__()
        self.transformer, self.adapter, self._dtype = transformer, adapter, dtype
        self._posed_references = posed_references

    def forward(self, latents: Tensor, timesteps: Tensor, batch: Batch) -> Tensor:
        camera = None
        if self.adapter:
            rays = self._rays(batch)
            camera = self.adapter(rays, latents.shape[2] - rays.shape[2])
        latents, context, text = (part.to(self._dtype) for part in (latents, batch.context, self._text(batch)))
        return velocity(self.transformer, latents, timesteps, text, context, camera)

    def released(self, state: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Give this module's state under the names of the released checkpoint."""
        return {_released_name(name): tensor for name, tensor in state.items()}

    def _rays(self, batch: Batch) -> Tensor:
        size = batch.latents.shape[4] * self.rays_per_cell, batch.latents.shape[3] * self.rays_per_cell
        poses = batch.reference_poses if self._posed_references else [None] * len(batch.paths)
        rays = partial(plucker_rays, size=size, device=batch.latents.device, dtype=self._dtype)
        laid_out = map(with_references, batch.paths, poses)
        return torch.cat([rays(path, latent_frames=frames) for path, frames in laid_out])

    def _text(self, batch: Batch) -> Tensor:
        """Get a batch's text embeddings, or one token of zeros if it has none.

        Attending to one token of zeros gives what attending to 512 does.
        """
        zeros = (len(batch.latents), 1, self.transformer.config.text_dim)
        return batch.latents.new_zeros(zeros) if batch.text is None else batch.text


def _released_name(name: str) -> str:
    part, _, within = name.partition(".")
    return ADAPTER_PREFIX + within if part == "adapter" else to_released(within)
