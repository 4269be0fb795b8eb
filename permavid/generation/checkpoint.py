"""Reading a checkpoint over stock VACE. Everything is checked from the files' headers, before any tensor loads."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import torch
from pydantic import BaseModel, ConfigDict, ValidationError
from safetensors import SafetensorError, safe_open
from torch import Tensor

from ..errors import InputError
from .adapter import CameraAdapter
from .architecture import HEAD_SIZE, Architecture, Part, Shape, adapter_shapes, part_of, to_released

FORMAT_VERSION = 1
METADATA_KEY = "permavid"
_PREFIXES = ("model.diffusion_model.", "pipe.dit.", "pipe.vace.")
DTYPES = {
    "F32": torch.float32,
    "F16": torch.float16,
    "BF16": torch.bfloat16,
    "F8_E4M3": torch.float8_e4m3fn,
    "F8_E5M2": torch.float8_e5m2,
}


class Settings(BaseModel):
    """What a checkpoint trained here says of itself, in its safetensors metadata. None leaves the default."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    version: int = FORMAT_VERSION
    steps: int | None = None
    cfg: float | None = None
    shift: float | None = None
    size: tuple[int, int] | None = None
    """The width and height that it was trained at."""
    chunk_frames: int | None = None
    uses_text: bool = True
    """False for a model trained on a text embedding of zeros, which needs no text encoder."""
    vae: str | None = None
    """The name of a file beside the checkpoint that holds the model's own VAE."""
    training: dict[str, Any] = {}
    """A record of the run. Inference doesn't read it."""

    def metadata(self) -> dict[str, str]:
        return {"format": "pt", METADATA_KEY: self.model_dump_json()}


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
        return _settings(self.metadata, self.source)

    def part(self, part: Part) -> dict[str, Stored]:
        return {name: stored for name, stored in self.tensors.items() if part_of(name) == part}


@dataclass(frozen=True)
class Weights:
    """A whole model, every key accounted for, and not yet loaded."""

    architecture: Architecture
    model: Mapping[str, Stored]
    """The DiT and the VACE branch: what a stock loader takes."""
    adapter: Mapping[str, Stored]
    """Empty for a model without a camera adapter."""
    settings: Settings

    def state_dict(self) -> dict[str, Tensor]:
        return dict(load_tensors(self.model))

    def load_adapter(self) -> CameraAdapter | None:
        return CameraAdapter.from_tensors(dict(load_tensors(self.adapter))) if self.adapter else None


def read_weights(*sources: Path) -> Weights:
    """Lay files or diffusers folders over each other, as in `read_weights(stock_vace, checkpoint)`.

    The DiT, the VACE branch and the camera adapter each come whole from the last source that has any of them.
    """
    headers = [read_header(source) for source in sources]
    _check_widths(headers)
    dit, branch, adapter = (_last_with(part, headers) for part in ("DiT", "VACE branch", "camera adapter"))
    names = " with ".join(header.source.name for header in headers)
    if not dit or not branch:
        missing = "VACE branch" if dit else "DiT"
        raise InputError(f"{names} has no {missing}. The base model must be Wan2.1-VACE, 1.3B or 14B.")
    architecture = _architecture(dit | branch, names)
    _check_tensors(dit | branch, architecture.shapes(), names)
    if adapter:
        _check_tensors(adapter, adapter_shapes(architecture.width), names)
    return Weights(architecture, dit | branch, adapter, headers[-1].settings)


def load_adapter(file: Path) -> CameraAdapter:
    """The camera adapter alone, from its own file or from a whole checkpoint."""
    header = read_header(file)
    adapter = header.part("camera adapter")
    if not adapter:
        raise InputError(f"{file.name} holds no camera adapter (no control_adapter.* tensors).")
    _check_tensors(adapter, adapter_shapes(width_of(header) or 0), file.name)
    return CameraAdapter.from_tensors(dict(load_tensors(adapter)))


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


def _settings(metadata: Mapping[str, str], source: Path) -> Settings:
    try:
        settings = Settings.model_validate_json(metadata.get(METADATA_KEY, "{}"))
    except ValidationError as error:
        raise InputError(f"The settings in {source.name} are damaged or come from a newer PermaVid: {error}") from None
    if settings.version > FORMAT_VERSION:
        raise InputError(f"{source.name} has format version {settings.version}. Update PermaVid to read it.")
    if settings.vae and Path(settings.vae).name != settings.vae:
        raise InputError(f"{source.name} names a VAE outside its own folder: {settings.vae}.")
    return settings


def _last_with(part: Part, headers: list[Header]) -> dict[str, Stored]:
    return next((tensors for header in reversed(headers) if (tensors := header.part(part))), {})


def _check_widths(headers: list[Header]) -> None:
    widths = [width_of(header) for header in headers]
    if None in widths:
        header = headers[widths.index(None)]
        raise InputError(f"{header.source.name} is not a Wan2.1-VACE model or checkpoint: {_some(header.tensors)}.")
    if len(set(widths)) > 1:
        found = " but ".join(f"{h.source.name} has width {w}" for h, w in zip(headers, widths, strict=True))
        raise InputError(f"{found}. Use the base model that the checkpoint was trained on (1.3B: 1536, 14B: 5120).")


def _architecture(tensors: Mapping[str, Stored], source: str) -> Architecture:
    try:
        found = Architecture.of({name: stored.shape for name, stored in tensors.items()})
    except KeyError as error:
        raise InputError(f"{source} lacks {error.args[0]}, so it is not a whole Wan2.1-VACE model.") from None
    if found.width % HEAD_SIZE or not found.vace_blocks or found.blocks % found.vace_blocks:
        raise InputError(
            f"{source} is not Wan2.1-VACE: width {found.width}, {found.blocks} blocks, {found.vace_blocks} VACE blocks."
        )
    return found


def _check_tensors(tensors: Mapping[str, Stored], expected: Mapping[str, Shape], source: str) -> None:
    if missing := expected.keys() - tensors.keys():
        raise InputError(f"{source} lacks {_some(missing)}.")
    if unknown := tensors.keys() - expected.keys():
        raise InputError(f"{source} has {_some(unknown)}, which plain Wan2.1-VACE has no place for.")
    for name, stored in tensors.items():
        if stored.shape != expected[name]:
            raise InputError(f"{name} in {stored.file.name} has shape {stored.shape}, not {expected[name]}.")
        if stored.dtype not in DTYPES:
            raise InputError(f"{name} in {stored.file.name} is {stored.dtype}. Use a file that isn't quantised.")


def _some(names: Collection[str]) -> str:
    return f"{len(names)} tensor(s), such as {min(names)}" if names else "no tensors"
