"""A run that trains a miniature: from nothing, or on from one."""

import shutil
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import get_args

import torch

from ...errors import InputError
from ...generation.architecture import Part
from ...generation.conditioning import to_clip
from ...generation.diffusers_wan.sources import ModelSources, fetch
from ...generation.diffusers_wan.vae import WanCodec, load_vae
from ...generation.settings import Settings
from ...hub import locate
from ...media.files import atomic
from ..config import Config
from ..data.samples import Sample
from ..lora import add_lora, earlier_lora, without_lora
from ..pretrained import Codec
from ..results import VAE
from . import encoder
from .codec import CLIPS_PER_STEP, save_vae, train_vae
from .network import ARCHITECTURE, Miniature

_DECODER_STEPS = 400
"""The most steps that the VAE's decoder trains for. In a short trial run it takes a quarter of the model's steps."""


class MiniatureStart:
    text_encoder = None

    def __init__(self, config: Config, sources: ModelSources, dtype: torch.dtype) -> None:
        self._config, self.dtype, self._lora = config, dtype, earlier_lora(config)
        files = None if config.from_nothing else fetch(without_lora(sources))
        self._weights, self._vae = files and files.weights, files.vae if files else config.vae and locate(config.vae)
        if self._weights and self._weights.architecture != ARCHITECTURE:
            raise InputError(f"{config.checkpoint or config.base_model} is no miniature. Use another preset.")
        if self._vae and not encoder.is_in(WanCodec(load_vae(self._vae))):
            raise InputError(f"{self._vae} is not a miniature's VAE. Leave it out, or use another preset.")
        own = self._weights.settings if self._weights else Settings(steps=4, cfg=1, posed_references=not config.warps)
        posed = own.posed_references if config.posed_references is None else config.posed_references
        self.settings = own.model_copy(update={"uses_text": False, "vae": VAE, "posed_references": posed})
        self.parts: tuple[Part, ...] = ("camera adapter",) if config.lora_rank else get_args(Part)

    def write_vae(self, file: Path, samples: Iterable[Sample]) -> None:
        if self._vae:
            with atomic(file) as partial:
                shutil.copyfile(self._vae, partial)
            return
        steps, frames = min(1 + self._config.steps // 4, _DECODER_STEPS), self._config.frames[0]
        clips = (to_clip(sample.frames[:frames]) for sample in samples)
        save_vae(train_vae((torch.cat(list(islice(clips, CLIPS_PER_STEP))) for _ in range(steps)), steps), file)

    def codec(self, own_vae: Path) -> Codec:
        return Codec(encoder.encode, WanCodec(load_vae(own_vae)).decode)

    def denoiser(self) -> Miniature:
        model = Miniature(self.dtype, self.settings.posed_references, self._config.warps)
        if self._weights:
            model.load(self._weights)
        if self._config.lora_rank:
            add_lora(model.transformer, self._config, self._lora)
        return model
