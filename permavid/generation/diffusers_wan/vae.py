"""diffusers' Wan 2.1 VAE, in normalised latent space."""

import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from diffusers import AutoencoderKLWan
from diffusers.loaders.single_file_utils import convert_wan_vae_to_diffusers
from diffusers.models.autoencoders.autoencoder_kl_wan import WanCausalConv3d, WanRMS_norm, WanUpsample
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from ...errors import is_out_of_memory
from ..placement import CPU, visiting
from .sources import vae_width

logger = logging.getLogger(__name__)
_TINY = 1e-24
"""The norm divides by a vector's length, but by no less than the root of this."""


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


def keep_channels_last(vae: AutoencoderKLWan) -> None:
    """Patch a VAE to keep its channels last in memory, where its convolutions run fastest.

    diffusers' norms and paddings take activations out of that layout, through float32 copies. These replacements do the
    same arithmetic and keep the layout from the first layer to the last.
    """
    for layer in vae.modules():
        if isinstance(layer, WanCausalConv3d):
            layer.to(memory_format=torch.channels_last_3d)
            layer.forward = partial(_causal_convolution, layer)
        elif isinstance(layer, nn.Conv2d):
            layer.to(memory_format=torch.channels_last)
        elif isinstance(layer, WanRMS_norm):
            layer.forward = partial(_norm, layer)
        elif isinstance(layer, WanUpsample):  # Repeating pixels is exact in any precision.
            layer.forward = partial(nn.Upsample.forward, layer)


def _causal_convolution(layer: WanCausalConv3d, frames: Tensor, earlier: Tensor | None = None) -> Tensor:
    """Convolve frames in time and space.

    The frames come after `earlier` ones, or after zeros. Only time is padded here; the kernel pads the sides.
    """
    width, _, height, _, history, _ = layer._padding
    parts = [frames] if earlier is None or not history else [earlier, frames]
    if missing := history - sum(part.shape[2] for part in parts[:-1]):
        parts.insert(0, frames.new_zeros(*frames.shape[:2], missing, *frames.shape[3:]))
    parts = [part.movedim(1, -1) for part in parts]
    padded = (torch.cat(parts, dim=1) if history else parts[0].contiguous()).movedim(-1, 1)
    return functional.conv3d(padded, layer.weight, layer.bias, layer.stride, (0, height, width))


def _norm(layer: WanRMS_norm, features: Tensor) -> Tensor:
    channels = features.shape[1]
    normal = functional.rms_norm(features.movedim(1, -1), (channels,), layer.gamma.flatten(), _TINY / channels)
    return normal.movedim(-1, 1)
