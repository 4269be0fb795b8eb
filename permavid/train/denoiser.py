"""The module that trains, its flow-matching loss, and its validation on held-out clips."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import pairwise

import numpy as np
import torch
from diffusers import WanVACETransformer3DModel
from torch import Tensor, nn

from ..camera.rays import plucker_rays, with_references
from ..generation.architecture import ADAPTER_PREFIX, to_released
from ..generation.conditioning import to_frames
from ..generation.diffusers_wan.transformer import velocity
from ..generation.sampling import NOISE_LEVELS, model_timestep, sigmas
from ..strides import WAN
from .data.batches import Batch, Batcher
from .data.samples import Sample
from .data.windows import stream

Velocity = Callable[[Tensor, Tensor, Batch], Tensor]
"""A model as the loss sees it, which predicts the velocity from noisy latents and their timesteps."""


class Denoiser(nn.Module):
    """The transformer and any camera adapter as one module, which is what gets wrapped, sharded and saved."""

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
        """Predict the velocity. A batch without text gets one token of zeros, which has the effect of 512."""
        camera = None
        if self.adapter:
            rays = self._rays(batch)
            camera = self.adapter(rays, latents.shape[2] - rays.shape[2])
        blank = len(latents), 1, self.transformer.config.text_dim
        text = latents.new_zeros(blank) if batch.text is None else batch.text
        latents, context, text = (part.to(self._dtype) for part in (latents, batch.context, text))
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


def _released_name(name: str) -> str:
    part, _, within = name.partition(".")
    return ADAPTER_PREFIX + within if part == "adapter" else to_released(within)


class FlowMatching:
    def __init__(self, shift: float, weighted: bool, dtype: torch.dtype, seed: int, knee: float | None = None) -> None:
        """Beyond the `knee`, a sample's error counts by its logarithm."""
        self._knee = knee
        self.sigmas, self._dtype, self._seed = sigmas(NOISE_LEVELS, shift)[:-1], dtype, seed
        bell = torch.exp(-2 * (self.sigmas - 0.5) ** 2) - math.exp(-0.5)
        self.weights = bell.clamp(min=0) / bell.mean() if weighted else torch.ones_like(bell)

    def __call__(self, model: Velocity, batch: Batch) -> Tensor:
        """Compute the mean loss of a batch. It covers the reference frames too, as it did for the released weights."""
        drawn, noise = self.draw(batch)
        timesteps = model_timestep(self.sigmas[drawn], self._dtype)
        levels = (timesteps[:, None] - self.sigmas * NOISE_LEVELS).abs().argmin(dim=1)
        clean, device = batch.latents, batch.latents.device
        noisy = torch.lerp(clean, noise, self.sigmas[levels].to(device).view(-1, 1, 1, 1, 1))
        errors = (model(noisy, timesteps.to(device), batch).float() - (noise - clean)).square().flatten(1).mean(dim=1)
        if self._knee:
            errors = self._knee * torch.log1p(errors / self._knee)
        return (errors * self.weights[levels].to(device)).mean()

    def draw(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Draw each sample's noise level and noise, which are the same on whichever process it lands."""
        levels, noise = [], []
        for serial in batch.serials:
            rng = stream(self._seed, "noise", serial)
            levels.append(rng.integers(NOISE_LEVELS))
            noise.append(torch.from_numpy(rng.standard_normal(batch.latents.shape[1:], dtype="float32")))
        return torch.tensor(levels), torch.stack(noise).to(batch.latents.device)


class Validation:
    """Scores a model on held-out clips.

    Every process does the same work, since a sharded model runs only when all of them call it.
    """

    def __init__(self, groups: Sequence[Sequence[Sample]], batcher: Batcher, loss: FlowMatching) -> None:
        self._batches, self._loss = [batcher(group) for group in groups], loss
        self._sample = max((group[0] for group in groups), key=lambda sample: min(len(sample.references), 3))
        self._shown = batcher([self._sample])

    @torch.no_grad()
    def loss(self, model: Velocity) -> float:
        """Compute the loss with the same noise each time, so that two values differ by the model alone."""
        return float(np.mean([self._loss(model, batch).item() for batch in self._batches]))

    @torch.no_grad()
    def clip(self, model: Velocity, decode: Callable[[Tensor], Tensor], steps: int, shift: float) -> np.ndarray:
        """Sample one clip without guidance, and stack it under its truth as T×2H×W×3 frames."""
        latents = self._loss.draw(self._shown)[1]
        for sigma, following in pairwise(sigmas(steps, shift).to(latents.device)):
            latents = latents + (following - sigma) * model(latents, sigma[None] * NOISE_LEVELS, self._shown).float()
        generated = to_frames(decode(latents[:, :, self._shown.references :].cpu()))
        return np.concatenate([self._sample.frames, generated], axis=1)
