"""What safetensors files hold, under the released names, and loading it one tensor at a time."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from ..errors import InputError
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


@dataclass(frozen=True)
class Stored:
    """Where one tensor lies."""

    file: Path
    key: str
    shape: Shape
    dtype: str
    """As safetensors spells it: BF16, F32 and so on."""


@dataclass(frozen=True)
class Header:
    """The contents of a file or of a folder of shards, by released name."""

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
        found, metadata = _read_file(file)
        if twice := tensors.keys() & found.keys():
            raise InputError(f"{source} holds {min(twice)} in more than one file. Name the file that you mean.")
        tensors |= found
    return Header(source, tensors, metadata)


def load_tensors(tensors: Mapping[str, Stored], **options: Any) -> Iterator[tuple[str, Tensor]]:
    """One tensor at a time, in the mapping's order. `options` go to `safe_open`."""
    for file, entries in groupby(tensors.items(), key=lambda entry: entry[1].file):
        with safe_open(file, framework="pt", **options) as opened:
            for name, stored in entries:
                yield name, opened.get_tensor(stored.key)


def width_of(header: Header) -> int | None:
    """The model width that a file was made for; None if it isn't part of a Wan model."""
    names = ("patch_embedding.weight", "vace_patch_embedding.weight", "control_adapter.conv.weight")
    return next((header.tensors[name].shape[0] for name in names if name in header.tensors), None)


def _read_file(file: Path) -> tuple[dict[str, Stored], dict[str, str]]:
    try:
        with safe_open(file, framework="numpy") as opened:
            slices = {key: opened.get_slice(key) for key in opened.offset_keys()}
            stored = [Stored(file, key, tuple(part.get_shape()), part.get_dtype()) for key, part in slices.items()]
            return {_released_name(entry.key): entry for entry in stored}, opened.metadata() or {}
    except SafetensorError as error:
        raise InputError(f"{file} is not a whole safetensors file; was its download cut short? ({error})") from None


def _released_name(key: str) -> str:
    for prefix in _PREFIXES:
        key = key.removeprefix(prefix)
    return to_released(key)
