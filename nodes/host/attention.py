"""cuDNN's attention on the data-centre cards where it is the fastest. ComfyUI asks for FlashAttention 2 first."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

_OVERRIDE = "optimized_attention_override"
_KERNELS = [SDPBackend.CUDNN_ATTENTION, SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
_GENERATIONS = (9, 10)
"""Hopper and Blackwell for data centres, on which torch itself prefers cuDNN."""


def use_fastest_attention(model: Any) -> None:
    """Patch a cloned model to prefer cuDNN, unless the user or the model's own file has chosen an attention."""
    # Newer ComfyUI keeps a file's choice on each layer, and ranks any override above it.
    if any(getattr(getattr(layer, "comfy_attention", None), "function", None) for layer in model.model.modules()):
        return
    if model.load_device.type == "cuda" and torch.cuda.get_device_capability(model.load_device)[0] in _GENERATIONS:
        model.model_options["transformer_options"].setdefault(_OVERRIDE, _attend)


def _attend(chosen: Callable[..., Tensor], query: Tensor, key: Tensor, value: Tensor, *more: Any, **how: Any) -> Tensor:
    """Run Wan's own attention calls, on B×tokens×width tensors, with cuDNN first. Others are left to the host."""
    plain = not more and how.keys() <= {"heads", "transformer_options", "preferred_attention", "_inside_attn_wrapper"}
    if chosen.__name__ != "attention_pytorch" or not plain:
        return chosen(query, key, value, *more, **how)
    by_head = (tensor.unflatten(2, (how["heads"], -1)).transpose(1, 2) for tensor in (query, key, value))
    with sdpa_kernel(_KERNELS, set_priority=True):
        return functional.scaled_dot_product_attention(*by_head).transpose(1, 2).flatten(2)
