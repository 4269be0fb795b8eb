"""What a run starts from: a pretrained model, or nothing."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import torch
from torch import Tensor

from ..generation.architecture import Part
from ..generation.settings import Settings
from .data.samples import Sample
from .denoiser import Denoiser


@dataclass(frozen=True)
class Codec:
    encode: Callable[[Tensor], Tensor]
    decode: Callable[[Tensor], Tensor]


class Start(Protocol):
    dtype: torch.dtype
    """Of the arithmetic."""

    @property
    def settings(self) -> Settings:
        """For the result's metadata."""

    @property
    def parts(self) -> Collection[Part]:
        """What the result's model file holds."""

    @property
    def text_encoder(self) -> Path | None: ...

    def write_vae(self, file: Path, samples: Iterable[Sample]) -> None:
        """Put the model's own VAE into the run's folder, if it has one. `samples` never ends."""

    def codec(self, own_vae: Path) -> Codec: ...

    def denoiser(self) -> Denoiser: ...
