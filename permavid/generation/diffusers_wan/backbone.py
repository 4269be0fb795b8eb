"""The backbone on diffusers' Wan, which the command line and Python programs use."""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any, Literal, Protocol

import torch
from diffusers import (
    FlowMatchEulerDiscreteScheduler,
    FlowMatchLCMScheduler,
    UniPCMultistepScheduler,
    WanVACETransformer3DModel,
)
from torch import Tensor, nn
from torch.nn import functional

from ...errors import InputError
from ...identity import identity_of
from ..adapter import CameraAdapter
from ..architecture import SMALLEST_STOCK_WIDTH, Architecture
from ..conditioning import Conditioning
from ..experts import BOUNDARY, high_noise_steps
from ..headers import map_tensors
from ..placement import CPU, fits, pick_device, pick_dtype, visiting
from ..sampling import TEXT_TOKENS, Sampling, model_timestep, sigmas
from .sources import Expert, ModelSources, fetch
from .text import TextEncoder
from .transformer import (
    Quantization,
    activation_bytes,
    compile_blocks,
    first_attention_shared,
    steps_cached,
    transformer_of,
    velocity,
)
from .vae import WanCodec, load_vae

logger = logging.getLogger(__name__)

Offload = Literal["auto", "none", "model", "block"]
"""Whether each transformer stays on the GPU, is there while it samples, or goes there a block at a time."""
ALLOCATOR_SLACK = 1.2
"""The factor on a pass's activations that allows for the gaps which torch's allocator leaves between them."""
OTHER_MODELS_BYTES = 8e9
"""The room that the camera adapter, the VAE and the depth model need beside a transformer that stays on the card."""
_FEW_STEPS = 10
"""Compiling takes about 20 s, which a run with no more steps to a chunk hardly wins back."""


class ClipCodec(Protocol):
    def encode(self, clip: Tensor) -> Tensor: ...

    def decode(self, latents: Tensor) -> Tensor: ...


