"""A run that starts from nothing."""

from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import get_args

import torch

from ...generation.architecture import Part
from ...generation.conditioning import to_clip
from ...generation.diffusers_wan.vae import WanCodec, load_vae
from ...generation.settings import Settings
from ..config import Config
from ..data.samples import Sample
from ..results import VAE
from ..start import Codec
from . import encoder
from .codec import CLIPS_PER_STEP, save_vae, train_vae
from .network import Miniature

_DECODER_STEPS = 400
"""A short trial run gives the decoder a quarter of its own steps."""


class FromNothing:
    parts: tuple[Part, ...] = get_args(Part)
    text_encoder = None

    def __init__(self, config: Config, dtype: torch.dtype) -> None:
        self._config, self.dtype = config, dtype
        self.settings = Settings(
            steps=4, cfg=1, uses_text=False, vae=VAE, posed_references=bool(config.posed_references)
        )

    def write_vae(self, file: Path, samples: Iterable[Sample]) -> None:
        steps, frames = min(1 + self._config.steps // 4, _DECODER_STEPS), self._config.frames[0]
        clips = (to_clip(sample.frames[:frames]) for sample in samples)
        save_vae(train_vae((torch.cat(list(islice(clips, CLIPS_PER_STEP))) for _ in range(steps)), steps), file)

    def codec(self, own_vae: Path) -> Codec:
        return Codec(encoder.encode, WanCodec(load_vae(own_vae)).decode)

    def denoiser(self) -> Miniature:
        return Miniature(self.dtype, self.settings.posed_references)
