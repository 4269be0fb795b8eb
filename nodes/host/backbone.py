"""The backbone on ComfyUI's own Wan: any stock MODEL, CLIP, VAE, sampler and scheduler."""

from collections.abc import Callable, Sequence
from typing import Any

import node_helpers
import torch
from comfy.latent_formats import Wan21
from torch import Tensor

from ...permavid.generation.conditioning import LATENT_CHANNELS, Conditioning
from ...permavid.generation.settings import Settings
from . import camera_patch, made
from .sampler import Sampler, check_vae, forget_other_schedules, text_encoder

SETTINGS = "permavid_settings"
"""The key under which a checkpoint's own settings are attached to its model."""


class ComfyBackbone:
    """A `Backbone` made of ComfyUI's models. It converts between their raw latents and our normalised ones."""

    def __init__(self, experts: Sequence[Any], clip: Any, vae: Any, sampler: Sampler) -> None:
        """`experts` is one model, or Wan 2.2's two with the one for high noise first."""
        check_vae(vae)
        self.experts, self.model, self.vae, self.sampler = experts, experts[0], vae, sampler
        settings = settings_of(self.model)
        self.chunk_frames, self.focal_lengths = settings.chunk_frames, settings.focal_lengths
        self.uses_text, self.mixes_tasks = settings.uses_text, len(experts) == 1
        self.identity = {"graph": made.identity(), "steps": sampler.steps, "cfg": sampler.cfg}
        self.text = text_encoder(clip, self.model, settings.uses_text)

    @property
    def has_camera(self) -> bool:
        return camera_patch.has_camera(self.model)

    def encode(self, clip: Tensor) -> Tensor:
        pixels = clip[0].movedim(0, -1).add(1).div_(2)
        return Wan21().process_in(self.vae.encode(pixels).float().cpu())

    def decode(self, latents: Tensor) -> Tensor:
        pixels = self.vae.decode(Wan21().process_out(latents))
        return pixels.movedim(-1, 1).float().cpu().mul_(2).sub_(1)

    def stock_inputs(self, conditioning: Conditioning, prompt: str) -> tuple[Any, Any, Tensor]:
        """Make the positive and negative CONDITIONING and the empty latent that a stock sampler takes."""
        forget_other_schedules(self.model)
        inactive, reactive, mask = conditioning.context.tensor_split([LATENT_CHANNELS, 2 * LATENT_CHANNELS], dim=1)
        frames = torch.cat([Wan21().process_out(inactive), Wan21().process_out(reactive)], dim=1)
        values: dict[str, Any] = {"vace_frames": [frames], "vace_mask": [mask], "vace_strength": [1.0]}
        if conditioning.path is not None:
            values[camera_patch.KEY] = conditioning
        positive, negative = (
            node_helpers.conditioning_set_values(self.text(text), values)
            for text in (prompt, self.sampler.negative_prompt)
        )
        return positive, negative, torch.zeros(conditioning.latent_shape)

    def denoise(
        self, conditioning: Conditioning, prompt: str, seed: int, on_step: Callable[[int, int], None]
    ) -> Tensor:
        positive, negative, _ = self.stock_inputs(conditioning, prompt)
        samples = self.sampler.sample(self.experts, conditioning.noise(seed), positive, negative, seed, on_step)
        return Wan21().process_in(samples)


def settings_of(model: Any) -> Settings:
    return model.get_attachment(SETTINGS) or Settings()
