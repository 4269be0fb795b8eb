"""The 14B model's arithmetic for a chunk of 49 frames at 832×480, counted by torch on tensors that hold no data."""

from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor
from torch.utils.flop_counter import FlopCounterMode

from permavid.generation.adapter import CameraAdapter
from permavid.generation.architecture import PACKED_RAYS
from permavid.generation.diffusers_wan.transformer import first_attention_shared, new_transformer, velocity
from permavid.generation.sampling import TEXT_TOKENS, Sampling

from .sizes import WAN_14B

_LATENT_FRAMES = 13


def chunk_flops(references: int) -> int:
    """The adapter runs once, and once more for all references."""
    return Sampling.steps * sum(_passes(references)) + _adapter_frame() * (_LATENT_FRAMES + bool(references))


def authors_chunk_flops(references: int) -> int:
    """Both passes are whole, and each runs the adapter on every frame."""
    return Sampling.steps * 2 * (_passes(references)[0] + _adapter_frame() * (_LATENT_FRAMES + references))


@cache
def _passes(references: int) -> list[int]:
    with torch.device("meta"):
        transformer = new_transformer(WAN_14B)
        latents, context = (torch.empty(1, channels, _LATENT_FRAMES + references, 60, 104) for channels in (16, 96))
        inputs = latents, torch.empty(1), torch.empty(1, TEXT_TOKENS, WAN_14B.text_width), context
    with first_attention_shared(transformer):
        return [_counted(lambda: velocity(transformer, *inputs)) for _ in range(2)]


@cache
def _adapter_frame() -> int:
    with torch.device("meta"):
        return _counted(lambda: CameraAdapter(WAN_14B.width)(torch.empty(1, PACKED_RAYS, 1, 480, 832)))


def _counted(work: Callable[[], Tensor]) -> int:
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        work()
    return counter.get_total_flops()
