"""The authors' pipeline and PermaVid's backbone, on the same random weights."""

import zlib
from functools import partial
from pathlib import Path

import torch
from diffusers import AutoencoderKLWan
from diffusers.loaders.single_file_utils import convert_wan_vae_to_diffusers
from torch import Tensor

from permavid.generation.adapter import CameraAdapter
from permavid.generation.architecture import ADAPTER_PREFIX, Architecture, to_diffusers
from permavid.generation.diffusers_wan.backbone import DiffusersBackbone
from permavid.generation.diffusers_wan.transformer import new_transformer
from permavid.generation.diffusers_wan.vae import WanCodec
from permavid.generation.sampling import TEXT_TOKENS

from .authors_pipeline import AuthorsPipeline


def twins(
    checkout: Path | None, architecture: Architecture, vae_width: int, text_tokens: int = TEXT_TOKENS
) -> tuple[DiffusersBackbone, AuthorsPipeline | None]:
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    transformer, adapter = new_transformer(architecture).eval(), CameraAdapter(architecture.width)
    vae = AutoencoderKLWan(base_dim=vae_width).eval()
    text = partial(_text, (text_tokens, architecture.text_width))
    ours = DiffusersBackbone(transformer, adapter, WanCodec(vae), lambda prompts: list(map(text, prompts)))
    ours.text_tokens = text_tokens
    if checkout is None:
        return ours, None
    theirs = AuthorsPipeline(checkout, architecture, vae_width, lambda prompt: text(prompt)[None])
    state = theirs.pipe.dit.state_dict() | theirs.pipe.vace.state_dict()
    transformer.load_state_dict({to_diffusers(name): state[name] for name in state if ADAPTER_PREFIX not in name})
    adapter.load_state_dict(theirs.pipe.dit.control_adapter.state_dict())
    vae.load_state_dict(convert_wan_vae_to_diffusers(theirs.pipe.vae.model.state_dict()))
    return ours, theirs


def _text(shape: tuple[int, int], prompt: str) -> Tensor:
    return torch.randn(shape, generator=torch.Generator().manual_seed(zlib.crc32(prompt.encode())))
