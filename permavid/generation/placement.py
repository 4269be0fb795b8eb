"""Where models run, in which precision, and how much of them stays on the GPU."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn

from ..errors import InputError

CPU = torch.device("cpu")


def pick_device(name: str = "auto") -> torch.device:
    """Find the named device on this machine, or the best one for `auto`."""
    present = ["cuda"] * torch.cuda.is_available() + ["mps"] * torch.backends.mps.is_available() + ["cpu"]
    names = present + [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    if name != "auto" and name not in names:
        raise InputError(f"This machine has no device {name!r}. Use auto or one of: {', '.join(names)}.")
    return torch.device(present[0] if name == "auto" else name)


def pick_dtype(device: torch.device) -> torch.dtype:
    """Choose the precision: bf16 as in training, float16 on NVIDIA cards before Ampere, and float32 on a CPU."""
    if device.type == "cpu":
        return torch.float32
    before_ampere = device.type == "cuda" and torch.cuda.get_device_capability(device)[0] < 8
    return torch.float16 if before_ampere else torch.bfloat16


def fits(module: nn.Module, device: torch.device, working_bytes: float) -> bool:
    """Tell whether a model and `working_bytes` more fit in a device's free memory. On a CPU everything does."""
    if device.type == "cpu":
        return True
    weights = sum(stored_bytes(parameter) for parameter in module.parameters() if parameter.device.type != device.type)
    if weights + working_bytes > _free_bytes(device):
        empty_cache(device)  # Only if need be, since each chunk would then have to ask the driver for its memory again.
    return weights + working_bytes <= _free_bytes(device)


def _free_bytes(device: torch.device) -> int:
    if device.type == "mps":
        return torch.mps.recommended_max_memory() - torch.mps.driver_allocated_memory()
    return torch.cuda.mem_get_info(device)[0]


def stored_bytes(weight: torch.Tensor) -> int:
    """Count a weight's bytes. A quantized one reports those of 16 bits, and holds its real values in inner tensors."""
    if hasattr(weight, "__tensor_flatten__"):
        return sum(stored_bytes(getattr(weight, name)) for name in weight.__tensor_flatten__()[0])
    return weight.nbytes


def empty_cache(device: torch.device) -> None:
    if device.type != "cpu":
        getattr(torch, device.type).empty_cache()


@contextmanager
def visiting(module: nn.Module, device: torch.device) -> Iterator[None]:
    """Have the module on the device for a while. Its weights must not change there, since they aren't copied back."""
    home = next(module.parameters()).device
    if home == device or home.type == device.type != "cpu":
        yield
        return
    weights = module.state_dict()
    try:
        module.to(device)
        yield
    finally:
        module.load_state_dict(weights, assign=True)
        module.to(home)
        empty_cache(device)


@contextmanager
def freed_afterwards() -> Iterator[None]:
    """Free the memory of a model that was loaded for one use. Offloading hooks tie it into reference cycles."""
    try:
        yield
    finally:
        gc.collect()
        empty_cache(pick_device())
