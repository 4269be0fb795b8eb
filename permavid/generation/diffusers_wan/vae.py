"""diffusers' Wan 2.1 VAE, in normalised latent space."""

import logging
from collections.abc import Callable
from pathlib import Path

import torch
from diffusers import AutoencoderKLWan
from diffusers.loaders.single_file_utils import convert_wan_vae_to_diffusers
from safetensors.torch import load_file
from torch import Tensor

from ...errors import is_out_of_memory
from ..placement import CPU, visiting
from .sources import vae_width
from .vae_layers import keep_channels_last

logger = logging.getLogger(__name__)


class WanCodec:
    """Encodes clips into normalised latents and decodes them, in the shapes that `Backbone` describes."""

    def __init__(self, vae: AutoencoderKLWan, device: torch.device = CPU) -> None:
        """The VAE goes to `device` only while it works, unless it has been moved there for good."""
        self.vae, self.device = vae, device
        if device.type == "cuda":
            keep_channels_last(vae)
        self._mean = torch.tensor(vae.config.latents_mean).view(-1, 1, 1, 1)
        self._deviation = torch.tensor(vae.config.latents_std).view(-1, 1, 1, 1)

    def encode(self, clip: Tensor) -> Tensor:
        latents = self._run(lambda pixels: self.vae.encode(pixels).latent_dist.mode(), clip)
        return (latents.cpu() - self._mean) / self._deviation

    def decode(self, latents: Tensor) -> Tensor:
        return self._run(lambda raw: self.vae.decode(raw).sample, latents * self._deviation + self._mean)

    @torch.no_grad()
    def _run(self, work: Callable[[Tensor], Tensor], given: Tensor) -> Tensor:
        with visiting(self.vae, self.device):
            given = given.to(self.device, self.vae.dtype)
            try:
                return work(given).float()
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
                logger.warning("The VAE ran out of memory, and works in tiles from here on.")
            self.vae.enable_tiling()
            return work(given).float()


def load_vae(source: Path, dtype: torch.dtype = torch.float32) -> AutoencoderKLWan:
    """Load the VAE from diffusers' `vae` folder, or from one file with Wan's own key names or diffusers'."""
    width = vae_width(source)
    if source.is_dir():
        return AutoencoderKLWan.from_pretrained(source, dtype=dtype, use_safetensors=True)
    with torch.device("meta"):
        vae = AutoencoderKLWan(base_dim=width)
    state = convert_wan_vae_to_diffusers(load_file(source))
    vae.load_state_dict({name: tensor.to(dtype) for name, tensor in state.items()}, assign=True)
    return vae.eval()
