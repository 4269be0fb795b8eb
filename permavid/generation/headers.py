"""What weight files hold, under the released names, and loading it one tensor at a time.

The safetensors library maps a whole file as writable memory, which the system refuses for a file larger than its RAM.
So the library only validates a file here, and tensors are read from their offsets.

ComfyUI's scaled fp8 files and GGUF files are unpacked as they are read, so all other code sees plain bf16 tensors.
"""

from __future__ import annotations

import json
import math
import mmap
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from ..errors import InputError, optional_package
from .architecture import Part, Shape, part_of, to_released
from .settings import Settings, read_settings

_PREFIXES = ("model.diffusion_model.", "pipe.dit.", "pipe.vace.")
DTYPES = {
    "F32": torch.float32,
    "F16": torch.float16,
    "BF16": torch.bfloat16,
    "F8_E4M3": torch.float8_e4m3fn,
    "F8_E5M2": torch.float8_e5m2,
}
_RARE_DTYPES = {"F64": torch.float64, "I64": torch.int64, "I32": torch.int32}
"""No weights have these types, but a LoRA's alpha may."""
_SCALES = (".scale_weight", ".weight_scale")
"""What ComfyUI's older and newer fp8 files put in place of `.weight` to name the factor on that weight."""
_HINTS = ("scaled_fp8", ".scale_input", ".input_scale", ".comfy_quant")
"""Entries of those files that only matter to ComfyUI's own 8-bit products."""


@dataclass(frozen=True)
class Stored:
    """The place, shape and type of one tensor in a file."""

    file: Path
    key: str
    shape: Shape
    dtype: str
    """The type that it is read as, spelt as safetensors does: BF16, F32 and so on."""
    start: int = 0
    """The offset of its first byte in the file."""
    unpack: Callable[[], Tensor] | None = None
    """Computes the values of a quantized tensor, whose bytes are not its values."""

    @property
    def torch_dtype(self) -> torch.dtype:
        if (dtype := (DTYPES | _RARE_DTYPES).get(self.dtype)) is None:
            raise InputError(f"{self.key} in {self.file.name} is {self.dtype}. Use a file that isn't quantised.")
        return dtype


@dataclass(frozen=True)
class Header:
    """The tensors that a model's file or folder lists, under their names in Wan's own release. None is loaded."""

    source: Path
    tensors: Mapping[str, Stored]
    metadata: Mapping[str, str]

    @property
    def settings(self) -> Settings:
        return read_settings(self.metadata, self.source)

    def part(self, part: Part) -> dict[str, Stored]:
        return {name: stored for name, stored in self.tensors.items() if part_of(name) == part}


def read_header(source: Path) -> Header:
    files = sorted(source.glob("*.safetensors")) if source.is_dir() else [source]
    if not files or not source.exists():
        raise InputError(f"There are no safetensors weights at {source}.")
    tensors: dict[str, Stored] = {}
    for file in files:
        found, metadata = (_read_gguf(file), {}) if file.suffix.lower() == ".gguf" else _read_safetensors(file)
        if twice := tensors.keys() & found.keys():
            raise InputError(f"{source} holds {min(twice)} in more than one file. Name the file that you mean.")
        tensors |= found
    return Header(source, _with_scales_applied(tensors), metadata)


def load_tensors(tensors: Mapping[str, Stored]) -> Iterator[tuple[str, Tensor]]:
    """Read tensors one at a time, in the mapping's order, each into memory of its own."""
    return ((name, _load(stored)) for name, stored in tensors.items())


def map_tensors(tensors: Mapping[str, Stored]) -> Iterator[tuple[str, Tensor]]:
    """Give tensors as read-only views of their files, which take RAM only as the system's file cache.

    Writing to one crashes. Quantized tensors can't be views, and are unpacked as their turn comes.
    """
    maps = {}
    for file in {stored.file for stored in tensors.values()}:
        with file.open("rb") as opened:
            maps[file] = mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ)
    for name, stored in tensors.items():
        yield name, _load(stored) if stored.unpack else _view(maps[stored.file], stored)


def width_of(header: Header) -> int | None:
    """Find the model width that a file was made for, or None if it isn't part of a Wan model."""
    names = ("patch_embedding.weight", "vace_patch_embedding.weight", "control_adapter.conv.weight")
    return next((header.tensors[name].shape[0] for name in names if name in header.tensors), None)


def _load(stored: Stored) -> Tensor:
    if stored.unpack:
        return stored.unpack().to(stored.torch_dtype).view(stored.shape)
    length = math.prod(stored.shape) * stored.torch_dtype.itemsize
    if len(data := np.fromfile(stored.file, np.uint8, length, offset=stored.start)) != length:
        raise InputError(f"{stored.file} was cut short while it was being read.")
    return torch.from_numpy(data).view(stored.torch_dtype).view(stored.shape)


def _view(file: mmap.mmap, stored: Stored) -> Tensor:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The given buffer is not writable")
        values = torch.frombuffer(file, dtype=stored.torch_dtype, count=math.prod(stored.shape), offset=stored.start)
    return values.view(stored.shape)


def _with_scales_applied(tensors: Mapping[str, Stored]) -> dict[str, Stored]:
    """Join each weight of a scaled fp8 file with its one factor. Scales of other formats stay, to be refused later."""
    joined = {name: stored for name, stored in tensors.items() if not name.endswith(_HINTS)}
    for name in [name for name in joined if name.endswith(_SCALES) and math.prod(joined[name].shape) == 1]:
        weight_name = f"{name.rpartition('.')[0]}.weight"
        if (weight := joined.get(weight_name)) and weight.dtype in DTYPES:
            joined[weight_name] = replace(weight, dtype="BF16", unpack=partial(_scaled, weight, joined.pop(name)))
    return joined


def _scaled(weight: Stored, scale: Stored) -> Tensor:
    return _load(weight).float().mul_(_load(scale).item())


def _read_gguf(file: Path) -> dict[str, Stored]:
    gguf = optional_package("gguf", "gguf", f"{file.name} is a GGUF file")
    try:
        tensors = gguf.GGUFReader(file).tensors
    except (ValueError, IndexError) as error:
        raise InputError(f"{file} is not a whole GGUF file; was its download cut short? ({error})") from None

    def stored(tensor: Any) -> Stored:
        def unpack() -> Tensor:
            return torch.tensor(gguf.dequantize(tensor.data, tensor.tensor_type))

        dtype = tensor.tensor_type.name if tensor.tensor_type.name in DTYPES else "BF16"
        return Stored(file, tensor.name, tuple(map(int, reversed(tensor.shape))), dtype, unpack=unpack)

    return {_released_name(tensor.name): stored(tensor) for tensor in tensors}


def _read_safetensors(file: Path) -> tuple[dict[str, Stored], dict[str, str]]:
    try:
        with safe_open(file, framework="numpy"), file.open("rb") as opened:
            entries = json.loads(opened.read(int.from_bytes(opened.read(8), "little")))
            data = opened.tell()
    except SafetensorError as error:
        raise InputError(f"{file} is not a whole safetensors file; was its download cut short? ({error})") from None
    metadata = entries.pop("__metadata__", None) or {}
    stored = [
        Stored(file, key, tuple(entry["shape"]), entry["dtype"], data + entry["data_offsets"][0])
        for key, entry in entries.items()
    ]
    return {_released_name(one.key): one for one in sorted(stored, key=lambda one: one.start)}, metadata


def _released_name(key: str) -> str:
    for prefix in _PREFIXES:
        key = key.removeprefix(prefix)
    return to_released(key)