class DiffusersBackbone:
    text_tokens = TEXT_TOKENS
    focal_lengths: tuple[float, float] | None = None
    before_sampling: Callable[[Conditioning, list[Tensor], int], object] | None = None
    """Called before each chunk is sampled, so that other processes can take part."""

    def __init__(
        self,
        transformer: WanVACETransformer3DModel,
        adapter: CameraAdapter | None,
        codec: ClipCodec,
        text: Callable[[Sequence[str]], list[Tensor]] | None = None,
        sampling: Sampling | None = None,
        *,
        device: torch.device = CPU,
        offload: Offload = "auto",
        chunk_frames: int | None = None,
        sources: ModelSources | None = None,
        low_noise: WanVACETransformer3DModel | None = None,
        boundary: float = BOUNDARY,
    ) -> None:
        """`text` gives tokens × 4096 for each prompt. Without it the text is all zeros, and nothing is guided.

        Wan 2.2's `low_noise` expert takes over from `transformer` once the noise is under the `boundary`.
        """
        self.adapter, self.codec, self.text = adapter, codec, text
        self.transformers = [transformer] if low_noise is None else [transformer, low_noise]
        self.sampling, self.chunk_frames, self.boundary = sampling or Sampling(), chunk_frames, boundary
        self.device, self.dtype = device, transformer.patch_embedding.weight.dtype
        self._weights = sources.identity if sources else [identity_of(one) for one in self.transformers]
        self._follows_memory = offload == "auto"
        if offload == "auto":
            offload = "none" if fits(nn.ModuleList(self.transformers), device, OTHER_MODELS_BYTES) else "model"
        self._place(offload)

    @classmethod
    def load(
        cls,
        sources: ModelSources,
        *,
        device: str = "auto",
        offload: Offload = "auto",
        compile: bool | None = None,
        **sampling: Any,
    ) -> DiffusersBackbone:
        """Fetch a model and load it. `sampling` holds fields of `Sampling`; those left out follow the model.

        Unless `compile` decides, the blocks are compiled wherever that repays its time. Weights that need no change
        stay read-only views of their files: to train them, use `load_transformer`.
        """
        where, _ = pick_device(device), Sampling(**sampling)  # Bad settings are refused before the download.
        files, dtype = fetch(sources), pick_dtype(where)
        settings, chosen = files.weights.settings, replace(files.sampling, **sampling)
        codec = WanCodec(load_vae(files.vae, dtype), where)
        transformers = [_built(expert, dtype, sources.quantize, where) for expert in files.experts]
        adapter = files.weights.load_adapter()
        if compile is None:
            compile = _worth_compiling(files.weights.architecture, chosen, where, sources.quantize)
        if compile:
            for transformer in transformers:
                compile_blocks(transformer)
        backbone = cls(
            transformers[0],
            adapter.to(dtype) if adapter else None,
            codec,
            TextEncoder(files.text_encoder, where) if files.text_encoder else None,
            chosen,
            device=where,
            offload=offload,
            chunk_frames=settings.chunk_frames,
            sources=sources,
            low_noise=transformers[1] if transformers[1:] else None,
            boundary=files.boundary,
        )
        backbone.focal_lengths = settings.focal_lengths
        return backbone

    @property
    def transformer(self) -> WanVACETransformer3DModel:
        """The model's only transformer, or the first of its two experts."""
        return self.transformers[0]

    @property
    def identity(self) -> dict[str, Any]:
        """What decides the frames. The device, offloading and compiling don't, so a run may resume with others."""
        return {"weights": self._weights, **self.sampling.identity}

    @property
    def has_camera(self) -> bool:
        return self.adapter is not None

    @property
    def uses_text(self) -> bool:
        return self.text is not None

    @property
    def mixes_tasks(self) -> bool:
        """False for VACE-Fun, whose training drew either inpainting or control for a clip."""
        return len(self.transformers) == 1

    def encode(self, clip: Tensor) -> Tensor:
        return self.codec.encode(clip)

    def decode(self, latents: Tensor) -> Tensor:
        return self.codec.decode(latents)

    def denoise(
        self, conditioning: Conditioning, prompt: str, seed: int, on_step: Callable[[int, int], None]
    ) -> Tensor:
        on_step(0, self.sampling.steps)
        return self.sample(conditioning, self._texts(prompt), seed, on_step)

    @torch.no_grad()
    def sample(
        self, conditioning: Conditioning, texts: list[Tensor], seed: int, on_step: Callable[[int, int], None]
    ) -> Tensor:
        """Denoise with texts that are already encoded."""
        if self.before_sampling:
            self.before_sampling(conditioning, texts, seed)
        self._make_room(conditioning)
        texts, camera = [text.to(self.device) for text in texts], self._camera(conditioning)
        context, latents = conditioning.context.to(self.device, self.dtype), conditioning.noise(seed).to(self.device)
        levels = sigmas(self.sampling.steps, self.sampling.shift)[:-1]
        scheduler, more = _scheduler(self.sampling.sampler, levels, seed)
        for transformer, steps in self._turns(levels):
            placed = visiting(transformer, self.device) if self.offload == "model" else nullcontext()
            with placed, steps_cached(transformer, self.sampling.step_cache):
                for step in steps:
                    prompts = texts if self.sampling.guides(step) else texts[:1]
                    guided = self._velocity(transformer, latents, levels[step], prompts, context, camera)
                    latents = scheduler.step(guided, scheduler.timesteps[step], latents, **more).prev_sample
                    on_step(step + 1, self.sampling.steps)
        if not latents.isfinite().all():
            raise InputError(f"The model gave NaN in {self.dtype}. Check its files, and the strength of any LoRA.")
        return latents.cpu()

    def _turns(self, levels: Tensor) -> list[tuple[WanVACETransformer3DModel, range]]:
        """Divide the steps among the experts, leaving out one that gets none."""
        switch = high_noise_steps(levels, self.boundary) if self.transformers[1:] else len(levels)
        turns = zip(self.transformers, (range(switch), range(switch, len(levels))), strict=False)
        return [(transformer, steps) for transformer, steps in turns if steps]

    def _velocity(
        self,
        transformer: WanVACETransformer3DModel,
        latents: Tensor,
        sigma: Tensor,
        texts: list[Tensor],
        context: Tensor,
        camera: Tensor | None,
    ) -> Tensor:
        """Predict the velocity, guided if there is a negative text too. A batch of both would double the memory."""
        timestep, passes = model_timestep(sigma, self.dtype)[None].to(self.device), []
        with first_attention_shared(transformer) if len(texts) > 1 else nullcontext():
            for name, text in zip(("cond", "uncond"), texts, strict=False):
                with transformer.cache_context(name):
                    passes.append(velocity(transformer, latents.to(self.dtype), timestep, text, context, camera))
        return torch.lerp(passes[-1].float(), passes[0].float(), self.sampling.cfg)

    def _texts(self, prompt: str) -> list[Tensor]:
        if self.text is None:
            # Attention over equal tokens gives their value, however many there are.
            return [torch.zeros(1, 1, self.transformer.config.text_dim, device=self.device, dtype=self.dtype)]
        texts = self.text([prompt] if self.sampling.cfg == 1 else [prompt, self.sampling.negative_prompt])
        padded = (functional.pad(text, (0, 0, 0, self.text_tokens - len(text))) for text in texts)
        return [text[None].to(self.device, self.dtype) for text in padded]

    def _camera(self, conditioning: Conditioning) -> Tensor | None:
        if self.adapter is None:
            return None
        with visiting(self.adapter, self.device):
            return self.adapter.features(conditioning)

    def _place(self, offload: Offload) -> None:
        self.offload = offload
        for model in filter(None, (getattr(self.codec, "vae", None), self.adapter, *self.transformers)):
            model.to(self.device if offload == "none" else CPU)
        for transformer in self.transformers:
            if offload == "block":
                # With `low_cpu_mem_usage` the weights stay in RAM. Otherwise every pass would copy them back there.
                transformer.enable_group_offload(
                    self.device, offload_type="block_level", num_blocks_per_group=1, low_cpu_mem_usage=True
                )

    def _make_room(self, conditioning: Conditioning) -> None:
        """Offload more of the model if this chunk needs it. Its size, length and references aren't known at loading."""
        needed = ALLOCATOR_SLACK * activation_bytes(self.transformer, conditioning.latent_shape)
        if not self._follows_memory or self.offload == "block" or fits(self.transformer, self.device, needed):
            return
        if self.offload == "none" and self.transformers[1:]:
            self._place("model")
            self._make_room(conditioning)
        else:
            logger.info(
                "The GPU is too small for the whole model and this chunk, so it gets a block at a time. "
                "8-bit weights (--quantize) take half the room."
            )
            self._place("block")


