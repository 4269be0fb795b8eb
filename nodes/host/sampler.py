"""Sampling a Wan latent with ComfyUI's own samplers, from one model or from two experts in turn."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import comfy.sample
import comfy.samplers
import latent_preview
import torch
from comfy.latent_formats import Wan21
from torch import Tensor

from ...permavid.errors import InputError
from ...permavid.generation.conditioning import LATENT_CHANNELS
from ...permavid.generation.experts import check_order, expert_named, high_noise_steps
from ...permavid.generation.sampling import TEXT_TOKENS
from ...permavid.strides import WAN
from . import progress
from .attention import use_fastest_attention
from .stock import stock


@dataclass(frozen=True)
class Sampler:
    steps: int
    cfg: float
    name: str
    scheduler: str
    negative_prompt: str

    def sample(
        self,
        experts: Sequence[Any],
        noise: Tensor,
        positive: Any,
        negative: Any,
        seed: int,
        on_step: Callable[[int, int], None],
    ) -> Tensor:
        """Sample raw latents, as KSampler does. Two experts hand over as two KSampler (Advanced) nodes do."""
        samples = torch.zeros_like(noise)
        for model, steps in self._turns(experts):
            forget_other_schedules(model)
            samples = comfy.sample.sample(
                model,
                noise if steps.start == 0 else torch.zeros_like(noise),
                *(self.steps, self.cfg, self.name, self.scheduler, positive, negative, samples),
                start_step=steps.start,
                last_step=steps.stop if steps.stop < self.steps else None,
                callback=self._reporter(model, steps.start, on_step),
                seed=seed,
            )
        if not samples.isfinite().all():
            raise RuntimeError("The sampler gave NaN. Try another weight_dtype or attention option, or a lower cfg.")
        return samples.float().cpu()

    def _turns(self, experts: Sequence[Any]) -> list[tuple[Any, range]]:
        switch = self.steps
        if experts[1:]:
            first = experts[0]
            levels = comfy.samplers.KSampler(first, self.steps, first.load_device, self.name, self.scheduler).sigmas
            switch = high_noise_steps(levels[:-1])
        turns = zip(experts, (range(switch), range(switch, self.steps)), strict=False)
        return [(model, steps) for model, steps in turns if steps]

    def _reporter(self, model: Any, done: int, on_step: Callable[[int, int], None]) -> Callable[..., None]:
        previewer = latent_preview.get_previewer(model.load_device, Wan21())

        def after_step(step: int, clean: Tensor, noisy: Tensor, steps: int) -> None:
            on_step(min(done + step + 1, self.steps), self.steps)
            if previewer:
                progress.show(previewer.decode_latent_to_preview(clean[:, :, -1:]))

        return after_step


def prepared(model: Any, shift: float, usual_shift: float) -> Any:
    """Clone a model with its noise schedule and attention set. A shift of 0 leaves one that an earlier node has set."""
    if shift or "model_sampling" not in model.object_patches:
        model = stock("ModelSamplingSD3", model=model, shift=shift or usual_shift)
    else:
        model = model.clone()
    use_fastest_attention(model)
    return model


def check_experts(models: Sequence[Any], files: Sequence[str]) -> None:
    """Refuse half of Wan 2.2, or two experts that don't go together.

    The high-noise expert alone gives a blur, and so do the two in the wrong order.
    """
    if len({model.model.diffusion_model.dim for model in models}) > 1:
        raise InputError("'model' and 'low_noise_model' differ in size, so they are not one model's two experts.")
    if models[1:]:
        check_order(*files)
    elif expert_named(files[0]) == "high":
        raise InputError(f"{files[0]} is one of Wan 2.2's two experts. Connect the other to 'low_noise_model'.")


def check_vae(vae: Any) -> None:
    if (vae.latent_channels, vae.latent_dim, vae.spacial_compression_encode()) != (LATENT_CHANNELS, 3, WAN.cell):
        raise InputError("The VAE is not Wan 2.1's. Load wan_2.1_vae.safetensors.")


def forget_other_schedules(model: Any) -> None:
    """Drop the noise levels that ComfyUI has backed up for a model.

    ComfyUI's dynamic VRAM would write the last run's noise levels over this model's, and so undo a new shift.
    """
    getattr(model, "backup_buffers", {}).pop("model_sampling.sigmas", None)


def text_encoder(clip: Any, model: Any, uses_text: bool = True) -> Callable[[str], Any]:
    """Make a function from a prompt to its CONDITIONING."""
    width = model.model.diffusion_model.text_dim
    if not uses_text:
        return lambda text: [[torch.zeros(1, TEXT_TOKENS, width), {}]]
    if clip is None:
        raise InputError("This model needs a text encoder. Connect Load CLIP with umt5_xxl, type wan, to 'clip'.")

    @lru_cache(maxsize=8)
    def encode(text: str) -> Any:
        encoded = clip.encode_from_tokens_scheduled(clip.tokenize(text))
        if encoded[0][0].shape[-1] != width:
            raise InputError("The text encoder is not Wan's. Load umt5_xxl, with type wan.")
        return encoded

    return encode
