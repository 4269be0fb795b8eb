"""Writing weights that are larger than memory, for ComfyUI's stock loader."""

import json
import math
from collections.abc import Callable, Mapping
from pathlib import Path

import torch

from .architecture import LARGE_LAYERS
from .headers import DTYPES, Stored, load_tensors

_FP8 = "F8_E4M3"
_SLICE = 1 << 24
"""How many values are cast at a time, which bounds the memory for their float32 copy."""


def stored_types(tensors: Mapping[str, Stored], *, fp8: bool = False) -> dict[str, str]:
    """Choose each tensor's type in a converted file. With `fp8` the blocks' matrices take one byte a value."""
    return {name: _FP8 if fp8 and LARGE_LAYERS.search(name) else stored.dtype for name, stored in tensors.items()}


def write_streaming(
    file: Path,
    tensors: Mapping[str, Stored],
    types: Mapping[str, str],
    metadata: Mapping[str, str],
    on_bytes: Callable[[int], object] = lambda count: None,
) -> None:
    """Copy tensors into one safetensors file, one at a time. The library's own writer needs them all at once."""
    # Wider types go first, which keeps every tensor aligned.
    widest_first = dict(sorted(tensors.items(), key=lambda entry: -DTYPES[types[entry[0]]].itemsize))
    with file.open("wb") as output:
        output.write(file_header(widest_first, types, metadata))
        for name, tensor in load_tensors(widest_first):
            for values in tensor.flatten().split(_SLICE):
                on_bytes(output.write(_cast(values, DTYPES[types[name]]).view(torch.uint8).numpy().data))


def byte_count(tensors: Mapping[str, Stored], types: Mapping[str, str]) -> int:
    return sum(math.prod(stored.shape) * DTYPES[types[name]].itemsize for name, stored in tensors.items())


def file_header(tensors: Mapping[str, Stored], types: Mapping[str, str], metadata: Mapping[str, str]) -> bytes:
    entries: dict[str, object] = {"__metadata__": dict(metadata)}
    end = 0
    for name, stored in tensors.items():
        start, end = end, end + byte_count({name: stored}, types)
        entries[name] = {"dtype": types[name], "shape": stored.shape, "data_offsets": (start, end)}
    text = json.dumps(entries).encode()
    text += b" " * (-len(text) % 8)
    return len(text).to_bytes(8, "little") + text


def _cast(values: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    """Cast values within the type's range. fp8 has no infinity, so a value beyond it would turn into NaN."""
    if values.dtype == dtype:
        return values
    return values.float().clamp(-torch.finfo(dtype).max, torch.finfo(dtype).max).to(dtype)
