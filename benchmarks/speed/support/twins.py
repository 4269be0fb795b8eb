"""The authors' pipeline and PermaVid's backbone, on the same random weights."""

import math
import zlib
from functools import partial
from pathlib import Path

import torch
from diffusers import AutoencoderKLWan
from diffusers.loaders.single_file_utils import convert_wan_vae_to_diffusers
from torch import Tensor

from permavid.generation.adapter import CameraAdapter
from permavid.generation.architecture import Architecture, Shape, adapter_shapes
from permavid.generation.diffusers_wan.backbone import DiffusersBackbone
from permavid.generation.diffusers_wan.transformer import transformer_of
from permavid.generation.diffusers_wan.vae import WanCodec
from permavid.generation.placement import CPU, pick_dtype
from permavid.generation.sampling import TEXT_TOKENS

from .authors_pipeline import AuthorsPipeline


def twins(
    checkout: Path | None,
    architecture: Architecture,
    vae_width: int,
    text_tokens: int = TEXT_TOKENS,
    device: torch.device = CPU,
) -> tuple[DiffusersBackbone, AuthorsPipeline | None]:
    """Both hold the very same tensors, so that two 14B models fit on one card."""
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    dtype, text = pick_dtype(device), partial(_text, (text_tokens, architecture.text_width))
    model, camera = (
        random_tensors(shapes, device) for shapes in (architecture.shapes(), adapter_shapes(architecture.width))
    )
    vae = AutoencoderKLWan(base_dim=vae_width).eval().type(dtype)
    ours = DiffusersBackbone(
        transformer_of(architecture, model.items(), dtype),
        CameraAdapter.from_tensors(camera).to(CPU),
        WanCodec(vae, device),
        lambda prompts: list(map(text, prompts)),
        device=device,
    )
    ours.text_tokens = text_tokens
    if checkout is None:
        return ours, None
    theirs = AuthorsPipeline(checkout, model | camera, vae_width, lambda prompt: text(prompt)[None])
    vae.load_state_dict(convert_wan_vae_to_diffusers(theirs.pipe.vae.model.state_dict()))
    return ours, theirs


def random_tensors(shapes: dict[str, Shape], device: torch.device) -> dict[str, Tensor]:
    """Scaled so that signals keep their size. Norms have gains of 1."""
    tensors = {name: torch.empty(shape, device=device, dtype=pick_dtype(device)) for name, shape in shapes.items()}
    for name, tensor in tensors.items():
        is_gain = tensor.dim() == 1 and name.endswith("weight")
        tensor.normal_(is_gain, 0.02 if tensor.dim() == 1 else 0.6 / math.sqrt(tensor[0].numel()))
    return tensors


def _text(shape: tuple[int, int], prompt: str) -> Tensor:
    return torch.randn(shape, generator=torch.Generator().manual_seed(zlib.crc32(prompt.encode())))
