"""The flow-matching loss, and validation: that loss on held-out clips, and one of them generated."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from ..generation.conditioning import to_frames
from ..generation.sampling import NOISE_LEVELS, model_timestep, sigmas
from .data.batches import Batch, Batcher
from .data.samples import Sample
from .data.schedule import stream

Velocity = Callable[[Tensor, Tensor, Batch], Tensor]
"""A model as the loss sees it, which predicts the velocity from noisy latents and their timesteps."""
_SHOWN = 5
"""How many frames of the validation clip its picture shows."""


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
        latents = _sampled(model, self._shown, self._loss.draw(self._shown)[1], sigmas(steps, shift))
        generated = to_frames(decode(latents[:, :, self._shown.references :].cpu()))
        return np.concatenate([self._sample.frames, generated], axis=1)


def strip(clip: np.ndarray) -> np.ndarray:
    return np.hstack(list(clip[np.linspace(0, len(clip) - 1, _SHOWN).round().astype(int)]))


def _sampled(model: Velocity, batch: Batch, latents: Tensor, levels: Tensor) -> Tensor:
    for sigma, following in pairwise(levels.to(latents.device)):
        latents = latents + (following - sigma) * model(latents, sigma[None] * NOISE_LEVELS, batch).float()
    return latents