def _scheduler(sampler: str, levels: Tensor, seed: int) -> tuple[Any, dict[str, Any]]:
    """Set up diffusers' solver for these noise levels, with the further arguments that its steps take."""
    scheduler: Any
    if sampler == "uni_pc":
        scheduler = UniPCMultistepScheduler(prediction_type="flow_prediction", use_flow_sigmas=True)
    else:
        scheduler = FlowMatchLCMScheduler() if sampler == "lcm" else FlowMatchEulerDiscreteScheduler()
    scheduler.set_timesteps(sigmas=levels.numpy().copy())
    scheduler.set_begin_index(0)
    # LCM adds fresh noise at each step, which must not repeat the noise that sampling began with.
    return scheduler, {"generator": torch.Generator().manual_seed(seed ^ 1)} if sampler == "lcm" else {}


def _built(
    expert: Expert, dtype: torch.dtype, quantize: Quantization | None, device: torch.device
) -> WanVACETransformer3DModel:
    tensors = map_tensors(expert.weights.model)
    for lora in expert.loras:
        tensors = lora.merged(tensors, device)
    return transformer_of(expert.weights.architecture, tensors, dtype, quantize, device)


def _worth_compiling(
    architecture: Architecture, sampling: Sampling, device: torch.device, quantize: Quantization | None = None
) -> bool:
    """Quantized layers are always compiled, since only that fuses their scaling into the products."""
    many_steps = sampling.steps > _FEW_STEPS
    return device.type == "cuda" and architecture.width >= SMALLEST_STOCK_WIDTH and (many_steps or bool(quantize))
