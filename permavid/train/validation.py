"""The loss on held-out clips, and one of them generated beside its truth."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from ..generation.conditioning import to_frames
from ..generation.sampling import NOISE_LEVELS, sigmas
from .data.batches import Batch, Batcher
from .data.samples import Sample
from .loss import FlowMatching, Velocity

_SHOWN = 5
"""Frames of the clip in the picture."""


class Validation:
    """Every process does the same work, since a sharded model runs only when all of them call it."""

    def __init__(self, groups: Sequence[Sequence[Sample]], batcher: Batcher, loss: FlowMatching) -> None:
        self._batches, self._loss = [batcher(group) for group in groups], loss
        self._sample = max((group[0] for group in groups), key=lambda sample: min(len(sample.references), 3))
        self._shown = batcher([self._sample])

    @torch.no_grad()
    def loss(self, model: Velocity) -> float:
        """With the same noise each time, so that two values differ by the model alone."""
        return float(np.mean([self._loss(model, batch).item() for batch in self._batches]))

    @torch.no_grad()
    def clip(self, model: Velocity, decode: Callable[[Tensor], Tensor], steps: int, shift: float) -> np.ndarray:
        """T×2H×W×3: the truth above the model's clip, which is sampled without guidance."""
        latents = _sampled(model, self._shown, self._loss.draw(self._shown)[1], sigmas(steps, shift))
        generated = to_frames(decode(latents[:, :, self._shown.references :].cpu()))
        return np.concatenate([self._sample.frames, generated], axis=1)


def strip(clip: np.ndarray) -> np.ndarray:
    return np.hstack(list(clip[np.linspace(0, len(clip) - 1, _SHOWN).round().astype(int)]))


def _sampled(model: Velocity, batch: Batch, latents: Tensor, levels: Tensor) -> Tensor:
    for sigma, following in pairwise(levels.to(latents.device)):
        latents = latents + (following - sigma) * model(latents, sigma[None] * NOISE_LEVELS, batch).float()
    return latents
