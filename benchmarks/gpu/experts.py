"""Wan 2.2 VACE-Fun's two experts on a chunk of 49 frames, as `--offload auto` runs them on each card.

The steps are unguided, as with `--fast`: two by the high-noise expert, then one by the other.
"""

from collections.abc import Iterator

import torch
from diffusers import AutoencoderKLWan, WanVACETransformer3DModel

from permavid.generation.architecture import Architecture
from permavid.generation.conditioning import Conditioning
from permavid.generation.diffusers_wan.backbone import DiffusersBackbone
from permavid.generation.diffusers_wan.transformer import transformer_of
from permavid.generation.diffusers_wan.vae import WanCodec
from permavid.generation.placement import pick_dtype
from permavid.generation.sampling import TEXT_TOKENS, Sampling
from permavid.strides import WAN

from ..speed.support.sizes import VAE_WIDTH, WAN_14B
from ..speed.support.twins import random_tensors
from . import GPU, SIZE, Options, Watch, card_of, peak

FREE_GIGABYTES = (47, 23)
FRAMES = 49


def measure(options: Options) -> Iterator[dict[str, str]]:
    high_noise, low_noise = _experts(WAN_14B)
    codec = WanCodec(AutoencoderKLWan(base_dim=VAE_WIDTH).eval().type(pick_dtype(GPU)), GPU)
    text = torch.randn(TEXT_TOKENS, WAN_14B.text_width)
    conditioning = Conditioning(
        torch.randn(1, 96, WAN.latent_frames(FRAMES), *(side // WAN.cell for side in SIZE[::-1]))
    )
    for free in FREE_GIGABYTES:
        with card_of(free) as held:
            backbone = DiffusersBackbone(
                high_noise, None, codec, lambda _: [text], Sampling(steps=3, cfg=1), device=GPU, low_noise=low_noise
            )
            watch = Watch()
            backbone.decode(backbone.denoise(conditioning, "", 0, watch.mark))
            _, first, second, third = watch.marks
            yield {
                "Free VRAM": f"{free} GB",
                "`auto` picks": f"`{backbone.offload}`" + ", tiled VAE" * codec.vae.use_tiling,
                "Peak": peak(held),
                "A step at CFG 1": f"{second - first:.2f} s",
                "Changing experts": f"{(third - second) - (second - first):.1f} s",
            }


def _experts(architecture: Architecture) -> list[WanVACETransformer3DModel]:
    """In RAM, layers of one kind share their values, which saves minutes of setting up. Each moves to the GPU alone."""
    kinds = {name: f"{shape} {name.rpartition('.')[2]}" for name, shape in architecture.shapes().items()}
    shapes = {kinds[name]: shape for name, shape in architecture.shapes().items()}
    values = {kind: tensor.cpu() for kind, tensor in random_tensors(shapes, GPU).items()}
    tensors = {name: values[kind] for name, kind in kinds.items()}
    return [transformer_of(architecture, tensors.items(), pick_dtype(GPU)) for _ in range(2)]
