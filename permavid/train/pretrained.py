"""What a run starts from, and the usual case of that: Wan2.1-VACE or a checkpoint over it."""

import logging
import shutil
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import torch
from torch import Tensor

from ..errors import InputError
from ..generation.adapter import CameraAdapter
from ..generation.architecture import Part
from ..generation.diffusers_wan.sources import RELEASED, ModelSources, fetch
from ..generation.diffusers_wan.transformer import load_transformer
from ..generation.diffusers_wan.vae import WanCodec, load_vae
from ..generation.headers import read_header
from ..generation.settings import Settings
from ..hub import locate
from ..media.files import atomic
from .config import Config
from .data.batches import TensorCache, cached_encoder
from .data.samples import Sample
from .denoiser import Denoiser
from .lora import add_lora, earlier_lora, without_lora
from .results import VAE

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Codec:
    encode: Callable[[Tensor], Tensor]
    decode: Callable[[Tensor], Tensor]


class Start(Protocol):
    """The model, VAE and settings that a run begins with, whether pretrained or made from nothing."""

    dtype: torch.dtype
    """The precision of the arithmetic."""

    @property
    def settings(self) -> Settings:
        """The settings to store in the result's metadata."""

    @property
    def parts(self) -> Collection[Part]:
        """The parts of the model that the result's file holds."""

    @property
    def text_encoder(self) -> Path | None: ...

    def write_vae(self, file: Path, samples: Iterable[Sample]) -> None:
        """Put the model's own VAE into the run's folder, if it has one. `samples` never ends."""

    def codec(self, own_vae: Path) -> Codec: ...

    def denoiser(self) -> Denoiser: ...


class Pretrained:
    """A start from Wan2.1-VACE or a checkpoint over it. The paper's stages leave the VACE branch frozen."""

    def __init__(self, config: Config, sources: ModelSources, dtype: torch.dtype, device: torch.device) -> None:
        self._config, self.dtype, self._device = config, dtype, device
        self._lora, sources = earlier_lora(config), without_lora(sources)
        named = sources.checkpoint not in (None, RELEASED)
        self._checkpoint = read_header(locate(str(sources.checkpoint))) if named else None
        self._files = fetch(sources)
        if self._files.experts[1:]:
            raise InputError("Training takes Wan 2.1. Wan 2.2's two experts can only generate.")
        self.text_encoder, settings = self._files.text_encoder, self._files.weights.settings
        own_vae = VAE if settings.vae and not config.vae else None
        posed = settings.posed_references if config.posed_references is None else config.posed_references
        changed = {"uses_text": self.text_encoder is not None, "vae": own_vae, "posed_references": posed}
        self.settings = settings.model_copy(update=changed)
        if any(config.references) and not config.warps and not self._files.weights.adapter:
            log.warning("The model has no camera adapter yet. The paper's second stage starts from the first's result.")

    @property
    def parts(self) -> tuple[Part, ...]:
        """List the parts that the result holds.

        As in the released checkpoint, the base model's branch is left out. A checkpoint's own is passed on.
        """
        if self._config.lora_rank:
            return ("camera adapter",)
        if self._config.warps:
            return ("DiT", "VACE branch")
        own_branch = self._checkpoint is not None and self._checkpoint.part("VACE branch")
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
        weights, rank, warps = self._files.weights, self._config.lora_rank, self._config.warps
        transformer = load_transformer(weights, self.dtype)
        for name, parameter in transformer.named_parameters():
            parameter.requires_grad_(not rank and (warps or not name.startswith("vace_")))
        if rank:
            add_lora(transformer, self._config, self._lora)
        adapter = None if warps else weights.load_adapter() or CameraAdapter.silent(weights.architecture.width)
        return Denoiser(transformer, adapter and adapter.to(self.dtype), self.dtype, self.settings.posed_references)
