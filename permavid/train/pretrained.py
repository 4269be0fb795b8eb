"""A run that starts from Wan2.1-VACE, or from a checkpoint over it. The VACE branch stays frozen."""

import logging
import shutil
from collections.abc import Iterable
from pathlib import Path

import torch
from peft import LoraConfig, inject_adapter_in_model

from ..generation.adapter import CameraAdapter
from ..generation.architecture import Part
from ..generation.diffusers_wan.sources import ModelSources, fetch
from ..generation.diffusers_wan.transformer import load_transformer
from ..generation.diffusers_wan.vae import WanCodec, load_vae
from ..media.files import atomic
from .config import Config
from .data.caches import TensorCache, cached_encoder
from .data.samples import Sample
from .denoiser import Denoiser
from .start import Codec

log = logging.getLogger(__name__)

_LORA_LAYERS = r"blocks\.\d+\.(attn[12]\.(to_[qkv]|to_out\.0)|ffn\.net\.(0\.proj|2))"


class Pretrained:
    def __init__(self, config: Config, sources: ModelSources, dtype: torch.dtype, device: torch.device) -> None:
        self._config, self.dtype, self._device = config, dtype, device
        self._files = fetch(sources)
        self.text_encoder, settings = self._files.text_encoder, self._files.weights.settings
        own_vae = "vae.safetensors" if settings.vae and not config.vae else None
        self.settings = settings.model_copy(update={"uses_text": self.text_encoder is not None, "vae": own_vae})
        if any(config.references) and not self._files.weights.adapter:
            log.warning("The model has no camera adapter yet. The paper's second stage starts from the first's result.")

    @property
    def parts(self) -> tuple[Part, ...]:
        """As in the released checkpoint, the base model's branch is left out. A checkpoint's own is passed on."""
        if self._config.lora_rank:
            return ("camera adapter",)
        dit, branch = (self._files.weights.model[f"{part}patch_embedding.weight"].file for part in ("", "vace_"))
        own_branch = self._config.checkpoint is not None and dit == branch and self._holds_checkpoint(dit)
        return ("DiT", "camera adapter", "VACE branch") if own_branch else ("DiT", "camera adapter")

    def write_vae(self, file: Path, samples: Iterable[Sample]) -> None:
        if self.settings.vae:
            with atomic(file) as partial:
                shutil.copyfile(self._files.vae, partial)

    def codec(self, own_vae: Path) -> Codec:
        wan = WanCodec(load_vae(self._files.vae, self.dtype).to(self._device), self._device)
        if not self._config.cache_latents:
            return Codec(wan.encode, wan.decode)
        cache = TensorCache(self._config.cache_folder / "latents", self._files.vae)
        return Codec(cached_encoder(wan.encode, cache, self.dtype), wan.decode)

    def denoiser(self) -> Denoiser:
        weights, rank = self._files.weights, self._config.lora_rank
        transformer = load_transformer(weights, self.dtype)
        for name, parameter in transformer.named_parameters():
            parameter.requires_grad_(not rank and not name.startswith("vace_"))
        if rank:
            inject_adapter_in_model(LoraConfig(r=rank, lora_alpha=rank, target_modules=_LORA_LAYERS), transformer)
        adapter = weights.load_adapter() or CameraAdapter.silent(weights.architecture.width)
        return Denoiser(transformer, adapter, self.dtype)

    def _holds_checkpoint(self, file: Path) -> bool:
        return any(stored.file == file for stored in self._files.weights.adapter.values())
