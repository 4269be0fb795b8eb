"""A stand-in for a CUDA card, which computes on the CPU but is as strict about devices as a real one."""

from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

CUDA = torch.device("cuda", 0)
_ACROSS_DEVICES = {"copy_", "__set__", "_has_compatible_shallow_copy_type"}


def on_card(tensor):
    return getattr(tensor.untyped_storage(), "on_card", False)


class Card(TorchFunctionMode):
    """Marks the memory of each tensor that would be on the card, and refuses to mix such tensors with others."""

    def __init__(self):
        super().__init__()
        self.operations = []
        """The name of each call whose result lies on the card."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = function.__name__, dict(kwargs or {})
        if function == Tensor.device.__get__:
            return CUDA if on_card(args[0]) else function(*args)
        if name in ("device", "_parse_to"):
            return function(*args, **kwargs)
        if name in ("to", "cpu"):
            return self._moved(*args, **kwargs) if name == "to" else self._moved(args[0], "cpu")
        # A tensor on the card may be indexed from the CPU.
        operands = tree_leaves(
            (args[::2], kwargs) if name.endswith("etitem__") and on_card(args[0]) else (args, kwargs)
        )
        there = any(isinstance(one, Tensor) and on_card(one) for one in operands)
        if there and name not in _ACROSS_DEVICES and not name.startswith("new_"):
            here = [one for one in operands if isinstance(one, np.ndarray | Tensor) and one.ndim]
            if name in ("numpy", "__array__") or any(not isinstance(one, Tensor) or not on_card(one) for one in here):
                raise RuntimeError(f"{name} mixes the card's memory with the CPU's.")
        if kwargs.get("device") is not None and torch.device(kwargs["device"]).type == "cuda":
            there, kwargs["device"] = True, "cpu"
            args = tuple(one.copy() if isinstance(one, np.ndarray) else one for one in args)
        result = function(*args, **kwargs)
        if there and name != "copy_":
            for one in (one for one in tree_leaves(result) if isinstance(one, Tensor)):
                one.untyped_storage().on_card = True
                self.operations.append(name)
        return result

    def _moved(self, tensor, *args, copy=False, **kwargs):
        device, dtype, _, layout = torch._C._nn._parse_to(*args, **kwargs)
        there = on_card(tensor) if device is None else device.type == "cuda"
        there = on_card(args[0]) if args and isinstance(args[0], Tensor) else there
        copy = copy or there != on_card(tensor)
        moved = tensor.to(dtype or tensor.dtype, copy=copy, memory_format=layout or torch.preserve_format)
        moved.untyped_storage().on_card = there
        return moved


@contextmanager
def simulated_card(free_bytes=80e9):
    """Make torch find a card with so much free memory, and give the `Card` that watches what is done on it."""
    answers = {"is_available": True, "mem_get_info": (free_bytes, 80e9), "get_device_capability": (9, 0)}
    answers |= {"memory_reserved": 0, "memory_allocated": 0, "device_count": 1, "is_bf16_supported": True}
    with ExitStack() as stack:
        for name, answer in answers.items():
            stack.enter_context(patch.object(torch.cuda, name, return_value=answer))
        yield stack.enter_context(Card())
