"""Weights that are too large to copy into RAM.

With dynamic VRAM, ComfyUI uses a file's tensors where they lie. Without it, as on most cards but NVIDIA's, it copies
them, and the system ends a process that copies more than there is room for.
"""

from typing import Any

import comfy.memory_management
import comfy.ops
import psutil
import torch
from comfy import model_management

_SHARE_OF_RAM = 0.6
"""The share of RAM that the weights may take. The text encoder, the VAE and the system need the rest."""


class _Operations(comfy.ops.manual_cast):
    class Linear(comfy.ops.manual_cast.Linear):
        """A linear layer that uses the tensors that it is given without copying them, and casts them in each pass."""

        def __init__(self, inputs: int, outputs: int, bias: bool = True, **placement: Any) -> None:
            super().__init__(inputs, outputs, bias, device="meta")

        def _load_from_state_dict(self, state: Any, prefix: str, metadata: dict[str, Any], *more: Any) -> None:
            super()._load_from_state_dict(state, prefix, metadata | {"assign_to_params_buffers": True}, *more)


def loading_options(parameters: int, dtype: torch.dtype | None) -> dict[str, Any]:
    """The `model_options` for ComfyUI's loader, for so many weights that are wanted in this type."""
    copy = parameters * (dtype or model_management.unet_dtype()).itemsize
    if comfy.memory_management.aimdo_enabled or copy <= _SHARE_OF_RAM * psutil.virtual_memory().total:
        return {"dtype": dtype}
    return {"custom_operations": _Operations}
